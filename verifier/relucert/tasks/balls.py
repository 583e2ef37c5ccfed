"""The pipeline for a data set's balls: flatten, guard, and prove each one."""

from dataclasses import dataclass, replace
from functools import partial

from gmpy2 import mpq

from relucert.formats.data.labels import match_labels
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.results import BallResult, Verdict
from relucert.model.settings import Presolve, Settings
from relucert.presolve.ball_index import Balls
from relucert.presolve.flatten import flatten
from relucert.presolve.guards import find_guards
from relucert.prover.toolkit import Toolkit
from relucert.runner.folder import Journal
from relucert.runner.progress import stage
from relucert.runner.running import Runner
from relucert.tasks.job import BallTasks, Job


@dataclass(frozen=True)
class BallProblem:
    """All that the verifier is told. `target` is a margin to aim for, never one to assume."""

    network: Network
    data: DataSet
    radius: mpq
    settings: Settings
    target: mpq | None = None
    onnx_file: bytes | None = None

    @property
    def identity(self) -> dict[str, object]:
        """What decides the results. The time limit does not: it only leaves balls unknown."""
        return {
            "command": "certify",
            "network": self.network.digest,
            "data": self.data.digest,
            "radius": str(self.radius),
            "promised margin": str(self.target),
            **self.settings.solver_choice,
            "presolve": self.settings.presolve,
            "exact-margin": self.settings.exact_margin,
            "float32": self.settings.float32,
        }

    def tasks(self) -> BallTasks:
        positions, decision = match_labels(self.data, self.network), self.network.decision
        assert decision is not None
        failures = (decision.failures(k, len(self.network.labels)) for k in positions)
        cases = [tuple((piece,) for piece in pieces) for pieces in failures]
        return BallTasks(self.data, self.radius, cases, self.target, self.settings.exact_margin)

    def job(self, wants_proof: bool = False, progress: bool = False) -> Job:
        tools = Toolkit(self.network, self.settings, wants_proof, None, onnx_file=self.onnx_file)
        if self.settings.presolve is Presolve.NONE and not wants_proof:
            return Job(tools, self.tasks())
        hull, float32 = self.data.hull(self.radius), self.settings.float32
        with stage("flattening layers", len(self.network.layers) - 1, progress) as tick:
            graph = flatten(self.network, hull, float32=float32, tick=tick)
        with stage("guarding chains", None, progress) as tick:
            balls = Balls(self.data.values, self.data.codes, self.radius)
            guards, open_guards = find_guards(graph, balls, tick)
        tools = replace(tools, flattened=graph, guards=guards)
        return Job.planned(tools, replace(self.tasks(), open_guards=open_guards))

    def prove(
        self, runner: Runner, journal: Journal[Outcome], preparing: Deadline, wants_proof: bool
    ) -> list[int]:
        """Gives the journal an outcome for every ball. Returns the guards that the proofs use."""
        indices = range(len(self.data))
        try:
            job = preparing.call(partial(self.job, wants_proof, runner.progress))
        except UndecidedError as error:
            for index in indices:
                journal.results.setdefault(index, Outcome(Verdict.UNKNOWN, reason=str(error)))
            return []
        runner.finish(job, indices, "proving balls", journal, self.settings.timeout)
        return list(job.tools.guards.places)

    def result(self, index: int, outcome: Outcome) -> BallResult:
        decision, labels = self.network.decision, self.network.labels
        found = None
        if decision is not None and outcome.outputs is not None:
            found = decision.label(outcome.outputs, len(labels))
        return BallResult(
            index,
            self.data.label(index),
            outcome.verdict,
            outcome.margin,
            outcome.worst_point,
            outcome.witness,
            None if found is None else labels[found],
            outcome.open_units,
            outcome.closed_by,
            outcome.confirmed_by,
            outcome.reason,
            outcome.seconds,
        )
