"""A number that differs between rows, for code that was written for one row.

Arithmetic works on all rows. A question that they answer differently stops the code, which is then
run again for each group that agrees. So each row takes the path that it would have taken alone.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.model.rationals import ONE, ZERO
from relucert.presolve.bulk.numbers import Numbers


class DivergedError(Exception):
    """The rows differ in one of these columns."""

    def __init__(self, *columns: Any) -> None:
        self.columns = columns


def agreed(column: Any) -> Any:
    """What every row has."""
    if (column != column[0]).any():
        raise DivergedError(*column.reshape(len(column), -1).T)
    return column[0].tolist()


def number(numbers: Numbers, is_offset: bool = False) -> "Varying | mpq":
    """A plain rational if all rows have the same."""
    first, last = numbers.values[0], numbers.values[-1]
    if first != last or (numbers.values != numbers.values[:1]).any():
        return Varying(numbers, is_offset)
    return ONE if first == ONE else first or ZERO


def _operand(other: Any) -> Any:
    return other.numbers if isinstance(other, Varying) else other


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The method, and its reflection."""

    def method(own: Callable[[Any, Any], Any]) -> Any:
        def apply(self: "Varying", other: Any) -> "Varying | mpq":
            is_offset = self.is_offset or (isinstance(other, Varying) and other.is_offset)
            return number(self.numbers.combined(own, _operand(other)), is_offset)

        return apply

    return method(operation), method(lambda a, b: operation(b, a))


def _question(comparison: Callable[[Any, Any], Any]) -> Any:
    def method(self: "Varying", other: Any) -> bool:
        left, right, index = self.numbers.paired(_operand(other))
        answers = comparison(left, right)
        if answers.any() != answers.all():
            raise DivergedError(answers[index])
        return bool(answers[0])

    return method


class Varying:
    """An offset comes from a form's constant. That is only asked for its truth to spare work."""

    __slots__ = ("is_offset", "numbers")

    def __init__(self, numbers: Numbers, is_offset: bool = False) -> None:
        self.numbers, self.is_offset = numbers, is_offset

    __add__, __radd__ = _arithmetic(np.add)
    __sub__, __rsub__ = _arithmetic(np.subtract)
    __mul__, __rmul__ = _arithmetic(np.multiply)
    __truediv__, __rtruediv__ = _arithmetic(np.divide)
    __eq__, __ne__ = _question(np.equal), _question(np.not_equal)
    __lt__, __le__ = _question(np.less), _question(np.less_equal)
    __gt__, __ge__ = _question(np.greater), _question(np.greater_equal)
    # By identity, or a cache that outlives these rows would give their numbers to others.
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return self.is_offset or bool(self != ZERO)

    def __neg__(self) -> "Varying":
        return Varying(self.numbers.mapped(operator.neg), self.is_offset)

    def __abs__(self) -> "Varying | mpq":
        return number(self.numbers.mapped(abs))

    def __str__(self) -> str:
        spelling = Spelling()
        spelling.numbers = self.numbers
        return spelling

    @property
    def numerator(self) -> "Varying | mpq":
        return number(self.numbers.mapped(lambda value: mpq(value.numerator)))

    @property
    def denominator(self) -> "Varying | mpq":
        return number(self.numbers.mapped(lambda value: mpq(value.denominator)))


class Spelling(str):
    """Stands in a step for each row's own text."""

    numbers: Numbers
