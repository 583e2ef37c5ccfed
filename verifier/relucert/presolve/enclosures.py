"""Outward-rounded ranges of all nodes, for a batch of boxes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.query import Box
from relucert.model.rationals import doubles
from relucert.model.values import Floats, Indices
from relucert.presolve.bulk.arrays import spans
from relucert.presolve.enclosure_constants import ERROR, LANES, OPEN, TINY
from relucert.presolve.graph import Graph

# A shorter sum is bounded whole, and a longer one is no link of a chain.
_LONG_SUM = 16
_CACHE_LINE = 64
#: relu(x − kink) if it rises, else relu(−x − kink). The kink is rounded up.
_HINGE = np.dtype([("kink", np.float64), ("input", np.int32), ("rises", np.bool_)], align=True)


@dataclass(frozen=True, eq=False)
class Enclosure:
    """One box's share of a pass, by slot. It is valid until its encloser's next pass."""

    low: Floats
    high: Floats
    states: Any
    aliases: Any
    #: Must be called before a slot is read that the pass has put off.
    finish: Callable[[], None]


class Buffers(NamedTuple):
    """What a pass writes: both ends, a state and an alias for each slot and lane."""

    ends: Floats
    states: Any
    aliases: Any
    awake: Any


class Encloser:
    def __init__(self, graph: Graph, late: Indices | None = None) -> None:
        """A pass may put off the `late` slots. No other slot reads them."""
        from relucert.presolve.enclosure_loop import rarest_terms

        self.graph = graph
        numbers, is_zero = doubles(graph.numbers), np.arange(len(graph.numbers)) == 0
        ends = (outward(numbers[c], is_zero[c], top) for top, c in enumerate(graph.ranges.T))
        self.hull = np.column_stack(list(ends))
        numbers = trusted(numbers, is_zero)
        lost = map(graph.numbers.__getitem__, np.flatnonzero(np.isnan(numbers)).tolist())
        #: Whether a weight, a constant or a finite end is too large or too small for the pass.
        self.loses_numbers = any(abs(number) != np.inf for number in lost)
        weights, constants = numbers[graph.weights], numbers[graph.constants]
        table = graph.starts, graph.variables, graph.slots, graph.weight_starts, weights, constants
        reads = np.zeros(len(graph.slots), dtype=np.int64)
        for start in range(0, graph.terms, 1 << 22):
            reads += np.bincount(graph.variables[start : start + (1 << 22)], minlength=len(reads))
        enough = _enough(graph, weights, self.hull, reads.copy())
        forms = (*map(_frozen, table), _frozen(_links(graph, numbers)))
        hinges = _dormant_hinges(graph, enough, constants)
        nodes = _frozen(graph.forms), self.hull, enough
        #: Each slot's forms, and their terms in floats.
        self.sides = nodes[0], forms
        readers = np.flatnonzero((graph.forms[:, 1] >= 0) & (hinges["input"] < 0)).astype(np.uint32)
        rest = forms, hinges, rarest_terms(*nodes, forms, hinges, reads)
        self._arrays = self._early_arrays = *nodes, readers, *rest
        if late is not None:
            self._early_arrays = *nodes, readers[~np.isin(readers, late[enough[late] == 0])], *rest

    def buffers(self) -> Buffers:
        shape = len(self.hull), LANES
        states, aliases = np.full(shape, OPEN, np.int8), _aligned(shape, np.int32)
        ends = _aligned((2, *shape), np.float64)
        ends[:] = self.hull.T[:, :, None]
        return Buffers(ends, states, aliases, np.zeros(shape[0], np.bool_))

    def run(self, boxes: Sequence[Box], into: Buffers, puts_off: bool = False) -> list[Enclosure]:
        """At most LANES boxes. Spare lanes repeat the last one."""
        exact, near = map(np.array, zip(*(box.arrays for box in boxes), strict=True))
        is_zero, lanes = near == 0, np.minimum(np.arange(LANES), len(boxes) - 1)
        is_zero[is_zero] = exact[is_zero] == 0
        ends = [outward(near[:, top], is_zero[:, top], top)[lanes].T for top in (0, 1)]
        finish = cache(partial(self.run_on, inputs := np.stack(ends), into))
        if puts_off and self._early_arrays is not self._arrays:
            self.run_on(inputs, into, puts_off)
        else:
            finish()
        (low, high), states, aliases, _ = into
        each = (low.T, high.T, states.T, aliases.T, [finish] * len(boxes))
        return list(map(Enclosure, *each))

    def run_on(self, ends: Floats, into: Buffers, puts_off: bool = False) -> None:
        """The inputs' ends are 2 × inputs × LANES."""
        from relucert.presolve.enclosure_loop import enclose

        into.ends[:, : self.graph.inputs] = ends
        arrays = self._early_arrays if puts_off else self._arrays
        enclose(arrays, into.ends.reshape(-1, LANES), *into[1:])


