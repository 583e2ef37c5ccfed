"""`certify`: prove the label on every sample's ball."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.data.npz import save_data
from relucert.formats.network.loading import file_kind
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.float_weights import round_weights
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.results import Run, Verdict
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.runner.running import Runner
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import DEFAULT_RADIUS, Subject, check_promise, is_every_radius
from relucert.tasks.float32.largest_radius import largest_float32_radius
from relucert.tasks.records import OutcomeRecords, store_network
from relucert.tasks.settings import checked_settings, preparation
from relucert.tasks.space import Clip, Scale, checked_space


def certify(
    data: DataSource,
    *,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = DEFAULT_RADIUS,
    clip: Clip = None,
    scale: Scale = None,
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

    `data` is anything that `load_data` takes, such as (X, y). The radius "all" proves every μ < λ/2
    at once. `clip` is (low, high), the range of valid inputs. `scale` is "range", or the unit in
    which each feature is measured.

    With a `timeout`, every ball runs in a worker process that is killed when it overruns. Without
    one, a short run stays in this process and asks its solvers to stop after 60 s a ball. `out`
    gets the certificate and the reports, and resumes a run that was cut short. `command` is what
    the report gives to repeat the run.
    """
    clock = Deadline()
    if is_every_radius(radius) and (exact_margin or float32):
        option = "--float32" if float32 else "--exact-margin"
        raise InputError(f"{option} needs closed balls; drop it, or give --radius a number or %")
    limit = DEFAULT_TIMEOUT if timeout is None else timeout
    settings = checked_settings(
        backend, presolve, limit, encoding=encoding, exact_margin=exact_margin, float32=float32
    )
    samples = load_data(data)
    preparing = preparation(timeout, len(samples))
    space = checked_space(samples, clip, scale)
    with Runner(
        jobs,
        isolated=timeout is not None,
        queries=len(samples),
        scheduler=scheduler,
        progress=progress,
    ) as runner:
        subject = Subject.of(samples, space, construction, network, radius, progress, preparing)
        mu, promise, is_open = subject.radius, subject.promise(), subject.is_open
        problem = BallProblem(
            subject.network, samples, mu, settings, promise, space=space, is_open=is_open
        )
        if float32:
            # The promised margin and Lipschitz constant are theorems of the exact weights.
            promise = replace(promise, margin=None, lipschitz=None)
            problem = _rounded(replace(problem, promise=promise), network)
        outcomes = _prove(problem, runner, None if out is None else Path(out), network, preparing)
    balls = tuple(problem.result(i, outcomes[i]) for i in range(len(samples)))
    run = Run(
        samples,
        problem.network,
        subject.source,
        mu,
        settings,
        balls,
        command=tuple(command),
        space=space,
        is_open=is_open,
        source_sha256=subject.source_sha256,
    )
    checks = tuple(check_promise(promise, run.network, run.margin))
    run = replace(run, promises=checks, promised_lipschitz=promise.lipschitz)
    if float32:
        plugin, proved = subject.construction, run.verdict is Verdict.PROVED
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
