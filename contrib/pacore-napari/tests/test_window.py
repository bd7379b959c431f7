"""Each panel, on small scans whose content is known."""

import gc
import subprocess
import sys
import textwrap
import tomllib
import tracemalloc
import typing
from pathlib import Path

import numpy as np
import pytest
import roifile

import pacore
from pacore.plugin import registry
from pacore_napari.opened import Opened
from pacore_napari.panels.controls import control
from pacore_napari.study import Study
from pacore_napari.window import Window

CUBE = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": [700, 750, 800], "pixel_mm": 0.5}
MANIFEST = 'file;note\r\na.npy; "left; as typed" \r\nb.npy;1,50\r\n'
BRIGHTEST = '''
import attrs, pacore
@attrs.frozen(kw_only=True)
class Brightest(pacore.Segmenter):
    """Keeps what is bright."""
    #: The least that is kept.
    level: float = attrs.field(default=0.5, validator=pacore.between(0, 5))
    def __call__(self, image: pacore.Image) -> pacore.Mask:
        return pacore.Mask(values=image.values.max(axis=1) > self.level)
'''


def cube(name, bright=2.0):
    values = np.random.default_rng(0).uniform(0.99, 1, (3, 40, 60))
    values[:, 10:20, 30:50] = np.reshape([1, bright, 3], (3, 1, 1))
    np.save(name, values)


def study(user):
    cube("a.npy"), cube("b.npy", 4)
    Path("study.csv").write_bytes(MANIFEST.encode())
    user.opens("study.csv", **CUBE)
    return user.goes_to(user.window.mark)


def paint(user, name="fat"):
    user.types(user.window.mark.brushes.name, name)
    grid = user.window.session.opened.ground.grid
    user.drags(*[(grid.z_mm[15], grid.x_mm[column]) for column in (35, 40, 45)])
    return user.layers["classes"].data.copy()


def point_scan(speed_m_s=1500, frames=1):
    """One absorber at x = 1 and z = 10 mm, which doubles from frame to frame."""
    x_mm = pacore.linear_array(64, 0.3)[:, 0]
    cycles = 5e6 * (np.arange(512) / 40e6 - np.hypot(x_mm - 1, 10)[:, None] * 1e-3 / speed_m_s)
    traces = np.sin(2 * np.pi * cycles) * np.exp(-2 * cycles**2)
    np.save("point.npy", np.multiply.outer(2.0 ** np.arange(frames), traces))
    return {"axes": ["frame", "element", "time"], "pitch_mm": 0.3, "sampling_rate_hz": 40e6}


def brightest_place(user, name):
    picture, layer = user.sees(name), user.layers[name]
    place = np.unravel_index(np.nanargmax(picture), picture.shape)
    return tuple(layer.data_to_world((0, 0, 0, *place))[-2:])


def test_channel_data_are_imaged_as_the_slider_moves(user):
    user.opens("point.npy", **point_scan(frames=3), sound_speed_m_s=1500, frame_rate_hz=2)
    assert brightest_place(user, "envelope (dB)") == pytest.approx((10, 1), abs=0.15)
    user.slides("frame", 2)
    assert user.sees("envelope (dB)").max() == pytest.approx(12.04, abs=0.1)
    for frame in (1, 2):  # There and back, before the first of them has been imaged.
        user.viewer.dims.set_current_step(0, frame)
    user.wait()
    assert user.sees("envelope (dB)").max() == pytest.approx(12.04, abs=0.1)
    assert user.viewer.canvas.overlays.text.text == "1 s"
    user.viewer.cursor.position = (2, 0, 0, 10, 1)
    user.wait()
    times_s, values = user.window.look.course.line.get_data()
    assert (times_s.tolist(), values / values[0]) == ([0, 0.5, 1], pytest.approx([1, 2, 4]))


def test_an_outline_in_pixels_lies_on_channel_data_where_a_run_lays_it(workdir):
    keys = point_scan() | {"sound_speed_m_s": 1500}
    image = pacore.load("image")(pacore.read("point.npy", **keys))["envelope"]
    row, column = np.unravel_index(image.values.argmax(), image.grid.shape)
    corners = np.add([(-2, -2), (2, -2), (0, 2)], (column, row))
    drawn = pacore.Regions(outlines=[pacore.Outline(label="a", rings=[corners], in_mm=False)])
    pacore.create("geojson").write("a.geojson", drawn)
    Path("cases.csv").write_text("file,regions\npoint.npy,a.geojson")
    (outline,) = Opened.load(*Study.open([Path("cases.csv")], keys)).marks["regions"].outlines
    assert outline.rings[0].mean(axis=0) == pytest.approx((1, 10), abs=0.15)


