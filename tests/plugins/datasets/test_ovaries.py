import pickle

import numpy as np
import pytest

import pacore
from pacore import InputError
from pacore_plugins.datasets.ovaries import Ovaries


def test_the_cohort_has_about_one_malignant_image_in_ten_at_both_probes():
    cases = Ovaries()()
    malignant = [case for case in cases if case.label == "malignant"]
    assert len({case.id for case in cases}) == 504
    assert 0.07 < len(malignant) / len(cases) < 0.15
    assert {case.columns["probe"] for case in malignant} == {"5 MHz", "6 MHz"}
    assert len({(case.columns["ovary"], case.label) for case in cases}) == 168


def test_a_case_is_drawn_alike_after_pickling_and_differs_by_seed():
    case, other = (Ovaries(patients=1, pixels=64, seed=seed)()[0] for seed in (0, 1))
    copy = pickle.loads(pickle.dumps(case))
    assert (copy.data().values == case.data().values).all()
    assert (copy.companions["ultrasound"]().values == case.companions["ultrasound"]().values).all()
    assert (other.data().values != case.data().values).any()


def test_light_is_absorbed_only_where_sound_finds_tissue():
    from scipy.ndimage import uniform_filter

    for case in Ovaries(patients=2, images=1, noise=0)():
        energy = case.data().values[0, 0] ** 2
        tissue = uniform_filter(case.companions["ultrasound"]().values[0, 0], 5) > 0.1
        assert tissue.mean() < 0.4
        assert energy[tissue].sum() > 0.99 * energy.sum()


def test_noise_is_rayleigh_speckle_as_long_as_the_probe_s_pulse():
    for case in Ovaries(patients=3, images=1, pixels=512, noise=1e4)()[::2]:
        image = case.data()
        power = image.values[0, 0].astype(float) ** 2
        assert power.std() / power.mean() == pytest.approx(1, abs=0.05)
        bandwidth_mhz = {"5 MHz": 3.0, "6 MHz": 4.8}[case.columns["probe"]]
        sigma_mm = 0.88 * 1.54 / bandwidth_mhz / 2.355
        likeness = np.corrcoef(power[2:].ravel(), power[:-2].ravel())[0, 1]
        lag_mm = 2 * image.grid.pixel_mm[0]
        assert likeness == pytest.approx(np.exp(-0.5 * (lag_mm / sigma_mm) ** 2), abs=0.03)


def test_a_written_scan_keeps_its_values_and_pixel_size(tmp_path):
    dataset = Ovaries(patients=1, pixels=64)
    image = dataset()[0].data()
    read = pacore.read(dataset.write(image, tmp_path / "a.b"))
    assert (read.values == image.values).all()
    assert read.grid.pixel_mm == pytest.approx(image.grid.pixel_mm)


def test_too_much_is_refused():
    with pytest.raises(InputError, match="limit"):
        Ovaries(patients=100_000)
    with pytest.raises(InputError, match="GB"):
        Ovaries(pixels=100_000)
