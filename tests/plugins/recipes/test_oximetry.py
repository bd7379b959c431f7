"""The `oximetry` recipe."""

import numpy as np
import pytest

import pacore

PHANTOM = {"use": "phantom", "frames": 1, "samples": 1280, "wavelengths_nm": [850, 700, 760]}


def run(out, *inputs, **data):
    return pacore.run("oximetry", *inputs, out=out, set={"data": data, "report.cases": 0})


def test_it_finds_the_simulated_saturation(tmp_path):
    result = run(tmp_path, **PHANTOM, energies_mj=[[0, 1]], so2=[0.2, 1], pulse_jitter=0)
    (method,) = result.methods
    for case in method.cases:
        assert method.predicted[case.id] == pytest.approx(float(case.columns["so2"]), abs=0.06)


def test_noise_gives_none(tmp_path):
    result = run(tmp_path, **PHANTOM, energies_mj=[[0, 0]], trials=1)
    assert list(result.methods[0].predicted.values()) == ["none"]


def test_the_mouse_s_map_is_the_linear_unmixing_of_its_images(tmp_path, real_data):
    result = run(tmp_path, real_data / "photoacoustic" / "patato_msot" / "test_data.hdf5")
    (method,) = result.methods
    outputs = result.outputs(method, method.cases[0])
    found, mask = outputs["unmix"], outputs["threshold"]
    # Prahl's extinctions of Hb and HbO2 at 700 and 730 nm, and the file's pulse energies.
    amplitudes = outputs["envelope"].pixels(mask) / [1193.865, 1245.246]
    hb, hbo2 = np.linalg.solve([[1794.28, 290], [1102.2, 390]], amplitudes.T)
    physical = (hb >= 0) & (hbo2 >= 0)
    assert found.names[0] == "so2"
    assert physical.mean() > 0.95
    np.testing.assert_allclose(found.values[physical, 0], (hbo2 / (hb + hbo2))[physical], atol=1e-4)
    assert ((found.values[:, 0] >= 0) & (found.values[:, 0] <= 1)).all()
    radii_mm = np.hypot(mask.grid.x_mm, mask.grid.z_mm[:, None])[mask.values[0]]
    assert (radii_mm < 13).mean() > 0.99
