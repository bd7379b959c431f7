import base64
import io
import re
import subprocess
import sys
import tracemalloc

import attrs
import matplotlib
import numpy as np
import PIL.Image
import pytest

import pacore
from pacore import ChannelData, Estimates, Features, Grid, Image, InputError, Labels, Mask, Rows

GRID = Grid(x_mm=[-1, 0, 1], z_mm=[5, 6, 7])
WHEN = {"times_s": [0, 0.5], "y_mm": [2, 3]}
VALUES = np.arange(1.0, 37).reshape(2, 2, 3, 3)
IMAGE = Image(values=VALUES, kind="envelope", grid=GRID, wavelengths_nm=[750, 850], **WHEN)
MASK = Mask(values=np.isin(VALUES[:, 0], [20, 25]), grid=GRID, **WHEN)
CHANNELS = ChannelData(
    values=VALUES, element_positions_mm=pacore.linear_array(3, 0.3), sampling_rate_hz=4e7
)
HOSTILE = "<script>$\\frac$"
DATA = {
    "image": IMAGE,
    "mask": MASK,
    "channels": CHANNELS,
    "features": Features(values=IMAGE.pixels(MASK), names=["a", "b"], rows=MASK),
    "labels": Labels(values=[2, 1], classes=[HOSTILE, "fat"], rows=MASK),
    "estimates": Estimates(values=[[0.2, 7], [0.9, 8]], names=["so2", "hb"], rows=MASK),
    "by frame": Estimates(values=[[0.2], [np.nan]], names=[HOSTILE]),
}


@pytest.mark.parametrize("data", DATA.values(), ids=DATA)
def test_each_type_shows_itself(data):
    assert re.fullmatch(rf"<{type(data).__name__}: .*2 frames.{{0,180}}>", repr(data))
    assert np.asarray(data) is data.values
    html = data._repr_html_()
    assert "<script>" not in html
    png = base64.b64decode(re.search('base64,([^"]+)', html)[1])
    assert np.ptp(PIL.Image.open(io.BytesIO(png)).convert("L")) > 100


@pytest.mark.parametrize(
    "data", [DATA["labels"], DATA["by frame"], Labels(values=[1], classes=[HOSTILE])]
)
def test_a_name_is_no_formula_in_a_figure_that_the_user_saves(data):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        data.plot().savefig(file := io.StringIO(), format="svg", bbox_inches="tight")
    assert "&lt;script&gt;$\\frac$" in file.getvalue()


def test_a_repr_has_sizes_and_units():
    assert repr(IMAGE) == (
        "<Image: envelope; 2 frames, 2 wavelengths, 3 rows, 3 columns; float64; 750 to 850 nm; "
        "z 5 to 7 mm, x -1 to 1 mm; frames at 0 to 0.5 s; y 2 to 3 mm>"
    )
    case = pacore.Case(id=HOSTILE, data=lambda: IMAGE, label="two\nlines")
    regions = pacore.Regions(picture=np.ones((90, 90), int), classes=[HOSTILE])
    for each in (
        regions,
        GRID,
        Rows.of(IMAGE),
        case,
        pacore.Scan.of(IMAGE),
        pacore.load("oximetry"),
    ):
        assert re.fullmatch(r"<\w+: .{20,200}>", repr(each))
        assert "<script>" not in each._repr_html_()


def test_the_picture_of_a_large_map_reads_little(tmp_path):
    cube = np.memmap(tmp_path / "cube", np.float32, "w+", shape=(1, 250, 2000, 2000))
    image = Image(values=cube, kind="envelope")
    tracemalloc.start()
    html = image._repr_html_()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "base64" in html
    assert peak_bytes < cube.nbytes / 100


