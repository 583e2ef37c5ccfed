"""`robust_radii`: each sample's largest robust radius, exactly."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relucert.formats.data.labels import match_labels
from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.data.npz import save_data
from relucert.formats.network.loading import load_classifier
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.radii import Radii
from relucert.model.rationals import ZERO
from relucert.model.settings import DEFAULT_TIMEOUT, Presolve
from relucert.plugins import construction_name
from relucert.runner.running import Runner
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import DEFAULT_CONSTRUCTION, DEFAULT_RADIUS, build
from relucert.tasks.radius.job import RadiusJob
from relucert.tasks.radius.proof import write_radius_proof
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings, preparation


def robust_radii(
    data: DataSource,
    *,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = None,
    jobs: int | None = None,
    timeout: float | None = None,
    out: str | Path | None = None,
    progress: bool = False,
    command: Sequence[str] = (),
) -> Radii:
    """The radii of a construction's network (`robust` by default), or of the given network.

    `radius` is the one that the construction is built for, 99% of λ/2 by default. The other
    arguments are those of `certify`; `timeout` is for each sample.
    """
    clock = Deadline()
    settings = checked_settings(
        "z3", Presolve.AUTO, DEFAULT_TIMEOUT if timeout is None else timeout
    )
    samples = load_data(data)
    indices, isolated = range(len(samples)), timeout is not None
    with Runner(jobs, isolated=isolated, queries=len(samples), progress=progress) as runner:
        preparing = preparation(timeout, len(samples))
        model, source = preparing.call(
            partial(_subject, samples, construction, network, radius, progress)
        )
        problem = BallProblem(model, samples, ZERO, settings)
        identity = {"command": "radius", "network": model.digest, "data": samples.digest}
        journal = runner.journal(out, identity, OutcomeRecords())
        if out is not None:
            store_network(model, network, Path(out))
            save_data(samples, Path(out) / "data.npz")
        job = preparing.call(partial(RadiusJob.of, problem, progress))
        runner.finish(job, indices, "finding radii", journal, settings.timeout)
        balls = tuple(job.result(index, journal.results[index]) for index in indices)
        if out is not None:
            balls = write_radius_proof(problem, balls, job.terrain.dense, runner, Path(out))
    return Radii(samples, model, source, balls, clock.elapsed, tuple(command))


def _subject(
    data: DataSet,
    construction: object,
    network: Network | str | Path | None,
    radius: object,
    progress: bool,
) -> tuple[Network, str]:
    """The network and its name."""
    if network is None:
        chosen = DEFAULT_CONSTRUCTION if construction is None else construction
        built_for = DEFAULT_RADIUS if radius is None else radius
        return build(
            data, construction=chosen, radius=built_for, progress=progress
        ), construction_name(chosen)
    if construction is not None:
        raise InputError("give a construction or a network, not both")
    if radius is not None:
        raise InputError("--radius is what a construction is built for; drop it with --network")
    model = load_classifier(network)
    match_labels(data, model)
    return model, "network" if isinstance(network, Network) else Path(network).name
