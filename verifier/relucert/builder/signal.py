"""Vectors of affine expressions over one layer's neurons, with exact coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.builder.algebra import Algebra, CodeFunction, Indices, Linear
from relucert.model.errors import InputError
from relucert.model.rationals import exact
from relucert.model.values import Codes

Groups = tuple[tuple[str, int], ...]
_VECTORS = (list, tuple, np.ndarray)


@dataclass(eq=False, slots=True, repr=False)
class Signal:
    """Comes from a `Builder`. Signals add and subtract, and are multiplied or divided by numbers.

    A vector of numbers multiplies entry by entry, and `matrix @ signal` is the matrix product.
    A number, or a signal of length 1, stands for as many copies as the other operand needs.
    """

    _algebra: Algebra
    _linear: Linear
    #: One code for each row, or one for all of them.
    _constant: Codes | int
    #: The layer whose neurons the signal reads. None for a constant.
    _layer: int | None
    groups: Groups = ()

    # Makes NumPy leave `array + signal` to this class.
    __array_ufunc__ = None

    def __len__(self) -> int:
        return self._linear.size

    def __add__(self, other: object) -> "Signal":
        algebra = self._algebra
        left, right = _aligned(self, as_signal(algebra, other), "added")
        layer = _common_layer(left._layer, right._layer)
        if _is_zero(right._constant):
            constant = left._constant
        elif _is_zero(left._constant):
            constant = right._constant
        else:
            constant = _apply(algebra.plus, left._constant, right._constant)
        linear = algebra.add(left._linear, right._linear)
        return Signal(algebra, linear, constant, layer, left.groups or right.groups)

    __radd__ = __add__

    def __neg__(self) -> "Signal":
        return self._scaled(self._algebra.minus_one)

    def __sub__(self, other: object) -> "Signal":
        return self + -as_signal(self._algebra, other)

    def __rsub__(self, other: object) -> "Signal":
        return -self + other

    def __mul__(self, factor: object) -> "Signal":
        algebra = self._algebra
        if not isinstance(factor, (Signal, *_VECTORS)):
            return self._scaled(algebra.table.code(exact(factor)))
        signal, vector = _aligned(self, as_signal(algebra, factor), "multiplied")
        if vector._layer is not None:
            signal, vector = vector, signal
        if vector._layer is not None:
            raise InputError("a product of signals is not affine; multiply by numbers")
        constant, factors = signal._constant, vector._codes()
        if not _is_zero(constant):
            constant = algebra.times(constant, factors)
        linear = algebra.weigh(signal._linear, factors.tobytes())
        return Signal(algebra, linear, constant, signal._layer, signal.groups or vector.groups)

    __rmul__ = __mul__

    def __truediv__(self, divisor: object) -> "Signal":
        divisors = np.asarray(divisor, dtype=object)
        try:
            return self.__mul__(np.frompyfunc(lambda number: 1 / exact(number), 1, 1)(divisors))
        except ZeroDivisionError:
            raise InputError("a signal cannot be divided by 0") from None

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.object_]:
        """One opaque object, which makes SciPy leave `sparse @ signal` to this class."""
        holder = np.empty((), dtype=object)
        holder[()] = self
        return holder

    def __matmul__(self, matrix: object) -> "Signal":
        return self._product(matrix, transposed=True)

    def __rmatmul__(self, matrix: object) -> "Signal":
        return self._product(matrix, transposed=False)

    def _product(self, matrix: object, transposed: bool) -> "Signal":
        algebra = self._algebra
        shape, triples = _triples(algebra, matrix, transposed)
        if shape[1:] != (len(self),):
            sizes = "×".join(map(str, shape))
            raise InputError(f"a {sizes} matrix cannot multiply a signal of length {len(self)}")
        outer = algebra.matrix(shape[0], np.array(triples, dtype=np.int32).tobytes())
        constant = self._constant
        if not _is_zero(constant):
            terms = algebra.times(outer.entries, self._codes()[outer.columns])
            constant = algebra.sums(terms, outer.rows, outer.size)
        return Signal(algebra, algebra.compose(outer, self._linear), constant, self._layer)

    def __getitem__(self, rows: int | slice | Sequence[int] | Indices) -> "Signal":
        return self._take(np.atleast_1d(np.arange(len(self), dtype=np.int32)[rows,]))

    def sum(self) -> "Signal":
        """The sum of each group's entries, or of all entries if there are no groups."""
        algebra = self._algebra
        sizes = tuple([size for _, size in self.groups]) or (len(self),)
        constant: Codes | int = 0
        if not _is_zero(self._constant):
            runs = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
            constant = algebra.sums(self._codes(), runs, len(sizes))
        groups = tuple([(name, 1) for name, _ in self.groups])
        return Signal(algebra, algebra.total(self._linear, sizes), constant, self._layer, groups)

    def repeat(self, times: int) -> "Signal":
        """Copies of the whole vector, end to end."""
        return self._take(np.tile(np.arange(len(self), dtype=np.int32), times))

    def grouped(self, sizes: Mapping[str, int]) -> "Signal":
        """The same vector, cut into named runs. `sum`, `maximum` and `minimum` reduce each."""
        if sum(sizes.values()) != len(self) or min(sizes.values(), default=0) < 1:
            raise InputError(f"the groups' sizes must be positive and add up to {len(self)}")
        groups = tuple((name, int(size)) for name, size in sizes.items())
        return Signal(self._algebra, self._linear, self._constant, self._layer, groups)

    def _codes(self) -> Codes:
        return np.broadcast_to(np.asarray(self._constant, dtype=np.int32), len(self))

    def _is_plainly_nonnegative(self) -> bool:
        """A sum of ReLUs and constants with no minus sign. Inputs can have any sign."""
        algebra = self._algebra
        return (
            self._layer != 0
            and algebra.is_positive(self._linear)
            and all(algebra.table.values[code] >= 0 for code in np.unique(self._constant))
        )

    def _scaled(self, factor: int) -> "Signal":
        algebra, constant = self._algebra, self._constant
        if not _is_zero(constant):
            constant = _apply(algebra.times, constant, factor)
        linear = algebra.scale(self._linear, factor)
        return Signal(algebra, linear, constant, self._layer, self.groups)

    def _take(self, rows: Indices, groups: Groups = ()) -> "Signal":
        """These rows. The row one past the end is zero."""
        constant = self._constant
        if not _is_zero(constant):
            constant = np.append(self._codes(), np.int32(0))[rows]
        linear = self._algebra.take(self._linear, rows.tobytes())
        return Signal(self._algebra, linear, constant, self._layer, groups)


