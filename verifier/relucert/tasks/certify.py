"""`certify`: prove the label on every sample's ball."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from relucert.builder.construction import Promise
from relucert.formats.data.labels import match_labels
from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.data.npz import save_data
from relucert.formats.network.loading import file_kind, load_classifier
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.float_weights import round_weights
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.results import Run, Verdict
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.plugins import construction_name, load_construction
from relucert.runner.running import Runner
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import (
    DEFAULT_CONSTRUCTION,
    DEFAULT_RADIUS,
    check_promise,
    construct,
    resolve_radius,
)
from relucert.tasks.float32.largest_radius import largest_float32_radius
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings, preparation


def certify(
    data: DataSource,
    *,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = DEFAULT_RADIUS,
    backend: str = "z3",
    encoding: str | None = None,
    presolve: str = "auto",
    exact_margin: bool = False,
    float32: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    out: str | Path | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    command: Sequence[str] = (),
) -> Run:
    """Certify a construction's network (`robust` by default), or the given network.

    `data` is anything that `load_data` takes, such as (X, y). With a `timeout`, every ball runs in
    a worker process that is killed when it overruns. Without one, a short run stays in this process
    and asks its solvers to stop after 60 s a ball. `out` gets the certificate and the reports, and
    resumes a run that was cut short. `command` is what the report gives to repeat the run.
    """
    clock = Deadline()
    if construction is not None and network is not None:
        raise InputError("give a construction or a network, not both")
    limit = DEFAULT_TIMEOUT if timeout is None else timeout
    settings = checked_settings(
        backend, presolve, limit, encoding=encoding, exact_margin=exact_margin, float32=float32
    )
    samples = load_data(data)
    preparing = preparation(timeout, len(samples))
    chosen = DEFAULT_CONSTRUCTION if construction is None else construction
    plugin = load_construction(chosen) if network is None else None
    mu = resolve_radius(radius, samples, plugin)
    with Runner(
        jobs,
        isolated=timeout is not None,
        queries=len(samples),
        scheduler=scheduler,
        progress=progress,
    ) as runner:
        if network is None:
            assert plugin is not None
            source = construction_name(chosen)
            with preparing.in_force():
                model = construct(plugin, samples, mu, progress)
            promise = plugin.promise(samples.copy(), mu)
        else:
            source = "network" if isinstance(network, Network) else Path(network).name
            model, promise = preparing.call(partial(load_classifier, network)), Promise()
            match_labels(samples, model)
        problem = BallProblem(model, samples, mu, settings, promise)
        if float32:
            # The promised margin and Lipschitz constant are theorems of the exact weights.
            promise = replace(promise, margin=None, lipschitz=None)
            problem = _rounded(replace(problem, promise=promise), network)
        outcomes = _prove(problem, runner, None if out is None else Path(out), network, preparing)
    balls = tuple(problem.result(i, outcomes[i]) for i in range(len(samples)))
    run = Run(samples, problem.network, source, mu, settings, balls, command=tuple(command))
    checks = tuple(check_promise(promise, run.network, run.margin))
    run = replace(run, promises=checks, promised_lipschitz=promise.lipschitz)
    if float32:
        proved = run.verdict is Verdict.PROVED
        run = replace(run, float32_radius=largest_float32_radius(problem, plugin, proved, progress))
    return replace(run, seconds=clock.elapsed)


def _rounded(problem: BallProblem, source: Network | str | Path | None) -> BallProblem:
    onnx_file = None
    if isinstance(source, str | Path) and file_kind(source) == ".onnx":
        from relucert.formats.onnx import is_plain_float32
        from relucert.formats.onnx.runtime import self_contained

        if not is_plain_float32(source):
            raise InputError(
                f"{source}: --float32 covers only float32 chains of Gemm, or MatMul and Add, with "
                "Relu between them; this file computes in another way"
            )
        onnx_file = self_contained(source)
    network = round_weights(problem.network, "float32")
    return replace(problem, network=network, onnx_file=onnx_file)


def _prove(
    problem: BallProblem, runner: Runner, folder: Path | None, source: object, preparing: Deadline
) -> dict[int, Outcome]:
    journal = runner.journal(folder, problem.identity if folder else {}, OutcomeRecords())
    if folder is not None:
        store_network(problem.network, source, folder)
        save_data(problem.data, folder / "data.npz")
    problem.prove(runner, journal, preparing, folder)
    return journal.results
