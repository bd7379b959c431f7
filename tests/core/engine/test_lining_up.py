"""Marks and companions meet the frames and pixels of an output, however the scan is cut."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import Case, ChannelData, Grid, Image, Outline, Regions
from pacore.engine import blocks
from tests.core.scenes import stored, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")

PLUGIN = """
import attrs, numpy as np, pacore
from pacore import ChannelData, Grid, Image

@attrs.frozen(kw_only=True)
class Places(pacore.Beamformer):
    '''Each pixel holds 100 y + x. With `crop`, it leaves out the first column.'''
    crop: bool = False
    def __call__(self, data: ChannelData, pixels: Grid) -> Image:
        own = pixels.take(x=slice(1, None)) if self.crop else None
        grid, y_mm = own or pixels, -data.element_positions_mm[:, 1].mean()
        values = np.broadcast_to(100 * y_mm + grid.x_mm, (len(data.values), 1, *grid.shape))
        return Image(values=values, grid=own)

@attrs.frozen(kw_only=True)
class Brightest(pacore.Preprocessor):
    per_pixel = spans_frames = True
    def __call__(self, image: Image) -> Image:
        return attrs.evolve(image, values=image.values.max(axis=0) + 0 * image.values)

@attrs.frozen(kw_only=True)
class Left(pacore.Segmenter):
    def __call__(self, image: Image) -> pacore.Mask:
        return pacore.Mask(values=0 * image.values[:1, 0] + (image.grid.x_mm < 1), grid=image.grid)

@attrs.frozen(kw_only=True)
class Likely(Left):
    learns_from = pacore.Mask
    share: float = pacore.fitted()
    def fit(self, examples):
        return attrs.evolve(self, share=np.mean([each.truth.values for each in examples]))

@attrs.frozen(kw_only=True)
class Same(pacore.Preprocessor):
    per_pixel = True
    def __call__(self, image: Image) -> Image:
        return image
