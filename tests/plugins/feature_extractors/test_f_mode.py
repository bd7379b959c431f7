import numpy as np

import pacore
from pacore import Mask
from tests.plugins.feature_extractors.rf import middle, rf_image, tone

f_mode = pacore.create("f-mode")


def test_it_sums_the_bins_of_a_zero_padded_transform():
    random = np.random.default_rng(0)
    image = rf_image(lambda t: random.normal(size=t.size))
    taper = np.hanning(101)  # 3.85 mm at 40 MS/s
    spectrum = np.fft.rfft(image.values[0, 0, 210:311, 0] * taper, 800) * 2 / taper.sum()
    levels = 20 * np.log10(np.abs(spectrum))
    expected = [levels[20 * mhz - 2 : 20 * mhz + 3].sum() for mhz in (1, 2, 3, 4)]
    np.testing.assert_allclose(f_mode(image, middle(image)).values[0], expected, atol=0.01)


def test_a_tone_shows_in_its_own_band_at_any_sampling():
    images = [rf_image(tone(3, 10), rate_hz=rate_hz) for rate_hz in (20e6, 40e6)]
    slow, fast = (f_mode(image, middle(image)).values[0] for image in images)
    assert fast.argmax() == 2
    np.testing.assert_allclose([slow[2], fast[2]], 5 * 20, atol=1)


def test_an_empty_mask_gives_no_rows():
    image = rf_image(tone(3), tone(2))
    assert f_mode(image, Mask(values=np.zeros_like(middle(image).values))).values.shape == (0, 8)
