"""Run a suite against its baseline."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relucert.gate.baseline import baseline_path, read_baseline, write_baseline
from relucert.gate.comparison import Comparison, compare
from relucert.gate.counterexample import Counterexample, counterexamples
from relucert.gate.suite import Case, read_suite
from relucert.gate.trial import Status, Trial, try_case
from relucert.model.display import Result
from relucert.runner.running import Runner

DEFAULT_SUITE = Path("reports/gate.toml")
# A broken network can take the solver a long time for each ball. So once a construction has failed,
# its cases with more coordinates than this are left out: the gate is red either way.
LARGE_CASE = 200
# A case with this many coordinates gets all workers. Smaller ones run side by side.
_WORTH_WORKERS = 10_000


@dataclass(frozen=True)
class GateResult(Result):
    suite: Path
    cases: tuple[Comparison, ...]
    counterexamples: Mapping[str, Counterexample]
    had_baseline: bool
    update_wanted: bool
    #: The baseline was written, which accepts every regression.
    updated: bool
    seconds: float

    def failures(self, case: Comparison) -> tuple[str, ...]:
        return case.faults + (() if self.updated else case.regressions)

    @property
    def passed(self) -> bool:
        return not any(map(self.failures, self.cases))

    def _facts(self) -> Mapping[str, object]:
        return {"passed": self.passed, "suite": str(self.suite), "cases": len(self.cases)}

    def _records(self) -> list[Mapping[str, object]]:
        return [
            {"case": case.name, "status": case.status, "failures": self.failures(case)}
            for case in self.cases
        ]

    def as_recorded(self) -> "GateResult":
        """After an update, what the next run will find. Otherwise this result itself."""
        if not self.updated:
            return self
        cases = tuple(Comparison(c.name, c.trial, c.after, c.after) for c in self.cases if c.trial)
        return replace(self, cases=cases, had_baseline=True, update_wanted=False, updated=False)


def run_gate(
    suite: str | Path = DEFAULT_SUITE,
    *,
    update: bool = False,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> GateResult:
    """Certify every case, and compare the results with the baseline beside the suite.

    `update` writes the baseline anew, but only if every case is proved and keeps its promises.
    Counterexamples go to `out`, by default the folder runs/SUITE-NAME beside the suite.
    """
    start, suite, runner = time.perf_counter(), Path(suite), Runner(jobs, progress=progress)
    cases, path = read_suite(suite), baseline_path(suite)
    had_baseline = path.exists()
    baseline = read_baseline(path) if had_baseline else {}
    with runner:
        trials = _try_all(cases, runner)
    rows = compare(trials, baseline)
    updated = update and not any(row.faults for row in rows)
    if updated:
        write_baseline({row.name: row.after for row in rows if row.trial}, path)
    folder = suite.parent / "runs" / suite.stem if out is None else Path(out)
    examples = counterexamples(trials, folder)
    seconds = time.perf_counter() - start
    return GateResult(suite, rows, examples, had_baseline, update, updated, seconds)


def _try_all(cases: Sequence[Case], runner: Runner) -> list[Trial]:
    """The smallest cases start first, and no result depends on which of them ends first."""
    by_size = sorted(cases, key=lambda case: case.data.codes.size)
    trials: dict[int, Trial] = {}

    def is_left_out(index: int) -> bool:
        case = by_size[index]
        failed = (trial.case.title for k, trial in trials.items() if k < index and trial.failed)
        return case.data.codes.size > LARGE_CASE and case.title in failed

    job = _SmallCases([case for case in by_size if case.data.codes.size < _WORTH_WORKERS])
    while todo := [k for k in range(len(job.cases)) if k not in trials and not is_left_out(k)]:
        for index, trial in runner.run(job, todo, "trying cases", batch=1):
            trials[index] = trial
            if trial.failed and any(map(is_left_out, todo)):
                break
    by_name = {}
    for index, case in enumerate(by_size):
        if is_left_out(index):
            reason = f"{case.title} has already failed on less data"
            trials[index] = Trial(case, Status.NOT_RUN, reason)
        elif index not in trials:
            trials[index] = try_case(case, runner.jobs, runner.progress)
        by_name[case.name] = trials[index]
    return [by_name[case.name] for case in cases]


@dataclass(frozen=True, eq=False)
class _SmallCases:
    cases: Sequence[Case]

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object]
    ) -> Iterator[tuple[int, Trial]]:
        for index in indices:
            on_start(index)
            yield index, try_case(self.cases[index], jobs=1)

    def unknown(self, index: int, reason: str, seconds: float) -> Trial:
        return Trial(self.cases[index], Status.ERROR, reason)
