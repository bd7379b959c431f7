import base64
import io
import json

import h5py
import numpy as np
import PIL.Image
import pytest
import roifile
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon

from pacore import Frames, Grid, InputError, Outline, Regions, read_regions
from pacore.data.regions import Canvas
from pacore.reading.truth import read_truth
from pacore_plugins.readers.geojson import write_geojson
from tests.plugins.readers import test_msot
from tests.plugins.readers.helpers import cut, refused

SHAPE = 8, 10


def masks(path, shape=SHAPE, **canvas):
    return dict(read_truth(path).masks(Canvas(whole=shape, **canvas)))


def box(x0, z0, x1, z1):
    return [[x0, z0], [x1, z0], [x1, z1], [x0, z1], [x0, z0]]


def pixels(x0, z0, x1, z1):
    """Those inside a box whose corners lie between pixels."""
    inside = np.zeros(SHAPE, bool)
    inside[z0:z1, x0:x1] = True
    return inside


def feature(rings, kind="Polygon", plane=None, **properties):
    geometry = {"type": kind, "coordinates": rings} | ({"plane": plane} if plane else {})
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def qupath(folder, name="a.geojson"):
    features = [
        feature([box(3, 2, 5, 4)], name="first", classification={"name": "Tumor"}),
        feature([box(1, 1, 9, 7), box(6, 3, 8, 5)], classification={"names": ["Stroma", "Dense"]}),
        feature([[box(0, 0, 1, 1)], [box(9, 7, 10, 8)]], "MultiPolygon", name="corners"),
    ]
    return saved(folder / name, {"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize("name", ["a.geojson", "a.json"])
def test_qupath_counts_pixels_from_the_corner(tmp_path, name):
    found = masks(path := qupath(tmp_path, name))
    assert list(found) == ["Tumor", "Stroma: Dense", "corners"]
    np.testing.assert_array_equal(found["Tumor"], pixels(3, 2, 5, 4))
    np.testing.assert_array_equal(found["Stroma: Dense"], pixels(1, 1, 9, 7) ^ pixels(6, 3, 8, 5))
    np.testing.assert_array_equal(found["corners"], pixels(0, 0, 1, 1) | pixels(9, 7, 10, 8))
    # As truth, the tumour is not painted over by the stroma around it.
    assert (read_truth(path).labels(Canvas(whole=SHAPE)) == 1).sum() == 4
    refused(path, "holds drawn regions.*truth, mask or regions")


def test_qupath_states_a_plane_unless_it_is_the_first(tmp_path):
    features = [feature([box(0, 0, 2, 2)]), feature([box(2, 2, 5, 5)], plane={"z": 2, "t": 0})]
    path, frames = saved(tmp_path / "a.geojson", features), Frames(count=3)
    areas = [masks(path, frames=frames, planes=(n,))["region"].sum() for n in range(3)]
    assert areas == [4, 0, 9]
    with pytest.raises(InputError, match="plane 3, but the scan has 2"):
        masks(path, frames=Frames(count=2))
    saved(path, [*features, feature([box(0, 0, 1, 1)], plane={"z": 0, "t": 1})])
    with pytest.raises(InputError, match="several slices and at several times"):
        read_truth(path)


def test_qupaths_hierarchy_is_followed(tmp_path):
    inner = feature([box(3, 2, 5, 4)], name=" duct")
    outer = feature([box(1, 1, 9, 7)], classification={"name": "Tumor"}, childObjects=[inner])
    root = {"type": "Feature", "geometry": {}, "properties": {"childObjects": [outer]}}
    found = masks(saved(tmp_path / "a.geojson", [root]))
    assert {name: each.sum() for name, each in found.items()} == {"Tumor": 48, "duct": 4}


def test_names_that_differ_only_in_case_are_one_region(tmp_path):
    features = [feature([box(n, 0, n + 1, 1)], name=s) for n, s in enumerate(["Fat", "fat", "Fat"])]
    found = masks(saved(tmp_path / "a.geojson", features))
    assert {name: each.sum() for name, each in found.items()} == {"Fat": 3}


def test_lines_are_left_out_and_named(tmp_path):
    line = feature([[0, 0], [3, 3]], "LineString")
    with pytest.warns(UserWarning, match="so 1 were left out"):
        assert list(masks(saved(tmp_path / "a.json", [line, feature([box(0, 0, 2, 2)])])))
    with pytest.raises(InputError, match="only points, lines"):
        read_truth(saved(tmp_path / "a.json", [line]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"cells": []}, "is not GeoJSON: it lacks 'type'"),
        (feature([[1, 2]]), "is not GeoJSON"),
        (feature([box(0, 0, 1, 1)], unit="furlong"), "its unit is 'furlong'"),
        (feature([[[0, 0], [1, 1]]]), "three or more corners"),
        ({"shapes": []}, "is not a LabelMe file: it lacks 'imageHeight'"),
    ],
)
def test_other_json_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"a\.json: .*{message}"):
        read_truth(saved(tmp_path / "a.json", content))


corners = st.lists(st.tuples(*[st.floats(-2, 12)] * 2), min_size=3, max_size=6, unique=True)


