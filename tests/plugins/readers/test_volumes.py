"""NIfTI, NRRD and MetaImage. Each writer takes voxels `[i, j, k]`, placed in DICOM's directions."""

import zlib
from functools import partial

import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from pacore import InputError
from pacore.reading.open_scan import OpenScan
from pacore.reading.truth import read_truth
from tests.plugins.readers.helpers import counting, cut, open_files, read, refused

VOXELS, STEPS, ORIGIN = counting(5, 4, 3), np.diag([0.1, 0.2, 0.5]), (1, 2, -3)


def nifti(stem, voxels=VOXELS, steps=STEPS, origin=ORIGIN, suffix=".nii"):
    affine = np.eye(4)
    affine[:3] = (np.vstack([steps, origin]) * (-1, -1, 1)).T
    nibabel.save(nibabel.Nifti1Image(voxels, affine), path := stem.with_suffix(suffix))
    return path


def nrrd_file(stem, voxels=VOXELS, steps=STEPS, origin=ORIGIN, suffix=".nrrd", **more):
    place = {"space directions": steps, "space origin": np.array(origin, float)}
    header = {"space": "left-posterior-superior", **place, "encoding": "raw", **more}
    nrrd.write(str(path := stem.with_suffix(suffix)), voxels, header)
    return path


def metaimage(stem, voxels=VOXELS, steps=STEPS, origin=ORIGIN, suffix=".mha", packed=False):
    content, sizes = voxels.astype(">u2").tobytes("F"), np.linalg.norm(steps, axis=1)
    content = zlib.compress(content) if packed else content
    entries = {
        "NDims": [voxels.ndim],
        "BinaryDataByteOrderMSB": [True],
        "CompressedData": [packed],
        "TransformMatrix": (steps / sizes[:, None]).ravel(),
        "Offset": origin,
        "ElementSpacing": sizes,
        "DimSize": voxels.shape,
        "ElementType": ["MET_USHORT"],
        "ElementDataFile": ["LOCAL" if suffix == ".mha" else f"{stem.name}.raw"],
    }
    text = "".join(f"{key} = {' '.join(map(str, words))}\n" for key, words in entries.items())
    stem.with_suffix(suffix).write_bytes(text.encode() + content * (suffix == ".mha"))
    if suffix == ".mhd":
        stem.with_suffix(".raw").write_bytes(content)
    return stem.with_suffix(suffix)


