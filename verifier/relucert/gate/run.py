"""Run a suite against its baseline."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relucert.gate.baseline import baseline_path, read_baseline, write_baseline
from relucert.gate.comparison import Comparison, compare
from relucert.gate.counterexample import Counterexample, counterexamples
from relucert.gate.suite import Case, read_suite
from relucert.gate.trial import Status, Trial, try_case
from relucert.model.display import Result
from relucert.model.errors import InputError

DEFAULT_SUITE = Path("reports/gate.toml")
# A broken network can take the solver a long time for each ball. So once a construction has failed,
# its cases with more coordinates than this are left out: the gate is red either way.
LARGE_CASE = 200
# With fewer coordinates, starting worker processes usually costs more than they save.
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
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    start, suite = time.perf_counter(), Path(suite)
    cases, path = read_suite(suite), baseline_path(suite)
    had_baseline = path.exists()
    baseline = read_baseline(path) if had_baseline else {}
    trials = _try_all(cases, jobs, progress)
    rows = compare(trials, baseline)
    updated = update and not any(row.faults for row in rows)
    if updated:
        write_baseline({row.name: row.after for row in rows if row.trial}, path)
    folder = suite.parent / "runs" / suite.stem if out is None else Path(out)
    examples = counterexamples(trials, folder)
    seconds = time.perf_counter() - start
    return GateResult(suite, rows, examples, had_baseline, update, updated, seconds)


def _try_all(cases: Sequence[Case], jobs: int | None, progress: bool) -> list[Trial]:
    """The smallest cases run first. The trials come back in the suite's order."""
    from tqdm import tqdm

    trials: dict[str, Trial] = {}
    failed: set[str] = set()
    by_size = sorted(cases, key=lambda case: case.data.codes.size)
    for case in tqdm(by_size, unit="case", leave=False, disable=None if progress else True):
        size = case.data.codes.size
        if case.title in failed and size > LARGE_CASE:
            trial = Trial(case, Status.NOT_RUN, f"{case.title} has already failed on less data")
        else:
            trial = try_case(case, jobs or (1 if size < _WORTH_WORKERS else None))
        if trial.failed:
            failed.add(case.title)
        trials[case.name] = trial
    return [trials[case.name] for case in cases]