def test_the_sound_speed_moves_the_picture_and_is_saved(user):
    keys = point_scan(speed_m_s=1450)
    user.opens("point.npy", **keys)
    tune = user.goes_to(user.window.tune)
    assert brightest_place(user, "envelope (dB)")[0] > 10.3
    assert next(iter(tune.controls)) == "data.sound_speed_m_s"
    tune.controls["data.sound_speed_m_s"].slider.setValue(50)
    user.wait()
    assert brightest_place(user, "envelope (dB)") == pytest.approx((10, 1), abs=0.15)

    before = user.sees("envelope (dB)")
    user.types(tune.controls["das.f_number"].text, "-3")
    assert "f_number is -3" in user.message
    assert np.array_equal(user.sees("envelope (dB)"), before)
    user.types(tune.controls["das.f_number"].text, "1.5")
    user.saves(tune.save, "mine.toml")
    assert Path("mine.toml").read_text().startswith("# A clean picture")
    pacore.run("mine.toml", "point.npy")
    ran = pacore.open_results().read("point", "envelope").values[0, 0]
    assert pacore.plots.decibels(ran) == pytest.approx(user.sees("envelope (dB)"), abs=0.01)


def test_anyones_plugin_gets_controls(user):
    Path("mine.py").write_text(BRIGHTEST)
    registry.add_plugin_file(Path("mine.py"))
    Path("mine.toml").write_text('[[step]]\nuse = "brightest"\n')
    study(user)
    tune = user.goes_to(user.window.tune)
    tune.choose(Path("mine.toml"))
    user.wait()
    level = tune.controls["brightest.level"]
    assert (user.sees("brightest").sum(), level.widget.toolTip()[:9]) == (2400, "The least")
    level.slider.setValue(350)
    user.wait()
    assert user.sees("brightest").sum() == 0
    user.presses("PageDown")
    assert user.sees("brightest").sum() == 200
    user.saves(tune.save, "tuned.toml")
    assert tomllib.loads(Path("tuned.toml").read_text())["step"][0]["level"] == 3.5


def test_one_key_saves_the_marks_and_opens_the_next_case(user):
    study(user)
    painted = paint(user)
    user.presses("PageDown")
    entered = MANIFEST.replace("note", "note;truth").replace('" \r', '" ;a-truth.geojson\r')
    assert Path("study.csv").read_bytes().decode() == entered.replace("1,50", "1,50;")
    assert (user.window.cases.currentText(), user.questions) == ("2 of 2: b", [])
    assert user.window.mark.brushes.classes.item(0).text() == "fat"
    user.presses("PageUp")
    assert painted[15, 35:45].all()
    assert np.array_equal(user.layers["classes"].data, painted)
    assert not user.window.session.marking.changed


def test_freehand_regions_are_named_renamed_and_spare_a_shared_file(user):
    mark = study(user)
    user.types(mark.name, "left")
    user.clicks(mark.tools["Freehand"])
    for name, x_mm in (("left", 2), ("right", 16)):
        user.types(mark.name, name)
        user.drags(*[(z, x_mm + x) for z, x in ((4, 0), (4, 5), (7, 5), (9, 5), (9, 0), (6, 0))])
    user.clicks(mark.save)
    assert pacore.read_regions("a-regions.geojson").classes == ("left", "right")

    Path("study.csv").write_text("file,regions\na.npy,a-regions.geojson\nb.npy,a-regions.geojson")
    user.opens("study.csv", **CUBE)
    user.clicks(mark.select)
    user.drags((6, 18))
    user.types(mark.name, "spot")
    user.clicks(mark.rename)
    user.clicks(mark.save)
    saved = [pacore.read_regions(c.companions["regions"]) for c in pacore.list_cases("study.csv")]
    assert [each.classes for each in saved] == [("left", "spot"), ("left", "right")]


def measured(out):
    """The name, the mean and the size of each region in each frame, as a run finds them."""
    pipeline = {"step": [{"use": "average", "frames": 1}]}
    table = pacore.run(pipeline, "cases.csv", out=out).table("regions").query("pixels > 0")
    return {(row.region, row.mean, row.pixels) for row in table.itertuples()}


