"""The radius searches as a job for the runner's workers.

An outcome is proved when its radius is exact. Its `margin` is then the radius, and otherwise a
lower bound on it; None stands for ∞. `worst_point` and `witness` are those of a Failure.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Case, Point
from relucert.model.radii import SampleRadius
from relucert.model.rationals import ZERO, nearest_float
from relucert.model.results import Verdict
from relucert.model.values import Floats
from relucert.plugins import describe_error
from relucert.presolve.graph import Graph, conjunction
from relucert.runner.progress import stage
from relucert.tasks.balls import BallProblem
from relucert.tasks.job import Job
from relucert.tasks.radius.graphs import distance, flatten_everywhere
from relucert.tasks.radius.reach import Reach
from relucert.tasks.radius.search import RadiusSearch, Terrain

# A good classifier changes its label about half way to the nearest sample of another class.
_GUESSED_SHARE = mpq(5, 8)
_DENSE_TERMS_PER_NODE = 3
_LEAST_DENSE_NODES = 12


@dataclass(frozen=True, eq=False)
class RadiusJob(Job):
    tasks: BallTasks
    terrain: Terrain

    @classmethod
    def of(cls, problem: BallProblem, progress: bool) -> "RadiusJob":
        network, data = problem.network, problem.data
        with stage("flattening layers", len(network.layers) - 1, progress) as tick:
            graph = flatten_everywhere(network, tick)
        with stage("guarding chains", None, progress) as tick:
            reach = Reach.of(graph, tick)
        tools = Toolkit(network, problem.settings, False, graph)
        hull = data.hull(ZERO)
        widest = max(high - low for low, high in zip(hull.lower, hull.upper, strict=True))
        dense = _is_dense(graph, reach, hull)
        terrain = Terrain(tools, reach, dense, data.separation.distance / 2, 4 * widest)
        return cls(tools, problem.tasks(), terrain)

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object] = lambda _: None
    ) -> Iterator[tuple[int, Outcome]]:
        # Loading these is no sample's own time.
        _ = self.tools.own_solver, self.terrain.dense and self.tools.levels
        for index in indices:
            on_start(index)
            deadline = Deadline(self.tools.settings.timeout)
            yield index, replace(self._outcome(index, deadline), seconds=deadline.elapsed)

    def result(self, index: int, outcome: Outcome) -> SampleRadius:
        data, network = self.tasks.data, self.tools.network
        if outcome.verdict is not Verdict.PROVED:
            outcome = self._with_rival(index, replace(outcome, margin=outcome.margin or ZERO))
        upper, found = None, None
        if outcome.worst_point and outcome.outputs and network.decision:
            upper = distance(outcome.worst_point, data.point(index))
            found = network.decision.label(outcome.outputs, len(network.labels))
        return SampleRadius(
            index,
            data.label(index),
            outcome.margin,
            upper,
            outcome.worst_point,
            outcome.witness,
            None if found is None else network.labels[found],
            outcome.reason,
            outcome.seconds,
        )

    def _with_rival(self, index: int, outcome: Outcome) -> Outcome:
        """A search that was cut short may have no failing point. Another sample may be one."""
        if outcome.witness is None:
            point = self.tasks.data.point(self._rival(index))
            outputs = self.tools.network.evaluate(point)
            if _fails(self.tasks[index].query.cases, outputs):
                return replace(outcome, worst_point=point, witness=point, outputs=outputs)
        return outcome

    def _rival(self, index: int) -> int:
        """A sample of another class that is nearest, as far as doubles can tell."""
        targets = self.tasks.data.targets
        others = np.flatnonzero(targets != targets[index])
        with np.errstate(all="ignore"):
            distances = np.abs(self._points[others] - self._points[index]).max(axis=1)
        return int(others[distances.argmin()])

    @cached_property
    def _points(self) -> Floats:
        data = self.tasks.data
        return np.array(list(map(nearest_float, data.values)))[data.codes]

    def _outcome(self, index: int, deadline: Deadline) -> Outcome:
        data = self.tasks.data
        target = int(data.targets[index])
        ways = self.tasks.cases[target]
        cases = tuple(conjunction(way, self.tools.graph.outputs) for way in ways)
        centre = data.point(index)
        guess = _GUESSED_SHARE * distance(centre, data.point(self._rival(index)))
        search = RadiusSearch(self.terrain, centre, target, cases, guess)
        verdict, reason = Verdict.PROVED, None
        try:
            search.run(deadline)
        except InternalError:
            raise
        except Exception as error:
            is_undecided = isinstance(error, UndecidedError)
            reason = str(error) if is_undecided else f"crashed: {describe_error(error)}"
            verdict = Verdict.UNKNOWN
        outcome = Outcome(verdict, None if search.is_unbounded else search.lower, reason=reason)
        if (best := search.best) is None:
            return outcome
        outputs = _replay(self.tools.network, ways, best.nearest, best.witness)
        if best.distance < search.lower:
            raise InternalError(f"sample {index} has a failing point within its proved radius")
        return replace(outcome, worst_point=best.nearest, witness=best.witness, outputs=outputs)


def _fails(ways: Sequence[Case], outputs: Sequence[mpq]) -> bool:
    return any(way.holds((), outputs) for (way,) in ways)


def _replay(network: Network, ways: Sequence[Case], nearest: Point, witness: Point) -> Point:
    """The outputs at the witness, from the original layers."""
    outputs = network.evaluate(witness)
    at_nearest = outputs if nearest == witness else network.evaluate(nearest)
    if not _fails(ways, outputs) or min(way.value((), at_nearest) for (way,) in ways) > 0:
        raise InternalError("a nearest mislabelled point fails replay through the layers")
    return outputs


def _is_dense(graph: Graph, reach: Reach, hull: Box) -> bool:
    lengths = [len(sides[1].weights) for sides in graph.sides if sides]
    if len(lengths) < _LEAST_DENSE_NODES or sum(lengths) < _DENSE_TERMS_PER_NODE * len(lengths):
        return False
    return Plan.of(graph, 1, hull, reach.facts(hull), ()).can_relax
