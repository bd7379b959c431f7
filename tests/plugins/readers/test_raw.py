import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pacore
from pacore_plugins.readers import raw, storage
from tests.plugins.readers.helpers import counting, cut

VALUES = np.arange(4 * 5 * 6, dtype=">i2").reshape(4, 5, 6)
ends = st.none() | st.integers(0, 6)
parts = st.slices(6) | st.builds(slice, ends, ends)


@settings(max_examples=200)
@given(
    indices=st.lists(st.tuples(parts, parts, parts), min_size=1, max_size=4),
    turned=st.booleans(),
    limits=st.tuples(st.integers(2, 300), st.integers(0, 100), st.integers(2, 300)),
)
def test_any_part_is_what_numpy_gives(tmp_path_factory, indices, turned, limits):
    path = tmp_path_factory.getbasetemp() / "values.raw"
    path.write_bytes(bytes(3) + VALUES.tobytes())
    stored, wanted = storage.raw(path, VALUES.shape, VALUES.dtype, 3), VALUES
    if turned:
        stored, wanted = stored.transposed(), VALUES.T
    with pytest.MonkeyPatch.context() as patch:
        for name, limit in zip(
            ("_BUFFER_BYTES", "_CALL_BYTES", "_AHEAD_BYTES"), limits, strict=True
        ):
            patch.setattr(raw, name, limit)
        for index in indices:
            part = stored[index]
            np.testing.assert_array_equal(part, wanted[index], strict=True)
            part[...] = -1  # What was read ahead must not change with it.


def test_frames_on_the_fastest_axis_do_not_each_cost_the_whole_file(tmp_path, monkeypatch):
    values, sizes, read_into = counting(64, 256, 2, 40), [], raw._read_into
    values.tofile(tmp_path / "a.raw")
    monkeypatch.setattr(raw, "_AHEAD_BYTES", values.nbytes // 2)
    monkeypatch.setattr(
        raw, "_read_into", lambda part, *at: (sizes.append(part.nbytes), read_into(part, *at))
    )
    stored = storage.raw(tmp_path / "a.raw", values.shape, values.dtype)
    for frame, band in np.ndindex(40, 2):
        index = np.s_[:, :, band : band + 1, frame : frame + 1]
        np.testing.assert_array_equal(stored[index], values[index])
    assert sum(sizes) == 3 * values.nbytes  # The first frame, and twice ahead.


def test_a_file_that_shrinks_once_it_is_open_is_an_error(tmp_path):
    np.save(tmp_path / "a.npy", counting(300, 400))
    found = pacore.create("numpy")(tmp_path / "a.npy", pacore.Metadata())
    cut(tmp_path / "a.npy", 0)
    with pytest.raises(pacore.InputError, match="cut short while it was being read"):
        found.values[200:, :]


def test_pacore_read_maps_a_large_file(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (9000, 9000))[-1, -1] = 7
    values = pacore.read(tmp_path / "a.npy").values
    assert (values[0, 0, -1, -1], values.flags.writeable) == (7, False)
