"""What the summary, the JSON document and the page all say of a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.results import BallResult, PromiseCheck, Run, Verdict
from relucert.model.separation import Separation
from relucert.reports.text import counted, printable, share_of_limit, short

NAME_LENGTH = 60


@dataclass(frozen=True)
class LeastMargin:
    value: mpq
    exact: bool


def least_margin(run: Run) -> LeastMargin | None:
    """Only a proved run has one. It is exact when some point attains the least lower bound."""
    least = run.margin
    if least is None:
        return None
    attained = any(ball.margin == least and ball.worst_point is not None for ball in run.balls)
    return LeastMargin(least, attained)


@lru_cache(maxsize=1)
def separation(data: DataSet) -> Separation | None:
    """None for one class only, or for equal points with different labels."""
    try:
        return data.separation
    except InputError:
        return None


def half_separation(data: DataSet) -> mpq | None:
    return None if (found := separation(data)) is None else found.distance / 2


def share(data: DataSet, radius: mpq) -> str:
    found = separation(data)
    return "the data has no λ" if found is None else share_of_limit(radius, found.distance)


def balls_with(run: Run, verdict: Verdict) -> list[BallResult]:
    return [ball for ball in run.balls if ball.verdict is verdict]


def verdict_counts(run: Run) -> dict[str, int]:
    return {verdict.value: len(balls_with(run, verdict)) for verdict in Verdict}


def closers(run: Run) -> list[tuple[str, int]]:
    """Who closed how many balls, the busiest first."""
    decided = (ball for ball in run.balls if ball.verdict is not Verdict.UNKNOWN)
    return Counter(ball.closed_by for ball in decided if ball.closed_by).most_common()


def unknown_reasons(run: Run) -> dict[str, list[int]]:
    """The undecided samples, by reason."""
    samples: dict[str, list[int]] = {}
    for ball in balls_with(run, Verdict.UNKNOWN):
        samples.setdefault(ball.reason or "no reason was given", []).append(ball.index)
    return samples


def feature_name(data: DataSet, feature: int) -> str:
    return data.feature_names[feature] if data.feature_names else f"feature {feature}"


def label_name(data: DataSet, label: str | None) -> str:
    if label is None:
        return "no label"
    return f"label {printable(data.class_name(label), NAME_LENGTH)}"


def sample_name(data: DataSet, index: int) -> str:
    """What follows the word "sample": its number, its row in the source, and its label."""
    row = f"{data.row_name(index)}, " if data.rows else ""
    return f"{index} ({row}{label_name(data, data.label(index))})"


def listing(noun: str, items: Sequence[object], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:limit]))}{more}"


def sample_list(data: DataSet, indices: list[int]) -> str:
    rows = f" ({listing('row', [data.rows[i] for i in indices])})" if data.rows else ""
    return listing("sample", indices) + rows


def left_out(data: DataSet, limit: int = 5) -> Iterator[str]:
    for part in data.left_out:
        kinds = ("row", part.rows), ("column", part.columns)
        what = "; ".join(listing(noun, items, limit) for noun, items in kinds if items)
        yield f"{what}: {part.reason}"


def headline(run: Run) -> str:
    balls = counted(len(run.balls), "ball")
    if run.verdict is Verdict.PROVED:
        return f"the label holds everywhere in each of the {balls}"
    failing = len(balls_with(run, run.verdict))
    if run.verdict is Verdict.REFUTED:
        at_least = "at least " if balls_with(run, Verdict.UNKNOWN) else ""
        return f"the label fails somewhere in {at_least}{failing:,} of the {balls}"
    return f"no counterexample was found, but {failing:,} of the {balls} stayed undecided"


def coverage(run: Run) -> str:
    if run.settings.float32:
        return "float32 execution of the rounded weights, in any order of summation"
    return "real arithmetic on these weights, not floating-point execution"


def promise_status(promise: PromiseCheck) -> str:
    if promise.measured is None:
        return "not measured"
    return "kept" if promise.kept else "broken"


def promised_bound(promise: PromiseCheck) -> str:
    return f"{'≥' if promise.name == 'margin' else '≤'} {short(promise.promised)}"
