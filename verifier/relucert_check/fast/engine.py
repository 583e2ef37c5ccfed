"""Chooses the fast paths, wherever the work is worth loading them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from relucert_check.engine import Engine, Flat, Job
from relucert_check.exact import Q
from relucert_check.fast.graph import TabledGraph
from relucert_check.fast.memory import require_room
from relucert_check.forms import Box
from relucert_check.graph import Graph
from relucert_check.metric import Pair
from relucert_check.parsing import Array

if TYPE_CHECKING:
    from relucert_check.fast.replay import IntegerReplay

WORTHWHILE = 100_000  # Exact operations that take about as long as loading numba.
BYTES_PER_TERM = 12  # In the tables of the compiled pass.


class FastEngine(Engine):
    _replayed = 0

    def graph(self, hull: Box) -> Graph:
        return TabledGraph(hull)

    def find_pair(self, codes: Array, targets: Array, least: Array, most: Array) -> Pair | None:
        if codes.size * len(codes) < 1000 * WORTHWHILE:
            return super().find_pair(codes, targets, least, most)
        from relucert_check.fast.pairs import find_pair

        return find_pair(codes, targets, least, most)

    @cached_property
    def _integers(self) -> "IntegerReplay":
        from relucert_check.fast.replay import IntegerReplay

        return IntegerReplay(self.network)

    def replay(self, point: Sequence[Q]) -> list[Q]:
        self._replayed += self.network.sizes["parameters"]
        outputs = self._integers.at(point) if self._replayed >= 10 * WORTHWHILE else None
        return outputs or super().replay(point)

    def confirm(self, flat: Flat, jobs: list[Job]) -> None:
        terms = sum(
            len(node.a.variables) + len(node.b.variables) for node in flat.graph.nodes if node
        )
        work = terms * sum(len(job.steps) for job in jobs if isinstance(job.steps, list))
        if work < WORTHWHILE:
            return super().confirm(flat, jobs)
        from relucert_check.fast.entries import confirm

        require_room(BYTES_PER_TERM * terms)
        return confirm(flat, jobs, parallel=work > 1000 * WORTHWHILE)
