import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore.reading import blocks

VALUES = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)


@given(order=st.permutations(range(3)), index=st.tuples(*[st.slices(6)] * 3))
def test_any_part_of_a_map_is_copied_out(tmp_path_factory, order, index):
    path = tmp_path_factory.mktemp("blocks") / "a.npy"
    np.save(path, VALUES)
    stored = np.load(path, mmap_mode="r").transpose(order)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_SLAB_BYTES", 70)
        part = blocks.load(stored, index)
    np.testing.assert_array_equal(part, VALUES.transpose(order)[index], strict=True)
    assert part.flags.owndata


def test_an_array_in_memory_is_not_copied():
    assert np.shares_memory(blocks.load(VALUES, np.s_[1:, :, :]), VALUES)


def test_changes_to_a_private_map_are_kept(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    stored = np.load(tmp_path / "a.npy", mmap_mode="c")
    stored[0] = 7
    assert (blocks.load(stored, np.s_[:1, :, :]) == 7).all()
    assert (stored[0] == 7).all()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports the pages of each map")
def test_the_pages_of_a_map_are_given_back(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2000, 2000), np.float32))
    stored = np.load(tmp_path / "a.npy", mmap_mode="r")
    assert blocks.load(stored, np.s_[:, :1]).sum() == 2000
    (mapping,) = (one for one in psutil.Process().memory_maps() if one.path == str(stored.filename))
    assert mapping.rss < stored.nbytes / 10