def test_xarray_finds_a_value_by_its_place():
    array = IMAGE.to_xarray()
    assert array.sel(wavelength=850, z=7, x=-1).values.tolist() == VALUES[:, 1, 2, 0].tolist()
    units = {name: each.attrs["units"] for name, each in array.coords.items()}
    assert units == {"wavelength": "nm", "z": "mm", "x": "mm", "times_s": "s", "y_mm": "mm"}
    so2 = DATA["estimates"].to_xarray().sel(quantity="so2").isel(frame=1)
    assert (so2.sel(z=5, x=0), so2.sel(z=7, x=-1), so2.count()) == (0.2, 0.9, 2)
    assert DATA["labels"].to_xarray().sel(z=5, x=0).values.tolist() == [0, 2]
    features = DATA["features"].to_xarray()
    assert (features.z.values.tolist(), features.times_s.values.tolist()) == ([5, 7], [0.5, 0.5])
    assert CHANNELS.to_xarray().time.values == pytest.approx([0, 25e-9, 50e-9])
    assert DATA["by frame"].to_xarray().dims == ("frame", "quantity")


def test_a_plot_is_of_the_frame_with_an_answer_and_unknown_to_pyplot():
    figure = DATA["estimates"].plot(quantity="hb", over=IMAGE)
    assert figure.axes[0].images[-1].get_array().compressed().tolist() == [7, 8]
    assert figure.canvas.manager is None  # So a notebook does not show it a second time.
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_pressure_is_drawn_on_a_linear_scale():
    drawn = attrs.evolve(IMAGE, kind="pressure").plot().axes[0].images[0]
    assert np.array_equal(drawn.get_array(), VALUES[0, 0])
    assert drawn.get_clim() == pytest.approx((0, 18), abs=0.01)


def test_small_amounts_are_not_drawn_as_if_they_were_fractions():
    amounts = Estimates(values=[[0.001], [0.002]], names=["dye"], rows=MASK)
    assert amounts.plot().axes[0].images[0].get_clim() == pytest.approx((0.001, 0.002), rel=0.02)
    assert attrs.evolve(amounts, is_fraction=True).plot().axes[0].images[0].get_clim() == (0, 1)


def test_a_missing_pixel_sets_no_scale():
    values = np.where(VALUES == 5, -9999, VALUES)
    drawn = Image(values=values, no_data=-9999).plot().axes[0].images[0]
    assert drawn.get_clim() == (1, 9)


def test_a_repr_imports_no_heavy_library():
    code = "import pacore, sys; repr(pacore.Mask(values=[[[1]]])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "xarray", "pandas", "jinja2"} & set(modules)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: Image(VALUES), r"It takes: .*values=\.\.\."),
        (lambda: Image(), "values is missing. Give an array"),
        (lambda: Image(values=VALUES, wavelength_nm=[1]), "Did you mean 'wavelengths_nm'"),
        (lambda: Image(values=VALUES, grid=0.1), r"grid is 0.1, expected a pacore\.Grid"),
        (lambda: Image(values=[[1], [1, 2]]), "expected an array of numbers"),
        (lambda: Grid(x_mm="wide", z_mm=[1]), "x_mm is 'wide'"),
        (lambda: attrs.evolve(CHANNELS, sampling_rate_hz=None), "expected a number"),
        (lambda: Labels(values=[1, 1], rows=MASK, classes=3), "classes is 3"),
        (lambda: Features(values=[["a"]], names=["a"]), "must be numbers"),
        (lambda: IMAGE.plot(2), "expected 0 to 1"),
        (lambda: IMAGE.take(wavelength=750), "wavelength is 750, expected 0 to 1"),
        (lambda: IMAGE.plot(band=1), "unknown argument 'band'"),
        (lambda: DATA["estimates"].plot(quantity="sO2"), "Did you mean 'so2'"),
        (lambda: IMAGE.take(0), r"take\(\): too many positional"),
        (
            lambda: IMAGE.pixels(MASK.values),
            r"mask is of the type ndarray, expected a pacore\.Mask",
        ),
        (lambda: Grid.regular((3, 3)), r"Grid\.regular\(\): pixel_mm is missing"),
        (lambda: pacore.default_grid("scan.hdf5"), r"expected a pacore\.ChannelData"),
        (lambda: pacore.Outline(label="a", ring=[]), "Did you mean 'rings'"),
        (lambda: pacore.create(None), "name is None, expected text"),
        (lambda: pacore.create("das")(CHANNELS), r"Das\(\): grid is missing"),
        (lambda: pacore.create("das")(IMAGE, GRID), r"expected a pacore\.ChannelData"),
        (lambda: pacore.create("pixel-spectra")(CHANNELS), r"expected a pacore\.Image"),
        (lambda: pacore.create("envelope")(VALUES), "of the type ndarray"),
        (lambda: pacore.create("lda").fit(VALUES[0, 0], [1, 2, 1]), "It takes: examples"),
        (lambda: pacore.create("lda").fit([IMAGE]), r"each a pacore\.Example"),
        (lambda: pacore.run(CHANNELS), "pipeline is of the type ChannelData"),
        (lambda: pacore.run("image", VALUES), "of the type ndarray, expected"),
        (lambda: pacore.run("image", []), "list of scans is empty"),
        (lambda: pacore.run("image", CHANNELS, set="a.b=1"), "expected a dict"),
        (lambda: pacore.run("image", CHANNELS, set={1: 2}), "cannot set '1'"),
        (lambda: pacore.run({"step": "das"}, CHANNELS), r"no \[\[step\]\]"),
        (lambda: pacore.fit("atlas", pacore.Case(id="a", data=VALUES)), "case 'a': data is of"),
        (lambda: pacore.bench({"data": 3}), "expected a table"),
        (lambda: pacore.apply(None, CHANNELS), "model is None"),
        (lambda: pacore.load("atlas"), "must learn"),
        (lambda: pacore.read(VALUES), "expected text or a path"),
        (lambda: pacore.load(3), "is 3, expected text or a path"),
        (lambda: pacore.load("oximetry")("scan.hdf5"), r"expected a pacore\.ChannelData"),
        (lambda: pacore.load("oximetry")(CHANNELS, mask=VALUES), "mask is of the type ndarray"),
    ],
)
def test_a_wrong_argument_is_explained(slip, message):
    with pytest.raises(InputError, match=message):
        slip()


