"""Whole rows of float32 as values that kernels add, multiply and keep in registers.

    x = load(factors, row, width)
    store(factors, row, x + step * load(other, column, width))

A vector's length is part of its type, so a kernel is compiled once for each padded rank, and LLVM
cuts the vector to fit whatever registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from recsys.arrays import Floats

LANES = 16
"""Rows are padded to a multiple of this many numbers, which is one cache line."""

Width: TypeAlias = tuple[bool, ...]
"""One entry for each `LANES` numbers of a row. A tuple's length is known when compiling."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("reassoc", "contract", "arcp")


def width_of(matrix: Floats) -> Width:
    return (True,) * (int(matrix.shape[-1]) // LANES)


def aligned(rows: int, columns: int) -> Floats:
    """Zeros, with rows that are padded to whole cache lines and start on one."""
    padded_columns = max(-(-columns // LANES), 1) * LANES
    memory = np.zeros(rows * padded_columns + LANES, np.float32)
    start = -(memory.ctypes.data // 4) % LANES
    return memory[start : start + rows * padded_columns].reshape(rows, padded_columns)


def padded(matrix: Floats) -> Floats:
    """An `aligned` copy."""
    copy = aligned(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(name=f"Vector{size}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(_FLOAT, self.size)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` gets the types of a call, and returns its signature and the code to emit."""
    return intrinsic(typer)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Vector) -> Any:
    """Of row `arguments[1]` of the C-contiguous float32 array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(data, [builder.mul(row, row.type(kind.size))])
    return builder.bitcast(start, kind.llvm.as_pointer())


def _spread(context: Any, builder: Any, value: Any, of: Any, kind: Vector) -> Any:
    """`value` as a vector: a number goes into every lane."""
    if isinstance(of, Vector):
        return value
    number = context.cast(builder, value, of, types.float32)
    first = builder.insert_element(kind.llvm(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.size)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=_FLAGS if result == _FLOAT else ())


def _holds_rows(matrix: Any) -> bool:
    return bool(matrix.layout == "C" and matrix.dtype == types.float32)


@_intrinsic
def full(_: Any, value: Any, width: Any) -> Any:
    kind = Vector(LANES * len(width))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], value, kind)

    return kind(value, width), emit


@_intrinsic
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    kind = Vector(LANES * len(width))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind), align=4)

    return (kind(matrix, row, width), emit) if _holds_rows(matrix) else None


@_intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), 4)

    return (types.void(matrix, row, vector), emit) if _holds_rows(matrix) else None


@_intrinsic
def prefetch(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start to bring a row into the cache."""
    kind = Vector(LANES * len(width))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, signature, arguments, kind)
        start = builder.bitcast(start, cgutils.voidptr_t)
        for line in range(len(width)):
            address = builder.gep(start, [_INT(4 * LANES * line)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(matrix, row, width), emit


@_intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # One cache line at a time: LLVM would widen a row of three lines to four.
        total = None
        for start in range(0, left.size, LANES):
            lanes = ir.VectorType(_INT, LANES)(list(range(start, start + LANES)))
            a, b = (builder.shuffle_vector(vector, vector, lanes) for vector in arguments)
            product = builder.fmul(a, b, flags=_FLAGS)
            total = product if total is None else builder.fadd(total, product, flags=_FLAGS)
        return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(-0.0), total)

    return types.float32(left, right), emit


@_intrinsic
def at_least(_: Any, vector: Any, bar: Any) -> Any:
    """A bit for each lane that reaches `bar`, of at most 64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bars = _spread(context, builder, arguments[1], bar, vector)
        reached = builder.fcmp_ordered(">=", arguments[0], bars)
        return builder.zext(builder.bitcast(reached, ir.IntType(vector.size)), ir.IntType(64))

    return types.uint64(vector, bar), emit


def _define(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a = _spread(context, builder, arguments[0], left, kind)
            b = _spread(context, builder, arguments[1], right, kind)
            return getattr(builder, instruction)(a, b, flags=_FLAGS)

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
