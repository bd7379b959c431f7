"""The `image` recipe, end to end, on public scans whose targets are known."""

import h5py
import numpy as np
import pytest
from scipy.ndimage import maximum_filter

import pacore
from tests.core.scenes import stored
from tests.plugins.beamformers.test_real_scans import ALPINION


def worst_miss_mm(path, targets_mm, **changes):
    """How far the targets lie from the image's peaks, each the brightest within 1.5 mm."""
    pacore.run("image", path, set={"report.cases": 0, **changes})
    image, x_mm, z_mm = (
        stored(path.stem, f"envelope/{name}") for name in ("values", "x_mm", "z_mm")
    )
    image = image[0, 0]
    size = [round(3 / (axis[1] - axis[0])) for axis in (z_mm, x_mm)]
    rows, columns = np.nonzero((image == maximum_filter(image, size)) & (image > image.max() / 8))
    return max(np.hypot(x_mm[columns] - x, z_mm[rows] - z).min() for x, z in targets_mm)


@pytest.mark.parametrize("stamp", ALPINION)
def test_alpinion_targets(real_data, workdir, stamp):
    speed_m_s, targets_mm = ALPINION[stamp]
    path = real_data / "photoacoustic/jhu_alpinion" / stamp / "10_layer0_idx10_BDATA_RF.mat"
    assert worst_miss_mm(path, targets_mm, **{"data.sound_speed_m_s": speed_m_s}) < 0.5


def test_ipasc_rods(real_data, workdir):
    (path,) = (real_data / "photoacoustic/ipasc_simpa").glob("*.hdf5")
    rods_mm = [(x, z) for x in (-7.5, -2.5, 2.5, 7.5) for z in (4.65, 9.7, 14.8, 19.85)]
    assert worst_miss_mm(path, rods_mm) < 0.5


def test_the_mouse_matches_its_stored_image(real_data, workdir):
    path = real_data / "photoacoustic/patato_msot/test_data.hdf5"
    ends_mm = [-12.4875, 12.4875]
    grid = {"x_mm": ends_mm, "z_mm": ends_mm, "shape": [333, 333]}
    changes = {"grid": grid, "data.sound_speed_m_s": 1469, "das.save": True, "report.cases": 0}
    pacore.run("image", path, set=changes)
    with h5py.File(path) as file:
        theirs = file["recons/Reference Backprojection/0"][0, :, 0]
    for ours, reference in zip(stored("test_data", "das/values")[0], theirs, strict=True):
        assert np.corrcoef(ours.imag.ravel(), reference.ravel())[0, 1] >= 0.95
