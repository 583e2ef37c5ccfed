"""From failing cases to small data files, each with its witness and a command that repeats it."""

import hashlib
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relucert.formats.data.csv_file import save_csv
from relucert.gate.shrink import shrink
from relucert.gate.trial import Status, Trial, try_case
from relucert.gate.witness import witness_lines
from relucert.model.errors import InputError
from relucert.reports.text import counted
from relucert.tasks.build import EVERY_RADIUS

# One fault usually fails most of a construction's cases, and a few examples of it are enough.
MAX_FOR_EACH_SOURCE = 3
_SHRINKABLE = (Status.REFUTED, Status.BROKEN_PROMISE, Status.ERROR)


@dataclass(frozen=True)
class Counterexample:
    """`trial` is the case on the shrunk data. `file` is None if that could not be saved."""

    trial: Trial
    file: Path | None
    lines: tuple[str, ...]


def counterexamples(trials: Sequence[Trial], folder: Path) -> dict[str, Counterexample]:
    """By case name, each from other data: refutations first, then little data and a wide ball."""
    failing = [trial for trial in trials if trial.status in _SHRINKABLE]
    failing.sort(
        key=lambda t: (t.status is not Status.REFUTED, t.case.data.codes.size, -t.case.radius)
    )
    used: defaultdict[str, set[str]] = defaultdict(set)
    found = {}
    for trial in failing:
        data_sets, digest = used[trial.case.title], trial.case.data.digest
        if digest not in data_sets and len(data_sets) < MAX_FOR_EACH_SOURCE:
            data_sets.add(digest)
            found[trial.case.name] = _saved(_with_worst_point(shrink(trial)), folder)
    return found


def _with_worst_point(trial: Trial) -> Trial:
    """A margin below its promise has no refuting witness, but has a point that attains it."""
    run = trial.run
    if run is None or run.settings.exact_margin:
        return trial
    if all(promise.name != "margin" for promise in run.broken_promises):
        return trial
    options = {**trial.case.options, "exact_margin": True}
    exact = try_case(replace(trial.case, options=options), jobs=1)
    return exact if exact.status is trial.status else trial


def _saved(trial: Trial, folder: Path) -> Counterexample:
    data = trial.case.data
    size = f"{counted(len(data), 'sample')} with {counted(data.features, 'feature')}"
    evidence = [trial.reason, *_witness(trial)]
    file = folder / _file_name(trial.case.name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_csv(data, file)
    except (InputError, OSError) as error:
        return Counterexample(trial, None, (f"shrunk to {size}; not saved: {error}", *evidence))
    lines = (f"shrunk to {size}: {file}", *evidence, f"repeat it: {_command(trial, file)}")
    return Counterexample(trial, file, lines)


def _witness(trial: Trial) -> list[str]:
    if trial.run is None:
        return []
    return trial.slope.witness_lines(trial.run.network) if trial.slope else witness_lines(trial.run)


def _file_name(case_name: str) -> str:
    """Safe on any file system. The digest keeps apart names that differ only in other signs."""
    plain = re.sub(r"[^A-Za-z0-9]+", "-", case_name).strip("-")[:80]
    return f"{plain or 'case'}-{hashlib.sha256(case_name.encode()).hexdigest()[:6]}.csv"


def _command(trial: Trial, file: Path) -> str:
    case = trial.case
    flag = "--network" if case.network is not None else "--construction"
    problem = [str(file), flag, case.argument, "--radius"]
    problem.append(EVERY_RADIUS if case.is_open else str(case.radius))
    for name, flag, joint in (("clip", "--clip", ":"), ("units", "--scale", ",")):
        if name in case.space.fields:
            problem.append(f"{flag}={joint.join(case.space.fields[name])}")
    if trial.slope is not None:
        network = str(file.with_suffix(".json"))
        build = ["relucert", "build", *problem, "--out", network]
        return f"{shlex.join(build)} && {shlex.join(['relucert', 'lipschitz', network])}"
    words = ["relucert", "certify", *problem]
    for option, value in case.options.items():
        if value is not False:
            words += [f"--{option.replace('_', '-')}"] + [str(value)] * (value is not True)
    return shlex.join(words)
