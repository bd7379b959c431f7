import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from tests.plugins.readers.helpers import counting, cut, read, refused

RESPONSE = np.arange(20.0)


def write(folder, pulses=(700, 800, 700, 800), wavelengths=(700, 800), energy="POWER", more=""):
    places = [(-0.04, 0, 0), (0, 0.04, 0), (0.04, 0, 0)]
    detectors = "".join(
        f"<PROJECTION>{''.join(f'<VALUE>{v}</VALUE>' for v in place)}</PROJECTION>"
        for place in places
    )
    frames = "".join(
        f'<DataModelScanFrame><Frame timestamp="{637371523560823431 + n * 10**6}">'
        f"<Z-POS>{60 + n // len(wavelengths)}</Z-POS><WAVELENGTH>{nm}</WAVELENGTH>"
        f"<{energy}>{n + 1}</{energy}></Frame></DataModelScanFrame>"
        for n, nm in enumerate(pulses)
    )
    (folder / "Scan_1.msot").write_text(
        '<Project><HARDWARE-DESC xmlns="Header_Schema"><SAMPLING-FREQUENCY>40</SAMPLING-FREQUENCY>'
        f"<FRAME-DESC>{detectors}</FRAME-DESC></HARDWARE-DESC><MEASUREMENT-DESC><WAVELENGTHS>"
        f"{''.join(f'<WAVELENGTH>{nm}</WAVELENGTH>' for nm in wavelengths)}</WAVELENGTHS>"
        "<RECORDED-LENGTH>20</RECORDED-LENGTH></MEASUREMENT-DESC>"
        f"<ScanNode><ScanFrames>{frames}</ScanFrames></ScanNode>{more}</Project>"
    )
    counting(len(pulses), 3, 20).tofile(folder / "Scan_1.bin")
    return folder / "Scan_1.msot"


@given(
    bands=st.integers(1, 3),
    count=st.integers(3, 8),
    energy=st.sampled_from(["POWER", "OverallCorrectionFactor"]),
    name=st.sampled_from(["", "Scan_1.msot", "Scan_1.bin"]),
)
def test_whole_sweeps_become_frames(tmp_path_factory, bands, count, energy, name):
    folder, wavelengths, frames = tmp_path_factory.mktemp("scan"), [700, 760, 850], count // bands
    write(folder, np.resize(wavelengths[:bands], count), wavelengths[:bands], energy)
    data = read(folder / name)
    np.testing.assert_array_equal(data.values, counting(frames, bands, 3, 20))
    np.testing.assert_array_equal(data.pulse_energy, 1 + counting(frames, bands))
    assert data.times_s == pytest.approx(0.1 * bands * np.arange(frames))
    assert data.y_mm.tolist() == list(range(60, 60 + frames))
    assert data.element_positions_mm.tolist() == [[-40, 0, 0], [0, 0, 40], [40, 0, 0]]


def test_a_newer_header_holds_the_impulse_response(tmp_path):
    texts = "true", base64.b64encode(RESPONSE.tobytes()).decode()
    more = "".join(f"<ImpulseResponse>{text}</ImpulseResponse>" for text in texts)
    np.testing.assert_array_equal(read(write(tmp_path, more=more)).impulse_response, RESPONSE)


def test_what_is_missing_is_named(tmp_path):
    refused(write(tmp_path, pulses=(700, 700, 800, 800)), "do not take the wavelengths in turn")
    RESPONSE[:9].tofile(tmp_path / "Scan_1.irf")
    refused(path := write(tmp_path), r"Scan_1\.irf is cut off")
    cut(path.with_suffix(".bin"))
    refused(path, r"Scan_1\.bin is cut off")
    path.with_suffix(".bin").unlink()
    refused(path, r"Copy Scan_1\.bin")
    refused(cut(path), "cut off")


def test_the_scanners_file_equals_patatos_frame(real_data):
    folder = real_data / "photoacoustic"
    with pytest.warns(UserWarning, match="bath's temperature"):
        ours = pacore.read(folder / "ithera_native")
    theirs = read(folder / "patato_msot" / "test_data.hdf5", select_nm=[700])
    assert ours.values.sum(dtype=np.int64) == 19528485463
    for key in ("values", "element_positions_mm", "pulse_energy", "sampling_rate_hz", "y_mm"):
        np.testing.assert_array_equal(getattr(ours, key), getattr(theirs, key))
    np.testing.assert_allclose(ours.impulse_response, theirs.impulse_response, atol=1e-12)
    assert ours.sound_speed_m_s == pytest.approx(theirs.sound_speed_m_s, abs=3)
