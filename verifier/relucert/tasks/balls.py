"""The queries of a data set's balls, and their certificate."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from gmpy2 import mpq

from relucert.builder.construction import Promise
from relucert.formats.data.labels import match_labels
from relucert.formats.proof import Told, ball_entries, write_proof
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Case, Query
from relucert.model.results import BallResult, Verdict
from relucert.model.settings import Settings
from relucert.prover.margin import Goal
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.job import Job, Task, prepare_prover


@dataclass(frozen=True)
class BallProblem:
    """All that the verifier is told. A promised margin is one to aim for, never one to assume."""

    network: Network
    data: DataSet
    radius: mpq
    settings: Settings
    promise: Promise = Promise()  # noqa: RUF009
    onnx_file: bytes | None = None
    space: Space = Space()  # noqa: RUF009
    is_open: bool = False

    @property
    def identity(self) -> dict[str, object]:
        """What decides the results. The time limit does not: it only leaves balls unknown."""
        return {
            "command": "certify",
            "network": self.network.digest,
            "data": self.data.digest,
            "radius": str(self.radius),
            **({"open": True} if self.is_open else {}),
            **self.space.fields,
            "promised margin": str(self.promise.margin),
            **self.settings.solver_choice,
            "presolve": self.settings.presolve,
            "exact-margin": self.settings.exact_margin,
            "float32": self.settings.float32,
        }

    @cached_property
    def failure_cases(self) -> list[tuple[Case, ...]]:
        """For each class of the data."""
        positions, decision = match_labels(self.data, self.network), self.network.decision
        assert decision is not None
        failures = (decision.failures(k, len(self.network.labels)) for k in positions)
        return [tuple((piece,) for piece in pieces) for pieces in failures]

    @property
    def hull(self) -> Box:
        return self.space.hull(self.data, self.radius)

    @cached_property
    def _sides(self) -> Box | None:
        """The range around each of the data's numbers, where they recur as pixels do."""
        if self.space.units or self.is_open or len(self.data.values) > len(self.data):
            return None
        return self.space.ball(self.data.values, self.radius)

    def __getitem__(self, index: int) -> Task:
        cases = self.failure_cases[int(self.data.targets[index])]
        if self._sides is not None:
            ball = self._sides.taken(self.data.codes[index])
        else:
            ball = self.space.ball(self.data.point(index), self.radius, is_open=self.is_open)
        goal = Goal(cases[0][0].strict, self.promise.margin, self.settings.exact_margin)
        # An open ball need not have a least margin.
        return Task(Query(ball, cases), None if self.is_open else goal)

    def job(self, wants_proof: bool = False, progress: bool = False) -> Job:
        prover = prepare_prover(
            self.network,
            self.hull,
            self.settings,
            wants_proof=wants_proof,
            progress=progress,
            onnx_file=self.onnx_file,
        )
        return Job(prover, self)

    def prove(
        self, runner: Runner, journal: Journal[Outcome], preparing: Deadline, folder: Path | None
    ) -> None:
        """Gives the journal an outcome for every ball, and the folder its proof."""
        indices = range(len(self.data))
        told = Told()
        try:
            job = preparing.call(partial(self.job, folder is not None, runner.progress))
        except UndecidedError as error:
            journal.results = dict.fromkeys(indices, Outcome(Verdict.UNKNOWN, reason=str(error)))
        else:
            told = job.prover.graph.told
            job.require_memory(min(runner.local_jobs, len(indices)))
            job.drop_stale(journal)
            runner.finish(job, indices, "proving balls", journal, self.settings.timeout)
            if not self.settings.float32:
                journal.results |= self._mislabelled(journal.results)
        if folder is not None:
            write_proof(folder, self._claim(), self.hull, told, ball_entries(journal.results))

    def _mislabelled(self, outcomes: dict[int, Outcome]) -> dict[int, Outcome]:
        """A sample that misses its own label becomes its witness, so a checker can count them."""
        refuted = [i for i, outcome in outcomes.items() if outcome.verdict is Verdict.REFUTED]
        if not refuted:
            return {}
        labels = [self.network.labels[k] for k in match_labels(self.data, self.network)]
        points = list(map(self.data.point, refuted))
        return {
            i: replace(outcomes[i], witness=point, outputs=self.network.evaluate(point))
            for i, point, found in zip(
                refuted, points, self.network.classify_all(points), strict=True
            )
            if found != labels[self.data.targets[i]]
        }

    def _claim(self) -> dict[str, object]:
        closest = self.space.separation(self.data)
        promise = asdict(self.promise) | {"lipschitz": None}
        return {
            "claim": "balls",
            "radius": self.radius,
            "open": self.is_open or None,
            "float32": self.settings.float32 or None,
            **self.space.fields,
            "separation": closest and closest.distance,
            "promise": {key: value for key, value in promise.items() if value is not None} or None,
        }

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
