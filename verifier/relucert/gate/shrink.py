"""Cut a failing case down to a few points and features that fail in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from relucert.gate.suite import limit_of
from relucert.gate.trial import Trial, try_case
from relucert.model.deadline import Deadline
from relucert.model.results import Verdict
from relucert.reports.findings import balls_with

MAX_SECONDS = 10.0


def shrink(trial: Trial) -> Trial:
    """No one sample or feature of the result can go, unless the time ran out first.

    A construction keeps its share of the limit, which changes with the points, as most faults need
    a tight radius. A given network keeps its radius and its features.
    """
    search = _Search(trial)
    for samples in _suspects(trial):
        if search.keep_samples(samples):
            break
    size = None
    while size != (size := search.best.case.data.codes.size):
        _remove_runs(len(search.best.case.data), search.keep_samples)
        if trial.case.network is None:
            _remove_runs(search.best.case.data.features, search.keep_features)
    return search.best


class _Search:
    def __init__(self, trial: Trial) -> None:
        self.best = trial
        self._deadline = Deadline(MAX_SECONDS)

    def keep_samples(self, samples: Sequence[int]) -> bool:
        return self._attempt(samples, range(self.best.case.data.features))

    def keep_features(self, features: Sequence[int]) -> bool:
        return self._attempt(range(len(self.best.case.data)), features)

    def _attempt(self, samples: Sequence[int], features: Sequence[int]) -> bool:
        if self._deadline.elapsed > MAX_SECONDS or len(samples) < 2 or not features:
            return False
        case = self.best.case
        units = case.space.units and tuple(case.space.units[j] for j in features)
        space, radius = replace(case.space, units=units), case.radius
        data = case.data.subset(samples, features)
        if case.network is None or case.is_open:
            # One class may be left, or points of two may become equal.
            if space.separation(data) is None:
                return False
            radius *= limit_of(case.argument, space.scaled(data)) / limit_of(
                case.argument, case.scaled
            )
        # may_decline keeps "this data does not suit me" from passing for the fault.
        smaller = try_case(
            replace(case, data=data, space=space, radius=radius, may_decline=True), jobs=1
        )
        if smaller.status is not self.best.status:
            return False
        if self.best.broken_promises and not self.best.broken_promises & smaller.broken_promises:
            return False
        self.best = smaller
        return True


def _suspects(trial: Trial) -> list[list[int]]:
    """The closest pair with a refuted sample: often enough, and far quicker than halving."""
    if trial.run is None:
        return []
    refuted = [ball.index for ball in balls_with(trial.run, Verdict.REFUTED)[:3]]
    closest = trial.case.space.separation(trial.case.data)
    pair = closest.pair if closest else ()
    return [sorted({*pair, index}) for index in refuted or pair[:1]]


def _remove_runs(count: int, keep: Callable[[Sequence[int]], bool]) -> None:
    """Drop halves, then quarters, and so on down to single items, wherever `keep` agrees."""
    length = count
    while length > 1:
        length, start = (length + 1) // 2, 0
        while start < count:
            rest = [*range(start), *range(start + length, count)]
            if keep(rest):
                count = len(rest)
            else:
                start += length