@given(
    st.lists(
        st.builds(
            Outline,
            label=st.sampled_from(["fat", "Größe", '<b>"']),
            rings=st.lists(corners, min_size=1, max_size=2),
            in_mm=st.booleans(),
            plane=st.none() | st.integers(0, 3),
            y_mm=st.none() | st.floats(-9, 9),
        ),
        max_size=3,
    )
)
def test_what_is_written_comes_back(tmp_path_factory, outlines):
    path = tmp_path_factory.getbasetemp() / "own.geojson"
    write_geojson(path, Regions(outlines=outlines))
    for found, own in zip(read_regions(str(path)).outlines, outlines, strict=True):
        assert (found.label, found.in_mm) == (own.label, own.in_mm)
        assert (found.plane, found.y_mm) == (own.plane, own.y_mm)
        np.testing.assert_allclose(np.vstack(found.rings), np.vstack(own.rings), atol=1e-12)


def labelme(folder, *shapes):
    shapes = shapes or [("fat", "polygon", [[1, 1], [6, 2], [3, 7]], None)]
    keys = "label", "shape_type", "points", "mask"
    listed = [dict(zip(keys, shape, strict=True)) for shape in shapes]
    return saved(folder / "a.json", {"shapes": listed, "imageHeight": 8, "imageWidth": 10})


def test_labelmes_shapes_overlap_and_include_their_edges(tmp_path):
    PIL.Image.fromarray(np.eye(2, dtype=np.uint8)).save(png := io.BytesIO(), "PNG")
    path = labelme(
        tmp_path,
        ("fat", "rectangle", [[6.7, 5.2], [1, 1]], None),
        ("duct", "circle", [[4, 3], [4, 4]], None),
        ("_background_", "rectangle", [[0, 0], [1, 7]], None),
        ("cyst", "mask", [[8, 6], [9, 7]], base64.b64encode(png.getvalue()).decode()),
    )
    found = masks(path)
    np.testing.assert_array_equal(found["fat"], pixels(2, 1, 7, 6))
    np.testing.assert_array_equal(found["duct"], pixels(3, 3, 6, 4) | pixels(4, 2, 5, 5))
    assert np.argwhere(found["cyst"]).tolist() == [[6, 8], [7, 9]]
    with pytest.raises(InputError, match=r"shape \(8, 10\)"):
        masks(path, (10, 8))


@given(st.lists(st.booleans(), min_size=80, max_size=80).filter(any))
def test_any_labelme_mask_keeps_its_pixels(tmp_path_factory, bits):
    inside = np.reshape(bits, SHAPE)
    PIL.Image.fromarray(inside).save(png := io.BytesIO(), "PNG")
    shape = "a", "mask", [[0, 0], [9, 7]], base64.b64encode(png.getvalue()).decode()
    np.testing.assert_array_equal(
        masks(labelme(tmp_path_factory.getbasetemp(), shape))["a"], inside
    )


def test_labelme_gives_its_own_export(real_data):
    folder = real_data / "files" / "labelme"
    regions, exported = (
        read_truth(folder / "apc2016_obj3.json"),
        PIL.Image.open(folder / "label.png"),
    )
    names = (folder / "label_names.txt").read_text().split()
    numbers = np.array([0, *map(names.index, regions.classes)])
    found = numbers[regions.labels(Canvas(whole=(907, 1210)))]
    # The export is from an older Pillow, which joined one corner differently.
    assert (found != exported).sum() <= 8


def roi(kind, left=0, top=0, right=0, bottom=0, **more):
    bounds = {"left": left, "top": top, "right": right, "bottom": bottom}
    return roifile.ImagejRoi(roitype=roifile.ROI_TYPE[kind], **bounds, **more)


def imagej(folder):
    path = [0, 1, 1, 1, 9, 1, 1, 9, 7, 1, 1, 7, 4, 0, 6, 3, 1, 8, 3, 1, 8, 5, 1, 6, 5, 4]
    ring = {"multi_coordinates": np.array(path, np.float32), "shape_roi_size": len(path)}
    selections = [roi("RECT", 3, 2, 5, 4, name="box"), roi("RECT", 1, 1, 9, 7, name="ring", **ring)]
    roifile.roiwrite(folder / "RoiSet.zip", selections, mode="w")
    return folder / "RoiSet.zip"


def test_imagejs_set(tmp_path):
    found = masks(path := imagej(tmp_path))
    np.testing.assert_array_equal(found["box"], pixels(3, 2, 5, 4))
    np.testing.assert_array_equal(found["ring"], pixels(1, 1, 9, 7) ^ pixels(6, 3, 8, 5))
    with pytest.raises(InputError, match=r"RoiSet\.zip: .*cut off"):
        read_truth(cut(path))


def test_imagejs_oval_is_the_ellipse_in_its_bounds(tmp_path):
    roi("OVAL", 10, 20, 110, 80).tofile(tmp_path / "cyst.roi")
    z, x = np.indices((90, 120)) + 0.5
    inside = np.hypot((x - 60) / 50, (z - 50) / 30) < 1
    np.testing.assert_array_equal(masks(tmp_path / "cyst.roi", (90, 120))["cyst"], inside)


