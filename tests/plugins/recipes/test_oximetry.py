"""The `oximetry` recipe."""

import attrs
import numpy as np
import pytest

import pacore
from pacore_plugins.common.optics.absorption import absorption_per_cm
from tests.plugins.estimators import diffusion

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore::UserWarning")]

PHANTOM = {"use": "phantom", "frames": 1, "samples": 1280, "wavelengths_nm": [850, 700, 760, 800]}
NM = np.array([700.0, 760, 800, 850])
QUIET = {"report.cases": 0, "report.svg": False}


def run(*inputs, **data):
    return pacore.run("oximetry", *inputs, set={"data": data, **QUIET})


def blood(so2):
    return [1 - so2, so2] @ absorption_per_cm(["Hb", "HbO2"], NM)


def heard(*sources, radius_mm=0.3):
    """Gaussian balls of blood, each as x, z, amplitude and saturation, under a linear array."""
    positions_mm, reach_mm = pacore.linear_array(64, 0.3), np.arange(700) / 40e6 * 1540e3
    values = 1e-4 * np.random.default_rng(0).normal(size=(len(NM), 64, len(reach_mm)))
    for x_mm, z_mm, amplitude, so2 in sources:
        far_mm = np.hypot(positions_mm[:, :1] - x_mm, z_mm)
        ahead = (far_mm - reach_mm) / radius_mm
        values += (
            amplitude * blood(so2)[:, None, None] * ahead * np.exp(-(ahead**2)) * z_mm / far_mm
        )
    return pacore.ChannelData(
        values=values[None].astype(np.float32),
        element_positions_mm=positions_mm,
        sampling_rate_hz=40e6,
        wavelengths_nm=NM,
    )


def saturation(outputs):
    found = outputs["unmix"]
    return found.rows.scatter(found.values[:, 0], np.nan)[0]


def test_blood_with_no_tissue_in_the_way_stays_right():
    (method,) = run(**PHANTOM, energies_mj=[[0, 1]], so2=[0.2, 1], pulse_jitter=0).methods
    for case in method.cases:
        assert method.predicted[case.id] == pytest.approx(float(case.columns["so2"]), abs=0.05)


def test_noise_gives_none():
    result = run(**PHANTOM, energies_mj=[[0, 0]], trials=1)
    assert list(result.methods[0].predicted.values()) == ["none"]


def test_a_point_between_two_columns_is_as_bright_as_one_under_an_element():
    model = pacore.load("oximetry")
    peaks = [
        model(heard((x_mm, 8, 1, 0.7), radius_mm=0.06))["envelope"].values.max()
        for x_mm in (0.15, 0.19, 0.3)
    ]
    assert 20 * np.log10(max(peaks) / min(peaks)) < 2


@pytest.mark.parametrize("kind", ["raw", "pressure"])
def test_it_takes_an_image_from_another_tool(kind):
    image, vessels = diffusion.phantom(1)
    np.save("scan.npy", image.values[0] * 1e6)
    keys = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": image.wavelengths_nm}
    result = run("scan.npy", **keys, pixel_mm=diffusion.PIXEL_MM, kind=kind)
    outputs = result.outputs(result.methods[0], result.methods[0].cases[0])
    assert outputs["envelope"].kind == "pressure"
    for inside, so2 in vessels[:2]:
        assert np.median(saturation(outputs)[inside]) == pytest.approx(so2, abs=0.06)


def test_rf_from_another_tool_becomes_an_envelope():
    data = heard((0, 8, 1, 0.9), radius_mm=0.1)
    rf = pacore.create("das")(data, pacore.default_grid(data))
    outputs = pacore.load("oximetry")(attrs.evolve(rf, kind="raw"))
    assert outputs["envelope"].kind == "envelope"
    assert np.nanmedian(saturation(outputs)) == pytest.approx(0.9, abs=0.02)


def test_an_unnamed_image_is_judged_by_its_strongest_frame_and_refused_if_it_is_in_db():
    image, _ = diffusion.phantom(1)
    noise = np.random.default_rng(0).normal(0, 3e-4, image.values.shape)
    series = attrs.evolve(image, values=np.vstack([noise, image.values]), kind="raw")
    assert pacore.create("amplitude")(series).kind == "pressure"
    with pytest.raises(pacore.InputError, match="in dB"):
        pacore.create("amplitude")(attrs.evolve(series, values=20 * np.log10(abs(series.values))))


@pytest.mark.parametrize("kind", ["raw", "reflectance"])
def test_a_camera_s_cube_is_sent_to_perfusion(kind):
    nm = np.arange(500.0, 651, 10)
    spectrum = np.exp(-0.006 * absorption_per_cm(["HbO2"], nm))
    cube = pacore.Image(values=spectrum[..., None, None] * np.ones((9, 9)), wavelengths_nm=nm)
    with pytest.raises(pacore.InputError, match="recipe perfusion"):
        pacore.load("oximetry")(attrs.evolve(cube, kind=kind))