def test_a_bug_in_a_plugin_is_not_blamed_on_its_arguments():
    @attrs.frozen
    class Base(pacore.Segmenter):
        def __call__(self, image: Image) -> Mask:
            return image.no_such_thing

    @attrs.frozen
    class Derived(Base):
        def __call__(self, image: Image) -> Mask:
            return super().__call__(image)

    with pytest.raises(AttributeError, match="no_such_thing"):
        Derived()(IMAGE)


def test_pandas_finds_a_value_by_its_place():
    assert IMAGE.to_pandas().loc[(1, 7, -1), 850] == VALUES[1, 1, 2, 0]
    twice = attrs.evolve(IMAGE, wavelengths_nm=[750, 750]).to_pandas()
    assert twice.loc[(1, 7, -1)].tolist() == VALUES[1, :, 2, 0].tolist()
    assert MASK.to_pandas().query("mask").index.tolist() == [(1, 5, 0), (1, 7, -1)]
    assert CHANNELS.to_pandas().loc[(1, 0, 25e-9), 2] == VALUES[1, 0, 2, 1]
    assert DATA["estimates"].to_pandas().loc[(1, 7, -1)].to_dict() == {"so2": 0.9, "hb": 8}
    assert DATA["labels"].to_pandas()["label"].tolist() == ["fat", HOSTILE]
    assert DATA["by frame"].to_pandas().index.names == ["frame"]


def test_a_part_is_read_without_the_rest(tmp_path):
    cube = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float32, (3, 50, 1000, 1000))
    cube[2, 10, 500] = 7
    keys = {"axes": Image.axes, "wavelengths_nm": np.arange(500, 550), "range_nm": (510, 520)}
    pacore.read_lazily(tmp_path / "a.npy", **keys)  # Imports the readers.
    tracemalloc.start()
    lazy = pacore.read_lazily(tmp_path / "a.npy", **keys)
    part = lazy.take(frame=2, wavelength=0, z=slice(500, 502))
    assert tracemalloc.get_traced_memory()[1] < cube.nbytes / 100
    tracemalloc.stop()
    assert (lazy.header.sizes["wavelength"], part.wavelengths_nm.tolist()) == (11, [510])
    assert part.values[0, 0, :, 0].tolist() == [7, 0]
    with pytest.raises(InputError, match="frame is 3, expected 0 to 2"):
        lazy.take(frame=3)
