"""Lemma A.7: the proof that a network computes the ℓ∞ norm on all of Rⁿ."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from relucert.formats.network.loading import load_network
from relucert.formats.proof import Told, property_entries, write_proof
from relucert.model.deadline import Deadline, Timeout
from relucert.model.errors import InputError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.rationals import ONE, ZERO
from relucert.model.results import Verdict
from relucert.model.settings import Settings
from relucert.plugins import load_solver
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.job import Job, Task, prepare_prover
from relucert.tasks.records import OutcomeRecords, store_network, store_report
from relucert.tasks.settings import checked_settings
from relucert.tasks.verification import Verification
from relucert.tasks.verify import DEFAULT_SECONDS, verify


def prove_linf_norm(
    network: Network | str | Path,
    *,
    backend: str = "z3",
    encoding: str | None = None,
    presolve: str | None = None,
    jobs: int | None = None,
    timeout: Timeout = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Verification:
    """Proved: F(x) = ‖x‖∞ for every x. Refuted: not at the witness. Options are as in `verify`."""
    deadline = Deadline.of(DEFAULT_SECONDS if timeout is None else timeout)
    settings = checked_settings(backend, presolve or "auto", deadline.seconds, encoding=encoding)
    try:
        model = deadline.call(partial(load_network, network))
    except UndecidedError as error:
        return Verification(Verdict.UNKNOWN, reason=str(error), seconds=deadline.elapsed)
    if model.outputs != 1:
        raise InputError(f"a norm has one output, but the network has {model.outputs}")
    n = model.inputs
    cube, everywhere = Box.ball((ZERO,) * n, ONE), Box.everywhere(n)
    if out and Path(out, "property.json").exists() and not any(x.bias.any() for x in model.layers):
        # The first release's folders hold a run on the cube. With no bias, both sides scale alike.
        claim = Property(n, 1, tuple(_differs_from_norm(cube)))
        again = partial(verify, backend=backend, encoding=encoding, presolve=presolve or "full")
        return again(model, claim, jobs=jobs, timeout=timeout and deadline, out=out)
    with Runner(jobs, isolated=timeout is not None, deadline=deadline, progress=progress) as runner:
        identity = {"command": "norm", "network": model.digest, "presolve": settings.presolve}
        journal = runner.journal(out, identity | settings.solver_choice, OutcomeRecords())
        decide = partial(_decide, runner, model)
        told = Told()
        on_cube = Journal(OutcomeRecords())
        formula = load_solver(backend, encoding).encoding
        if formula is None or formula.is_milp:
            # This solver needs finite bounds. What it proves on the cube, the core extends.
            decide(cube, settings, on_cube, False)
            settings = Settings(timeout=settings.timeout)
        outcomes = {i: o for i, o in on_cube.results.items() if o.verdict is not Verdict.PROVED}
        if not outcomes:
            told = decide(everywhere, settings, journal, out is not None)
            outcomes = journal.results
        found = _conclusion(outcomes, deadline)
        if out is not None:
            store_network(model, network, Path(out))
            hole = Outcome(Verdict.UNKNOWN, reason=found.reason)
            entries = property_entries({i: outcomes.get(i, hole) for i in range(2 * n + 1)})
            write_proof(Path(out), {"claim": "norm"}, everywhere, told, entries)
            store_report(found.document(), Path(out))
    return found


def _differs_from_norm(box: Box) -> list[Query]:
    """F is below one of the ±x_j, or above all of them."""
    sides = [(j, sign) for j in range(len(box.lower)) for sign in (ONE, -ONE)]
    below = [(Constraint({0: ONE}, {j: -sign}, strict=True),) for j, sign in sides]
    above = tuple(Constraint({0: -ONE}, {j: sign}, strict=True) for j, sign in sides)
    return [Query(box, (case,)) for case in (*below, above)]


def _decide(
    runner: Runner,
    network: Network,
    box: Box,
    settings: Settings,
    journal: Journal[Outcome],
    wants_proof: bool,
) -> Told:
    """Gives the journal every query's outcome, or a witness."""
    tasks = list(map(Task, _differs_from_norm(box)))
    try:
        prepare = partial(prepare_prover, network, box, settings, wants_proof=wants_proof)
        job = Job(runner.deadline.call(prepare), tasks)
    except UndecidedError as error:
        unknown = Outcome(Verdict.UNKNOWN, reason=str(error))
        journal.results = dict.fromkeys(range(len(tasks)), unknown)
        return Told()
    job.drop_stale(journal)
    for _, outcome in runner.run(job, range(len(tasks)), "proving", journal=journal):
        if outcome.verdict is Verdict.REFUTED:
            break
    return job.prover.graph.told


def _conclusion(outcomes: Mapping[int, Outcome], deadline: Deadline) -> Verification:
    gravity = Verdict.REFUTED, Verdict.UNKNOWN, Verdict.PROVED
    _, worst = min(outcomes.items(), key=lambda item: (gravity.index(item[1].verdict), item[0]))
    return Verification(
        worst.verdict, worst.witness, worst.outputs, reason=worst.reason, seconds=deadline.elapsed
    )
