"""Vectors of affine expressions over one layer's neurons, with exact coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from relucert.errors import InputError
from relucert.model.algebra import Algebra, CodeFunction, Indices, Linear
from relucert.model.values import Codes
from relucert.rationals import exact

Groups = tuple[tuple[str, int], ...]


@dataclass(eq=False, slots=True, repr=False)
class Signal:
    """Comes from a `Builder`. Signals add and subtract, and are multiplied or divided by numbers.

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
        left, right = self, as_signal(algebra, other)
        if left._linear.size != right._linear.size:
            left, right = _stretched(left, len(right)), _stretched(right, len(left))
        layer = right._layer if left._layer is None else left._layer
        if right._layer not in (None, layer):
            raise InputError("signals of different layers cannot be added; carry the older one")
        if isinstance(right._constant, int) and right._constant == 0:
            constant = left._constant
        elif isinstance(left._constant, int) and left._constant == 0:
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
        if isinstance(factor, Signal):
            raise InputError("a product of signals is not affine; multiply by a number")
        return self._scaled(self._algebra.table.code(exact(factor)))

    __rmul__ = __mul__

    def __truediv__(self, divisor: object) -> "Signal":
        return self * (1 / exact(divisor))

    def __getitem__(self, rows: int | slice | Sequence[int] | Indices) -> "Signal":
        return self._take(np.atleast_1d(np.arange(len(self), dtype=np.int32)[rows]))

    def sum(self) -> "Signal":
        """The sum of the entries, as a signal of length 1."""
        table = self._algebra.table
        if isinstance(self._constant, int):
            total = table.values[self._constant] * len(self)
        else:
            total = sum(map(table.values.__getitem__, self._constant.tolist()))
        linear = self._algebra.total(self._linear)
        return Signal(self._algebra, linear, table.code(total), self._layer)

    def repeat(self, times: int) -> "Signal":
        """Copies of the whole vector, end to end."""
        return self._take(np.tile(np.arange(len(self), dtype=np.int32), times))

    def grouped(self, sizes: Mapping[str, int]) -> "Signal":
        """The same vector, cut into named runs. `maximum` and `minimum` work on each run."""
        if sum(sizes.values()) != len(self) or min(sizes.values(), default=0) < 1:
            raise InputError(f"the groups' sizes must be positive and add up to {len(self)}")
        groups = tuple((name, int(size)) for name, size in sizes.items())
        return Signal(self._algebra, self._linear, self._constant, self._layer, groups)

    def _scaled(self, factor: int) -> "Signal":
        algebra, constant = self._algebra, self._constant
        if not (isinstance(constant, int) and constant == 0):
            constant = _apply(algebra.times, constant, factor)
        linear = algebra.scale(self._linear, factor)
        return Signal(algebra, linear, constant, self._layer, self.groups)

    def _take(self, rows: Indices, groups: Groups = ()) -> "Signal":
        """These rows. The row one past the end is zero."""
        constant = self._constant
        if not (isinstance(constant, int) and constant == 0):
            constant = np.append(np.broadcast_to(constant, len(self)), np.int32(0))[rows]
        linear = self._algebra.take(self._linear, rows.tobytes())
        return Signal(self._algebra, linear, constant, self._layer, groups)


def as_signal(algebra: Algebra, value: object) -> Signal:
    """A signal as it is; a number or a list of numbers as a constant."""
    if isinstance(value, Signal):
        if value._algebra is not algebra:
            raise InputError("this signal belongs to another builder")
        return value
    if isinstance(value, list | tuple | np.ndarray):
        codes = algebra.table.codes(map(exact, value))
        return Signal(algebra, algebra.zero(len(codes)), codes, None)
    return Signal(algebra, algebra.zero(1), algebra.table.code(exact(value)), None)


def _stretched(signal: Signal, size: int) -> Signal:
    if len(signal) == size or size == 1:
        return signal
    if len(signal) != 1:
        raise InputError(f"signals of lengths {len(signal)} and {size} cannot be added")
    if signal._layer is None and isinstance(signal._constant, int):
        return Signal(signal._algebra, signal._algebra.zero(size), signal._constant, None)
    return signal.repeat(size)


def _apply(function: CodeFunction, first: Codes | int, second: Codes | int) -> Codes | int:
    if isinstance(first, int) and isinstance(second, int):
        return function.one(first, second)
    return function(first, second)
