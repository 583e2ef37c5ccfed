"""A claim about a network: its queries are decided, and their outcomes make one verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from relucert.formats.proof import Told
from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Property, Query
from relucert.model.results import Verdict
from relucert.model.settings import Presolve, Settings
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.halving import halve
from relucert.tasks.instance import Instance, hull_of
from relucert.tasks.job import Job, Task, prepare_prover
from relucert.tasks.records import OutcomeRecords
from relucert.tasks.verification import Verification

_SHARE_OF_THE_HULL = 0.1


class Certificate(NamedTuple):
    claim: Property
    told: Told
    outcomes: Mapping[int, Outcome]
    float32: bool = False


@dataclass(frozen=True)
class Problem:
    instance: Instance
    claim: Property
    settings: Settings
    deadline: Deadline
    arithmetic: str

    @property
    def network(self) -> Network:
        return self.instance.network

    @property
    def onnx_path(self) -> str | None:
        return self.instance.onnx_path

    def with_deciding_claim(
        self, runner: Runner, hull: Property | None
    ) -> tuple["Problem", Journal[Outcome]]:
        """The claim whose verdict is the property's, and what was found in choosing it."""

        def tried(claim: Property, share: float) -> tuple[Verdict, Journal[Outcome]]:
            journal = Journal(OutcomeRecords())
            settings = replace(self.settings, timeout=self.settings.timeout * share)
            trial = Problem(
                replace(self.instance, onnx_path=None), claim, settings, self.deadline, "real"
            )
            trial.decide(runner, journal, wants_proof=False)
            return trial.conclusion(journal.results).verdict, journal

        if hull:
            verdict, journal = tried(hull, _SHARE_OF_THE_HULL)
            if verdict is Verdict.PROVED:
                return replace(self, claim=hull), journal
        if self.instance.narrow is not self.instance.wide:
            verdict, journal = tried(self.instance.wide, 1)
            if verdict is not Verdict.REFUTED:
                return self, journal
        return replace(self, claim=self.instance.narrow), Journal(OutcomeRecords())

    def decide(self, runner: Runner, journal: Journal[Outcome], wants_proof: bool) -> Told:
        """Stops at the first witness. Returns what the proofs rest on."""
        indices, known = range(len(self.claim.queries)), journal.results
        if any(each.verdict is Verdict.REFUTED for each in known.values()):
            return Told()
        try:
            job = self.deadline.call(partial(self._job, wants_proof))
            job.drop_stale(journal)
            for index, outcome in self._outcomes(runner, job, known):
                if outcome.verdict is Verdict.REFUTED:
                    journal.add(index, self._in_file_floats(index, outcome))
                    return Told()
                journal.add(index, outcome)
        except UndecidedError as error:
            known.update(dict.fromkeys(indices, Outcome(Verdict.UNKNOWN, reason=str(error))))
            return Told()
        return job.prover.graph.told

    def _outcomes(
        self, runner: Runner, job: Job, known: Mapping[int, Outcome]
    ) -> Iterator[tuple[int, Outcome]]:
        """`known` must get each outcome before the next is asked for."""
        queries = {i: query for i, query in enumerate(self.claim.queries) if i not in known}
        yield from halve(runner, runner.share(job.prover), queries)
        yield from runner.run(job, [index for index in queries if index not in known])

    def _job(self, wants_proof: bool) -> Job:
        prover = prepare_prover(
            self.network, hull_of(self.claim), self.settings, wants_proof=wants_proof
        )
        return Job(prover, [Task(query) for query in self.claim.queries])

    def _in_file_floats(self, index: int, outcome: Outcome) -> Outcome:
        """The same refutation at a point that onnxruntime can be fed, if there is one nearby."""
        if self.onnx_path is None or outcome.witness is None or outcome.outputs is None:
            return outcome
        from relucert.tasks.float32.witnesses import replayable_witness

        query, stated = self.claim.queries[index], self.instance.stated.queries[index]
        with self.deadline.in_force():
            found = outcome.witness, outcome.outputs
            found = replayable_witness(self.network, self.instance.runnable(), query, stated, found)
        return replace(outcome, witness=found[0], outputs=found[1])

    def conclusion(self, outcomes: Mapping[int, Outcome]) -> Verification:
        vacuous = not any(query.cases for query in self.claim.queries)
        found = Verification(Verdict.PROVED, vacuous=vacuous)
        for _, outcome in sorted(outcomes.items()):
            if outcome.witness is not None:
                replays = None
                if self.onnx_path is not None:
                    from relucert.tasks.float32.witnesses import replays_in_runtime

                    replays = replays_in_runtime(
                        self.instance.runnable(), self.instance.stated, outcome.witness
                    )
                found = Verification(Verdict.REFUTED, outcome.witness, outcome.outputs, replays)
                break
            if outcome.verdict is Verdict.UNKNOWN:
                found = Verification(Verdict.UNKNOWN, reason=outcome.reason)
        if found.verdict is Verdict.PROVED and len(outcomes) != len(self.claim.queries):
            raise InternalError("a query was left without an outcome")
        return replace(found, seconds=self.deadline.elapsed, notes=self.instance.notes(self.claim))

    def as_declared(
        self, runner: Runner, real: Verification, wants_proof: bool
    ) -> tuple[Verification, Certificate | None]:
        """The answer in the query's own arithmetic, and its certificate if that is float32."""
        if (
            real.verdict is Verdict.PROVED
            and self.claim is self.instance.narrow is not self.instance.wide
        ):
            reason = "the answer depends on a logarithm beyond the 128 bits that enclose it"
            real = replace(real, verdict=Verdict.UNKNOWN, reason=reason)
        file = self.instance.file
        is_vacuous = real.vacuous and not (file and file.computing_line)
        if self.arithmetic == "real" or real.verdict is Verdict.UNKNOWN or is_vacuous:
            return replace(real, arithmetic=self.arithmetic), None
        from relucert.tasks.float32.declared import decide_as_declared, replayed_in_order

        certificate = None

        def with_rounding(queries: Sequence[Query]) -> Outcome | None:
            nonlocal certificate
            claim, outcomes = replace(self.claim, queries=tuple(queries)), {}
            settings = replace(self.settings, float32=True, presolve=Presolve.AUTO)
            problem = replace(self, claim=claim, settings=settings)
            job = self.deadline.call(partial(problem._job, wants_proof))
            for index, outcome in runner.run(job, range(len(queries))):
                if outcome.verdict is not Verdict.PROVED:
                    return outcome
                outcomes[index] = outcome
            certificate = Certificate(claim, job.prover.graph.told, outcomes, float32=True)
            return None

        with self.deadline.in_force():
            found = decide_as_declared(self.arithmetic, self.instance, real.witness, with_rounding)
        if wants_proof and (met := replayed_in_order(self.instance, found)):
            certificate = Certificate(self.instance.stated, Told(), met, float32=True)
        notes = self.instance.notes(certificate.claim) if certificate else real.notes
        declared = Verification(
            found.verdict,
            found.witness,
            found.outputs,
            found.witness is not None or None,
            found.reason,
            self.deadline.elapsed,
            arithmetic=self.arithmetic,
            notes=notes,
        )
        return declared, certificate
