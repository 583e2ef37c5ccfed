"""A vector of floats for compiled code, with one lane for each box of a pass, or a few lanes.

A loop over the lanes would cost far more than its arithmetic. Each operation is that of IEEE 754
in each lane, and a number counts as the same in all lanes. A comparison with NaN is false.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH, FEW = 16, 4
Lanes = Any
_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, item: str, width: int) -> None:
        super().__init__(f"{width} lanes of {item}")
        self.item, self.width = item, width


_NUMBERS, _TRUTHS = "numbers", "truths"


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        item = ir.DoubleType() if kind.item == _NUMBERS else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(item, kind.width))


def _widths(*kinds: Any) -> set[int]:
    return {kind.width for kind in kinds if isinstance(kind, _Vector)}


def _define(function: Any, result: Any, emit: Callable[..., Any], *signatures: Any) -> None:
    """`emit` takes LLVM's builder, and the arguments with each number spread over the lanes.

    A `result` that is only the name of an item has the width of the arguments.
    """

    def typed(*given: Any) -> Any:
        fits = (len(s) == len(given) and all(map(isinstance, given, s)) for s in signatures)
        if not any(fits) or len(widths := _widths(result, *given)) != 1:
            return None
        return _Vector(result, *widths) if isinstance(result, str) else result

    def spread(context: Any, builder: Any, width: int, kind: Any, x: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, x).data
        if not isinstance(kind, types.Float):
            return x
        x = builder.insert_element(ir.VectorType(ir.DoubleType(), width)(None), x, _INDEX(0))
        return builder.shuffle_vector(x, x, ir.VectorType(_INDEX, width)(None))

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        (width,) = _widths(result, *signature.args)
        return emit(builder, *(spread(context, builder, width, *pair) for pair in pairs))

    typers = lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)
    type_callable(function)(lambda _: typers[len(signatures[0]) - 1])
    for signature in signatures:
        lower_builtin(function, *signature)(lowered)


def load(array: Any, i: Any) -> Lanes:
    """The i-th run of WIDTH items of a contiguous array of float64."""


def load_few(array: Any, i: Any) -> Lanes:
    """The i-th run of FEW items."""


def few(x: float) -> Lanes:
    """x in each of FEW lanes."""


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


def _place(builder: Any, data: Any, i: Any, width: int) -> Any:
    vectors = builder.bitcast(data, ir.VectorType(data.type.pointee, width).as_pointer())
    return builder.gep(vectors, [builder.zext(i, ir.IntType(64))])


def _loader(width: int) -> Callable[..., Any]:
    return lambda builder, data, i: builder.load(_place(builder, data, i, width), align=1)


def _store(builder: Any, data: Any, i: Any, x: Any) -> None:
    place = _place(builder, data, i, x.type.count)
    x = x if place.type.pointee == x.type else builder.fptosi(x, place.type.pointee)
    builder.store(x, place, align=1)


def _magnitude(builder: Any, x: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), x.type.count)
    return builder.bitcast(builder.and_(builder.bitcast(x, bits), bits(2**63 - 1)), x.type)


def _everywhere(builder: Any, condition: Any) -> Any:
    bits = ir.IntType(condition.type.count)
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
_define(load, _Vector(_NUMBERS, WIDTH), _loader(WIDTH), _AT)
_define(load_few, _Vector(_NUMBERS, FEW), _loader(FEW), _AT)
_define(few, _Vector(_NUMBERS, FEW), lambda _, x: x, (types.Float,))
_define(store, types.none, _store, (*_AT, _Vector))
