"""The recipes that learn from acoustic spectra, with probes far from the papers' 5.5 MHz."""

import csv

import attrs
import numpy as np
import pytest

import pacore
from pacore import ChannelData, Example
from pacore_plugins.readers.ipasc_writer import write_ipasc


def scans(probe_hz, **parameters):
    """The phantom, made smaller or larger in time and space alike until its probe is this one."""
    scale = probe_hz / 5.5e6
    for case in pacore.create("phantom", frames=1, samples=1024, depth_mm=[20, 26], **parameters)():
        data = ChannelData(
            values=case.data().values[:, :, :, :],
            element_positions_mm=pacore.linear_array(128, 0.3 / scale),
            sampling_rate_hz=40e6 * scale,
            wavelengths_nm=[710, 870],
        )
        yield case, data


def trained(recipe, probe_hz, folder, column, cell, **parameters):
    with (folder / "cases.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["file", column, "trial"])
        for case, data in scans(probe_hz, **parameters):
            write_ipasc(folder / f"{case.id}.hdf5", data)
            rows.writerow([f"{case.id}.hdf5", cell(case.value), case.columns["trial"]])
    return pacore.run(
        recipe, folder / "cases.csv", out=folder / "out", cache=folder / "cache"
    ).model


def learned_hz(frames):
    stage = pacore.create("bandpass", low_hz="learned", high_hz="learned")
    return stage.fit([Example(inputs={"data": data}) for data in frames]).edges_hz


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("probe_hz", [2e6, 15e6])
def test_atlas_names_dye_and_blood(tmp_path, probe_hz):
    names = {0: "blood", 1: "dye"}
    model = trained("atlas", probe_hz, tmp_path, "label", names.get, levels=[0, 1], trials=2)
    for case, data in scans(probe_hz, levels=[0, 1], trials=1, seed=3):
        labels = model(data)["atlas"]
        assert (labels.values == labels.number(names[case.value])).mean() > 0.95


@pytest.mark.usefixtures("no_report")
def test_mixture_is_within_15_points_at_15_mhz(tmp_path):
    levels = [0, 0.2, 0.4, 0.6, 0.8, 1]
    model = trained("mixture", 15e6, tmp_path, "value", str, levels=levels, trials=3)
    errors = [
        np.median(model(data)["calibrated-mixture"].values) - case.value
        for case, data in scans(15e6, levels=[0.1, 0.3, 0.5, 0.7, 0.9], trials=1, seed=3)
    ]
    assert np.abs(errors).mean() < 0.15


def test_any_scan_from_the_papers_probe_gives_the_papers_band():
    for _, data in scans(5.5e6, trials=1, fat_mm=[0, 7], energies_mj=[(1, 1), (0.4, 0)]):
        assert learned_hz([data]) == (1e6, 6e6)


@pytest.mark.parametrize("form", ["rf", "time gain", "iq", "folded"])
def test_the_learned_band_holds_a_pulse_however_it_was_stored(form):
    times_s = np.arange(2000) / 100e6
    pulse = np.exp(-(((times_s - 6e-6) / 0.15e-6) ** 2) + 2j * np.pi * 15e6 * times_s)
    values = np.random.default_rng(0).normal(pulse.real, 0.02, (1, 1, 16, 2000))
    stored = {
        "rf": {"values": values},
        "time gain": {"values": values * np.geomspace(1, 30, 2000)},
        "iq": {
            "values": values * 0 + pulse * np.exp(-2j * np.pi * 15e6 * times_s),
            "demodulation_frequency_hz": 15e6,
        },
        "folded": {
            "values": values[..., ::5],
            "sampling_rate_hz": 20e6,
            "center_frequency_hz": 15e6,
        },
    }
    data = ChannelData(
        values=values, element_positions_mm=pacore.linear_array(16, 0.1), sampling_rate_hz=100e6
    )
    # The pulse's power has a deviation of 1.06 MHz, so 95% of it lies below 16.7 MHz.
    assert learned_hz([attrs.evolve(data, **stored[form])])[1] == 17e6
