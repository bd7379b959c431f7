"""Each operation on lanes, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pacore import kernel
from pacore_plugins.common.lanes import (
    WIDTH,
    absolute,
    aligned_zeros,
    any_less,
    if_less,
    inverse_sqrt,
    load,
    neighbours,
    prefetch,
    splat,
    split,
    sqrt,
    store,
    transpose,
)

LANES = arrays(np.float32, WIDTH, elements=st.floats(-1e3, 1e3, width=32, allow_subnormal=False))


@kernel()
def arithmetic(first, second, out):
    a, b = load(first, (0,)), load(second, (0,))
    store(out, (0, 0), a + b)
    store(out, (1, 0), 2 - a)
    store(out, (2, 0), a * b)
    store(out, (3, 0), a / (absolute(b) + 1))
    store(out, (4, 0), sqrt(absolute(a)))
    store(out, (5, 0), if_less(a, b, a, -1))
    total = splat(0.5)
    total += a
    total *= 4
    store(out, (6, 0), total)


@kernel()
def copy(source, target):
    prefetch(source, (1, 1_000_000))
    store(target, (1,), load(source, (1, 3)))


@kernel()
def read_between(trace, positions, wholes, out):
    part = split(wholes, (0,), load(positions, (0,)))
    before, after = neighbours(trace, (1, 0), wholes, (0,))
    store(out, (0,), before + part * (after - before))


@kernel()
def turn(source, target, read, written):
    transpose(source, (1, 2), target, (3, 1), (read, written))


@given(LANES, LANES)
def test_arithmetic(a, b):
    out = np.empty((7, WIDTH), np.float32)
    arithmetic(a, b, out)
    expected = [a + b, 2 - a, a * b, a / (abs(b) + 1), np.sqrt(abs(a)), np.where(a < b, a, -1)]
    np.testing.assert_allclose(out, [*expected, (a + 0.5) * 4], rtol=1e-6, atol=1e-30)


def test_a_blank_is_never_less():
    blank, out = np.full(WIDTH, np.nan, np.float32), np.empty((7, WIDTH), np.float32)
    arithmetic(blank, np.ones(WIDTH, np.float32), out)
    assert (out[5] == -1).all() and np.isnan(out[0]).all()


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float64])
def test_any_real_type_loads_from_any_place_and_only_the_lanes_are_written(dtype):
    source = np.random.default_rng(0).integers(-30_000, 30_000, (2, 24)).astype(dtype)
    target = np.zeros(WIDTH + 2, np.float32)
    copy(source, target)
    assert target.tolist() == [0, *source[1, 3 : 3 + WIDTH].tolist(), 0]


@given(arrays(np.float32, WIDTH, elements=st.floats(0, 48, width=32)))
def test_reading_between_samples(positions):
    trace = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32)
    wholes, out = np.empty(WIDTH, np.int32), np.empty(WIDTH, np.float32)
    read_between(trace, positions, wholes, out)
    np.testing.assert_array_equal(wholes, np.floor(positions))
    np.testing.assert_allclose(out, np.interp(positions, range(50), trace[1]), atol=1e-5)


@given(st.integers(1, WIDTH), st.integers(1, WIDTH))
def test_a_transpose_repeats_the_last_line_read_and_writes_no_more_than_asked(read, written):
    source = np.arange(400, dtype=np.float32).reshape(20, 20)
    target, expected = np.zeros((2, 20, 20), np.float32)
    turn(source, target, read, written)
    lines = 1 + np.minimum(np.arange(WIDTH), read - 1)
    expected[3 : 3 + written, 1 : 1 + WIDTH] = source[lines, 2 : 2 + written].T
    np.testing.assert_array_equal(target, expected)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3))
def test_aligned_memory(shape):
    zeros = aligned_zeros(*shape)
    assert zeros.shape == tuple(shape) and zeros.ctypes.data % 64 == 0 and not zeros.any()


@kernel()
def root_and_order(first, second, out):
    store(out, (0,), inverse_sqrt(absolute(load(first, (0,))) + 1e-30))
    return any_less(load(first, (0,)), load(second, (0,)))


@given(LANES, st.integers(0, WIDTH - 1), st.sampled_from([-1, 0, 1]))
def test_inverse_root_and_any_less(first, lane, change):
    second, out = first.copy(), np.empty(WIDTH, np.float32)
    second[lane] += change
    assert root_and_order(first, second, out) == (change > 0)
    np.testing.assert_allclose(out, (np.abs(first) + 1e-30) ** -0.5, rtol=1e-6)
