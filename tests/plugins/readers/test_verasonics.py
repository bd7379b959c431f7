"""Made-up workspaces, with the fields and units of Verasonics' own example scripts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pacore
from pacore import Case
from pacore.reading.blocks import Block
from pacore.reading.files import Files
from pacore.reading.open_case import OpenCase
from pacore.reading.settings import DataSettings
from tests.plugins.readers.helpers import counting, cut, read, refused, scan, whole
from tests.plugins.readers.test_matlab import SAVERS, cell

MHZ, SPEED_MM_US, ELEMENTS, ROWS = 5, 1.48, 32, 384
X_MM = pacore.linear_array(ELEMENTS, 0.3)[:, 0]
SOURCE_MM, SCATTERER_MM = (-1.5, 9), (2, 8)
LENS_MM, PEAK, START_DEPTH = 0.6, 1.5, 4
CONNECTOR = np.random.default_rng(0).permutation(ELEMENTS) + 1


def structs(members):
    made = np.empty((1, len(members)), [(key, object) for key in members[0]])
    made[0] = [tuple(member.values()) for member in members]
    return made if len(members) > 1 else members[0]


def record(delays, mode):
    """`[row, element]`, of a source for no `delays`, and else of a scatterer."""
    x_mm, z_mm = SOURCE_MM if delays is None else SCATTERER_MM
    way_us = (np.hypot(X_MM - x_mm, z_mm) + LENS_MM) / SPEED_MM_US
    heard_us = way_us if delays is None else way_us + (delays / MHZ + way_us).min() + PEAK / MHZ
    quarters = np.arange(ROWS) if mode == "NS200BW" else np.arange(2 * ROWS).reshape(-1, 4)[:, :2]
    late_us = (2 * START_DEPTH + quarters.reshape(-1, 1) / 4) / MHZ - heard_us
    return 4000 * np.exp(-((late_us / 0.3) ** 2)) * np.cos(2 * np.pi * MHZ * late_us)


def workspace(frames=2, mode="NS200BW", angles=(-0.2, 0.2), pulses=1):
    """Steered plane waves and then laser pulses. Frame k is k times as loud as the first."""
    delays = [X_MM * np.sin(angle) / SPEED_MM_US * MHZ for angle in angles]
    delays = [each - each.min() for each in delays] + [None] * pulses
    frame = np.zeros((ROWS * len(delays) + 64, ELEMENTS))
    frame[:-64, CONNECTOR - 1] = np.concatenate([record(each, mode) for each in delays])
    fixed = {"Apod": np.ones(ELEMENTS), "startDepth": START_DEPTH, "bufnum": 1, "sampleMode": mode}
    fixed |= {"decimSampleRate": 4.0 * MHZ, "quadDecim": 1 if mode == "NS200BW" else 2}
    receives = [
        {**fixed, "framenum": f + 1, "startSample": n * ROWS + 1, "endSample": (n + 1) * ROWS}
        for f in range(frames)
        for n in range(len(delays))
    ]
    events = [{"tx": n % len(delays) + 1, "rcv": n + 1} for n in range(len(receives))]
    transmits = [
        {"waveform": 1, "Apod": np.full(ELEMENTS, float(each is not None))}
        | {"Delay": np.zeros(ELEMENTS) if each is None else each}
        for each in delays
    ]
    places = np.column_stack([X_MM, np.zeros((ELEMENTS, 4))])
    probe = {"frequency": float(MHZ), "units": "mm", "ElementPos": places}
    return {
        "RcvData": cell((frame[..., None] * np.arange(1, frames + 1)).astype(np.int16)),
        "Trans": probe | {"lensCorrection": LENS_MM, "ConnectorES": CONNECTOR[:, None] * 1.0},
        "TW": {"peak": PEAK},
        "TX": transmits,
        "Receive": receives,
        "Event": [*events, {"tx": 0, "rcv": 0}],
        "Resource": {
            "Parameters": {"speedOfSound": 1e3 * SPEED_MM_US},
            "RcvBuffer": {"lastFrame": frames},
        },
    }


def save(folder, variables, version="v7"):
    ready = {k: structs(v) if isinstance(v, list) else v for k, v in variables.items()}
    SAVERS[version](folder / "a.mat", ready)
    return folder / "a.mat"


def tiny(folder, version):
    return save(folder, workspace(frames=1, angles=[0]), version)


def imaged(data, around_mm):
    """By plain delay and sum of the first frame. Gives the brightest place, and the middle."""
    from scipy.signal import hilbert

    x_mm, z_mm = np.meshgrid(*np.add.outer(around_mm, np.linspace(-1, 1, 81)))
    ways_s = np.hypot(x_mm[..., None] - X_MM, z_mm[..., None]) / data.sound_speed_m_s / 1e3
    carrier_hz, terms = data.center_frequency_hz or 1e6 * MHZ, []
    for shot, traces in enumerate(data.values[0]):
        times_s = data.start_times_s[shot] + np.arange(traces.shape[1]) / data.sampling_rate_hz
        if data.demodulation_frequency_hz is None:
            traces = hilbert(traces) * np.exp(-2j * np.pi * carrier_hz * times_s)
        lit_s = (ways_s + data.transmit_delays_s[shot]).min(axis=2) if data.is_pulse_echo else 0
        for trace, way_s in zip(traces, np.moveaxis(ways_s, 2, 0), strict=True):
            turn = np.exp(2j * np.pi * carrier_hz * (lit_s + way_s))
            terms.append(np.interp(lit_s + way_s, times_s, trace) * turn)
    image = np.mean(terms, axis=0)
    peak = np.abs(image).argmax()
    return (x_mm.flat[peak], z_mm.flat[peak]), image[40, 40] / 4000


@pytest.mark.parametrize(("version", "mode"), [("v6", "NS200BW"), ("v7.3", "BS100BW")])
def test_the_source_and_the_scatterer_lie_where_they_were_put(tmp_path, version, mode):
    path = save(tmp_path, workspace(mode=mode), version)
    light, sound = read(path), read(path, variable="ultrasound")
    assert (light.is_pulse_echo, light.values.shape[:3]) == (False, (2, 1, ELEMENTS))
    assert (sound.is_pulse_echo, sound.values.shape[:3]) == (True, (2, 2, ELEMENTS))
    for data, place_mm in ((light, SOURCE_MM), (sound, SCATTERER_MM)):
        found_mm, height = imaged(data, place_mm)
        assert found_mm == pytest.approx(place_mm, abs=0.03)
        assert height == pytest.approx(1, abs=0.15)  # In phase, too.


def test_lengths_in_wavelengths_give_the_same(tmp_path):
    variables = workspace()
    in_mm, probe = read(save(tmp_path, variables)), variables["Trans"]
    probe |= {key: probe[key] * MHZ / SPEED_MM_US for key in ("ElementPos", "lensCorrection")}
    probe["units"] = "wavelengths"
    found = read(save(tmp_path, variables))
    np.testing.assert_allclose(found.element_positions_mm, in_mm.element_positions_mm)
    assert found.start_time_s == pytest.approx(in_mm.start_time_s)


@pytest.mark.parametrize("switched", [False, True])
def test_an_adapter_between_plug_and_channels_is_followed(tmp_path, switched):
    variables = workspace()
    expected, probe = read(save(tmp_path, variables)).values, variables["Trans"]
    channels, pins = probe["ConnectorES"], np.sort(probe["ConnectorES"], axis=0)
    probe |= {"ConnectorES": pins, "Connector": channels}
    if switched:
        probe["HVMux"] = {"ApertureES": pins, "Aperture": channels}
        for each in (*variables["TX"], *variables["Receive"]):
            each["aperture"] = 1
    np.testing.assert_array_equal(read(save(tmp_path, variables)).values, expected)


def test_the_echoes_are_the_scans_companion(tmp_path):
    path = save(tmp_path, workspace(pulses=4))
    keys = DataSettings(given=pacore.Metadata(wavelengths_nm=np.array([700.0, 850])))
    opened = OpenCase.open(
        Case(id="a", data=path), keys, {"ultrasound": [pacore.ChannelData]}, Files()
    )
    echoes = opened.read("ultrasound", Block(), [0, 1])
    assert (opened.scan.shape[:2], echoes.transmit_delays_s.shape) == ((4, 2), (2, ELEMENTS))
    np.testing.assert_array_equal(
        echoes.values, read(path, variable="ultrasound").values[[0, 0, 1, 1]]
    )
    assert opened.keys["ultrasound"] != opened.keys["data"]
    refused(path, "8 laser pulses are no whole number", wavelengths_nm=[700, 750, 800])


@settings(max_examples=12)
@given(
    last=st.integers(1, 3),
    halves=st.booleans(),
    switched=st.booleans(),
    version=st.sampled_from(["v7", "v7.3"]),
)
def test_each_trace_finds_its_element_and_its_frame(
    tmp_path_factory, last, halves, switched, version
):
    variables = workspace(frames=3, angles=[], pulses=2)
    stored = counting(2 * ROWS, ELEMENTS, 3, dtype=np.int16)
    variables["RcvData"], variables["Resource"]["RcvBuffer"]["lastFrame"] = cell(stored), last
    left, channels = np.arange(ELEMENTS) < 16, CONNECTOR
    if switched:  # Both halves of the probe take turns on the same 16 channels.
        channels = np.arange(ELEMENTS) % 16 + 1
        variables["Trans"]["HVMux"] = {"ApertureES": np.c_[channels * left, channels * ~left] * 1.0}
        for transmit in variables["TX"]:
            transmit |= {"aperture": 1, "Apod": np.zeros(16)}
    for number, receive in enumerate(variables["Receive"]):
        if switched:
            receive |= {"aperture": number % 2 + 1, "Apod": np.ones(16)}
        elif halves:
            receive["Apod"] = 1.0 * (left if number % 2 == 0 else ~left)
    pulses = np.roll(stored, -last, axis=2)[:, channels - 1].reshape(2, ROWS, ELEMENTS, 3)
    pulses = pulses.transpose(3, 0, 2, 1)
    if halves or switched:
        pulses = np.where(left[:, None], pulses[:, 0], pulses[:, 1])
    found = read(save(tmp_path_factory.getbasetemp(), variables, version))
    np.testing.assert_array_equal(found.values[:, 0], pulses.reshape(-1, ELEMENTS, ROWS))


@pytest.mark.parametrize(
    ("recorded", "pulses"),
    [(4, [[1, 2], [3, 4]]), (7, [[5, 6]]), (10, [[7, 8], [9, 10]]), (3, [[1, 2]])],
)
def test_a_pulse_keeps_its_wavelength_wherever_the_ring_stopped(tmp_path, recorded, pulses):
    variables, stored = workspace(frames=4, angles=[0]), np.zeros((2 * ROWS, ELEMENTS, 4), np.int16)
    for number in range(recorded):  # The odd pulses are at 700 nm.
        stored[..., number % 4] = number + 1
    variables["RcvData"] = cell(stored)
    variables["Resource"]["RcvBuffer"]["lastFrame"] = (recorded - 1) % 4 + 1
    found = scan("verasonics", save(tmp_path, variables), wavelengths_nm=[700, 850])
    assert whole(found)[..., 0, 0].tolist() == pulses
    assert whole(found.companions["ultrasound"])[:, 0, 0, 0].tolist() == [n for n, _ in pulses]


def changed(name, number=None, **fields):
    def change(variables):
        for member in variables[name] if number is None else [variables[name][number]]:
            member |= fields

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda found: found.pop("TX"), "workspace without TX"),
        (lambda found: found["Trans"].pop("ElementPos"), r"Trans\.ElementPos is missing"),
        (lambda found: [found.pop("Event"), found["TX"].pop()], "no Event to say which of its 2"),
        (lambda found: found.update(RcvData=cell(counting(99, 32))), r"needs rows 769 to 1152"),
        (changed("Receive", sampleMode="NS200BWI"), "'NS200BWI', which is not understood"),
        (changed("Receive", 1, startSample=1), r"Receive\(2\) shares its rows"),
        (changed("Event", 4, tx=1), "frame 2 of RcvData.1. has other transmits"),
        (changed("Event", 0, tx=9), "other transmits|fires TX.9."),
        (changed("TX", 0, Delay=np.ones(5)), r"TX\(1\)\.Delay has 5 values for 32"),
    ],
)
def test_what_is_not_understood_is_named(tmp_path, change, message):
    change(variables := workspace())
    refused(save(tmp_path, variables), message)


def test_other_choices(tmp_path):
    variables = workspace(pulses=0)
    variables["TW"], variables["TX"][1]["waveform"] = [{"peak": 1.0}, {"peak": 3.0}], 2
    del variables["Event"]
    refused(path := save(tmp_path, variables), "the sequences ultrasound1, ultrasound2")
    with pytest.warns(UserWarning, match="paired in order"):
        second = pacore.read(path, variable="ultrasound2")
    assert second.transmit_delays_s[0, 0] == 0 < second.transmit_delays_s[0, -1]
    bare = read(path, variable="RcvData{1}", axes=["z", "x", "frame"])
    assert bare.values.shape == (2, 1, 2 * ROWS + 64, ELEMENTS)
    refused(cut(path), "cut off")
