"""A certificate for the radii: one property, with a ball just inside each sample's own radius."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.property_json import save_property
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.outcome import Met, Outcome
from relucert.model.query import Box, Property, Query
from relucert.model.radii import SampleRadius
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict
from relucert.presolve.flatten import flatten
from relucert.prover.margin import shortened
from relucert.runner.running import Runner
from relucert.tasks.balls import BallProblem
from relucert.tasks.job import Job

# At the radius itself the proof is tight, and each of its leaves would need an exact LP.
_CERTIFIED_SHARE = mpq(9999, 10000)


@dataclass(frozen=True, eq=False)
class _DenseJob(Job):
    """So near the edge, branching on units is far quicker than the prover's halving of inputs."""

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object] = lambda _: None
    ) -> Iterator[tuple[int, Outcome]]:
        _ = self.tools.levels, self.tools.own_solver
        for index in indices:
            on_start(index)
            try:
                yield index, _branched(Attempt(self.tools, self.tasks[index], None))
            except UndecidedError as error:
                yield index, Outcome(Verdict.UNKNOWN, reason=str(error))


def _branched(attempt: Attempt) -> Outcome:
    attempt.tighten(attempt.box_search(attempt.query).root_bounds()[1])
    answer = attempt.close(attempt.simplified.cases)
    if isinstance(answer, Met):
        return Outcome(Verdict.REFUTED)
    return Outcome(Verdict.PROVED, steps=answer.steps)


def write_radius_proof(
    problem: BallProblem,
    balls: Sequence[SampleRadius],
    dense: bool,
    runner: Runner,
    folder: Path,
) -> tuple[SampleRadius, ...]:
    """The samples, with what was certified. One that is left out has a query with no case."""
    network, tasks = problem.network, problem.tasks()
    radii = [shortened(_CERTIFIED_SHARE * (ball.radius or ZERO)) for ball in balls]
    queries = [
        Query(Box.ball(problem.data.point(index), radius), tasks[index].query.cases)
        for index, radius in enumerate(radii)
    ]
    proofs: dict[int, Outcome] = {}
    if pending := [index for index, radius in enumerate(radii) if radius]:
        job, timeout = _job(problem, queries, dense), problem.settings.timeout
        for index, outcome in runner.run(job, pending, "writing proofs", timeout=timeout):
            if outcome.verdict is Verdict.REFUTED:
                raise InternalError(f"the prover refutes the radius of sample {index}")
            if outcome.verdict is Verdict.PROVED:
                proofs[index] = outcome
    claimed = (q if index in proofs else replace(q, cases=()) for index, q in enumerate(queries))
    claim = Property(network.inputs, network.outputs, tuple(claimed))
    save_property(claim, folder / "property.json")
    write_property_proof(folder, dict.fromkeys(range(len(balls)), Outcome(Verdict.PROVED)) | proofs)
    return tuple(replace(b, certified=radii[b.index]) if b.index in proofs else b for b in balls)


def _job(problem: BallProblem, queries: Sequence[Query], dense: bool) -> Job:
    graph = flatten(problem.network, Box.hull([query.box for query in queries]))
    tools = Toolkit(problem.network, problem.settings, True, graph)
    return (_DenseJob if dense else Job).planned(tools, [Task(query) for query in queries])
