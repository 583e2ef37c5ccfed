"""`verify`: decide a property of any network."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from relucert.formats.files import writing
from relucert.formats.proof import property_entries, write_proof
from relucert.formats.property_json import save_property
from relucert.model.deadline import Deadline, Timeout
from relucert.model.errors import InputError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Property
from relucert.model.results import Verdict
from relucert.model.settings import Settings
from relucert.runner.running import Runner
from relucert.tasks.instance import Instance, hull_of, load_instance, read_property
from relucert.tasks.problem import Certificate, Problem
from relucert.tasks.records import OutcomeRecords, store_network, store_report
from relucert.tasks.settings import checked_settings
from relucert.tasks.verification import Verification

DEFAULT_SECONDS = 300.0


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

    `timeout` is for the whole call; with one, solvers run in processes that are killed at its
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
        with Runner(jobs, isolated=timeout is not None, queries=0, deadline=deadline) as runner:
            settings = checked_settings(backend, presolve, deadline.seconds, encoding=encoding)
            instance, found = _answer(network, property, settings, runner, out)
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
    out: str | Path | None,
) -> tuple[Instance | None, Verification]:
    deadline = runner.deadline
    try:
        stated, file = deadline.call(partial(read_property, source))
        instance = deadline.call(partial(load_instance, network, stated, file))
        hull = deadline.call(instance.hull)
    except UndecidedError as error:
        return None, Verification(Verdict.UNKNOWN, reason=str(error), seconds=deadline.elapsed)
    declared = " and ".join(sorted(file.element_types - {"real"})) if file else ""
    problem = Problem(instance, instance.wide, settings, deadline, declared or "real")
    problem, journal = problem.with_deciding_claim(runner, hull)
    if out is not None:
        return instance, _verify_into(Path(out), problem, runner, network)
    problem.decide(runner, journal, wants_proof=False)
    real = problem.conclusion(journal.results)
    return instance, problem.as_declared(runner, real, wants_proof=False)[0]


def _verify_into(folder: Path, problem: Problem, runner: Runner, source: object) -> Verification:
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
    told = problem.decide(runner, journal, wants_proof=True)
    real, outcomes = problem.conclusion(journal.results), journal.results
    found, certificate = problem.as_declared(runner, real, wants_proof=True)
    if certificate:
        save_property(certificate.claim, folder / "property.json")
    elif (found.verdict, found.witness) != (real.verdict, real.witness):
        reason = f"a certificate covers the reals, and the answer in {found.arithmetic} differs"
        reason = str(found.reason) if found.arithmetic == "real" else reason
        outcomes = dict.fromkeys(outcomes, Outcome(Verdict.UNKNOWN, reason=reason))
    claim, told, entries, float32 = certificate or Certificate(problem.claim, told, outcomes)
    header = {"claim": "property", "float32": float32 or None}
    write_proof(folder, header, hull_of(claim), told, property_entries(entries))
    store_report(found.document(), folder)
    return found
