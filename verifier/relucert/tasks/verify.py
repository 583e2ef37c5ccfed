"""`verify`: decide a property of any network."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from relucert.formats.files import writing
from relucert.formats.proof import Rewrites, property_entries, write_proof
from relucert.formats.property_json import save_property
from relucert.model.deadline import Deadline, Timeout
from relucert.model.display import Result
from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Point, Property, Query
from relucert.model.results import Verdict
from relucert.model.settings import Presolve, Settings
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.instance import Instance, load_instance, read_property
from relucert.tasks.job import Job, Task, prepare_prover
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings

DEFAULT_SECONDS = 300.0
_SHARE_OF_THE_HULL = 0.1


@dataclass(frozen=True)
class Verification(Result):
    """Proved: no point meets the assertions (`unsat`). Refuted: the witness does (`sat`)."""

    verdict: Verdict
    witness: Point | None = None
    #: The exact outputs at the witness.
    outputs: Point | None = None
    #: Whether the witness also meets the assertions in onnxruntime. None if that was not tried.
    replays_in_onnxruntime: bool | None = None
    reason: str | None = None
    seconds: float = 0.0
    #: The assertions contradict each other on their own, so `unsat` says nothing of the network.
    vacuous: bool = False
    #: "real", or the float type that the query declares. Then `outputs` are onnxruntime's.
    arithmetic: str = "real"
    #: How the network and the property that were decided differ from the files.
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        """The first line of a VNN-COMP result file."""
        if self.verdict is Verdict.UNKNOWN:
            return "timeout" if (self.reason or "").startswith("timed out") else "unknown"
        return "unsat" if self.verdict is Verdict.PROVED else "sat"

    def document(self) -> dict[str, object]:
        return {
            "format": "relucert-verification",
            "version": 1,
            "verdict": self.verdict,
            "status": self.status,
            "witness": self.witness and list(map(str, self.witness)),
            "outputs": self.outputs and list(map(str, self.outputs)),
            "replays_in_onnxruntime": self.replays_in_onnxruntime,
            "reason": self.reason,
            "vacuous": self.vacuous,
            "arithmetic": self.arithmetic,
            "notes": list(self.notes),
            "seconds": self.seconds,
        }


def verify(
    network: Network | str | Path,
    property: Property | str | Path,
    *,
    backend: str = "z3",
    encoding: str | None = None,
    presolve: str = "auto",
    jobs: int | None = None,
    timeout: Timeout = None,
    out: str | Path | None = None,
    result: str | Path | None = None,
) -> Verification:
    """Decide a property, given as a VNN-LIB file, a property.json or a Property.

    `timeout` is for the whole call; with one, the work runs in processes that are killed at its
    end. `out` gets the certificate, and `result` the competition's result file.
    """
    if result is not None and Path(result).is_file():
        inputs = [Path(each) for each in (network, property) if isinstance(each, str | Path)]
        if any(each.exists() and each.samefile(result) for each in inputs):
            raise InputError(f"{result} is an input; give --result another name")
        # However this call ends, an earlier one's answer must not pass for its own.
        _write_text(result, "unknown\n")
    try:
        deadline = Deadline.of(DEFAULT_SECONDS if timeout is None else timeout)
        with Runner(jobs, isolated=timeout is not None, deadline=deadline) as runner:
            settings = checked_settings(backend, presolve, deadline.seconds, encoding=encoding)
            instance, found = _answer(network, property, settings, runner, timeout is not None, out)
    except Exception:
        with suppress(InputError):
            _write_text(result, "error\n")
        raise
    if result is not None:
        answer = found.status, found.witness, found.outputs, found.arithmetic == "real"
        _write_text(result, instance.result_text(*answer) if instance else f"{found.status}\n")
    return found


def _write_text(path: str | Path | None, text: str) -> None:
    if path is not None:
        with writing(Path(path)) as stream:
            stream.write(text.encode())


def _answer(
    network: Network | str | Path,
    source: Property | str | Path,
    settings: Settings,
    runner: Runner,
    isolated: bool,
    out: str | Path | None,
) -> tuple[Instance | None, Verification]:
    deadline = runner.deadline
    try:
        stated, file = deadline.call(partial(read_property, source))
        if isolated:
            runner.start_workers(len(stated.queries))
        instance = deadline.call(partial(load_instance, network, stated, file))
        hull = deadline.call(instance.hull)
    except UndecidedError as error:
        return None, Verification(Verdict.UNKNOWN, reason=str(error), seconds=deadline.elapsed)
    declared = " and ".join(sorted(file.element_types - {"real"})) if file else ""
    problem = _Problem(instance, instance.wide, settings, deadline, declared or "real")
    problem, journal = problem.with_deciding_claim(runner, hull)
    if out is not None:
        return instance, _verify_into(Path(out), problem, runner, network)
    problem.decide(runner, journal, wants_proof=False)
    return instance, problem.as_declared(runner, problem.conclusion(journal.results))


@dataclass(frozen=True)
class _Problem:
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
    ) -> tuple["_Problem", Journal[Outcome]]:
        """The claim whose verdict is the property's, and what was found in choosing it."""

        def tried(claim: Property, share: float) -> tuple[Verdict, Journal[Outcome]]:
            journal = Journal(OutcomeRecords())
            settings = replace(self.settings, timeout=self.settings.timeout * share)
            trial = _Problem(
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

    def decide(self, runner: Runner, journal: Journal[Outcome], wants_proof: bool) -> Rewrites:
        """Stops at the first witness. Returns the rewrites that the proofs rest on."""
        indices, known = range(len(self.claim.queries)), journal.results
        if any(each.verdict is Verdict.REFUTED for each in known.values()):
            return {}
        try:
            job = self.deadline.call(partial(self._job, wants_proof))
            job.drop_stale(journal)
            for index, outcome in runner.run(job, [i for i in indices if i not in known]):
                if outcome.verdict is Verdict.REFUTED:
                    journal.add(index, self._in_file_floats(index, outcome))
                    return {}
                journal.add(index, outcome)
        except UndecidedError as error:
            known.update(dict.fromkeys(indices, Outcome(Verdict.UNKNOWN, reason=str(error))))
            return {}
        return job.prover.graph.rewrites

    @property
    def hull(self) -> Box:
        return Box.hull([query.box for query in self.claim.queries])

    def _job(self, wants_proof: bool) -> Job:
        prover = prepare_prover(self.network, self.hull, self.settings, wants_proof=wants_proof)
        return Job(prover, [Task(query) for query in self.claim.queries])

    def _in_file_floats(self, index: int, outcome: Outcome) -> Outcome:
        """The same refutation at a point that onnxruntime can be fed, if there is one nearby."""
        if self.onnx_path is None or outcome.witness is None:
            return outcome
        from relucert.tasks.float32.witnesses import replayable_witness

        query, stated = self.claim.queries[index], self.instance.stated.queries[index]
        with self.deadline.in_force():
            point = replayable_witness(
                self.network, self.instance.runnable(), query, stated, outcome.witness
            )
        if point is None:
            return outcome
        return replace(outcome, witness=point, outputs=self.network.evaluate(point))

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

    def as_declared(self, runner: Runner, real: Verification) -> Verification:
        """The answer in the query's own arithmetic, given the one over the reals."""
        if (
            real.verdict is Verdict.PROVED
            and self.claim is self.instance.narrow is not self.instance.wide
        ):
            reason = "the answer depends on a logarithm beyond the 128 bits that enclose it"
            real = replace(real, verdict=Verdict.UNKNOWN, reason=reason)
        if self.arithmetic == "real" or real.verdict is Verdict.UNKNOWN or real.vacuous:
            return replace(real, arithmetic=self.arithmetic)
        from relucert.tasks.float32.declared import decide_as_declared

        def with_rounding(queries: Sequence[Query]) -> Iterator[Outcome]:
            claim = replace(self.claim, queries=tuple(queries))
            settings = replace(self.settings, float32=True, presolve=Presolve.AUTO)
            problem = replace(self, claim=claim, settings=settings)
            job = self.deadline.call(partial(problem._job, wants_proof=False))
            return (outcome for _, outcome in runner.run(job, range(len(queries))))

        with self.deadline.in_force():
            found = decide_as_declared(self.arithmetic, self.instance, real.witness, with_rounding)
        return Verification(
            found.verdict,
            found.witness,
            found.outputs,
            found.witness is not None or None,
            found.reason,
            self.deadline.elapsed,
            arithmetic=self.arithmetic,
            notes=real.notes,
        )


def _verify_into(folder: Path, problem: _Problem, runner: Runner, source: object) -> Verification:
    identity = {
        "command": "verify",
        "network": problem.network.digest,
        "property": problem.claim.digest,
        **problem.settings.solver_choice,
        "presolve": problem.settings.presolve,
    }
    journal = runner.journal(folder, identity, OutcomeRecords())
    store_network(problem.network, source, folder)
    save_property(problem.claim, folder / "property.json")
    rewrites = problem.decide(runner, journal, wants_proof=True)
    real, outcomes = problem.conclusion(journal.results), journal.results
    found = problem.as_declared(runner, real)
    if (found.verdict, found.witness) != (real.verdict, real.witness):
        reason = f"a certificate covers the reals, and the answer in {found.arithmetic} differs"
        reason = str(found.reason) if found.arithmetic == "real" else reason
        outcomes = dict.fromkeys(outcomes, Outcome(Verdict.UNKNOWN, reason=reason))
    write_proof(folder, {"claim": "property"}, problem.hull, rewrites, property_entries(outcomes))
    _write_text(folder / "report.json", json.dumps(found.document(), indent=1))
    return found
