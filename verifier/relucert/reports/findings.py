"""What the summary, the JSON document and the page all say of a run."""

from collections import Counter
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.results import BallResult, PromiseCheck, Run, Verdict
from relucert.reports.text import counted, short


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


def sample_list(indices: list[int], limit: int = 5) -> str:
    more = f" and {len(indices) - limit:,} more" if len(indices) > limit else ""
    return f"sample{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:limit]))}{more}"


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
