"""What the summary, the JSON document and the page all say of a run."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.results import BallResult, PromiseCheck, Run, Verdict
from relucert.reports.text import counted, printable, share_of_limit, short

NAME_LENGTH = 60
REAL = "real arithmetic on these weights, not floating-point execution"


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


def half_separation(data: DataSet, space: Space) -> mpq | None:
    return None if (found := space.separation(data)) is None else found.distance / 2


def share(data: DataSet, radius: mpq, space: Space) -> str:
    found = space.separation(data)
    return share_of_limit(radius, found and found.distance)


def clip_text(space: Space) -> str | None:
    if space.clip is None:
        return None
    low, high = space.clip
    if high == math.inf:
        return f"at least {short(low)}"
    return f"at most {short(high)}" if low == -math.inf else f"from {short(low)} to {short(high)}"


def clip_interval(space: Space) -> str:
    low, high = space.clip or (-math.inf, math.inf)
    left = "(−∞" if low == -math.inf else f"[{short(low)}"
    return f"{left}, {'∞)' if high == math.inf else f'{short(high)}]'}"


def units_text(space: Space, limit: int = 6) -> str | None:
    if space.units is None:
        return None
    if len(set(space.units)) == 1:
        return f"{short(space.units[0])} for every feature"
    fixed = space.units.count(0)
    still = f"; a unit of 0 keeps {counted(fixed, 'constant feature')} fixed" * bool(fixed)
    return ", ".join(map(short, space.units[:limit])) + ", …" * (len(space.units) > limit) + still


def balls_with(run: Run, verdict: Verdict) -> list[BallResult]:
    return [ball for ball in run.balls if ball.verdict is verdict]


def examples(run: Run) -> list[BallResult]:
    """The refuted balls. Those that a change flips say more, and come first."""
    wrong = set(run.mislabelled or ())
    return sorted(balls_with(run, Verdict.REFUTED), key=lambda ball: ball.index in wrong)


def verdict_counts(run: Run) -> dict[str, int]:
    return {verdict.value: len(balls_with(run, verdict)) for verdict in Verdict}


def closers(run: Run) -> list[tuple[str, int]]:
    """Who closed how many balls, the busiest first."""
    decided = (ball for ball in run.balls if ball.verdict is not Verdict.UNKNOWN)
    return Counter(ball.closed_by for ball in decided if ball.closed_by).most_common()


def unknown_reasons(run: Run) -> dict[str, list[int]]:
    """The undecided samples, by cause. After a semicolon, each reason has details of its own."""
    causes: dict[str, dict[int, str]] = {}
    for ball in balls_with(run, Verdict.UNKNOWN):
        reason = ball.reason or "no reason was given"
        causes.setdefault(reason.partition("; ")[0], {})[ball.index] = reason
    samples = {}
    for reasons in causes.values():
        first, reason = next(iter(reasons.items()))
        if len(set(reasons.values())) > 1:
            reason = reason.replace("; ", f"; for sample {first}, ", 1)
        samples[reason] = list(reasons)
    return samples


def class_count(data: DataSet) -> str:
    return "1 class" if len(data.classes) == 1 else f"{len(data.classes):,} classes"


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
    balls = counted(len(run.balls), "open ball" if run.is_open else "ball")
    if run.verdict is Verdict.PROVED:
        return f"the label holds everywhere in each of the {balls}"
    failing = len(balls_with(run, run.verdict))
    if run.verdict is Verdict.REFUTED:
        at_least = "at least " if balls_with(run, Verdict.UNKNOWN) else ""
        return f"the label fails somewhere in {at_least}{failing:,} of the {balls}"
    return f"no counterexample was found, but {failing:,} of the {balls} stayed undecided"


def refutations(run: Run) -> str | None:
    """How the refuted samples divide into those that were wrong already and the others."""
    refuted, mislabelled = len(balls_with(run, Verdict.REFUTED)), run.mislabelled
    if not refuted or mislabelled is None:
        return None
    flipped = refuted - len(mislabelled)
    return f"{len(mislabelled):,} wrong at the sample itself, {flipped:,} flipped by a change"


def coverage(run: Run) -> str:
    if run.settings.float32:
        return "float32 execution of the rounded weights, in any order of summation"
    return REAL


def promise_status(promise: PromiseCheck) -> str:
    if promise.measured is None:
        return "not measured"
    return "kept" if promise.kept else "broken"


def promised_bound(promise: PromiseCheck) -> str:
    return f"{'≥' if promise.name == 'margin' else '≤'} {short(promise.promised)}"
