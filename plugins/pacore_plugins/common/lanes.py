"""Sixteen float32 values that a kernel handles as one number.

LLVM maps them onto whatever vector registers the machine has. Kernels that are written with them
keep their sums in registers, which numba's own vectoriser does not manage across nested loops.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target

from pacore import Array, kernel

WIDTH = 16

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes(f"float32x{WIDTH}")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS)
)


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that whole lanes never straddle two."""
    size = math.prod(shape)
    memory = np.zeros(size + WIDTH, np.float32)
    start = -memory.ctypes.data // 4 % WIDTH
    return memory[start : start + size].reshape(shape)


@kernel()
def aligned_empty(size: int) -> Array:
    """The same for a kernel's own scratch, with one axis."""
    memory = np.empty(size + WIDTH, np.float32)
    start = -np.int64(memory.ctypes.data) // 4 % WIDTH
    return memory[start : start + size]


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _address(context: Any, builder: Any, kinds: Any, values: Any, to: Any = _FLOATS) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, to.as_pointer())


def _loaded(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Lanes from an array of any real type."""
    stored = kinds[0].dtype
    vector = ir.VectorType(context.get_data_type(stored), WIDTH)
    lanes = builder.load(_address(context, builder, kinds, values, vector), align=1)
    if isinstance(stored, types.Integer):
        return (builder.sitofp if stored.signed else builder.uitofp)(lanes, _FLOATS)
    return builder.fptrunc(lanes, _FLOATS)


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values)

    return call


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, *pair) for pair in pairs))

    return _LANES(*kinds), generate


def _define(operation: Any, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    apply = _intrinsic(lambda _, left, right: _elementwise(emit, left, right))
    extending.overload(operation)(
        lambda left, right: (
            (lambda left, right: apply(left, right)) if _LANES in (left, right) else None
        )
    )


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), f"f{_name[-3:]}")


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _elementwise(lambda _builder, lanes: lanes, number)


@_intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return _elementwise(_llvm("sqrt"), lanes)


@_intrinsic
def inverse_sqrt(_: Any, lanes: Any) -> Any:
    """Right to about 2e-7, and quicker than either a root or a division. It is NaN for 0."""

    def emit(builder: Any, lanes: Any) -> Any:
        root = _llvm("sqrt")(builder, lanes)
        root.fastmath.add("fast")
        return builder.fdiv(_FLOATS(1), root, flags=("arcp", "afn", "contract"))

    return _elementwise(emit, lanes)


@_intrinsic
def absolute(_: Any, lanes: Any) -> Any:
    return _elementwise(_llvm("fabs"), lanes)


@_intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _elementwise(emit, left, right, then, otherwise)


@_intrinsic
def any_less(_: Any, left: Any, right: Any) -> Any:
    """Whether `left < right` in any lane."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), generate


# With these, a kernel's formula serves both lanes and a GPU's single numbers.
extending.overload(math.sqrt)(lambda a: (lambda a: sqrt(a)) if a == _LANES else None)
extending.overload(min)(lambda a, b: (lambda a, b: if_less(a, b, a, b)) if a == _LANES else None)
extending.overload(max)(lambda a, b: (lambda a, b: if_less(b, a, a, b)) if a == _LANES else None)


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The values from `array[index]` on, as they lie in memory. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _loaded(context, builder, signature.args, values)

    return _LANES(array, index), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values), align=4)

    return types.none(array, index, lanes), generate


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. It may lie beyond the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, int32 = (
            _address(context, builder, signature.args, values, ir.IntType(8)),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(2), int32(1)])  # Data, to be read soon.

    return types.none(array, index), generate


