"""All queries of a run, in the form that goes to a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.dataset import DataSet
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Case, Query
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.plugins import describe_error, load_backend
from relucert.presolve.graph import conjunction
from relucert.presolve.slicing import Facts
from relucert.prover.attempt import Attempt, Task
from relucert.prover.ball_strategy import prove_ball
from relucert.prover.margin import Goal
from relucert.prover.plan import Plan
from relucert.prover.query_strategy import decide_query
from relucert.prover.toolkit import Toolkit


class Tasks(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Task: ...


@dataclass(frozen=True, eq=False)
class BallTasks:
    """One task for each sample, made on demand. `cases` has an entry for each of the classes."""

    data: DataSet
    radius: mpq
    cases: Sequence[tuple[Case, ...]]
    target: mpq | None
    exact: bool
    open_guards: Sequence[NDArray[np.int32]] = ()

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Task:
        cases = self.cases[int(self.data.targets[index])]
        return Task(
            Query(Box.ball(self.data.point(index), self.radius), cases),
            Goal(cases[0][0].strict, self.target, self.exact),
            self.open_guards[index].tolist() if self.open_guards else (),
        )


@dataclass(frozen=True, eq=False)
class Job:
    tools: Toolkit
    tasks: Tasks

    @classmethod
    def planned(cls, tools: Toolkit, tasks: Tasks) -> "Job":
        if tools.flattened is None:
            return cls(tools, tasks)
        sample = tasks[len(tasks) // 2]
        cases = [conjunction(case, tools.graph.outputs) for case in sample.query.cases]
        facts = Facts(tools.guards, sample.open_guards)
        plan = Plan.of(tools.graph, len(tasks), sample.query.box, facts, cases)
        if tools.settings.float32 and not plan.relax_first:
            # Exact slices are for exact margins, and rounding errors leave none to be had.
            plan = replace(plan, filter_first=True)
        return cls(replace(tools, plan=plan), tasks)

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object] = lambda _: None
    ) -> Iterator[tuple[int, Outcome]]:
        """A query's time starts with `on_start`. What all of them share is set up before that."""
        tools, level = self.tools, self.tools.settings.presolve
        _load_solver(tools.settings.backend)
        tasks = [self.tasks[index] for index in indices]
        if level is Presolve.AUTO and tools.plan.relax_first:
            _ = tools.levels
        filters = level is not Presolve.NONE and tools.plan.filter_first and tasks[0].goal
        filtered = None
        if filters or level is Presolve.SLICE:
            filtered = tools.filter.run([task.query.box for task in tasks])
        for lane, (index, task) in enumerate(zip(indices, tasks, strict=True)):
            on_start(index)
            attempt = Attempt(tools, task, filtered[lane] if filtered else None)
            outcome = _outcome(attempt, task.goal)
            steps = outcome.steps if tools.wants_proof else ()
            yield index, replace(outcome, seconds=attempt.deadline.elapsed, steps=steps)

    def unknown(self, index: int, reason: str, seconds: float) -> Outcome:
        return Outcome(Verdict.UNKNOWN, reason=reason, seconds=seconds)


@cache
def _load_solver(backend: str) -> None:
    """A worker imports its solver before any query's time starts."""
    load_backend(backend).unavailable()


def _outcome(attempt: Attempt, goal: Goal | None) -> Outcome:
    try:
        return decide_query(attempt) if goal is None else prove_ball(attempt, goal)
    except UndecidedError as error:
        return Outcome(Verdict.UNKNOWN, reason=str(error))
    except InternalError:
        raise
    except Exception as error:
        # A solver that crashes on one query must not end the run.
        return Outcome(Verdict.UNKNOWN, reason=f"crashed: {describe_error(error)}")