SINGLE = {
    "nifti": nifti,
    "nifti, gzip": partial(nifti, suffix=".nii.gz"),
    "nrrd": nrrd_file,
    "nrrd, gzip": partial(nrrd_file, encoding="gzip"),
    "nrrd, text": partial(nrrd_file, encoding="ascii"),
    "metaimage": metaimage,
    "metaimage, zlib": partial(metaimage, packed=True),
}
WRITERS = SINGLE | {
    "nhdr": partial(nrrd_file, suffix=".nhdr"),
    "mhd": partial(metaimage, suffix=".mhd"),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_volume_is_a_stack_of_frames_in_its_place(tmp_path, write):
    image = read(path := write(tmp_path / "a"))
    np.testing.assert_array_equal(image.values[:, 0], VOXELS.T, strict=True)
    assert image.grid.x_mm == pytest.approx(1 + 0.1 * np.arange(5))
    assert image.grid.z_mm == pytest.approx(2 + 0.2 * np.arange(4))
    assert image.y_mm == pytest.approx([-3, -2.5, -2])
    turned = read(path, axes=["z", "x", "frame"])
    np.testing.assert_array_equal(turned.values[:, 0], VOXELS.transpose(2, 0, 1))
    assert (turned.grid.pixel_mm, turned.y_mm) == (pytest.approx((0.1, 0.2)), None)
    assert not open_files(tmp_path)


@pytest.mark.parametrize("write", SINGLE.values(), ids=SINGLE)
def test_a_cut_off_volume_is_refused(tmp_path, write):
    voxels = np.random.default_rng(0).integers(999, size=(20, 20, 3), dtype=np.uint16)
    refused(cut(write(tmp_path / "a", voxels)), "cut off")


def test_niftis_units_slope_times_and_wavelengths(tmp_path):
    stored = counting(5, 4, 3, 2, 2)
    volume = nibabel.Nifti2Image(stored, np.diag([100, 200, 500, 1]))
    volume.header.set_xyzt_units("micron", "msec")
    volume.header.set_zooms([100, 200, 500, 250, 1])
    volume.header.set_slope_inter(0.5, -1)
    nibabel.save(volume, tmp_path / "a.nii")
    image = read(tmp_path / "a.nii", wavelengths_nm=[700, 850])
    expected = nibabel.load(tmp_path / "a.nii").get_fdata().transpose(3, 2, 4, 1, 0)
    np.testing.assert_array_equal(image.values, expected.reshape(6, 2, 4, 5))
    assert expected.min() == -1
    assert image.grid.pixel_mm == pytest.approx((0.2, 0.1))
    assert image.y_mm == pytest.approx([0, 0.5, 1] * 2)
    assert image.times_s == pytest.approx([0] * 3 + [0.25] * 3)


@pytest.mark.parametrize("write", [nifti, nrrd_file, metaimage])
def test_a_spacing_of_1_with_no_unit_is_no_size_and_a_shear_is_refused(tmp_path, write):
    assert read(write(tmp_path / "a", steps=np.eye(3))).grid is None
    refused(write(tmp_path / "a", steps=np.triu(np.ones((3, 3)))), "not at right angles")


def test_a_picture_with_channels(tmp_path):
    stored = counting(3, 5, 4)
    header = {"kinds": ["vector", "domain", "domain"], "spacings": [np.nan, 10, 20]}
    nrrd.write(str(tmp_path / "a.nrrd"), stored, header | {"units": ["", "um", "um"]})
    text = "DimSize = 5 4\nElementSpacing = .01 .02\nElementNumberOfChannels = 3\nHeaderSize = -1\n"
    text += "ElementType = MET_USHORT\nElementDataFile = LOCAL\npadding"
    (tmp_path / "a.mha").write_bytes(text.encode() + stored.tobytes("F"))
    for image in map(read, tmp_path.iterdir()):
        np.testing.assert_array_equal(image.values[0], stored.transpose(0, 2, 1))
        assert image.grid.pixel_mm == pytest.approx((0.02, 0.01))


def test_a_metaimages_list_is_frames_and_not_slices(tmp_path):
    text = "DimSize = 5 4 3\nKinds = domain domain list\nElementSpacing = .1 .2 1\n"
    text += "ElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(text.encode() + counting(3, 4, 5).tobytes())
    image = read(tmp_path / "a.mha")
    np.testing.assert_array_equal(image.values[:, 0], counting(3, 4, 5))
    assert (image.y_mm, image.grid.pixel_mm) == (None, pytest.approx((0.2, 0.1)))


def test_a_nrrd_in_pixels_has_no_size(tmp_path):
    header = {"space dimension": 2, "space directions": np.eye(2), "space units": ["pixel"] * 2}
    nrrd.write(str(tmp_path / "a.nrrd"), counting(5, 4), header)
    assert read(tmp_path / "a.nrrd").grid is None


def test_nrrds_pairs_are_complex(tmp_path):
    pairs = counting(2, 5, 4, dtype=np.float32)
    nrrd.write(str(tmp_path / "a.nrrd"), pairs, {"kinds": ["complex", "domain", "domain"]})
    np.testing.assert_array_equal(
        read(tmp_path / "a.nrrd").values[0, 0].T, pairs[0] + 1j * pairs[1]
    )


@pytest.mark.parametrize("kind", ["nhdr", "mhd"])
def test_a_header_leads_only_to_a_file_beside_it(tmp_path, kind):
    path = WRITERS[kind](tmp_path / "a")
    path.write_text(path.read_text().replace("a.raw", "../a.raw"))
    refused(path, "only one file in the header's own folder")
    path.write_text(path.read_text().replace("../a.raw", "b.raw"))
    refused(path, r"b\.raw is missing")


def on(path, **keys):
    return OpenScan.open(path, pacore.Metadata(**keys))


@given(
    order=st.permutations(range(3)),
    flips=st.lists(st.booleans(), min_size=3, max_size=3),
    write=st.sampled_from([nifti, nrrd_file, metaimage]),
    cropped=st.booleans(),
)
def test_a_turned_or_cropped_label_map_lies_on_its_scan(
    tmp_path_factory, order, flips, write, cropped
):
    folder = tmp_path_factory.getbasetemp()
    labels = np.zeros(VOXELS.shape, np.uint16)
    labels[1:, 1:, 1:] = 1 + counting(4, 3, 2) % 5
    marks, origin = (labels[1:, 1:, 1:], ORIGIN + STEPS.sum(0)) if cropped else (labels, ORIGIN)
    origin = origin + (np.subtract(marks.shape, 1) * flips) @ STEPS
    marks, steps = np.flip(marks, np.flatnonzero(flips)), STEPS * np.where(flips, -1, 1)
    path = write(folder / "labels", marks.transpose(order), steps[order], origin)
    scan = nifti(folder / "scan")
    np.testing.assert_array_equal(read_truth(path, on(scan)).picture, labels.T)
    turned = read_truth(path, on(scan, axes=("z", "x", "frame")))
    np.testing.assert_array_equal(turned.picture, labels.transpose(2, 0, 1))


def test_slicers_segments_have_names_and_a_careless_header_does_no_harm(tmp_path):
    names = {"Segment0_LabelValue": "2", "Segment0_Name": "liver"}
    scan = on(nifti(tmp_path / "scan"))
    found = read_truth(nrrd_file(tmp_path / "a", VOXELS % 3, np.eye(3), (0, 0, 0), **names), scan)
    assert found.classes == ("1", "liver")
    np.testing.assert_array_equal(found.picture, VOXELS.T % 3)
    with pytest.raises(InputError, match="lies outside the scan"):
        read_truth(nrrd_file(tmp_path / "a", VOXELS[1:] % 3, origin=(50, 0, 0)), scan)


def test_a_mouses_liver_and_its_labels(real_data):
    path = real_data / "files" / "itk-rf" / "MouseLiverRF.mha"
    values = read(path).values[:, 0]
    assert (values.shape, values.dtype, values.sum()) == ((4, 128, 1536), np.int32, -31074794)
    axes = "z", "x", "frame"
    assert read(path, axes=axes).grid.pixel_mm == pytest.approx((0.0128417, 0.1))
    labels = read_truth(path.with_stem("MouseLiverRF-label"), on(path, axes=axes))
    assert labels.picture.shape == (4, 1536, 128) and labels.picture.any()
