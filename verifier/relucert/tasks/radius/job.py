"""The radius searches as a job for the runner's workers.

An outcome is proved when all that was asked is decided. Its `margin` is the lower bound, where None
stands for ∞ if `closed_by` says that a ball was cleared. Its two points are those of a Failure.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import timeout_reason
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.outcome import Outcome
from relucert.model.query import Point, Query
from relucert.model.rationals import ONE, doubles
from relucert.model.results import Verdict
from relucert.model.values import Floats
from relucert.plugins import describe_error
from relucert.prover.routes import Habit
from relucert.tasks.balls import BallProblem
from relucert.tasks.job import Job
from relucert.tasks.radius.search import RadiusSearch


@dataclass(frozen=True, eq=False)
class RadiusJob(Job):
    """`earlier` holds failing points from a run whose proofs cannot be used."""

    tasks: BallProblem
    at: tuple[mpq, ...]
    earlier: Mapping[int, Point]

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object] = lambda _: None
    ) -> Iterator[tuple[int, Outcome]]:
        self.prover.load()
        habit, likely = Habit(), None
        for index in indices:
            on_start(index)
            outcome = self._outcome(index, habit, likely)
            likely = outcome.margin
            yield index, outcome

    def _outcome(self, index: int, habit: Habit, likely: mpq | None) -> Outcome:
        """The last sample's largest robust radius goes first, since it settles all smaller ones."""
        prover, space, data = self.prover, self.tasks.space, self.tasks.data
        centre, cases = data.point(index), self.tasks.failure_cases[int(data.targets[index])]
        search = RadiusSearch(prover, space, centre, cases, habit)
        outcome = Outcome(Verdict.PROVED)
        try:
            if self.at:
                search.at(sorted(self.at, key=lambda radius: (radius != likely, radius)))
            else:
                rival = self._rival(index)
                search.exactly(self.earlier.get(index, rival), space.distance(rival, centre) or ONE)
        except InternalError:
            raise
        except Exception as error:
            reason = f"crashed: {describe_error(error)}"
            if isinstance(error, UndecidedError):
                is_late = str(error).startswith("timed out")
                reason = timeout_reason(prover.settings.timeout) if is_late else str(error)
            outcome = Outcome(Verdict.UNKNOWN, reason=reason)
        if proof := search.proof:
            lower = None if search.lower == math.inf else search.lower
            outcome = replace(outcome, margin=lower, closed_by=proof.closed_by)
        if prover.wants_proof:
            steps = proof.steps if proof else ()
            outcome = replace(outcome, steps=steps, graph=prover.graph.fingerprint)
        if best := search.best:
            outputs = prover.network.evaluate(best.witness)
            if not Query(space.ball(centre, math.inf), cases).is_met(best.witness, outputs):
                raise InternalError(
                    f"the witness of sample {index} fails replay through the layers"
                )
            if best.distance < search.lower:
                raise InternalError(f"sample {index} has a failing point within its proved radius")
            outcome = replace(
                outcome, worst_point=best.nearest, witness=best.witness, outputs=outputs
            )
        return replace(outcome, seconds=search.deadline.elapsed)

    @np.errstate(all="ignore")
    def _rival(self, index: int) -> Point:
        """The nearest sample of another class as far as doubles can tell, or else any sample."""
        data = self.tasks.data
        distances = np.nan_to_num(np.abs(self._points - self._points[index]).max(axis=1))
        distances[data.targets == data.targets[index]] = np.inf
        return data.point(int(distances.argmin()))

    @cached_property
    def _points(self) -> Floats:
        data = self.tasks.space.scaled(self.tasks.data)
        return doubles(data.values)[data.codes]
