"""What is written comes back, and whatever is mangled is read or refused with a clear error."""

import json
from contextlib import suppress
from functools import partial

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import pacore
from pacore import Grid, InputError
from pacore.data.regions import Canvas
from pacore.pipeline import documents
from pacore.pipeline.spec import Pipeline
from pacore.reading.feature_table import read_table_cases
from pacore.reading.keys import metadata_from
from pacore.reading.manifest import read_manifest
from pacore.reading.settings import TableColumns
from pacore.reading.truth import read_truth
from pacore_plugins.common.optics.absorption import read_spectra
from pacore_plugins.common.spectra.library_file import read_library
from tests.plugins.readers import (
    test_alpinion,
    test_dicom,
    test_envi,
    test_ipasc,
    test_ithera,
    test_matlab,
    test_msot,
    test_small_formats,
    test_verasonics,
    test_volumes,
)
from tests.plugins.readers.helpers import counting, read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
many = settings(max_examples=60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers")
    (folder / "a.npy").touch()
    return folder


@st.composite
def mangled(draw, text, pieces):
    """`text` with a few stretches replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start] + draw(st.sampled_from(pieces)) + text[start + draw(st.integers(0, 6)) :]
        )
    return text


def drawn(path):
    return read_truth(path).labels(Canvas(whole=(4, 5), grid=Grid.regular((4, 5), 1)))


TABLES = {
    "manifest": (read_manifest, "file,value,split,pixel_mm,axes\na.npy,0.6,test,[1 2],z x\n"),
    "library": (read_library, "tissue,cutoff_rad,pixels,500,510,sd 500\nfat,0.1,9,1,0.5,0.1\n"),
    "library in columns": (read_library, "wavelength_nm,fat,blood\n500,1,0.2\n510,0.5,1\n"),
    "absorbers": (read_spectra, "wavelength_nm,ink,dye\n700,1,0.2\n800,0.5,1\n"),
    "rectangles": (drawn, "label,x0_mm,x1_mm,z0_mm,z1_mm\nfat,0,1.5,1,2\nblood,2,3,0,1\n"),
    "positions": (
        lambda path: metadata_from({"element_positions_mm": path}),
        "x_mm,y_mm,z_mm\n-1,0,0.5\n0,0,0\n1,0,0.5\n",
    ),
    "delays": (lambda path: metadata_from({"transmit_delays_s": path}), "a (us),b\n0,nan\n1,0\n"),
    "times": (lambda path: metadata_from({"times_s": {"file": path}}), "t (ms)\n0\n1.5\n3\n"),
    "features": (
        lambda path: read_table_cases(path, TableColumns(), ()),
        "id,label,700,800 nm\na,fat,0.5,1\nb,blood,NA,2\n",
    ),
    "oscilloscope": (read, "Model,X\nTime,CH1\n(us),(mV)\n0,1\n0.5,2\n1,3\n"),
    "reference": (
        lambda path: pacore.create("calibrated-spectra", reference=path),
        "frequency_hz,level_db\n0,0\n6e6,-3\n",
    ),
}
PIECES = ["", *',;\n"-.%#0é ', "nan", "1e999", "\t"]


@pytest.mark.parametrize("kind", TABLES)
@many
@given(data=st.data())
def test_a_mangled_table_is_only_ever_an_input_error(folder, kind, data):
    parse, clean = TABLES[kind]
    (folder / "table.csv").write_text(data.draw(mangled(clean, PIECES)), "utf-8")
    with suppress(InputError):
        parse(folder / "table.csv")


@st.composite
def saved(draw, rows):
    """Rows as a spreadsheet might save them, with the columns in any order."""
    order = draw(st.permutations(range(len(rows[0]))))
    delimiter, mark = draw(st.sampled_from([",.", ";,", ";.", "\t."]))
    cells = [[str(row[column]).replace(".", mark) for column in order] for row in rows]
    cells[0] = map(draw(st.sampled_from([str.lower, str.upper, " {} ".format])), cells[0])
    lines = draw(st.sampled_from([[], ["Our table", ""]])) + list(map(delimiter.join, cells))
    text = draw(st.sampled_from(["\n", "\r\n", "\n\n"])).join(lines)
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


amounts = st.floats(1e-6, 1e6)


@given(st.data(), st.lists(st.tuples(*[st.floats(-99, 99)] * 4), min_size=1, max_size=3))
def test_rectangles_come_back_however_they_were_saved(folder, data, edges):
    keys = "x0_mm", "x1_mm", "z0_mm", "z1_mm"
    rows = [("label", *keys), *(("fat", *each) for each in edges)]
    (folder / "boxes.csv").write_bytes(data.draw(saved(rows)))
    boxes = read_truth(folder / "boxes.csv").rectangles
    found = [[getattr(box, key) for key in keys] for box in boxes]
    np.testing.assert_allclose(found, np.sort(np.reshape(edges, (-1, 2))).reshape(-1, 4), atol=1e-7)


@given(st.data(), st.lists(st.tuples(amounts, amounts), min_size=1, max_size=4))
def test_features_and_lists_come_back_however_they_were_saved(folder, data, pairs):
    path = folder / "table.csv"
    path.write_bytes(data.draw(saved([("label", "t (ms)", "b"), *(("a", *p) for p in pairs)])))
    cases = read_table_cases(path, TableColumns(feature_columns=("t (ms)", "b")), ())
    assert [tuple(case.data.values[0]) for case in cases] == pairs
    times_s = metadata_from({"times_s": {"file": path, "variable": "t"}}).times_s
    np.testing.assert_allclose(1e3 * times_s, [ms for ms, _ in pairs])


@given(st.data(), st.dictionaries(st.integers(3000, 9000), amounts, min_size=2, max_size=5))
def test_a_spectrum_comes_back_however_it_was_saved(folder, data, by_tenths):
    pairs, path = [(tenths / 10, value) for tenths, value in by_tenths.items()], folder / "ink.csv"
    expected = np.transpose(sorted(pairs))
    for rows in (
        list(zip(("tissue", "ink"), *zip(*zip(*pairs, strict=True), strict=True), strict=True)),
        [("wavelength_nm", "ink"), *pairs],
    ):
        path.write_bytes(data.draw(saved(rows)))
        library = read_library(path)
        np.testing.assert_array_equal([library.wavelengths_nm, *library.spectra], expected)
    (ink,) = read_spectra(path)
    np.testing.assert_array_equal([ink.wavelengths_nm, ink.absorption_per_cm], expected)


scalars = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
scalars |= st.text("ab =.,[]'\"\\é#", max_size=6)


@given(scalars | st.lists(scalars, max_size=3))
def test_a_set_value_comes_back(value):
    assert documents.parse_change(f"a.b={json.dumps(value)}") == ("a.b", value)


ADDRESSES = ["das.f_number", "das.inputs", "das.name", "das.use", "das.save", "bandpass.low_hz"]
ADDRESSES += ["data.axes", "data.select_nm", "data.pixel_mm", "data.use", "data.pulse_energy"]
ADDRESSES += ["grid.shape", "grid.x_mm", "evaluate.metrics", "evaluate.levels", "train.where"]
VALUES = ["1.5", "[1, 2]", "[z,x]", "{ a = 1 }", "[[1], []]", "true", "'x'", "2024-01-02", "-inf"]


@many
@given(st.sampled_from(ADDRESSES), st.data())
def test_any_set_value_is_only_ever_an_input_error(address, data):
    value = data.draw(st.sampled_from(VALUES))
    value = data.draw(st.just(value) | mangled(value, [*PIECES, *"[]{}="]))
    document = {"step": [{"use": "bandpass"}, {"use": "das"}]}
    with suppress(InputError):
        changes = dict([documents.parse_change(f"{address}={value}")])
        Pipeline.parse("test", documents.with_changes(document, changes))


BANDS = counting(3, 4, 5)


def ome(path, nm, pixel_um):
    sizes = {"PhysicalSizeY": pixel_um[0], "PhysicalSizeX": pixel_um[1]}
    metadata = {"axes": "CYX", "Channel": {"EmissionWavelength": nm}, **sizes}
    tifffile.imwrite(path, BANDS, ome=True, photometric="minisblack", metadata=metadata)


def imagej(path, nm, pixel_um):
    metadata = {"axes": "ZYX", "unit": "um", "Labels": [f"{each} nm" for each in nm]}
    resolution = 1 / pixel_um[1], 1 / pixel_um[0]
    tifffile.imwrite(path, BANDS, imagej=True, resolution=resolution, metadata=metadata)


def gdal(path, nm, pixel_um):
    items = (f'<Item name="wavelength" sample="{n}">{each}</Item>' for n, each in enumerate(nm))
    tags = [(42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>"), (42113, "s", 0, "0")]
    size = {"resolution": (1e4 / pixel_um[1], 1e4 / pixel_um[0]), "resolutionunit": "centimeter"}
    tifffile.imwrite(path, BANDS, photometric="minisblack", extratags=tags, **size)


each_dialect = pytest.mark.parametrize("write", [ome, imagej, gdal])


@each_dialect
@given(
    tenths=st.lists(st.integers(3000, 25_000), min_size=3, max_size=3, unique=True),
    pixel_um=st.tuples(*[st.floats(0.05, 40)] * 2),
)
def test_a_tiffs_wavelengths_and_pixel_come_back(folder, write, tenths, pixel_um):
    nm = [each / 10 for each in tenths]
    write(folder / "a.tif", nm, pixel_um)
    found = read(folder / "a.tif")
    assert found.wavelengths_nm == pytest.approx(nm)
    assert found.grid.pixel_mm == pytest.approx(np.divide(pixel_um, 1000), rel=1e-4)


@each_dialect
@given(data=st.data())
def test_mangled_tiff_metadata_is_refused_or_leaves_the_pixels_alone(folder, write, data):
    write(folder / "a.tif", [500, 600, 700], (2, 3))
    with tifffile.TiffFile(folder / "a.tif", mode="r+") as file:
        tag = file.pages[0].tags["GDAL_METADATA" if write is gdal else "ImageDescription"]
        tag.overwrite(data.draw(mangled(tag.value, ["", *'<>="\n-.09', "nan"])))
    with suppress(InputError):
        np.testing.assert_array_equal(read(folder / "a.tif").values.ravel(), BANDS.ravel())


def matlab(save):
    scans = {"scans": test_matlab.cell("text", BANDS), "p": {"fs": 4e7}}
    return lambda folder: (save(folder / "a.mat", scans), folder / "a.mat")[1]


def picture(name, mode):
    image = PIL.Image.fromarray(counting(9, 8, dtype=np.uint8)).convert(mode)
    return lambda folder: (image.save(folder / name), folder / name)[1]


def stack(write):
    return lambda folder: (write(folder / "a.tif", [500, 600, 700], (2, 3)), folder / "a.tif")[1]


def arrays(name, save):
    return lambda folder: (save(folder / name, BANDS[0]), folder / name)[1]


def volume(write):
    return lambda folder: write(folder / "a")


def enhanced_dicom(folder):
    own = test_dicom.groups(
        PixelValueTransformationSequence={"RescaleSlope": [1, 2, 3]},
        PlanePositionSequence={"ImagePositionPatient": [[0, 0, 1]] * 3},
        FrameContentSequence={"FrameAcquisitionDateTime": test_dicom.STAMPS},
    )
    keys = {"PerFrameFunctionalGroupsSequence": own, "PixelSpacing": [1, 2]}
    return test_dicom.write(folder / "a.dcm", BANDS, bits=16, **keys)


def ipasc(folder):
    keys = {"pulse_energy": [1, 2], "overall_gain": 2, "measurement_timestamps": [0, 1]}
    return test_ipasc.write(folder, counting(2, 9, 2, 2), positions_mm=np.eye(3)[:2], **keys)


FILES = {
    "alpinion": test_alpinion.write,
    "bmp": picture("a.bmp", "P"),
    "dicom": enhanced_dicom,
    "dicom, rle": lambda folder: test_dicom.write(folder / "a.dcm", **test_dicom.STORAGE["rle"]),
    "envi": test_envi.write,
    "ipasc": ipasc,
    "ithera": test_ithera.write,
    "oscilloscope": lambda folder: test_small_formats.scope(folder, "tektronix"),
    "picmus": test_small_formats.picmus,
    "tivita": test_small_formats.tivita,
    **{f"verasonics {v}": partial(test_verasonics.tiny, version=v) for v in ("v7", "v7.3")},
    "jpeg": picture("a.jpg", "RGB"),
    "npy": arrays("a.npy", np.save),
    "npz": arrays("a.npz", np.savez_compressed),
    "patato": test_msot.write,
    "png": picture("a.png", "RGBA"),
    "tiff, palette": picture("a.tif", "P"),
    "tiff, ycbcr": picture("a.tif", "YCbCr"),
    **{kind: volume(write) for kind, write in test_volumes.WRITERS.items()},
    **{f"tiff, {write.__name__}": stack(write) for write in (ome, imagej, gdal)},
    **{f"matlab {version}": matlab(test_matlab.SAVERS[version]) for version in ("v7", "v7.3")},
}


def damaged(content, rng):
    """Cut off, or with a few bytes changed."""
    content = np.frombuffer(content, np.uint8).copy()
    if rng.random() < 0.2:
        return content[: rng.integers(len(content))]
    places = rng.choice(np.flatnonzero(content), rng.integers(1, 4))
    content[places] = rng.choice([0, 1, 2, 3, 9, 48, 127, 255], len(places))
    return content


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_only_ever_an_input_error(tmp_path, kind):
    path, rng, refusals = FILES[kind](tmp_path), np.random.default_rng(0), 0
    keys = {"axes": ["frame", "z", "x"]} if "matlab" in kind else {}
    content = path.read_bytes()
    assert read(path, **keys).values.any()
    for _ in range(30):
        path.write_bytes(damaged(content, rng))
        try:
            read(path, **keys)
        except InputError as error:
            assert str(error).startswith(str(path))
            refusals += 1
    assert refusals
