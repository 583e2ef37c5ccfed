"""All queries on one network, in the form that goes to a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

from relucert.model.errors import InternalError, UndecidedError
from relucert.model.memory import require_memory
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Query
from relucert.model.results import Verdict
from relucert.model.settings import Presolve, Settings
from relucert.plugins import describe_error, load_lp, load_solver
from relucert.presolve.enclosure_constants import BYTES_IN_A_SLOT
from relucert.presolve.flatten import flatten
from relucert.prover.box_prover import BoxProver, box_provers
from relucert.prover.explanation import open_units_text
from relucert.prover.margin import Goal, prove_ball
from relucert.prover.prover import Prover, Refuter
from relucert.runner.folder import Journal
from relucert.runner.progress import stage

_BYTES_IN_A_WORKER = 250 * 10**6
_SLOW_SECONDS = 10.0


class Task(NamedTuple):
    """With a `goal`, each case is one piece of a margin."""

    query: Query
    goal: Goal | None = None


class Tasks(Protocol):
    def __getitem__(self, index: int, /) -> Task: ...


def prepare_prover(
    network: Network,
    hull: Box,
    settings: Settings,
    *,
    wants_proof: bool,
    progress: bool = False,
    onnx_file: bytes | None = None,
) -> Prover:
    """For boxes within the hull. `onnx_file` is what a float32 witness must fool."""
    with stage("flattening layers", len(network.layers), progress) as tick:
        graph = flatten(network, hull, float32=settings.float32, tick=tick)
    refuter: Refuter | None = None
    if settings.float32:
        from relucert.tasks.float32.refutation import Float32Refuter

        refuter = Float32Refuter(network, onnx_file)
    solver = partial(load_solver, settings.backend, settings.encoding)
    lp = partial(load_lp, settings.backend)
    return Prover(network, graph, settings, wants_proof, solver, lp, refuter)


@dataclass(frozen=True, eq=False)
class Job:
    prover: Prover
    tasks: Tasks

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object] = lambda _: None
    ) -> Iterator[tuple[int, Outcome]]:
        """A query's time starts with `on_start`. What all of them share is set up before that."""
        prover = self.prover
        if prover.settings.presolve is not Presolve.AUTO:
            _ = prover.solver
        tasks = [self.tasks[index] for index in indices]
        boxes = [task.query.box for task in tasks]
        each = box_provers(prover, boxes, lambda position: on_start(indices[position]))
        for index, task, box in zip(indices, tasks, each, strict=True):
            outcome = replace(_outcome(box, task), seconds=box.deadline.elapsed)
            if task.goal and outcome.seconds > _SLOW_SECONDS and not outcome.reason:
                why = open_units_text(prover.network, box.ranges)
                outcome = replace(outcome, reason=f"took {outcome.seconds:.0f} s{why}")
            if prover.wants_proof:
                yield index, replace(outcome, graph=prover.graph.fingerprint)
            else:
                yield index, replace(outcome, steps=())

    def unknown(self, index: int, reason: str, seconds: float) -> Outcome:
        """With `seconds`, a solver overran and its worker was killed before it could say why."""
        if seconds:
            (ranges,) = self.prover.ranges([self.tasks[index].query.box], "lost")
            reason += open_units_text(self.prover.network, ranges)
        return Outcome(Verdict.UNKNOWN, reason=reason, seconds=seconds)

    def require_memory(self, workers: int) -> None:
        """Workers share one copy of the network and the graph, but each has its own ranges."""
        graph = self.prover.graph
        if (own := BYTES_IN_A_SLOT * len(graph.reached)) > _BYTES_IN_A_WORKER / 10:
            shared = 4 * graph.terms + sum(
                layer.bias.nbytes for layer in self.prover.network.layers
            )
            what, total = f"a run with --jobs {workers}", workers * (_BYTES_IN_A_WORKER + own)
            require_memory(what, shared + total, "use fewer jobs or samples", here=False)

    def drop_stale(self, journal: Journal[Outcome]) -> None:
        """Steps name a graph's nodes, so those that an earlier release stored are made again."""
        graph = self.prover.graph
        journal.forget(lambda outcome: bool(outcome.steps) and outcome.graph != graph.fingerprint)


def _outcome(box: BoxProver, task: Task) -> Outcome:
    query, goal = task
    try:
        return prove_ball(box, query, goal) if goal else box.outcome(query, box.decide(query))
    except UndecidedError as error:
        reason = f"{error}{open_units_text(box.prover.network, box.ranges)}"
        return Outcome(Verdict.UNKNOWN, reason=reason)
    except InternalError:
        raise
    except Exception as error:
        # A solver that crashes on one query must not end the run.
        return Outcome(Verdict.UNKNOWN, reason=f"crashed: {describe_error(error)}")