@pytest.mark.parametrize("key", ["frame_rate_hz", "slice_mm"])
def test_imagej_rois_stay_in_their_frames_and_slices(user, key):
    np.save("a.npy", np.multiply.outer([1, 2, 3, 4], np.ones((2, 40, 60))))
    rois = [roifile.ImagejRoi.frompoints([(5, 5), (5, 15), (25, 15), (25, 5)]) for _ in range(3)]
    for roi, name, position in zip(rois, ("first", "third", "all"), (1, 3, 0), strict=True):
        roi.name, roi.position = name, position
    roifile.roiwrite("rois.zip", rois)
    step = -2 if key == "slice_mm" else 2  # The file's first slice is then the slider's last.
    Path("cases.csv").write_text(
        f"file,regions,axes,pixel_mm,{key}\na.npy,rois.zip,frame wavelength z x,0.5,{step}"
    )
    before, axis = measured("before"), "y" if key == "slice_mm" else "frame"
    user.opens("cases.csv")
    mark, layer = user.goes_to(user.window.mark), user.layers["regions"]
    user.slides("wavelength", 1)
    for place, names in enumerate([{"first"}, set(), {"third"}, set()][:: step // 2]):
        user.slides(axis, place)
        assert set(layer._view_text) == {"all", *names}

    user.slides(axis, 1 if step > 0 else 2)
    user.types(mark.name, "new")
    user.clicks(mark.tools["Ellipse"])
    user.drags((10, 15), (12, 20), (15, 25))
    user.clicks(mark.save)
    assert {("first", 1, 200), ("third", 3, 200)} < before < (after := measured("after"))
    assert [row[:2] for row in after - before] == [("new", 2)]


def test_classes_that_differ_by_frame_are_edited_and_learned_from(user):
    values, truth = np.ones((3, 3, 40, 60)), np.zeros((3, 40, 60), np.uint8)
    values[1, 0], values[2, 1], truth[1, 2:6, 2:9], truth[2, 30:35, 2:9] = 2, 2, 1, 2
    np.save("a.npy", values + np.random.default_rng(0).normal(0, 0.01, values.shape))
    np.save("truth.npy", truth)
    Path("cases.csv").write_text("file,truth\na.npy,truth.npy")
    keys = CUBE | {"axes": pacore.Image.axes, "wavelengths_nm": np.arange(700, 703)}
    user.opens("cases.csv", **keys)
    assert "only for the frame in view" in user.message
    user.slides("frame", 2)
    user.slides("wavelength", 2)
    assert np.array_equal(user.sees("classes"), truth[2])
    user.goes_to(user.window.teach)
    assert np.mean(user.sees("tissue map") == 2) > 0.95
    user.goes_to(user.window.mark)
    painted = paint(user, "2").reshape(truth.shape)
    assert (painted != truth).any(axis=(1, 2)).tolist() == [False, False, True]
    user.answers("Save")
    user.opens("cases.csv", **keys)
    assert np.array_equal(user.layers["classes"].data.reshape(truth.shape), painted)
    assert pacore.read_regions("a-truth.geojson").has_planes


def test_a_cube_opens_in_colour_until_its_slider_moves(user):
    np.save("a.npy", np.random.default_rng(0).random((6, 40, 60)))
    user.opens("a.npy", **CUBE | {"wavelengths_nm": np.arange(450, 701, 50)})
    assert user.layers["scan, in colour"].visible
    user.slides("wavelength", 1)
    assert not (user.layers["scan, in colour"].visible or user.window.look.in_colour.isChecked())
    assert user.viewer.canvas.overlays.text.text == "500 nm"


def test_a_script_that_closes_the_viewer_saves_its_marks_and_ends_well(workdir):
    cube("a.npy")
    script = f"""
        import conftest, pytest
        user = conftest.User(pytest.MonkeyPatch())
        user.opens("a.npy", **{CUBE})
        user.types(user.window.mark.brushes.name, "fat")
        user.drags((5, 5), (5, 9))
        user.answers("Save")
        user.viewer.close()
    """
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r})" + textwrap.dedent(
        script
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert pacore.read_regions("a-truth.geojson").classes == ("fat",)


def test_the_controls_of_every_recipe_say_what_it_says(user):
    for name, path in pacore.recipes().items():
        for table in tomllib.loads(path.read_text("utf-8")).get("step", []):
            described, stage = pacore.describe(table["use"]), pacore.create(table["use"])
            kinds = typing.get_type_hints(type(stage))
            for each in described.parameters:
                value = getattr(stage, each.name)
                made = control(each.name, kinds[each.name], value, each.ends, print)
                stated = {} if made.get() is None else {each.name: made.get()}
                assert getattr(pacore.create(table["use"], **stated), each.name) == value, name


def test_unsaved_marks_are_never_dropped_without_asking(user):
    study(user)
    painted = paint(user)
    user.answers("Cancel")
    user.opens("b.npy", **CUBE)
    user.layers.remove("classes")
    assert not user.main.close()
    assert user.questions == ["Save the marks on a?"] * 2
    user.answers("Save")
    user.opens("study.csv", **CUBE)
    assert np.array_equal(user.layers["classes"].data, painted)