def test_the_mouse_s_map_covers_its_body(real_data):
    scan = real_data / "photoacoustic" / "patato_msot" / "test_data.hdf5"
    outputs = pacore.load("oximetry")(pacore.read(scan))
    found, mask = outputs["unmix"], outputs["threshold"]
    # Two wavelengths are not corrected: Prahl's extinctions, and the file's pulse energies.
    amplitudes = outputs["envelope"].pixels(mask) / [1193.865, 1245.246]
    hb, hbo2 = np.linalg.solve([[1794.28, 290], [1102.2, 390]], amplitudes.T)
    physical = (hb >= 0) & (hbo2 >= 0)
    assert physical.mean() > 0.9
    np.testing.assert_allclose(found.values[physical, 0], (hbo2 / (hb + hbo2))[physical], atol=1e-4)
    radii_mm = np.hypot(mask.grid.x_mm, mask.grid.z_mm[:, None])
    assert np.isfinite(saturation(outputs)[radii_mm < 6]).mean() > 0.99
    assert (radii_mm[mask.values[0]] < 13).mean() > 0.97


def test_deep_vessels_are_mapped_and_the_streaks_around_them_are_not():
    sources = [(-3, 4, 1, 0.9), (4, 10, 0.1, 0.5), (-2, 19, 0.02, 0.7)]
    outputs = pacore.load("oximetry")(heard(*sources))
    found, grid, near = saturation(outputs), outputs["envelope"].grid, False
    for x_mm, z_mm, _, so2 in sources:
        far_mm = np.hypot(grid.x_mm - x_mm, grid.z_mm[:, None] - z_mm)
        assert np.median(found[far_mm < 0.25]) == pytest.approx(so2, abs=0.05)
        near = near | (far_mm < 4)
    assert np.isfinite(found[~near]).mean() < 0.01


def test_a_body_that_fades_with_depth_is_mapped_to_its_bottom():
    grid, random = pacore.Grid.regular((150, 100), 0.1), np.random.default_rng(0)
    body = np.hypot(grid.x_mm - 5, grid.z_mm[:, None] - 7) < 4.5
    values = body * 10 ** (-(grid.z_mm[:, None] - 2.5) * 3 / 20) * np.ones((1, 2, 1, 1))
    values = values + 1e-3 * random.normal(size=values.shape)
    image = pacore.Image(
        values=values, grid=grid, wavelengths_nm=[750, 850], kind="pressure", noise_deviation=1e-3
    )
    mapped = pacore.load("oximetry")(image)["threshold"].values[0]
    assert mapped[body].mean() > 0.98 and mapped[~body].mean() < 0.25


def test_a_gas_challenge_gives_its_known_difference_and_none_where_there_is_none():
    data = {"use": "gas-challenge", "animals": 3, "spread": 0.01}
    compare = {"by": "treatment", "baseline_s": [0, 60], "response_s": [120, 180]}
    result = pacore.run("oximetry", set={"data": data, "compare": compare, **QUIET})
    found = result.table("groups").set_index(["quantity", "region"]).loc["so2"]
    assert found.difference["tumour"] == pytest.approx(-0.15, abs=0.03) and found.p["tumour"] < 0.05
    assert found.difference["muscle"] == pytest.approx(0, abs=0.03) and found.p["muscle"] > 0.05


def test_the_study_reports_by_depth_skin_and_wavelengths():
    data = {"subjects": 1, "depths_mm": [3, 6], "photons": 2000}
    changes = {f"data.{key}": value for key, value in data.items()} | QUIET
    for name in ("linear", "corrected", "spectra alone", "learned"):
        changes[f"method.{name}.sweep"] = {"data.select_nm": [[700, 760, 800, 840, 900]]}
    result = pacore.bench("oximetry-study", set=changes)
    assert not result.failures and len(result.methods) == 4
    page = (result.out / "report.html").read_text("utf-8")
    assert all(f">{word}<" in page for word in ("depth (mm)", "dark", "wavelengths"))


def test_missing_values_and_a_lost_wavelength_give_no_saturation():
    image, vessels = diffusion.phantom(1)
    model, values = pacore.load("oximetry"), image.values.copy()
    values[..., :3] = -9999
    found = saturation(model(attrs.evolve(image, values=values, kind="raw", no_data=-9999)))
    assert np.isnan(found[:, :3]).all()
    assert np.median(found[vessels[2][0]]) == pytest.approx(vessels[2][1], abs=0.05)
    lost = attrs.evolve(image, values=image.values * (image.wavelengths_nm != 760)[:, None, None])
    assert np.isnan(saturation(model(lost))).all()


def test_the_ultrasound_may_be_an_image_or_channel_data():
    model, data = pacore.load("oximetry"), heard((0, 8, 1, 0.9))
    echoes = attrs.evolve(data.take(wavelength=0), wavelengths_nm=None, transmit_angles_deg=[0])
    outputs = model(data, ultrasound=echoes)
    assert "echo" not in model(data, ultrasound=outputs["echo"])
