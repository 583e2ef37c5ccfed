"""A network on a hull as a graph of max(A, B) nodes. It is held in arrays, which workers share."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Loop, Pivots, Rewrites, Told
from relucert.model.form import NOTHING, Conjunction, Form, Inequality, Interval
from relucert.model.query import Box, Case
from relucert.model.rationals import ONE
from relucert.model.values import Codes, Indices, Rationals, ValueTable
from relucert.presolve.columns import NO_FORM, listed, reached_by
from relucert.presolve.loops import loop_of
from relucert.presolve.nodes import Nodes
from relucert.presolve.tilts import tilts

Sides = tuple[Form, Form]
#: The form of a sum of outputs, from their numbers and weights.
Weighted = Callable[[tuple[tuple[int, mpq], ...]], Form]
_SUMS_HELD = 256
# Long forms are made again when needed, so that a worker does not come to hold them all.
_MOST_TERMS_HELD = 2_000_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Only the inputs and the variables that the outputs reach have a slot. Codes are in `numbers`.

    Form f has the variables `variables[starts[f]:starts[f + 1]]`. Its weights begin at
    `weight_starts[f]`, so that equal lists are stored once.
    """

    hull: Box
    outputs: tuple[Form, ...]
    numbers: tuple[mpq, ...]
    #: Each variable's slot or −1, and each slot's variable.
    slots: Codes
    reached: Codes
    #: For each slot, the forms of its first side, second side and gap. A free variable has none,
    #: and a gap is left out where its interval follows from the sides'.
    forms: Codes
    ranges: Codes
    depths: Codes
    #: For each slot, the layer and the row at which it was made.
    origins: Codes
    starts: Indices
    variables: Codes
    weight_starts: Indices
    weights: Codes
    constants: Codes
    #: What the certificate tells. It stays in the process that made the graph.
    rewrites: Rewrites
    pivots: Pivots
    tilts: Form
    fingerprint: str

    @classmethod
    def of(
        cls, nodes: Nodes, outputs: Iterable[Form], rewrites: Rewrites, pivots: Pivots
    ) -> "Graph":
        outputs, numbers = tuple(outputs), ValueTable()
        numbers.code(ONE)
        reached = reached_by(nodes, outputs)
        slots = np.full(len(nodes.nodes), -1, dtype=np.int32)
        slots[reached] = np.arange(len(reached))
        places, columns = listed(nodes, reached, numbers)
        used, ends = np.unique(np.asarray(nodes.codes).reshape(-1, 2)[reached], return_inverse=True)
        ranges = numbers.codes(nodes.table.values[code] for code in used.tolist())[ends]
        told_tilts = tilts(nodes, outputs)
        texts = map(str, (*outputs, *numbers.values, *told_tilts.weights))
        content = hashlib.sha256(" ".join(texts).encode())
        for part in (slots, places, ranges, *columns):
            content.update(part.data)
        return cls(
            Box(tuple(nodes.lower[: nodes.inputs]), tuple(nodes.upper[: nodes.inputs])),
            outputs,
            Rationals(numbers.values),
            slots,
            reached.astype(np.int32),
            places,
            ranges.reshape(-1, 2),
            np.asarray(nodes.depths)[reached],
            np.asarray(nodes.origins).reshape(-1, 2)[reached],
            *columns,
            rewrites,
            pivots,
            told_tilts,
            content.hexdigest()[:12],
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"rewrites": {}, "pivots": ()}

    @property
    def told(self) -> Told:
        return Told(self.rewrites, self.tilts, self.pivots, self.loop)

    @cached_property
    def loop(self) -> Loop | None:
        return loop_of(self)

    @property
    def inputs(self) -> int:
        return len(self.hull.lower)

    @property
    def terms(self) -> int:
        return len(self.variables)

    @cached_property
    def depth(self) -> int:
        return int(self.depths.max())

    def range(self, variable: int) -> Interval:
        """On the hull."""
        low, high = self.ranges[self.slots.item(variable)].tolist()
        return self.numbers[low], self.numbers[high]

    def node(self, variable: int) -> tuple[Form, Form, Form | None] | None:
        """The sides and any stored gap. A sum has one form on both sides. None if it is free."""
        return self._nodes[variable]

    def sides(self, node: int) -> Sides:
        found = self._nodes[node]
        assert found is not None
        return found[:2]

    @cached_property
    def hinges(self) -> tuple[Codes, Codes, Any]:
        """By slot, j, s and t if the node is relu(s·(x_j − t)) with s = ±1. Otherwise j is −1."""
        first, second, _ = self.forms.T
        own = np.flatnonzero(first == 0)
        own = own[np.diff(self.starts)[second[own]] == 1]
        own = own[self.variables[self.starts[second[own]]] < self.inputs]
        weights, constants = (
            np.fromiter(map(self.numbers.__getitem__, codes.tolist()), object)
            for codes in (
                self.weights[self.weight_starts[second[own]]],
                self.constants[second[own]],
            )
        )
        (sources, signs), kinks = np.full((2, len(first)), -1, np.int32), np.full(len(first), None)
        signs[own] = 1 * (weights == ONE) - (weights == -ONE)
        sources[own] = np.where(signs[own], self.variables[self.starts[second[own]]], -1)
        kinks[own] = np.where(signs[own] > 0, -constants, constants)
        return sources, signs, kinks

    @cached_property
    def _nodes(self) -> "_NodeCache":
        return _NodeCache(self)

    def conjunction(self, case: Case) -> Conjunction:
        return conjunction(case, self._weighted)

    @cached_property
    def _weighted(self) -> Weighted:
        """Boxes ask about the same few sums of outputs."""
        return lru_cache(_SUMS_HELD)(partial(weighted, self.outputs))


class _NodeCache(dict[int, "tuple[Form, Form, Form | None] | None"]):
    def __init__(self, graph: Graph) -> None:
        self._graph, self._terms = graph, 0

    def __missing__(self, variable: int) -> tuple[Form, Form, Form | None] | None:
        if self._terms > _MOST_TERMS_HELD:
            self.clear()
            self._terms = 0
        node = None
        first, second, gap = self._graph.forms[self._graph.slots.item(variable)].tolist()
        if first != NO_FORM:
            side = self._form(first)
            other = side if second == first else self._form(second)
            node = side, other, None if gap == NO_FORM else self._form(gap)
        self[variable] = node
        return node

    def _form(self, number: int) -> Form:
        if not number:
            return NOTHING
        graph, value = self._graph, self._graph.numbers.__getitem__
        start, end = graph.starts[number : number + 2].tolist()
        first = graph.weight_starts.item(number)
        self._terms += end - start
        weights = tuple(map(value, graph.weights[first : first + end - start].tolist()))
        return Form.packed(value(graph.constants.item(number)), graph.variables[start:end], weights)


def weighted(outputs: Sequence[Form], weights: Iterable[tuple[int, mpq]]) -> Form:
    return Form.combine((weight, outputs[k]) for k, weight in weights)


def conjunction(case: Case, outputs: Weighted) -> Conjunction:
    """A query's case, with each output replaced by its form."""
    return tuple(
        Inequality(
            outputs(tuple(constraint.outputs.items()))
            + Form.from_terms(constraint.constant, constraint.inputs),
            constraint.strict,
        )
        for constraint in case
    )
