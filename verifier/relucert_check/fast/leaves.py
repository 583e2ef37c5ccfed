"""Rules out leaves of a step `each`, all at once and in floats."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from relucert_check.exact import ZERO, Q
from relucert_check.fast import kernels
from relucert_check.fast.expansion import ExpansionTables
from relucert_check.fast.leader import LoopTables
from relucert_check.fast.ranges import PassRanges
from relucert_check.fast.relative import RelativeTables
from relucert_check.fast.tables import approximate
from relucert_check.forms import NOTHING, Form
from relucert_check.graph import Graph
from relucert_check.leader import Loop
from relucert_check.parsing import Array

HELD_TERMS = 2**23


class _Opened(NamedTuple):
    constant: Q
    variables: Array
    weights: Array


class LeafTables:
    """Each node's opened leaves, with a column for each variable that they have."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._held = graph, 0
        self._tables: dict[int, tuple[Array, kernels.Forms]] = {}
        self._terms = lru_cache(maxsize=2**12)(self._open_terms)  # Nodes share their leaves.
        self._loop: LoopTables | None = None

    @cached_property
    def relative(self) -> RelativeTables:
        return RelativeTables(self._graph)

    @cached_property
    def expansion(self) -> ExpansionTables:
        return ExpansionTables(self._graph)

    def loop(self, loop: Loop, outputs: list[Form]) -> LoopTables:
        """The arguments are the graph's, so they are the same each time."""
        self._loop = self._loop or LoopTables(self._graph, loop, outputs)
        return self._loop

    def _open_terms(self, variables: tuple[int, ...], weights: tuple[Q, ...]) -> _Opened:
        c, variables, weights = self._graph.opened(Form(ZERO, variables, weights))
        return _Opened(c, np.array(variables, int), np.fromiter(map(approximate, weights), float))

    def _opened(self, form: Form) -> tuple[float, Array, Array]:
        c, variables, weights = self._terms(form.variables, form.weights)
        return approximate(form.constant + c), variables, weights

    def _table(self, z: int, leaves: Sequence[Form]) -> tuple[Array, kernels.Forms]:
        if z not in self._tables:
            if self._held > HELD_TERMS:
                self._tables, self._held = {}, 0
            constants, variables, weights = zip(*map(self._opened, leaves), strict=True)
            starts, terms = np.cumsum([0, *map(len, variables)]), np.concatenate(variables)
            read = np.zeros(len(self._graph.nodes), bool)
            read[terms] = True
            columns = (np.cumsum(read, dtype=np.uint32) - np.uint32(1))[terms]
            forms = starts, columns, np.concatenate(weights), np.array(constants)
            self._tables[z] = np.flatnonzero(read), forms
            self._held += len(terms)
        return self._tables[z]

    def doubtful(self, ranges: PassRanges, f: Form, z: int, leaves: Sequence[Form]) -> list[int]:
        """The leaves that may leave f, opened, without a positive floor. May raise Unfit."""
        constant, own, weights = self._opened(f.replaced(z, NOTHING))
        read, forms = self._table(z, leaves)
        ends, c = ranges.enclosures(np.concatenate([read, own])), approximate(f.weight(z))
        return [*kernels.doubtful_leaves(forms, read, c, constant, own, weights, ends).tolist()]
