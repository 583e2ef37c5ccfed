"""The neurons' forms, each under one number, so that a layer's values are an array."""

from array import array
from functools import lru_cache

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE
from relucert.model.values import Codes
from relucert.presolve.nodes import Nodes


class Signals:
    """Positive scales are taken out before a look-up, since relu(c·z) = c·relu(z)."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.forms = [NOTHING]
        self._numbers: dict[object, int] = {NOTHING.key: 0}
        self._lengths = array("i", [0])
        #: For each form, the variable that it is, or −1.
        self._variables = array("i", [-1])
        #: For a signal, its positive multiple with the lead ±1, and the signal's size in those.
        self._units: dict[int, tuple[int, mpq]] = {}
        self._multiples: dict[tuple[int, mpq], int] = {}
        self._hinges: dict[tuple[int, mpq, mpq], int] = {}

    def number(self, form: Form) -> int:
        number = self._numbers.setdefault(form.key, len(self.forms))
        if number == len(self.forms):
            self.forms.append(form)
            self._lengths.append(len(form.weights))
            is_variable = form.weights == (ONE,) and not form.constant
            self._variables.append(form.variables[0] if is_variable else -1)
        return number

    def lengths(self, signals: Codes) -> Codes:
        return np.frombuffer(self._lengths, np.int32)[signals]

    def variables(self, signals: Codes) -> Codes:
        """−1 for a signal that is no bare variable."""
        return np.frombuffer(self._variables, np.int32)[signals]

    def scaled(self, signal: int, factor: mpq) -> int:
        """For a positive factor."""
        unit, size = self._units.get(signal) or self._unit(signal)
        key = unit, _product(size, factor)
        if (multiple := self._multiples.get(key)) is None:
            multiple = self._multiples[key] = self.number(self.forms[unit].scaled(key[1]))
            self._units[multiple] = key
        return multiple

    def hinge(self, signal: int, weight: mpq, bias: mpq) -> int:
        """relu(weight·signal + bias), the commonest new row by far."""
        unit, size = self._units.get(signal) or self._unit(signal)
        size, sign, shift = _unit_hinge(_product(size, weight), bias)
        if size is ONE:
            return self.number(self._nodes.relu(self.forms[unit], sign, shift))
        if (found := self._hinges.get(key := (unit, sign, shift))) is None:
            found = self._hinges[key] = self.number(self._nodes.relu(self.forms[unit], sign, shift))
        return self.scaled(found, size)

    def _unit(self, signal: int) -> tuple[int, mpq]:
        form = self.forms[signal]
        size = abs(form.weights[-1]) if form.weights else ONE
        self._units[signal] = self.number(form.scaled(ONE / size)), size
        return self._units[signal]


# The same few numbers recur, and a rational that is kept keeps its hash, which is slow to find.
_product = lru_cache(2**14)(mpq.__mul__)


@lru_cache(2**14)
def _unit_hinge(weight: mpq, bias: mpq) -> tuple[mpq, mpq, mpq]:
    size = ONE if abs(weight) == ONE else abs(weight)
    return size, weight / size, bias / size