def test_a_closed_panel_comes_back_with_its_marks(user):
    study(user)
    painted = paint(user)
    user.window.widget.parent().parent().destroyOnClose()
    user.wait()
    gc.collect()
    assert Window.docked(user.viewer) is user.window
    user.clicks(user.window.mark.save)
    assert pacore.read_regions("a-truth.geojson").classes == ("fat",)
    assert np.array_equal(user.layers["classes"].data, painted)


def test_bad_input_leaves_the_layers_and_marks_as_they_were(user):
    study(user)
    user.goes_to(user.window.tune)
    user.goes_to(user.window.teach)
    user.types(user.window.teach.brushes.name, "blood")  # It gets no stroke.
    paint(user)
    user.types(user.window.teach.brushes.name, "skin")
    user.drags((15, 5), (15, 9))
    painted, layers = user.layers["classes"].data.copy(), list(user.layers)
    assert user.sees("tissue map")[15, 40] == 2
    Path("<b>cut.npy").write_bytes(Path("a.npy").read_bytes()[:999])
    user.opens("<b>cut.npy")
    with pytest.raises(pacore.InputError) as refused:
        pacore.read("<b>cut.npy")
    assert user.message == str(refused.value)
    Path("study.csv").write_text("spoilt")
    user.presses("PageDown")
    assert "has no column 'file'" in user.message
    assert (list(user.layers), user.questions) == (layers, [])
    assert np.array_equal(user.layers["classes"].data, painted)
    assert user.window.session.marking.changed


def test_a_dropped_file_opens_and_a_large_one_is_never_loaded_whole(user):
    cube = np.lib.format.open_memmap("big.npy", "w+", np.float32, (1000, 1000, 1000))
    cube[500, 3, 4], cube[7, 3, 4] = 5, 9
    user.window.keys.setText('axes = ["wavelength", "z", "x"]')
    tracemalloc.start()
    user.viewer.open("big.npy", plugin="pacore-napari")
    user.wait()
    assert user.sees("scan")[3, 4] == 5
    user.slides("wavelength", 7)
    user.viewer.cursor.position = (0, 7, 0, 3, 4)
    user.wait()
    assert tracemalloc.get_traced_memory()[1] < cube.nbytes / 20
    tracemalloc.stop()
    assert user.sees("scan")[3, 4] == 9
    assert np.flatnonzero(user.window.look.spectrum.line.get_ydata()).tolist() == [7, 500]


def test_results_show_a_map_over_its_volume(user):
    values = np.random.default_rng(0).uniform(0.9, 1.1, (4, 3, 20, 30))
    values[2, 0, 5:10, 5:10] = 9
    np.save("volume.npy", values)
    keys = CUBE | {"axes": ["frame", "wavelength", "z", "x"], "slice_mm": 2}
    steps = [{"use": "pixel-spectra"}, {"use": "kmeans", "k": 2}]
    pacore.run({"data": keys, "step": steps}, "volume.npy")
    user.opens("results")
    assert user.window.look.legend.count() == 2
    assert user.viewer.canvas.overlays.text.text == "700 nm   y = 4 mm"
    assert np.array_equal(user.sees("kmeans") == user.sees("kmeans")[7, 7], user.sees("scan") == 9)
    user.clicks(user.window.look.in_3d)
    assert user.sees("scan") == pytest.approx(values[:, 0])
    assert user.sees("kmeans").shape == (4, 20, 30)

    mark, grid = user.goes_to(user.window.mark), user.window.session.opened.ground.grid
    user.types(mark.name, "spot")
    user.clicks(mark.tools["Ellipse"])
    user.drags(*[(grid.z_mm[n], grid.x_mm[n]) for n in (5, 7, 9)])
    user.clicks(mark.save)
    rows = pacore.run({"step": [{"use": "average"}]}, "cases.csv", out="again").table("regions")
    assert rows["mean"].iloc[0] == 9


def test_each_arriving_scan_is_shown(user):
    Path("scans").mkdir()
    model = pacore.load({"data": CUBE, "step": [{"use": "threshold", "level": 3.5}]})
    model.save("model.npz")
    live = user.goes_to(user.window.live)
    live.model.setText("model.npz"), live.folder.setText("scans")
    live.switch.click()
    for count, (bright, found) in enumerate([(2, 0), (4, 200)], 1):
        cube(f"scans/{count}.npy", bright)
        user.wait(lambda count=count: live.log.count() == count)
        assert user.sees("threshold").sum() == found
        assert user.sees("scan")[15, 40] == 1
    user.clicks(live.switch)
    assert pacore.open_results("live-results").ids == ["1", "2"]
    assert live.switch.text() == "Start"
