import numpy as np
import pytest

from tests.plugins.readers.helpers import counting, cube, cut, open_files, read, refused, scan

VALUES = counting(5, 7, 3)
SAVERS = [("a.npy", np.save), ("a.npz", np.savez), ("a.npz", np.savez_compressed)]


@pytest.mark.parametrize(("name", "save"), SAVERS)
@pytest.mark.parametrize("values", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">u2")])
def test_every_layout_gives_the_same_array(tmp_path, name, save, values):
    save(tmp_path / name, values)
    image = read(tmp_path / name, wavelengths_nm=[500, 600, 700])
    np.testing.assert_array_equal(cube(image), VALUES, strict=True)
    assert not open_files(tmp_path)
    can_be_mapped = hasattr(scan("numpy", tmp_path / name).values, "mapped")
    assert can_be_mapped == (save is not np.savez_compressed)


@pytest.mark.parametrize(("name", "save"), SAVERS)
def test_a_cut_off_file(tmp_path, name, save):
    save(tmp_path / name, counting(50, 70))
    refused(cut(tmp_path / name), "cut off.*missing")


def test_the_choice_of_array(tmp_path):
    np.savez(tmp_path / "a.npz", first=VALUES[..., 0], second=VALUES[1:, :, 1], rate=4e7)
    refused(tmp_path / "a.npz", "first.*second.*variable")
    refused(tmp_path / "a.npz", "Did you mean 'second'", variable="secnd")
    assert read(tmp_path / "a.npz", variable="second").values.shape == (1, 1, 4, 7)


def test_pickles_are_never_loaded(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    objects = np.full((2, 2), Marker())
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", objects=objects, values=VALUES[..., 0])
    refused(tmp_path / "a.npy", "only numbers")
    refused(tmp_path / "a.npz", "no array of numbers", variable="objects")
    assert read(tmp_path / "a.npz").values.shape == (1, 1, 5, 7)
    assert not (tmp_path / "ran").exists()


def test_a_header_that_claims_terabytes(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    refused(tmp_path / "a.npy", "needs 8,000,000,000,128 bytes")


def test_the_breast_images(real_data):
    path = real_data / "ultrasound/breast_usg/breast_usg_128.npz"
    masks = read(path, variable="masks", axes=["frame", "z", "x"]).values
    assert (masks.shape, (~masks.any(axis=(1, 2, 3))).sum()) == ((256, 1, 128, 128), 4)
