"""`robust_radii`: each sample's largest robust radius, or the certified accuracy at given radii."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.data.labels import as_items
from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.data.npz import save_data
from relucert.formats.files import located
from relucert.formats.proof import Fields, Told, write_proof
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.radii import Radii, SampleRadius
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict
from relucert.model.settings import DEFAULT_TIMEOUT, Presolve
from relucert.prover.margin import shortened
from relucert.runner.folder import Journal
from relucert.runner.running import Runner
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import DEFAULT_RADIUS, Subject, given_radius, is_every_radius
from relucert.tasks.radius.job import RadiusJob
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings, preparation
from relucert.tasks.space import Clip, Scale, checked_space

NOT_BUILT = "--radius is what a construction is built for; drop it with --network, or use --at"

_JUST_UNDER = mpq(9999, 10000)


def robust_radii(
    data: DataSource,
    *,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = None,
    at: Sequence[object] | object = (),
    clip: Clip = None,
    scale: Scale = None,
    jobs: int | None = None,
    timeout: float | None = None,
    out: str | Path | None = None,
    progress: bool = False,
    command: Sequence[str] = (),
) -> Radii:
    """The radii of a construction's network (`robust` by default), or of the given network.

    `radius` is the one that the construction is built for, 99% of λ/2 by default. With `at`, only
    the closed balls of those radii are decided. The other arguments are those of `certify`;
    `timeout` is for each sample.
    """
    clock = Deadline()
    limit = DEFAULT_TIMEOUT if timeout is None else timeout
    settings = checked_settings("z3", Presolve.AUTO, limit)
    if network is not None and construction is None and radius is not None:
        raise InputError(NOT_BUILT)
    if radius is None:
        # A given network needs no λ.
        radius = DEFAULT_RADIUS if network is None else ZERO
    samples = load_data(data)
    preparing = preparation(timeout, len(samples))
    space = checked_space(samples, clip, scale)
    with located("--at"):
        if any(map(is_every_radius, as_items(at))):
            raise InputError("give a number or a share; the exact radii answer for all at once")
        asked = tuple(dict.fromkeys(given_radius(r, space.scaled(samples)) for r in as_items(at)))
    isolated = timeout is not None
    with Runner(jobs, isolated=isolated, queries=len(samples), progress=progress) as runner:
        subject = Subject.of(samples, space, construction, network, radius, progress, preparing)
        model = subject.network
        problem = BallProblem(model, samples, max(asked, default=math.inf), settings, space=space)
        question = space.fields | ({"at": list(map(str, asked))} if asked else {})
        identity = {"command": "radius", "network": model.digest, "data": samples.digest}
        journal = runner.journal(out, identity | question, OutcomeRecords())
        if out is not None:
            store_network(model, network, Path(out))
            save_data(samples, Path(out) / "data.npz")
        told = _search(problem, asked, runner, journal, preparing, out is not None)
        outcomes = [journal.results[index] for index in range(len(samples))]
        balls = tuple(_result(problem, index, each) for index, each in enumerate(outcomes))
        if out is not None:
            # A folder of version 1 stated its balls there.
            (Path(out) / "property.json").unlink(missing_ok=True)
            closest = space.separation(samples)
            claim = {"claim": "radii", **question, "separation": closest and closest.distance}
            entries = dict(enumerate(map(_entry, balls, outcomes)))
            write_proof(Path(out), claim, problem.hull, told, entries)
    found = Radii(
        samples, model, subject.source, balls, clock.elapsed, tuple(command), space, asked
    )
    return replace(found, source_sha256=subject.source_sha256)


def _search(
    problem: BallProblem,
    at: tuple[mpq, ...],
    runner: Runner,
    journal: Journal[Outcome],
    preparing: Deadline,
    wants_proof: bool,
) -> Told:
    """Gives the journal an outcome for every sample."""
    indices = range(len(problem.data))
    try:
        prover = preparing.call(partial(problem.job, wants_proof, runner.progress)).prover
    except UndecidedError as error:
        journal.results = dict.fromkeys(indices, Outcome(Verdict.UNKNOWN, reason=str(error)))
        return Told()
    # Version 1 kept no proof with a radius. Its witness still saves the search.
    earlier = {index: each.witness for index, each in journal.results.items() if each.witness}
    journal.forget(lambda each: each.graph != prover.graph.fingerprint)
    job = RadiusJob(prover, problem, at, earlier)
    runner.finish(
        job, indices, "deciding balls" if at else "finding radii", journal, problem.settings.timeout
    )
    return prover.graph.told


def _result(problem: BallProblem, index: int, outcome: Outcome) -> SampleRadius:
    nearest, is_cleared = outcome.worst_point, outcome.closed_by is not None
    ball = SampleRadius(
        index,
        problem.data.label(index),
        outcome.margin if is_cleared else ZERO,
        nearest and problem.space.distance(nearest, problem.data.point(index)),
        nearest,
        outcome.witness,
        problem.result(index, outcome).found_label,
        outcome.reason,
        outcome.seconds,
    )
    ball = replace(ball, closed=is_cleared and ball.lower is not None and not ball.attained)
    if not (outcome.steps and ball.lower):
        return ball
    return replace(
        ball, certified=ball.lower if ball.closed else shortened(_JUST_UNDER * ball.lower)
    )


def _entry(ball: SampleRadius, outcome: Outcome) -> Fields:
    upper = {
        "witness": ball.witness,
        "nearest": ball.nearest if ball.nearest != ball.witness else None,
    }
    if not outcome.steps:
        return upper
    lower = "inf" if ball.lower is None else ball.lower
    return {"lower": lower, "closed": ball.closed or None, "steps": outcome.steps, **upper}