@np.errstate(all="ignore")
def outward(near: Floats, is_zero: Any, top: int) -> Floats:
    """From the nearest doubles to lower ends, or to upper ends if `top`."""
    near = np.minimum(-near if top else near, 1 / TINY)
    low = np.where(abs(near) > 2 * TINY, near - ERROR * abs(near), np.where(is_zero, 0, -3 * TINY))
    return -low if top else low


def trusted(near: Floats, is_zero: Any) -> Floats:
    """NaN for each weight whose products could underflow or overflow."""
    return np.where(is_zero | ((abs(near) > TINY) & (abs(near) < 1 / TINY)), near, np.nan)


def trusted_doubles(numbers: Sequence[mpq]) -> Floats:
    return trusted(doubles(numbers), np.array([not number for number in numbers], np.bool_))


def _aligned(shape: tuple[int, ...], kind: type) -> Any:
    """Zeros, whose rows do not straddle the lines of the processor's cache."""
    size = np.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(kind).reshape(shape)


def _frozen(values: Any) -> Any:
    """Workers map their arrays read-only, and numba would compile again for each mix."""
    view = values.view()
    view.flags.writeable = False
    return view


def _short_terms(graph: Graph, forms: Any) -> tuple[Any, Any, Any]:
    """For each term of the short ones among these forms: its form's place, offset and weight's."""
    lengths = np.diff(graph.starts)[forms]
    lengths[lengths > _LONG_SUM] = 0
    places = np.repeat(np.arange(len(forms)), lengths)
    offsets = np.arange(len(places)) - (np.cumsum(lengths) - lengths)[places]
    return places, offsets, graph.weight_starts[forms[places]] + offsets


def _links(graph: Graph, numbers: Floats) -> Any:
    """For each short form with no constant, a bit for each term with the weight ±1."""
    is_unit = np.abs(numbers) == 1
    is_unit[is_unit] = [abs(graph.numbers[code]) == 1 for code in np.flatnonzero(is_unit)]
    forms, offsets, weights = _short_terms(graph, np.arange(len(graph.constants)))
    bits = np.bincount(forms, is_unit[graph.weights[weights]] << offsets, len(graph.constants))
    return np.where(graph.constants == 0, bits, 0).astype(np.int32)


@np.errstate(all="ignore")
def _enough(graph: Graph, weights: Floats, hull: Floats, reads: Any) -> Floats:
    """How far from its hull's end a long second side must be shown to lie, or 0 for no short cut.

    Once a side has fallen by its node's whole width it cannot win. A sum inherits that level from
    its readers. A wrong guess only loosens a bound.
    """
    first, second, _ = graph.forms.T
    is_sum, width = first == second, (hull[:, 1] - hull[:, 0]) * (1 + 1e-6)
    is_long = (second >= 0) & (np.diff(graph.starts)[second] > _LONG_SUM)
    # A sum of inputs alone has no hinges to spare, and is quicker to add up than to probe.
    is_long[is_long] = graph.variables[graph.starts[second[is_long] + 1] - 1] >= graph.inputs
    readers = np.tile(np.flatnonzero(first >= 0), 2)
    sides = np.concatenate([first[first >= 0], second[first >= 0]])
    places, offsets, at = _short_terms(graph, sides)
    read = graph.slots[graph.variables[graph.starts[sides[places]] + offsets]]
    levels = np.where(is_sum, np.nan, width)[readers[places]] / -weights[at]
    least, most = np.zeros((2, len(hull)))
    np.minimum.at(least, read, levels)
    np.maximum.at(most, read, levels)
    gaps = graph.forms[:, 2][graph.forms[:, 2] >= 0]
    places, offsets, _ = _short_terms(graph, gaps)
    np.subtract.at(reads, graph.variables[graph.starts[gaps[places]] + offsets], 1)
    reads[[v for form in graph.outputs for v in form.variables]] += len(sides) + 1
    all_known = reads[graph.reached] <= np.bincount(read, minlength=len(hull))
    enough = np.where(is_sum, np.where(all_known & (least * most == 0), least + most, 0), -width)
    return np.where(is_long & np.isfinite(enough), enough, 0.0)


def _dormant_hinges(graph: Graph, enough: Floats, constants: Floats) -> Any:
    """By slot, the hinges that only sums with a short cut read. Other slots have the input −1."""
    sources, signs, _ = graph.hinges
    first, second, gap = graph.forms.T
    plain = np.concatenate([first[first != second], second[enough == 0], gap])
    plain = plain[plain > 0]
    read = spans(graph.starts[plain], np.diff(graph.starts)[plain])
    is_dormant = (sources >= 0) & (graph.ranges[:, 0] == 0) & np.isfinite(constants[second])
    is_dormant[graph.slots[graph.variables[read]]] = False
    is_dormant[graph.slots[[v for form in graph.outputs for v in form.variables]]] = False
    hinges = np.zeros(len(first), _HINGE)
    hinges["input"], hinges["rises"] = np.where(is_dormant, sources, -1), signs > 0
    hinges["kink"] = outward(-constants[second], constants[second] == 0, top=True)
    return hinges