#: A list stands for its signals end to end.
Signals = Signal | Sequence[Signal]


def as_signal(algebra: Algebra, value: object) -> Signal:
    """A signal as it is; a number as a constant; a list of either, end to end."""
    if isinstance(value, Signal):
        if value._algebra is not algebra:
            raise InputError("this signal belongs to another builder")
        return value
    if isinstance(value, _VECTORS):
        if any(isinstance(item, Signal) for item in value):
            return _joined(algebra, [as_signal(algebra, item) for item in value])
        codes = algebra.codes(value)
        if codes.ndim != 1:
            raise InputError("a signal is a vector; multiply by a matrix as `matrix @ signal`")
        return Signal(algebra, algebra.zero(len(codes)), codes, None)
    return Signal(algebra, algebra.zero(1), algebra.table.code(exact(value)), None)


def _triples(
    algebra: Algebra, matrix: Any, transposed: bool
) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """A matrix's shape, and its entries' rows, columns and codes. A vector is one row."""
    if isinstance(matrix, Signal):
        raise InputError("a matrix must hold numbers; for a constant signal, use (a * b).sum()")
    if hasattr(matrix, "tocoo"):
        stored = (matrix.T if transposed else matrix).tocoo()
        shape = stored.shape if stored.ndim > 1 else (1, *stored.shape)
        return shape, (stored.row, stored.col, algebra.codes(stored.data))
    codes = np.atleast_2d(algebra.codes(matrix).T if transposed else algebra.codes(matrix))
    return codes.shape, (*np.nonzero(codes), codes[codes != 0])


def _joined(algebra: Algebra, parts: list[Signal]) -> Signal:
    linear = algebra.stack(tuple(part._linear for part in parts))
    layer = reduce(_common_layer, (part._layer for part in parts))
    return Signal(algebra, linear, np.concatenate([part._codes() for part in parts]), layer)


def _common_layer(first: int | None, second: int | None) -> int | None:
    if first is not None and second not in (None, first):
        raise InputError("signals of different layers cannot be combined; carry the older one")
    return second if first is None else first


def _is_zero(constant: Codes | int) -> bool:
    return isinstance(constant, int) and constant == 0


def _aligned(left: Signal, right: Signal, verb: str) -> tuple[Signal, Signal]:
    first, second = left._linear.size, right._linear.size
    if first == second:
        return left, right
    if first != 1 and second != 1:
        raise InputError(f"signals of lengths {first} and {second} cannot be {verb}")
    return (_stretched(left, second), right) if first == 1 else (left, _stretched(right, first))


def _stretched(signal: Signal, size: int) -> Signal:
    if signal._layer is None and isinstance(signal._constant, int):
        return Signal(signal._algebra, signal._algebra.zero(size), signal._constant, None)
    return signal.repeat(size)


def _apply(function: CodeFunction, first: Codes | int, second: Codes | int) -> Codes | int:
    if isinstance(first, int) and isinstance(second, int):
        return function.one(first, second)
    return function(first, second)