"""
VOLUME = {"x_mm": [0, 4], "z_mm": [1, 4], "y_mm": [0, 2], "pixel_mm": 1}
PLACES = np.broadcast_to(100 * np.arange(3)[:, None, None] + np.arange(5), (3, 4, 5))


def run(steps, data, truth=None, tables=None, **companions):
    Path("mine.py").write_text(PLUGIN)
    steps = [{"use": step} if isinstance(step, str) else step for step in steps]
    case = Case(id="a", data=data, truth=truth, companions=companions)
    return pacore.run({"step": steps, **(tables or {})}, case, plugins=["mine.py"])


def channels(rows=1):
    places_mm = np.array([(x, y, 0.0) for x in range(5) for y in np.arange(rows) - (rows - 1) / 2])
    values = np.ones((1, 1, len(places_mm), 8))
    return ChannelData(values=values, element_positions_mm=places_mm, sampling_rate_hz=1e6)


def movie(frames, seed=0):
    values = np.random.default_rng(seed).uniform(1, 9, (frames, 1, 4, 5))
    return Image(values=values, grid=Grid.regular((4, 5), 1))


def box(x0, x1, **where):
    corners = [(x0, -9), (x1, -9), (x1, 99), (x0, 99)]
    return Regions(outlines=[Outline(label="box", rings=[corners], **where)])


def means(**wanted):
    rows = table("results/regions.csv")
    return [float(row["mean"]) for row in rows if wanted.items() <= row.items()]


@pytest.fixture(params=["whole", "cut"])
def _any_blocks(request, monkeypatch):
    if request.param == "cut":
        monkeypatch.setattr(blocks, "_BLOCK_VALUES", 40)


@pytest.mark.usefixtures("_any_blocks")
def test_a_mask_drawn_on_a_beamformed_volume_marks_its_voxels():
    marked = np.random.default_rng(0).random((3, 4, 5)) < 0.3
    run(["places", "values"], channels(5), tables={"grid": VOLUME}, mask=pacore.Mask(values=marked))
    assert stored("a", "values/values")[:, 0] == pytest.approx(PLACES[marked])


def test_a_mask_may_be_drawn_on_the_field_that_a_beamformer_chose():
    marked = np.eye(4, dtype=bool)[None]
    steps, grid = [{"use": "places", "crop": True}, "values"], VOLUME | {"y_mm": [0, 0]}
    run(steps, channels(), tables={"grid": grid}, mask=pacore.Mask(values=marked))
    assert stored("a", "values/values")[:, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.usefixtures("_any_blocks")
def test_a_beamformed_volume_is_scored_against_a_true_volume():
    tables = {"grid": VOLUME, "evaluate": {"metrics": ["correlation"]}}
    true = PLACES[:, None] * np.reshape([1, 1, -1], (3, 1, 1, 1))
    result = run(["places"], channels(5), tables=tables, reference=Image(values=true))
    assert result.methods[0].score("correlation").value == pytest.approx(1 / 3)


def test_outlines_in_pixels_count_those_of_the_image_that_is_made():
    tables = {"grid": {"columns_per_pitch": 4}}
    run(["places"], channels(), tables=tables, regions=box(3.5, 4.5, in_mm=False))
    assert means() == [1]


def test_a_projection_of_a_beamformed_volume_has_the_regions_of_all_its_slices():
    picture = np.zeros((3, 4, 5), int)
    picture[0, 0, 1] = picture[2, 0, 4] = 1
    regions = Regions(picture=picture, classes=["a"])
    run(["places", "project"], channels(5), tables={"grid": VOLUME}, regions=regions)
    assert means() == [202.5]


@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(("y_mm", "planes"), [([2, 1, 0], 3), ([1, 0] * 2, 4), ([1, 0] * 2, 2)])
def test_a_mask_follows_the_slices_of_a_backward_sweep(y_mm, planes, saved):
    scan = movie(len(y_mm)).at(pacore.Frames(count=len(y_mm), y_mm=y_mm))
    marked = np.random.default_rng(0).random((planes, 4, 5)) < 0.3
    np.save("mask.npy", marked.astype(np.uint8))
    mask = Path("mask.npy") if saved else pacore.Mask(values=marked, y_mm=y_mm[:planes])
    run(["values"], scan, mask=mask)
    expected = scan.values[:, 0][np.resize(marked, (len(y_mm), 4, 5))]
    assert stored("a", "values/values")[:, 0] == pytest.approx(expected)


def test_an_imagej_roi_lies_in_the_slice_of_the_file_that_it_was_drawn_on():
    import roifile

    scan = movie(3).at(pacore.Frames(count=3, y_mm=[2, 1, 0]))
    roi = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, right=5, bottom=4, position=1, name="a")
    other = roifile.ImagejRoi(roitype=roi.roitype, right=5, bottom=4, position=2, name="b")
    roifile.roiwrite("rois.zip", [roi, other])
    run(["same"], scan, regions=Path("rois.zip"))
    assert means() == pytest.approx([scan.values[0].mean(), scan.values[1].mean()])


def test_marks_of_slices_are_not_laid_on_a_view_from_above():
    volume = movie(3).at(pacore.Frames(count=3, y_mm=[0, 1, 2]))
    steps = [{"use": "project", "along": "z"}]
    for picture in (np.ones((3, 4, 5), int), np.ones((4, 5), int)):
        with pytest.raises(pacore.InputError, match=r"shows y against x|has the shape \(4, 5\)"):
            run(steps, volume, regions=Regions(picture=picture, classes=["a"]))
    run(steps, volume, regions=Regions(picture=np.eye(3, 5, dtype=int), classes=["a"]))
    assert means() == pytest.approx([volume.values.max(axis=2)[:, 0].diagonal().mean()])


@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.parametrize("frames", [1, 3])
def test_a_companion_with_frames_of_its_own_is_saved_and_summarised_once(frames):
    steps = [{"use": "same", "inputs": {"image": "white"}, "save": True}, "scale"]
    run(steps, movie(5), white=(white := movie(frames, 1)), regions=box(-1, 9))
    np.testing.assert_array_equal(stored("a", "same/values"), white.values)
    assert means(step="same") == pytest.approx(white.values.mean(axis=(1, 2, 3)))


@pytest.mark.usefixtures("_any_blocks")
def test_the_frames_of_a_reference_can_be_averaged():
    scan, white = movie(5), movie(3, 1)
    run([{"use": "average", "inputs": {"data": "white"}}, "values"], scan, white=white)
    expected = scan.values / white.values.mean(axis=0)
    assert stored("a", "values/values")[:, 0] == pytest.approx(expected.ravel())


def test_a_mask_of_one_frame_is_summarised_in_every_frame():
    run(["left"], movie(3), regions=box(-1, 9))
    assert means() == pytest.approx([0.2] * 3)


def test_strips_part_neither_a_frame_that_is_scored_nor_frames_that_belong_together(monkeypatch):
    monkeypatch.setattr(blocks, "_STRIP_VALUES", 10)
    scan, true = movie(1), movie(1, 1)
    result = run(["same"], scan, tables={"evaluate": {"metrics": ["correlation"]}}, reference=true)
    expected = np.corrcoef(scan.values.ravel(), true.values.ravel())[0, 1]
    assert result.methods[0].score("correlation").value == pytest.approx(expected)
    run(["brightest"], scan := movie(2))
    np.testing.assert_array_equal(stored("a", "brightest/values")[0], scan.values.max(axis=0))


def test_a_segmenter_learns_again_for_another_positive_class():
    picture = np.broadcast_to([1, 2, 2, 2, 2], (4, 5))
    for positive, share in (("a", 0.2), ("b", 0.8)):
        truth, tables = (
            Regions(picture=picture, classes=["a", "b"]),
            {"evaluate": {"positive": positive}},
        )
        result = run(["likely"], movie(1), truth, tables)
        assert result.model.pipeline.steps[0].stage.share == share
