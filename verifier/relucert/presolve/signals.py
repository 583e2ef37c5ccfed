"""The neurons' forms, each under one number, so that a layer's values are an array."""

from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE
from relucert.model.values import Codes, ValueTable

_MOST_PRODUCTS = 2**16


class _Forms(dict[int, Form]):
    """Those that a wide layer reserved are only made when they are read."""

    load: Callable[[int], Form]

    def __missing__(self, signal: int) -> Form:
        form = self[signal] = self.load(signal)
        return form


class Signals:
    """A signal is the number of a form. Weights, biases and sizes are codes in `table`."""

    def __init__(self, values: Sequence[mpq]) -> None:
        self.forms = _Forms({0: NOTHING})
        self._numbers: dict[object, int] = {NOTHING.key: 0}
        #: For each form, the variable that it is a multiple of or −1, the factor, and if that is 1.
        self.variables, self.is_bare = array("i", [-1]), array("b", [False])
        self.leads = [ONE]
        self.has_one_term = array("b", [True])
        self.table = table = ValueTable(values)
        code, values = table.code, table.values
        self._times = lru_cache(_MOST_PRODUCTS)(lambda a, b: code(values[a] * values[b]))
        self._over = lru_cache(_MOST_PRODUCTS)(lambda a, b: code(values[a] / values[b]))
        self._size = lru_cache(_MOST_PRODUCTS)(lambda a: code(abs(values[a])))
        #: A signal as a positive multiple of its unit, whose lead is ±1, and the other way round.
        self._units: dict[int, int] = {}
        self._sizes: dict[int, int] = {}
        self._multiples: dict[tuple[int, int], int] = {}

    @property
    def count(self) -> int:
        return len(self.variables)

    def reserve(self, variables: Any, leads: list[mpq], is_bare: Any, has_one_term: Any) -> None:
        """The next numbers, for forms that `forms.load` gives."""
        self.variables.frombytes(variables.astype("i").tobytes())
        self.leads += leads
        self.has_one_term.frombytes(has_one_term.tobytes())
        self.is_bare.frombytes(is_bare.tobytes())

    def number(self, form: Form) -> int:
        number = self._numbers.setdefault(form.key, len(self.variables))
        if number == len(self.variables):
            self.forms[number] = form
            is_multiple = len(form.weights) == 1 and not form.constant
            self.variables.append(form.variables[0] if is_multiple else -1)
            self.leads.append(form.weights[0] if is_multiple else ONE)
            self.has_one_term.append(len(form.weights) <= 1)
            self.is_bare.append(is_multiple and form.weights[0] == ONE)
        return number

    def without_scales(self, sources: Codes, weights: Codes, biases: Codes) -> list[list[int]]:
        """Rows w·source + b as size·(±unit + b′). Gives the sizes, units, signs and the b′."""
        signals = sources.tolist()
        for signal in set(signals).difference(self._units):
            form = self.forms[signal]
            size = abs(form.weights[-1]) if form.weights else ONE
            unit = self.number(form.scaled(ONE / size))
            self._note(unit, unit, self.table.code(ONE))
            self._note(signal, unit, self.table.code(size))
        leads = list(map(self._times, map(self._sizes.__getitem__, signals), weights.tolist()))
        sizes, units = list(map(self._size, leads)), list(map(self._units.__getitem__, signals))
        signs, shifts = map(self._over, leads, sizes), map(self._over, biases.tolist(), sizes)
        return [sizes, units, list(signs), list(shifts)]

    def scaled(self, signals: Codes, sizes: list[int]) -> list[int]:
        keys, known = list(zip(signals.tolist(), sizes, strict=True)), self._multiples
        for signal, size in dict.fromkeys(filterfalse(known.__contains__, keys)):
            form = self.forms[signal].scaled(self.table.values[size])
            known[signal, size] = multiple = self.number(form)
            if self._units.get(signal) == signal:
                self._note(multiple, signal, size)
        return list(map(known.__getitem__, keys))

    def _note(self, signal: int, unit: int, size: int) -> None:
        self._units[signal], self._sizes[signal] = unit, size
        self._multiples[unit, size] = signal
