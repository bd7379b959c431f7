"""The simulators of vessels under skin, and of a gas challenge."""

import numpy as np
import pytest

import pacore
from pacore.testing import checks

CLEAN = {"noise": 0, "pulse_jitter": 0, "photons": 4000, "wavelengths_nm": [700, 850]}


def test_depth_dims_a_vessel_and_dark_skin_takes_most_from_short_wavelengths():
    found = {}
    for case in pacore.create("vessels", subjects=3, depths_mm=[3, 15], so2=[1, 1], **CLEAN)():
        inside = case.companions["mask"]().values[0, 0] > 0
        key = case.columns["skin"], case.columns["depth_mm"]
        found.setdefault(key, []).append(case.data().values[0][:, inside].mean(axis=1))
    mean = {key: np.mean(spectra, axis=0) for key, spectra in found.items()}
    assert (mean["light", "3"] > 8 * mean["light", "15"]).all()
    at_700, at_850 = mean["dark", "3"] / mean["light", "3"]
    assert at_700 < at_850 < 1


def test_only_the_tumour_answers_the_gas():
    cases = pacore.create("gas-challenge", animals=2, **CLEAN)()
    rises = np.reshape([float(case.columns["rise"]) for case in cases], (2, 2))
    np.testing.assert_allclose(rises.mean(axis=1), [0.2, 0.05], atol=1e-4)
    image = cases[0].data()
    assert image.times_s.tolist() == list(range(0, 200, 20))
    np.testing.assert_array_equal(image.values[0], image.values[3])
    np.testing.assert_array_equal(image.values[5], image.values[9])
    tumour, muscle = (
        image.values[[0, 9], :, 16:28, columns].mean(axis=(2, 3))
        for columns in (slice(20, 36), slice(68, 84))
    )
    # Oxygen makes blood paler at 700 nm and darker at 850 nm.
    assert tumour[1, 0] < tumour[0, 0] and tumour[1, 1] > tumour[0, 1]
    np.testing.assert_allclose(muscle[1], muscle[0], rtol=0.01)


@pytest.mark.parametrize(
    "check",
    [
        *checks("vessels", subjects=1, skin=["dark"], depths_mm=[5], **CLEAN),
        *checks("gas-challenge", animals=1, **CLEAN),
    ],
    ids=str,
)
def test_contract(check):
    check()
