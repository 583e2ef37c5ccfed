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


def number(numbers: Numbers) -> "Varying | mpq":
    """A plain rational if all rows have the same."""
    first, last = numbers.values[0], numbers.values[-1]
    if first != last or (numbers.values != numbers.values[:1]).any():
        return Varying(numbers)
    return ONE if first == ONE else first or ZERO


def _operand(other: Any) -> Any:
    return other.numbers if isinstance(other, Varying) else other


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The method, and its reflection."""

    def method(own: Callable[[Any, Any], Any]) -> Any:
        return lambda self, other: number(self.numbers.combined(own, _operand(other)))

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
    __slots__ = ("numbers",)

    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers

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
        return bool(self != ZERO)

    def __neg__(self) -> "Varying":
        return Varying(self.numbers.mapped(operator.neg))

    def __abs__(self) -> "Varying | mpq":
        return number(self.numbers.mapped(abs))

    def __str__(self) -> str:
        return Spelling(self.numbers)

    @property
    def numerator(self) -> "Varying | mpq":
        return number(self.numbers.mapped(lambda value: mpq(value.numerator)))

    @property
    def denominator(self) -> "Varying | mpq":
        return number(self.numbers.mapped(lambda value: mpq(value.denominator)))


class Spelling(str):
    """Stands in a step for each row's own text."""

    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers
