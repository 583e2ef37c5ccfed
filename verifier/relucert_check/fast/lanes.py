"""A vector of floats for compiled code, with one lane for each box of a pass.

A loop over the lanes would cost far more than its arithmetic. Each operation is that of IEEE 754
in each lane, and a number counts as the same in all lanes. A comparison with NaN is false.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any
_FLOATS, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_NUMBERS, _TRUTHS = _Vector("lanes of numbers"), _Vector("lanes of truths")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        vector = _FLOATS if kind == _NUMBERS else ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, vector)


def _define(function: Any, result: Any, emit: Callable[..., Any], *signatures: Any) -> None:
    """`emit` takes LLVM's builder, and the arguments with each number spread over the lanes."""

    def typed(*given: Any) -> Any:
        fits = (len(s) == len(given) and all(map(isinstance, given, s)) for s in signatures)
        return result if any(fits) else None

    def spread(context: Any, builder: Any, kind: Any, x: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, x).data
        if not isinstance(kind, types.Float):
            return x
        x = builder.insert_element(_FLOATS(None), x, _INDEX(0))
        return builder.shuffle_vector(x, x, ir.VectorType(_INDEX, WIDTH)(None))

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(spread(context, builder, *pair) for pair in pairs))

    typers = lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)
    type_callable(function)(lambda _: typers[len(signatures[0]) - 1])
    for signature in signatures:
        lower_builtin(function, *signature)(lowered)


def load(array: Any, i: Any) -> Lanes:
    """The i-th run of WIDTH items of a contiguous array of float64."""


def store(array: Any, i: int, x: Lanes) -> None:
    """The reverse of `load`. The array may also have int8."""


def where(condition: Lanes, x: Lanes, y: Lanes) -> Lanes:
    """As in NumPy."""


def greater(x: Lanes, y: Lanes) -> Lanes:
    """x if x > y, and else y."""


def lesser(x: Lanes, y: Lanes) -> Lanes:
    """x if x < y, and else y."""


def everywhere(condition: Lanes) -> Any:
    """Whether it holds in all lanes."""


def _place(builder: Any, data: Any, i: Any) -> Any:
    vectors = builder.bitcast(data, ir.VectorType(data.type.pointee, WIDTH).as_pointer())
    return builder.gep(vectors, [builder.zext(i, ir.IntType(64))])


def _store(builder: Any, data: Any, i: Any, x: Any) -> None:
    place = _place(builder, data, i)
    x = x if place.type.pointee == _FLOATS else builder.fptosi(x, place.type.pointee)
    builder.store(x, place, align=1)


def _magnitude(builder: Any, x: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), WIDTH)
    return builder.bitcast(builder.and_(builder.bitcast(x, bits), bits(2**63 - 1)), _FLOATS)


def _everywhere(builder: Any, condition: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("==", builder.bitcast(condition, bits), bits(-1))


_PAIRS = (_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)
_CHOICES = [(_Vector, *pair) for pair in (*_PAIRS, (types.Float, types.Float))]
_AT = types.Array, types.Integer
_define(operator.add, _NUMBERS, ir.IRBuilder.fadd, *_PAIRS)
_define(operator.sub, _NUMBERS, ir.IRBuilder.fsub, *_PAIRS)
_define(operator.mul, _NUMBERS, ir.IRBuilder.fmul, *_PAIRS)
_define(operator.lt, _TRUTHS, lambda b, x, y: b.fcmp_ordered("<", x, y), *_PAIRS)
_define(operator.le, _TRUTHS, lambda b, x, y: b.fcmp_ordered("<=", x, y), *_PAIRS)
_define(operator.or_, _TRUTHS, ir.IRBuilder.or_, _PAIRS[0])
_define(abs, _NUMBERS, _magnitude, (_Vector,))
_define(greater, _NUMBERS, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), *_PAIRS)
_define(lesser, _NUMBERS, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y), *_PAIRS)
_define(where, _NUMBERS, ir.IRBuilder.select, *_CHOICES)
_define(everywhere, types.boolean, _everywhere, (_Vector,))
_define(load, _NUMBERS, lambda b, data, i: b.load(_place(b, data, i), align=1), _AT)
_define(store, types.none, _store, (*_AT, _Vector))
