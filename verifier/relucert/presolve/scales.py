"""relu(c·z) = c·relu(z) for c > 0, and a rescaled network's rows only repeat without their c."""

from functools import lru_cache
from itertools import filterfalse

import numpy as np

from relucert.model.rationals import ONE
from relucert.model.values import Codes
from relucert.presolve.nodes import LONG_LEAD, length_of
from relucert.presolve.signals import Signals

_MOST_PRODUCTS = 2**16


class Scales:
    """Weights, biases and sizes are codes in the signals' table."""

    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        code, values = signals.table.code, signals.table.values
        self._one = code(ONE)
        self._times = lru_cache(_MOST_PRODUCTS)(lambda a, b: code(values[a] * values[b]))
        self._over = lru_cache(_MOST_PRODUCTS)(lambda a, b: code(values[a] / values[b]))
        self._size = lru_cache(_MOST_PRODUCTS)(lambda a: code(abs(values[a]) or ONE))
        #: A signal as a positive multiple of its unit, whose lead is ±1, and the other way round.
        self._units, self._sizes = {0: 0}, {0: 0}
        self._multiples: dict[tuple[int, int], int] = {}
        #: Whether a lead became so long that a ReLU would keep it.
        self.has_long_lead = False

    def removed(self, keys: Codes) -> tuple[list[int], Codes]:
        """Short rows as a size times a row that reads units, with ±1 for the first live one."""
        keys, width, table = keys.copy(), len(keys) // 2, self._signals.table
        sources, weights = keys[:width], keys[width:-1]
        read = rows, _ = np.nonzero(weights.T)
        signals = sources.T[read].tolist()
        for signal in set(signals).difference(self._units):
            form = self._signals.forms[signal]
            size = abs((form.weights or (form.constant,))[-1])
            unit = self._signals.number(form.scaled(ONE / size))
            self._note(unit, unit, self._one)
            self._note(signal, unit, table.code(size))
        own = map(self._sizes.__getitem__, signals)
        weights.T[read] = leads = list(map(self._times, own, weights.T[read].tolist()))
        firsts = weights[(weights != 0).argmax(axis=0), np.arange(keys.shape[1])]
        sizes = list(map(self._size, firsts.tolist()))
        ratios = np.fromiter(map(self._over, leads, map(sizes.__getitem__, rows.tolist())), int)
        weights.T[read] = np.where(ratios, ratios, self._one)
        sources.T[read] = list(map(self._units.__getitem__, signals))
        keys[-1] = list(map(self._over, keys[-1].tolist(), sizes))
        return sizes, keys

    def restored(self, signals: Codes, sizes: list[int]) -> list[int]:
        keys, known = list(zip(signals.tolist(), sizes, strict=True)), self._multiples
        for signal, size in dict.fromkeys(filterfalse(known.__contains__, keys)):
            form = self._signals.forms[signal].scaled(self._signals.table.values[size])
            known[signal, size] = multiple = self._signals.number(form)
            if signal and self._units.get(signal) == signal:
                self._note(multiple, signal, size)
            self._watch(multiple)
        return list(map(known.__getitem__, keys))

    def _note(self, signal: int, unit: int, size: int) -> None:
        self._units[signal], self._sizes[signal] = unit, size
        self._multiples[unit, size] = signal
        self._watch(signal)

    def _watch(self, signal: int) -> None:
        self.has_long_lead |= length_of(self._signals.leads[signal]) >= LONG_LEAD