@_intrinsic
def split(_: Any, wholes: Any, index: Any, lanes: Any) -> Any:
    """Store the whole parts of positive `lanes` at int32 `wholes[index]`; return the fractions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.fptosi(values[2], _INTEGERS)
        builder.store(whole, _address(context, builder, signature.args, values, _INTEGERS), align=4)
        return builder.fsub(values[2], builder.sitofp(whole, _FLOATS))

    return _LANES(wholes, index, lanes), generate


@_intrinsic
def neighbours(_: Any, array: Any, start: Any, offsets: Any, index: Any) -> Any:
    """The values at `offsets[index]` from `array[start]`, and the values that follow them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int32, pair = ir.IntType(32), ir.DoubleType()
        base = _address(context, builder, signature.args, values, ir.FloatType())
        where = _address(context, builder, signature.args[2:], values[2:], int32)
        # Both neighbours come in one 64-bit load, which beats the processors' own gathers.
        pairs = ir.VectorType(pair, WIDTH)(None)
        for lane in map(int32, range(WIDTH)):
            address = builder.gep(base, [builder.load(builder.gep(where, [lane]))])
            both = builder.load(builder.bitcast(address, pair.as_pointer()), align=4)
            pairs = builder.insert_element(pairs, both, lane)
        mixed = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * WIDTH))
        picks = (_INTEGERS(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        apart = [builder.shuffle_vector(mixed, mixed, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, apart)

    return types.UniTuple(_LANES, 2)(array, start, offsets, index), generate


@_intrinsic
def truncated(_: Any, lanes: Any) -> Any:
    return _elementwise(_llvm("trunc"), lanes)


@cache
def can_shuffle() -> bool:
    """Whether kernels are compiled for a processor that has `shuffled` as one instruction."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@_intrinsic
def shuffled(_: Any, array: Any, start: Any, offsets: Any, wide: Any) -> Any:
    """As `neighbours`, for whole `offsets` below `WIDTH - 1`, or `2 * WIDTH - 1` if `wide`.

    It needs `can_shuffle()`. With a constant `wide`, only that form's instructions remain.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def picked(name: str, *operands: Any) -> Any:
            kind = ir.FunctionType(_FLOATS, [each.type for each in operands])
            name = f"llvm.x86.avx512.{name}.512"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, name), operands
            )

        address = _address(context, builder, signature.args, values)
        low, high = (
            builder.load(builder.gep(address, [ir.IntType(32)(n)]), align=4) for n in (0, 1)
        )
        own = builder.fptosi(values[2], _INTEGERS)
        both = [
            builder.select(
                values[3], picked("vpermi2var.ps", low, at, high), picked("permvar.sf", low, at)
            )
            for at in (own, builder.add(own, _INTEGERS(1)))
        ]
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(_LANES, 2)(array, start, offsets, types.boolean), generate


@_intrinsic
def transpose(_: Any, source: Any, start: Any, target: Any, place: Any, counts: Any) -> Any:
    """Copy the square at `source[start]`, turned, to `target[place]`, through the registers.

    `counts` says how many lines to read and to write; the last that is read is repeated. NumPy and
    numba move the values one by one, which takes longer than most kernels' own work.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def line(side: int, number: int) -> tuple[Any, Any]:
            kinds, (array, index) = signature.args[2 * side :], values[2 * side : 2 * side + 2]
            row = builder.extract_value(index, 0)
            last = builder.sub(builder.extract_value(values[4], side), row.type(1))
            step = builder.select(
                builder.icmp_signed("<", last, row.type(number)), last, row.type(number)
            )
            return kinds, (array, builder.insert_value(index, builder.add(row, step), 0))

        lines = [_loaded(context, builder, *line(0, number)) for number in range(WIDTH)]
        # Four perfect shuffles transpose sixteen lines of sixteen.
        half, zipped = WIDTH // 2, [lane + WIDTH * side for lane in range(WIDTH) for side in (0, 1)]
        for _ in range(4):
            lines = [
                builder.shuffle_vector(lines[number], lines[number + half], _INTEGERS(picks))
                for number in range(half)
                for picks in (zipped[:WIDTH], zipped[WIDTH:])
            ]
        for number in reversed(range(WIDTH)):  # The lines beyond the count are overwritten.
            builder.store(lines[number], _address(context, builder, *line(1, number)), align=4)

    pair = types.UniTuple(types.intp, 2)
    return types.none(source, pair, target, pair, pair), generate


@_intrinsic
def add_pairs(
    _: Any, pairs: Any, start: Any, offsets: Any, index: Any, first: Any, second: Any
) -> Any:
    """Add each lane's two values to the pair that lies `offsets[index]` on from `pairs[start]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        int32, pair = ir.IntType(32), ir.VectorType(ir.FloatType(), 2)
        base = _address(context, builder, signature.args, values, pair)
        where = _address(context, builder, signature.args[2:], values[2:], int32)
        for lane in range(WIDTH):
            address = builder.gep(base, [builder.load(builder.gep(where, [int32(lane)]))])
            picks = ir.VectorType(int32, 2)([lane, WIDTH + lane])
            both = builder.shuffle_vector(values[4], values[5], picks)
            builder.store(builder.fadd(builder.load(address, align=4), both), address, align=4)

    return types.none(pairs, start, offsets, index, first, second), generate
