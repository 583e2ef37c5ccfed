"""`verify`: decide a property of any network."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from relucert.formats.files import writing
from relucert.formats.network.loading import load_network
from relucert.formats.proof import write_property_proof
from relucert.formats.property_json import load_property, save_property
from relucert.formats.vnnlib import VnnlibFile, match_tensors, read_vnnlib, result_text
from relucert.model.deadline import Deadline, Timeout
from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Point, Property, Query
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict
from relucert.model.settings import Presolve, Settings
from relucert.presolve.flatten import flatten
from relucert.prover.attempt import Task
from relucert.prover.toolkit import Toolkit
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.job import Job
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings

DEFAULT_SECONDS = 300.0


@dataclass(frozen=True)
class Verification:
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
            file, found = _answer(network, property, settings, runner, timeout is not None, out)
    except Exception:
        with suppress(InputError):
            _write_text(result, "error\n")
        raise
    if result is not None:
        _write_text(result, _result_text(file, found))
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
) -> tuple[VnnlibFile | None, Verification]:
    deadline = runner.deadline
    is_onnx = not isinstance(network, Network) and Path(network).suffix.lower() == ".onnx"
    try:
        claim, file = deadline.call(partial(_read_property, source))
        if not claim.queries:
            # The bounds on the inputs contradict each other, which leaves no case to meet.
            origin = (ZERO,) * claim.inputs
            claim = replace(claim, queries=(Query(Box(origin, origin), ()),))
        if isolated:
            runner.start_workers(len(claim.queries))
        model = deadline.call(partial(_read_network, network, is_onnx, claim))
        if is_onnx and file is not None:
            deadline.call(partial(_match_tensors, file, Path(str(network))))
    except UndecidedError as error:
        return None, Verification(Verdict.UNKNOWN, reason=str(error), seconds=deadline.elapsed)
    declared = " and ".join(sorted(file.element_types - {"real"})) if file else ""
    onnx_path = str(network) if is_onnx else None
    problem = _Problem(model, claim, settings, onnx_path, deadline, declared or "real")
    if out is not None:
        return file, _verify_into(Path(out), problem, runner, network)
    journal = Journal(OutcomeRecords())
    problem.decide(runner, journal, wants_proof=False)
    return file, problem.as_declared(runner, problem.conclusion(journal.results))


def _read_property(source: Property | str | Path) -> tuple[Property, VnnlibFile | None]:
    if isinstance(source, Property):
        return source, None
    if Path(source).suffix.lower() == ".json":
        return load_property(source), None
    file = read_vnnlib(source)
    return file.property, file


def _result_text(file: VnnlibFile | None, found: Verification) -> str:
    if file is None:
        return f"{found.status}\n"
    return result_text(file, found.status, found.witness, found.outputs)


def _match_tensors(file: VnnlibFile, onnx_path: Path) -> None:
    from relucert.formats.onnx.loading import declared_shapes

    if file.version != "1.0":
        inputs, outputs = declared_shapes(onnx_path)
        match_tensors(file.inputs, inputs, "input")
        match_tensors(file.outputs, outputs, "output")


def _read_network(source: Network | str | Path, is_onnx: bool, claim: Property) -> Network:
    if is_onnx and not isinstance(source, Network):
        from relucert.formats.onnx import read_onnx

        network = read_onnx(source, classifier=False)
    else:
        network = load_network(source)
    if (network.inputs, network.outputs) != (claim.inputs, claim.outputs):
        raise InputError(
            f"the property has {claim.inputs} inputs and {claim.outputs} outputs, but the network "
            f"has {network.inputs} and {network.outputs}"
        )
    return network


@dataclass(frozen=True)
class _Problem:
    network: Network
    claim: Property
    settings: Settings
    onnx_path: str | None
    deadline: Deadline
    arithmetic: str

    def decide(self, runner: Runner, journal: Journal[Outcome], wants_proof: bool) -> None:
        """Stops at the first witness."""
        queries, known = self.claim.queries, journal.results
        pending = [index for index in range(len(queries)) if index not in known]
        if not pending or any(each.verdict is Verdict.REFUTED for each in known.values()):
            return
        try:
            job = self.deadline.call(partial(self._job, wants_proof))
            for index, outcome in runner.run(job, pending):
                if outcome.verdict is Verdict.REFUTED:
                    journal.add(index, self._in_file_floats(queries[index], outcome))
                    return
                journal.add(index, outcome)
        except UndecidedError as error:
            for index in pending:
                known.setdefault(index, Outcome(Verdict.UNKNOWN, reason=str(error)))

    def _job(self, wants_proof: bool) -> Job:
        if not all(query.box.is_bounded for query in self.claim.queries):
            raise UndecidedError("an input has no lower or no upper bound")
        graph = None
        if wants_proof or self.settings.presolve is not Presolve.NONE:
            hull = Box.hull([query.box for query in self.claim.queries])
            graph = flatten(
                self.network, hull, float32=self.settings.float32, tick=self.deadline.check
            )
        tools = Toolkit(self.network, self.settings, wants_proof, graph)
        return Job.planned(tools, [Task(query) for query in self.claim.queries])

    def _in_file_floats(self, query: Query, outcome: Outcome) -> Outcome:
        """The same refutation at a point that onnxruntime can be fed, if there is one nearby."""
        if self.onnx_path is None or outcome.witness is None:
            return outcome
        from relucert.tasks.float32.witnesses import replayable_witness

        with self.deadline.in_force():
            point = replayable_witness(self.network, self.onnx_path, query, outcome.witness)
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

                    replays = replays_in_runtime(self.onnx_path, self.claim, outcome.witness)
                found = Verification(Verdict.REFUTED, outcome.witness, outcome.outputs, replays)
                break
            if outcome.verdict is Verdict.UNKNOWN:
                found = Verification(Verdict.UNKNOWN, reason=outcome.reason)
        if found.verdict is Verdict.PROVED and len(outcomes) != len(self.claim.queries):
            raise InternalError("a query was left without an outcome")
        return replace(found, seconds=self.deadline.elapsed)

    def as_declared(self, runner: Runner, real: Verification) -> Verification:
        """The answer in the query's own arithmetic, given the one over the reals."""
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
            found = decide_as_declared(
                self.arithmetic, self.onnx_path, self.claim, real.witness, with_rounding
            )
        return Verification(
            found.verdict,
            found.witness,
            found.outputs,
            found.witness is not None or None,
            found.reason,
            self.deadline.elapsed,
            arithmetic=self.arithmetic,
        )


def _verify_into(folder: Path, problem: _Problem, runner: Runner, source: object) -> Verification:
    identity = {
        "command": "verify",
        "network": problem.network.digest,
        "property": hashlib.sha256(repr(problem.claim).encode()).hexdigest(),
        **problem.settings.solver_choice,
        "presolve": problem.settings.presolve,
    }
    journal = runner.journal(folder, identity, OutcomeRecords())
    store_network(problem.network, source, folder)
    save_property(problem.claim, folder / "property.json")
    problem.decide(runner, journal, wants_proof=True)
    real, outcomes = problem.conclusion(journal.results), journal.results
    found = problem.as_declared(runner, real)
    if (found.verdict, found.witness) != (real.verdict, real.witness):
        reason = f"a certificate covers the reals, and the answer in {found.arithmetic} differs"
        outcomes = dict.fromkeys(outcomes, Outcome(Verdict.UNKNOWN, reason=reason))
    write_property_proof(folder, outcomes)
    _write_text(folder / "report.json", json.dumps(found.document(), indent=1))
    return found
