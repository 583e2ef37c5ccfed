"""Each case before and after: what got worse, and what is worth an update."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from relucert.gate.baseline import SIZE_KEYS, Baseline, Record, record_of
from relucert.gate.trial import Status, Trial
from relucert.reports.text import short


@dataclass(frozen=True)
class Comparison:
    """`trial` is None for a case that only the baseline has."""

    name: str
    trial: Trial | None
    before: Record | None
    after: Record | None
    #: Faults of the case itself. No update accepts them.
    faults: tuple[str, ...] = ()
    #: Changes for the worse. They fail the gate until an update accepts them.
    regressions: tuple[str, ...] = ()
    improvements: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        if self.trial is None:
            return "missing"
        if self.trial.status is not Status.PROVED:
            return self.trial.status.value
        if self.regressions:
            return "worse"
        if self.improvements:
            return "better" if self.before else "new"
        return Status.PROVED.value


def compare(trials: Sequence[Trial], baseline: Baseline) -> tuple[Comparison, ...]:
    accepting = {trial.case.title for trial in trials if trial.status is not Status.DECLINED}
    rows = [_compare(t, baseline, declines_all=t.case.title not in accepting) for t in trials]
    gone = ("it is in the baseline, but the suite no longer has it",)
    for name in sorted(baseline.keys() - {trial.case.name for trial in trials}):
        rows.append(Comparison(name, None, baseline[name], None, regressions=gone))
    return tuple(rows)


def _compare(trial: Trial, baseline: Baseline, *, declines_all: bool) -> Comparison:
    name = trial.case.name
    before, after = baseline.get(name), record_of(trial)
    row = Comparison(name, trial, before, after)
    if trial.failed:
        return replace(row, faults=(trial.reason,))
    if declines_all:
        return replace(row, faults=(f"{trial.case.title} declines every case: {trial.reason}",))
    if trial.status is Status.NOT_RUN:
        return row
    if before and after:
        worse, better = _changes(before, after)
        return replace(row, regressions=tuple(worse), improvements=tuple(better))
    if before:
        return replace(row, regressions=(f"it was proved, and is now declined: {trial.reason}",))
    if after or name not in baseline:
        return replace(row, improvements=("the baseline does not have this result",))
    return row


def _changes(before: Record, after: Record) -> tuple[list[str], list[str]]:
    # Other data or another radius could hide any regression, so the change needs a decision.
    if before.data != after.data:
        return ["the data is not the baseline's"], []
    if before.radius != after.radius:
        return [f"the radius changed from {short(before.radius)} to {short(after.radius)}"], []
    worse, better = [], []
    margins = [(label, before.margin_of(label), new) for label, new in after.margins.items()]
    if shrunk := [margin for margin in margins if margin[2] < margin[1]]:
        label, old, new = min(shrunk, key=lambda margin: margin[2])
        worse.append(
            f"the margin of class {label!r} shrank by {short(old - new)}, "
            f"from {short(old)} to {short(new)}"
        )
    elif any(new > old for _, old, new in margins):
        better.append("a margin grew")
    for key in SIZE_KEYS:
        old, new = getattr(before.size, key), getattr(after.size, key)
        if new > old:
            worse.append(f"{key} grew from {old:,} to {new:,}")
        elif new < old:
            better.append(f"{key} fell from {old:,} to {new:,}")
    return worse, better
