"""Run one case. Whatever a construction does wrong is a result, not a crash."""

import contextlib
import numbers
import sys
import time
import traceback
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.api import certify
from relucert.builder.construction import RATIONAL_PROMISES, Promise, radius_limit
from relucert.gate.slope import SlopeCheck, check_slope
from relucert.gate.suite import Case
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.results import Run, Verdict
from relucert.plugins import describe_error, load_construction
from relucert.reports.findings import balls_with, headline, promised_bound, unknown_reasons
from relucert.reports.text import short
from relucert.tasks.build import EVERY_RADIUS, built_for, check_radius, require_one_network


class Status(StrEnum):
    PROVED = "proved"
    DECLINED = "declined"
    REFUTED = "refuted"
    UNKNOWN = "unknown"
    BROKEN_PROMISE = "broken promise"
    ERROR = "error"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Trial:
    case: Case
    status: Status
    reason: str = ""
    run: Run | None = None
    slope: SlopeCheck | None = None
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        """Whatever the baseline says."""
        return self.status not in (Status.PROVED, Status.DECLINED, Status.NOT_RUN)

    @property
    def broken_promises(self) -> frozenset[str]:
        names = [promise.name for promise in self.run.broken_promises] if self.run else []
        return frozenset(names + ["lipschitz"] * bool(self.slope and self.slope.broken))


@dataclass(frozen=True)
class Built:
    """A construction's answers, so that its code has finished before the verifier starts."""

    network: Network
    promised: Promise
    limit: mpq
    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return self.limit

    def build(self, data: DataSet, radius: mpq) -> Network:
        return self.network

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        return self.promised


def try_case(case: Case, jobs: int | None = None, progress: bool = False) -> Trial:
    start = time.perf_counter()
    try:
        run = _certify(case, jobs, progress)
        trial = Trial(case, *status_of(run), run)
        if case.lipschitz and not trial.failed and (slope := check_slope(run)):
            trial = Trial(case, *status_of_slope(slope), run, slope)
    except (Exception, SystemExit) as error:
        trial = _of_error(case, error)
    return replace(trial, seconds=time.perf_counter() - start)


def status_of(run: Run) -> tuple[Status, str]:
    """What is wrong with the run, the worst first, and a line about it."""
    if run.verdict is Verdict.REFUTED:
        first = balls_with(run, Verdict.REFUTED)[0].index
        return Status.REFUTED, f"{headline(run)}, first at sample {first}"
    if run.broken_promises:
        return Status.BROKEN_PROMISE, "; ".join(
            f"promised {p.name} {promised_bound(p)}, but found {short(p.measured)}"
            for p in run.broken_promises
            if p.measured is not None
        )
    if run.verdict is Verdict.UNKNOWN:
        return Status.UNKNOWN, f"{headline(run)}: {'; '.join(unknown_reasons(run))}"
    return Status.PROVED, ""


def status_of_slope(slope: SlopeCheck) -> tuple[Status, str]:
    if slope.kept:
        return Status.PROVED, ""
    return Status.BROKEN_PROMISE if slope.broken else Status.UNKNOWN, slope.complaint()


def _certify(case: Case, jobs: int | None, progress: bool) -> Run:
    arguments: dict[str, Any] = {"jobs": jobs, "progress": progress, **case.options}
    arguments |= {"clip": case.space.clip, "scale": case.space.units}
    arguments["radius"] = EVERY_RADIUS if case.is_open else case.radius
    if case.network is not None:
        return certify(case.data, network=case.network, **arguments)
    # A plug-in's own printing must not end up in the gate's JSON.
    with contextlib.redirect_stdout(sys.stderr):
        construction = load_construction(case.argument)
        if case.is_open:
            require_one_network(construction, case.title)
        data, radius = case.scaled, built_for(case.radius, case.is_open)
        check_radius(construction, data, radius)
        network = construction.build(data.copy(), radius)
        promise = construction.promise(data.copy(), radius)
        built = Built(network, _checked(promise), radius_limit(construction, data))
    return certify(case.data, construction=built, **arguments)


def _checked(promise: object) -> Promise:
    if not isinstance(promise, Promise):
        raise InputError(f"the construction promised {type(promise).__name__}, not a Promise")
    for name, bound in vars(promise).items():
        if name not in RATIONAL_PROMISES and not isinstance(bound, numbers.Integral | None):
            raise InputError(f"the promised {name} cannot be a {type(bound).__name__}")
    return promise


def _of_error(case: Case, error: BaseException) -> Trial:
    frames = list(traceback.walk_tb(error.__traceback__))
    foreign = [
        (frame, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("relucert", "contextlib")
    ]
    # Only the construction's own InputError is a refusal. One from the builder is a mistake.
    if case.may_decline and isinstance(error, InputError) and foreign[-1:] == frames[-1:]:
        return Trial(case, Status.DECLINED, describe_error(error))
    place = "".join(f" ({Path(f.f_code.co_filename).name}, line {n})" for f, n in foreign[-1:])
    return Trial(case, Status.ERROR, describe_error(error) + place)
