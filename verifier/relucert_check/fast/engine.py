"""Chooses the fast paths, wherever the work is worth loading them."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from relucert_check.engine import Engine, Flat, Job
from relucert_check.exact import Q
from relucert_check.fast.graph import FastGraph
from relucert_check.fast.memory import require_room
from relucert_check.forms import Box
from relucert_check.graph import Graph
from relucert_check.metric import Pair
from relucert_check.parsing import MAX_TEXT, Array
from relucert_check.proof import Layer

if TYPE_CHECKING:
    from relucert_check.fast.replay import IntegerReplay

WORTHWHILE = 100_000  # Exact operations that take about as long as loading numba.
RELAX_COST = 16  # In passes over the graph, since each node has its own back-substitution.
LEADER_COST = 16  # Likewise, since a stage is made for each piece and each leader.
BYTES_PER_TERM = 12  # In the tables of the compiled pass.
_LAYER = re.compile(rb'{"layer":(0|[1-9][0-9]{0,17}),"rewrites":')


class LayerReader:
    """Once a proof has had many rewrites, its next ones are read without making objects."""

    _read = 0

    def __call__(self, line: bytes) -> Layer | None:
        if (start := _LAYER.match(line)) and line.endswith(b"}\n") and len(line) <= MAX_TEXT:
            self._read += len(line)
            if self._read >= 2 * WORTHWHILE:
                from relucert_check.fast.coding import Coded
                from relucert_check.fast.tables import Unfit

                with suppress(Unfit):
                    return int(start[1]), Coded(line[start.end() : -2])
        return None


def _terms(graph: Graph) -> int:
    """Of all sides."""
    packed = graph.packed if isinstance(graph, FastGraph) else None
    first, terms = (len(packed.nodes), packed.terms) if packed else (0, 0)
    nodes = filter(None, map(graph.nodes.__getitem__, range(first, len(graph.nodes))))
    return terms + sum(len(node.a.variables) + len(node.b.variables) for node in nodes)


def unlisted_tables(job: Job) -> int:
    return job.steps.count(["tables"]) if isinstance(job.steps, list) else 0


def _worthwhile() -> int:
    """One more compiled loop loads far sooner than numba itself."""
    return WORTHWHILE // 8 if "relucert_check.fast.kernels" in sys.modules else WORTHWHILE


class FastEngine(Engine):
    _replayed = 0

    def graph(self, hull: Box, jobs: Sequence[Job] = ()) -> Graph:
        return FastGraph(hull, WORTHWHILE, has_tables=any(map(unlisted_tables, jobs)))

    def find_pair(self, codes: Array, targets: Array, least: Array, most: Array) -> Pair | None:
        if codes.size * len(codes) < 1000 * _worthwhile():
            return super().find_pair(codes, targets, least, most)
        from relucert_check.fast.pairs import find_pair

        return find_pair(codes, targets, least, most)

    @cached_property
    def _integers(self) -> "IntegerReplay":
        from relucert_check.fast.replay import IntegerReplay

        return IntegerReplay(self.network)

    def replay(self, point: Sequence[Q]) -> list[Q]:
        self._replayed += self.network.sizes["parameters"]
        outputs = self._integers.at(point) if self._replayed >= 3 * _worthwhile() else None
        return outputs or super().replay(point)

    def confirm(self, flat: Flat, jobs: list[Job]) -> None:
        terms = _terms(flat.graph)
        steps = [step for job in jobs if isinstance(job.steps, list) for step in job.steps]
        work = terms * len(steps)
        names = [step[0] for step in steps if type(step) is list and step]
        passes = RELAX_COST * names.count("relax") + LEADER_COST * names.count("leader")
        expands = flat.graph.inputs * steps.count(["expand"])  # A term may become all inputs.
        if work + terms * (passes + expands) < WORTHWHILE:
            return super().confirm(flat, jobs)
        from relucert_check.fast.entries import confirm

        require_room(BYTES_PER_TERM * terms)
        return confirm(flat, jobs, parallel=work > 1000 * WORTHWHILE)
