"""Each case before and after: what got worse, and what is worth an update."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from relucert.gate.baseline import PROMISE_KEYS, SIZE_KEYS, Baseline, Record, record_of
from relucert.gate.trial import Status, Trial
from relucert.model.display import Brief
from relucert.reports.text import short


@dataclass(frozen=True)
class Comparison(Brief):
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


class _Change(NamedTuple):
    is_worse: bool
    text: str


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
        changes = list(_changes(before, after))
        worse = tuple(change.text for change in changes if change.is_worse)
        better = tuple(change.text for change in changes if not change.is_worse)
        return replace(row, regressions=worse, improvements=better)
    if before:
        return replace(row, regressions=(f"it was proved, and is now declined: {trial.reason}",))
    if after or name not in baseline:
        return replace(row, improvements=("the baseline does not have this result",))
    return row


def _changes(before: Record, after: Record) -> Iterator[_Change]:
    # Other data or another radius could hide any regression, so the change needs a decision.
    if before.data != after.data:
        yield _Change(True, "the data is not the baseline's, or the shape of its balls is not")
    elif before.radius != after.radius:
        radii = f"from {short(before.radius)} to {short(after.radius)}"
        yield _Change(True, f"the radius changed {radii}")
    else:
        yield from _margin_changes(before, after)
        yield from _size_changes(before, after)
        yield from _promise_changes(before, after)


def _margin_changes(before: Record, after: Record) -> Iterator[_Change]:
    margins = [(new, before.margin_of(label), label) for label, new in after.margins.items()]
    if shrunk := [(new, old, label) for new, old, label in margins if new < old]:
        new, old, label = min(shrunk)
        by = f"by {short(old - new)}, from {short(old)} to {short(new)}"
        yield _Change(True, f"the margin of class {label!r} shrank {by}")
    elif any(new > old for new, old, _ in margins):
        yield _Change(False, "a margin grew")


def _size_changes(before: Record, after: Record) -> Iterator[_Change]:
    for key in SIZE_KEYS:
        old, new = getattr(before.size, key), getattr(after.size, key)
        if new != old:
            verb = "grew" if new > old else "fell"
            yield _Change(new > old, f"{key} {verb} from {old:,} to {new:,}")


def _promise_changes(before: Record, after: Record) -> Iterator[_Change]:
    """A weaker promise is a weaker theorem, even where the network is the same."""
    for key in PROMISE_KEYS:
        old, new = before.promise.get(key), after.promise.get(key)
        if old != new:
            weaker = new is None or (old is not None and (new < old) == (key == "margin"))
            old_text, new_text = ("none" if bound is None else short(bound) for bound in (old, new))
            yield _Change(weaker, f"the promised {key} went from {old_text} to {new_text}")
