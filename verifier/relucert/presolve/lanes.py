"""A few doubles side by side, as one value in a compiled loop. It stays in vector registers.

numba would vectorise a loop over the lanes too, but its checks cost more than the arithmetic.
Each operation is that of doubles in every lane, and a plain number stands for itself in all.
"""

# numba's decorators have no types.
# mypy: disable-error-code="untyped-decorator"

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from relucert.presolve.enclosure_constants import LANES


class _LanesType(types.Type):  # type: ignore[misc]
    """Of numbers, or of truth values."""


_NUMBERS, _TRUTHS = _LanesType("lanes"), _LanesType("truths")
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        bits = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, _DOUBLES if kind == _NUMBERS else bits)


def _vectors(context: Any, builder: Any, values: Any, kinds: Any) -> list[Any]:
    def spread(value: Any, kind: Any) -> Any:
        number, first = context.cast(builder, value, kind, types.float64), ir.IntType(32)(0)
        one = builder.insert_element(_DOUBLES(None), number, first)
        return builder.shuffle_vector(one, one, ir.VectorType(first.type, LANES)(None))

    pairs = zip(values, kinds, strict=True)
    return [v if isinstance(kind, _LanesType) else spread(v, kind) for v, kind in pairs]


def _emitting(result: Any, emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, values, signature.args))

    return result(*kinds), generate


def _define(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    lowered = intrinsic(lambda _, a, b: _emitting(result, emit, a, b))

    @overload(function, strict=False)
    def _(a: Any, b: Any) -> Any:
        has_lanes = isinstance(a, _LanesType) or isinstance(b, _LanesType)
        return (lambda a, b: lowered(a, b)) if has_lanes else None


def _comparing(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(relation, a, b)


for _function, _result, _emit in (
    (operator.add, _NUMBERS, ir.IRBuilder.fadd),
    (operator.sub, _NUMBERS, ir.IRBuilder.fsub),
    (operator.mul, _NUMBERS, ir.IRBuilder.fmul),
    (operator.and_, _TRUTHS, ir.IRBuilder.and_),
    (operator.lt, _TRUTHS, _comparing("<")),
    (operator.le, _TRUTHS, _comparing("<=")),
    (operator.eq, _TRUTHS, _comparing("==")),
    (operator.ge, _TRUTHS, _comparing(">=")),
    (operator.gt, _TRUTHS, _comparing(">")),
):
    _define(_function, _result, _emit)


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    return _emitting(_NUMBERS, ir.IRBuilder.select, condition, a, b)


@intrinsic
def in_all(_: Any, number: Any) -> Any:
    return _emitting(_NUMBERS, lambda _, lanes: lanes, number)


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    """b if either is NaN."""
    return _emitting(_NUMBERS, lambda by, x, y: by.select(by.fcmp_ordered("<", x, y), x, y), a, b)


@intrinsic
def greatest(_: Any, a: Any, b: Any) -> Any:
    """b if either is NaN."""
    return _emitting(_NUMBERS, lambda by, x, y: by.select(by.fcmp_ordered(">", x, y), x, y), a, b)


@intrinsic
def size(_: Any, a: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        kind, name = ir.FunctionType(_DOUBLES, [_DOUBLES]), f"llvm.fabs.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [lanes])

    return _emitting(_NUMBERS, emit, a)


@intrinsic
def in_any(_: Any, condition: Any) -> Any:
    def emit(builder: Any, bits: Any) -> Any:
        word = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(bits, word), word(0))

    return _emitting(types.boolean, emit, condition)


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of a row in a C-contiguous array that has LANES columns."""
    table, index = signature.args[:2]
    data = context.make_array(table)(context, builder, values[0]).data
    rows = builder.bitcast(
        data, ir.VectorType(context.get_data_type(table.dtype), LANES).as_pointer()
    )
    return builder.gep(rows, [context.cast(builder, values[1], index, types.intp)])


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """Integers become doubles."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_row(context, builder, signature, values), align=1)
        return lanes if table.dtype == types.float64 else builder.sitofp(lanes, _DOUBLES)

    return (_NUMBERS(table, row), generate) if table.layout == "C" else None


@intrinsic
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (own,) = _vectors(context, builder, values[2:], signature.args[2:])
        if table.dtype != types.float64:
            own = builder.fptosi(own, ir.VectorType(context.get_data_type(table.dtype), LANES))
        builder.store(own, _row(context, builder, signature, values), align=1)

    return (types.none(table, row, lanes), generate) if table.layout == "C" else None
