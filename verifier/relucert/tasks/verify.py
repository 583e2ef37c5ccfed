"""`verify`: decide a property of any network."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from relucert.formats.files import writing
from relucert.formats.network.loading import load_network
from relucert.formats.proof import write_property_proof
from relucert.formats.property_json import load_property, save_property
from relucert.formats.vnnlib import VnnlibFile, match_tensors, read_vnnlib, result_text
from relucert.model.deadline import Deadline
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
    timeout: float | None = None,
    out: str | Path | None = None,
    result: str | Path | None = None,
) -> Verification:
    """Decide a property, given as a VNN-LIB file, a property.json or a Property.

    `timeout` is for the whole call; with one, the work runs in processes that are killed at its
    end. `out` gets the certificate, and `result` the competition's result file.
    """
    deadline = Deadline(DEFAULT_SECONDS if timeout is None else timeout)
    settings = checked_settings(backend, presolve, deadline.seconds, encoding=encoding)
    claim, file = _read_property(property)
    if not claim.queries:
        # The bounds on the inputs contradict each other, which leaves no case to meet.
        origin = (ZERO,) * claim.inputs
        claim = replace(claim, queries=(Query(Box(origin, origin), ()),))
    with Runner(
        jobs, isolated=timeout is not None, queries=len(claim.queries), deadline=deadline
    ) as runner:
        is_onnx = not isinstance(network, Network) and Path(network).suffix.lower() == ".onnx"
        model = _read_network(network, is_onnx, claim)
        if is_onnx and file is not None:
            _match_tensors(file, Path(str(network)))
        problem = _Problem(model, claim, settings, str(network) if is_onnx else None, deadline)
        if out is None:
            journal = Journal(OutcomeRecords())
            problem.decide(runner, journal, wants_proof=False)
            found = problem.conclusion(journal.results)
        else:
            found = _verify_into(Path(out), problem, runner, network)
    if result is not None:
        with writing(Path(result)) as stream:
            stream.write(_result_text(file, found).encode())
    return found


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

    def decide(self, runner: Runner, journal: Journal[Outcome], wants_proof: bool) -> None:
        """Stops at the first witness."""
        queries, known = self.claim.queries, journal.results
        pending = [index for index in range(len(queries)) if index not in known]
        if not pending or any(each.verdict is Verdict.REFUTED for each in known.values()):
            return
        try:
            for index, outcome in runner.run(self._job(wants_proof), pending):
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
            graph = flatten(self.network, hull, tick=self.deadline.check)
        tools = Toolkit(self.network, self.settings, wants_proof, graph)
        return Job.planned(tools, [Task(query) for query in self.claim.queries])

    def _in_file_floats(self, query: Query, outcome: Outcome) -> Outcome:
        """The same refutation at a point that onnxruntime can be fed, if there is one nearby."""
        if self.onnx_path is None or outcome.witness is None:
            return outcome
        from relucert.tasks.float32.witnesses import replayable_witness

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
    write_property_proof(folder, journal.results)
    found = problem.conclusion(journal.results)
    with writing(folder / "report.json") as stream:
        stream.write(json.dumps(found.document(), indent=1).encode())
    return found
