"""The heavy work, done by the plain rules. `fast` overrides these methods."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from relucert_check.errors import require, within
from relucert_check.exact import INF, Q
from relucert_check.forms import Box, Case, Constraint, Form, combine, variable
from relucert_check.graph import Graph
from relucert_check.metric import Pair, find_pair
from relucert_check.network import Network
from relucert_check.parsing import Array
from relucert_check.region import Region
from relucert_check.steps import follow


class Job(NamedTuple):
    """Steps to confirm. `worst` is a point of the box at which the least constraint must be 0."""

    place: str
    box: Callable[[], Box]
    cases: list[Case]
    steps: Any
    worst: Sequence[Q] | None = None


class Flat(NamedTuple):
    graph: Graph
    hull: Box
    outputs: list[Form]

    def cases(self, cases: list[Case]) -> list[Case]:
        """With the outputs substituted."""
        n = self.graph.inputs

        def over_graph(g: Form) -> Form:
            parts = [(w, variable(v) if v < n else self.outputs[v - n]) for v, w in g.terms()]
            return combine(g.constant, parts)

        return [[Constraint(over_graph(g), strict) for g, strict in case] for case in cases]


class Engine:
    def __init__(self, network: Network) -> None:
        self.network = network

    def replay(self, point: Sequence[Q]) -> list[Q]:
        return self.network.replay(point)

    def find_pair(self, codes: Array, targets: Array, least: Array, most: Array) -> Pair | None:
        return find_pair(codes, targets, least, most)

    def graph(self, hull: Box, jobs: Sequence[Job] = ()) -> Graph:
        return Graph(hull)

    def confirm(self, flat: Flat, jobs: list[Job]) -> None:
        for job in jobs:
            confirm_job(flat, job, Region(flat.graph, job.box(), flat.cases(job.cases)))


def confirm_job(flat: Flat, job: Job, region: Region) -> None:
    with within(job.place):
        require(region.box.lies_in(flat.hull), "the box does not lie in the hull")
        follow(region, job.steps)
        if job.worst is not None:
            require(region.box.holds(job.worst), "the worst point lies outside its ball")
            # On a box of one point, each range is the variable's value.
            there = region.on(Box(job.worst, job.worst))
            least = min((there.floor(g.form) for (g,) in region.cases), default=INF)
            require(least == 0, "the worst point has another margin")