def test_imagejs_curves_and_edges_hold_the_pixels_that_it_measures(tmp_path):
    """The areas are those that ImageJ 1.53t fills."""

    def filled(selection):
        selection.tofile(tmp_path / "a.roi")
        return read_truth(tmp_path / "a.roi").labels(Canvas(whole=(90, 120)))

    assert filled(roi("OVAL", 10, 20, 111, 77)).sum() == 4521
    diamond = roifile.ImagejRoi.frompoints([(30, 10), (50, 30), (30, 50), (10, 30)])
    assert np.flatnonzero(filled(diamond)[10]).tolist() == [30]
    diamond.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    assert filled(diamond).sum() == pytest.approx(1224, abs=4)
    k = 0.5523  # Four cubic curves make an ellipse.
    quarter = np.array([1 + k * 1j, k + 1j, 1j])
    curves = [(3, *(quarter * 1j**n).view(float) * ([40, 25] * 3) + [50, 35] * 3) for n in range(4)]
    path = np.array([0, 90, 35, *np.ravel(curves), 4], np.float32)
    joined = roi("RECT", 10, 10, 90, 60, multi_coordinates=path, shape_roi_size=len(path))
    assert filled(joined).sum() == pytest.approx(3152, abs=10)


@given(st.integers(0, 2**32))
def test_any_imagej_polygon_holds_the_centres_inside_it(tmp_path_factory, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "a.roi"
    angles = np.sort(rng.uniform(0, 2 * np.pi, 7))
    points = (5, 4) + rng.uniform(1, 6, (7, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    roifile.ImagejRoi.frompoints(points, name="a").tofile(path)
    centres = np.indices(SHAPE)[::-1].reshape(2, -1).T + 0.5
    np.testing.assert_array_equal(
        masks(path)["a"].ravel(), Polygon(points).contains_points(centres)
    )


def test_imagejs_position_is_a_frame_unless_the_stack_was_of_bands(tmp_path):
    roi("RECT", 0, 0, 2, 2, position=2).tofile(path := tmp_path / "a.roi")
    areas = [masks(path, frames=Frames(count=3), planes=(n,))["a"].sum() for n in range(3)]
    assert (areas, masks(path)["a"].sum()) == ([0, 4, 0], 4)


@pytest.mark.parametrize(
    ("z_pos", "areas"), [([60, 61], [0, 6]), ([61, 61], [6, 6]), ([0, 0], [6, 0])]
)
def test_patatos_regions_lie_at_their_position_or_else_their_repetition(tmp_path, z_pos, areas):
    path = test_msot.write(tmp_path, REPETITION=[[1], [2]], **{"Z-POS": np.c_[z_pos]})
    with pytest.raises(InputError, match="no stored regions"):
        read_truth(path)
    with h5py.File(path, "a") as file:
        file["rois/tumour_left/0"] = np.array(box(0.5, 2.5, 3.5, 4.5)) / 1e3
        file["rois/tumour_left/0"].attrs.update(z=61.0, repetition=1)
    where = {"grid": Grid.regular(SHAPE, 1), "frames": Frames(count=2, y_mm=z_pos)}
    found = [masks(path, planes=(n,), **where)["tumour_left"] for n in range(2)]
    assert [each.sum() for each in found] == areas
    np.testing.assert_array_equal(np.any(found, axis=0), pixels(1, 3, 4, 5))


def test_a_region_of_patato_never_vanishes(tmp_path):
    path = test_msot.write(tmp_path, REPETITION=[[1], [2]], **{"Z-POS": np.zeros((2, 1))})

    def drawn_in(repetition):
        with h5py.File(path, "a") as file:
            region = file.require_dataset("rois/a_/0", (5, 2), float, data=box(0, 0, 1, 1))
            region.attrs["repetition"] = repetition
        return read_truth(path)

    assert [each.plane for each in drawn_in(np.nan).outlines] == [None]
    with pytest.raises(InputError, match="repetition 3, which it lacks"):
        drawn_in(3)


def spline(folder):
    selection = roifile.ImagejRoi.frompoints([(1.5, 1), (8, 2), (4, 7)])
    selection.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    selection.tofile(folder / "a.roi")
    return folder / "a.roi"


@pytest.mark.parametrize("write", [qupath, labelme, imagej, spline])
def test_a_damaged_file_is_only_ever_an_input_error(tmp_path, write, recwarn):
    path, rng, refusals = write(tmp_path), np.random.default_rng(0), 0
    if path.suffix == ".zip":  # Its checksums would catch everything.
        path = tmp_path / "a.roi"
        roifile.roiread(tmp_path / "RoiSet.zip")[1].tofile(path)
    content = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(150):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=2)] = rng.choice(list(b' 09-e[]"\x01\xff'), 2)
        path.write_bytes(damaged)
        try:
            masks(path)
        except InputError as error:
            assert str(error).startswith(str(path))
            refusals += 1
    assert refusals
