"""Whole rows of float32 as values that kernels add, multiply and keep in registers.

    x = load(factors, row, width)
    store(factors, row, x + step * load(other, column, width))

A vector's length is part of its type, so a kernel is compiled once for each padded rank. To LLVM it
is an array of cache lines, each cut to fit the machine's registers. One long LLVM vector would be
taken apart into single numbers, unless its length were a power of two.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from recsys.arrays import Floats, blocks

LANES = 16
"""Rows are padded to a multiple of this many numbers, which is one cache line."""

Width: TypeAlias = tuple[bool, ...]
"""One entry for each `LANES` numbers of a row. A tuple's length is known when compiling."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_LINE = ir.VectorType(_FLOAT, LANES)
_FLAGS = ("reassoc", "contract", "arcp")


def width_of(matrix: Floats) -> Width:
    return (True,) * (int(matrix.shape[-1]) // LANES)


def aligned(rows: int, columns: int) -> Floats:
    """Zeros, with rows that are padded to whole cache lines and start on one."""
    padded_columns = max(-(-columns // LANES), 1) * LANES
    memory = np.zeros(rows * padded_columns + LANES, np.float32)
    start = -(memory.ctypes.data // 4) % LANES
    return memory[start : start + rows * padded_columns].reshape(rows, padded_columns)


def unpadded(matrix: Floats, columns: int) -> Floats:
    """The first `columns` of an `aligned` matrix, moved together in its own memory."""
    if columns in (0, matrix.shape[1]):
        return matrix[:, :columns]
    packed = matrix.reshape(-1)[: len(matrix) * columns].reshape(len(matrix), columns)
    for into, rows in zip(blocks(packed), blocks(matrix), strict=True):
        into[:] = rows[:, :columns]
    return packed


def padded(matrix: Floats) -> Floats:
    """An `aligned` copy."""
    copy = aligned(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lines: int) -> None:
        self.lines = lines
        super().__init__(name=f"Vector{LANES * lines}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.ArrayType(_LINE, kind.lines))


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` gets the types of a call, and returns its signature and the code to emit."""
    return intrinsic(typer)  # type: ignore[no-any-return]


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, lines: int) -> list[Any]:
    """Of the lines of row `arguments[1]` of the C-contiguous float32 array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.bitcast(data, _LINE.as_pointer())
    first = builder.gep(start, [builder.mul(row, row.type(lines))])
    return [builder.gep(first, [_INT(line)]) for line in range(lines)]


def _split(context: Any, builder: Any, value: Any, kind: Any, lines: int) -> list[Any]:
    """A vector's lines. A number goes into every lane."""
    if isinstance(kind, Vector):
        return [builder.extract_value(value, line) for line in range(lines)]
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_LINE(ir.Undefined), number, _INT(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))] * lines


def _operands(context: Any, builder: Any, signature: Any, arguments: Any, lines: int) -> Any:
    """The two arguments' lines, side by side."""
    sides = zip(arguments, signature.args, strict=True)
    return zip(*(_split(context, builder, *side, lines) for side in sides), strict=True)


def _join(builder: Any, lines: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(lines))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=_FLAGS if result == _FLOAT else ())


def _holds_rows(matrix: Any) -> bool:
    return bool(matrix.layout == "C" and matrix.dtype == types.float32)


@_intrinsic
def full(_: Any, value: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _join(builder, _split(context, builder, arguments[0], value, len(width)))

    return Vector(len(width))(value, width), emit


@_intrinsic
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments, len(width))
        return _join(builder, (builder.load(address, align=4) for address in addresses))

    return (Vector(len(width))(matrix, row, width), emit) if _holds_rows(matrix) else None


@_intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments, vector.lines)
        for line, address in enumerate(addresses):
            builder.store(builder.extract_value(arguments[2], line), address, align=4)

    return (types.void(matrix, row, vector), emit) if _holds_rows(matrix) else None


@_intrinsic
def prefetch(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start to bring a row into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for address in _addresses(context, builder, signature, arguments, len(width)):
            start = builder.bitcast(address, cgutils.voidptr_t)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, _INT(0), _INT(3), _INT(1))

    return types.void(matrix, row, width), emit


@_intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = _operands(context, builder, signature, arguments, left.lines)
        # In pairs, since each step of descent waits for it. With `reassoc`, LLVM makes a chain.
        sums = [builder.fmul(a, b, flags=("contract",)) for a, b in pairs]
        while len(sums) > 1:
            sums = [*sums[2:], builder.fadd(*sums[:2], flags=("contract",))]
        [total] = sums
        return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(-0.0), total)

    return types.float32(left, right), emit


@_intrinsic
def at_least(_: Any, vector: Any, bar: Any) -> Any:
    """A bit for each lane that reaches `bar`, of at most 64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.IntType(64)(0)
        pairs = _operands(context, builder, signature, arguments, vector.lines)
        for line, (values, bars) in enumerate(pairs):
            reached = builder.bitcast(builder.fcmp_ordered(">=", values, bars), ir.IntType(LANES))
            shifted = builder.shl(builder.zext(reached, bits.type), bits.type(LANES * line))
            bits = builder.or_(bits, shifted)
        return bits

    return types.uint64(vector, bar), emit


def _define(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = _operands(context, builder, signature, arguments, kind.lines)
            operate = getattr(builder, instruction)
            return _join(builder, (operate(a, b, flags=_FLAGS) for a, b in pairs))

        return kind(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants equal signatures.
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, inline="always")(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
