import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Rows
from pacore.output import datasets

AXES = ("frame", "quantity", "z", "x")


@given(
    share=st.sampled_from([0, 0.05, 0.5, 0.9, None]),
    strip=st.none() | st.integers(1, 9),
    band=st.integers(1, 100),
    dtype=st.sampled_from([np.float32, np.float64, np.uint8]),
)
def test_a_map_reads_back_as_its_dense_array(tmp_path_factory, share, strip, band, dtype):
    rng, fill = np.random.default_rng(band), 0 if dtype is np.uint8 else np.nan
    dense = rng.uniform(1, 200, (3, 2, 11, 7)).astype(dtype)
    inside = rng.random((3, 11, 7)) < (1 if share is None else share)
    path = tmp_path_factory.mktemp("map") / "case.h5"
    with h5py.File(path, "w") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets, "_MAP_CHUNK_PIXELS", band)
        saved = datasets.Datasets(file)
        for frames in [slice(0, 2), slice(2, 3)] if strip is None else np.s_[:1, 1:2, 2:3]:
            for z in range(0, 11, strip or 11):
                own = inside[frames, z : z + (strip or 11)]
                values = np.moveaxis(dense[frames, :, z : z + own.shape[1]], 1, -1)[own]
                pixels = None if share is None else np.flatnonzero(own)
                rows = Rows(frames=len(own), shape=own.shape[1:], pixels=pixels)
                corner = frames.start or 0, z
                saved.put_map("map", AXES, rows, (values, fill), corner, strip and 11)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["map"], np.where(inside[:, None], dense, fill))


def test_a_map_takes_little_more_room_than_its_answers(tmp_path):
    inside = np.zeros((20, 1024, 512), bool)
    inside[:, 400:460, 200:260] = True
    values = np.random.default_rng(0).random((inside.sum(), 3), np.float32)
    rows = Rows(frames=20, shape=(1024, 512), pixels=np.flatnonzero(inside))
    with h5py.File(tmp_path / "case.h5", "w") as file:
        datasets.Datasets(file).put_map("map", AXES, rows, (values, np.nan), (0, 0), None)
    assert (tmp_path / "case.h5").stat().st_size < 1.3 * values.nbytes


def test_a_quantity_without_answers_takes_no_room_in_a_full_map(tmp_path):
    values = np.random.default_rng(0).random((512 * 512, 4), np.float32)
    values[:, 1:] = np.nan
    with h5py.File(tmp_path / "case.h5", "w") as file:
        rows = Rows(frames=1, shape=(512, 512))
        datasets.Datasets(file).put_map("map", AXES, rows, (values, np.nan), (0, 0), None)
        np.testing.assert_array_equal(file["map"][0].reshape(4, -1).T, values)
    assert (tmp_path / "case.h5").stat().st_size < 0.3 * values.nbytes
