import numpy as np
import pytest

import pacore
from pacore import Example, InputError, Labels
from tests.plugins.feature_extractors.rf import middle, pulse, rf_image


def example(width_us, label):
    image = rf_image(pulse(1, width_us))
    truth = Labels(values=[1], classes=[label])
    return Example(inputs={"image": image, "mask": middle(image)}, truth=truth)


def levels(stage, width_us, amplitude=1):
    image = rf_image(pulse(amplitude, width_us))
    return stage(image, middle(image)).values[0]


def test_the_reference_class_comes_out_flat_at_any_amplitude():
    stage = pacore.create("calibrated-spectra", reference_class="thin")
    stage = stage.fit([example(0.06, "thin"), example(0.12, "thick")])
    np.testing.assert_allclose(levels(stage, 0.06, 50), 0, atol=0.01)
    # Two Gaussian pulses' spectra differ by exp(-π² f² Δw²).
    expected = -8.686 * np.pi**2 * np.linspace(0.5, 5, 91) ** 2 * (0.12**2 - 0.06**2)
    np.testing.assert_allclose(levels(stage, 0.12), expected - expected.max(), atol=0.7)


def test_the_training_mean_lies_halfway():
    stage = pacore.create("calibrated-spectra").fit([example(0.06, "a"), example(0.12, "b")])
    assert np.ptp(levels(stage, 0.06) + levels(stage, 0.12)) < 0.01


def test_a_reference_file_needs_no_training_and_may_then_go(tmp_path):
    path = tmp_path / "reference.csv"
    stages = []
    for top_db in (0, 60):
        path.write_text(f"frequency_hz,level_db\n0,0\n6e6,{top_db}\n")
        stages.append(pacore.create("calibrated-spectra", reference=path))
    path.unlink()
    assert not stages[0].learns
    slope_db = np.diff(levels(stages[0], 0.1) - levels(stages[1], 0.1))
    np.testing.assert_allclose(slope_db, 0.5, atol=1e-3)


def test_a_reference_that_cannot_be_had_is_refused(tmp_path):
    (tmp_path / "mhz.csv").write_text("frequency_hz,level_db\n0,0\n6,0\n")
    with pytest.raises(InputError, match="must cover 500000 to 5000000 Hz"):
        pacore.create("calibrated-spectra", reference=tmp_path / "mhz.csv")
    with pytest.raises(InputError, match="of the class 'bone'"):
        pacore.create("calibrated-spectra", reference_class="bone").fit([example(0.1, "a")])
