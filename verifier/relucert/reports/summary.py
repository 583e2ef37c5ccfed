"""A run in a few lines for the terminal."""

from collections.abc import Iterator

from relucert.model.results import BallResult, Run, Verdict
from relucert.reports import findings
from relucert.reports.text import counted, duration, printable, share_of_limit, short

SHOWN_FAILURES = 3
SHOWN_COORDINATES = 6
NAME_LENGTH = 60
REASON_LENGTH = 300

Rows = Iterator[tuple[str, str]]


def summary_text(run: Run) -> str:
    """The summary, with no newline at its end."""
    rows = [*_problem(run), *_result(run), *_witnesses(run), *_unknown(run)]
    lines = [f"{run.verdict.upper()}: {findings.headline(run)}"]
    lines += [f"  {name:<11}{text}" for name, text in rows]
    return "\n".join(map(printable, lines))


def _name(text: str) -> str:
    return printable(text, NAME_LENGTH)


def _problem(run: Run) -> Rows:
    data, size = run.data, run.network.size
    shape = f"{counted(len(data), 'sample')}, {counted(data.features, 'feature')}"
    pair = " and ".join(f"{i} (label {_name(data.label(i))})" for i in data.separation.pair)
    layout = f"depth {size.depth:,}, width {size.width:,}, {counted(size.parameters, 'parameter')}"
    yield "covers", findings.coverage(run)
    yield "data", f"{_name(data.name)}: {shape}, {len(data.classes):,} classes"
    yield "separation", f"λ = {short(run.separation)}, between samples {pair}"
    yield "radius", f"μ = {short(run.radius)} in ℓ∞, {share_of_limit(run.radius, run.separation)}"
    yield "network", f"{_name(run.source)}: {layout}"
    if run.network.rounding:
        yield "rounding", run.network.rounding


def _result(run: Run) -> Rows:
    if margin := findings.least_margin(run):
        value = short(margin.value)
        yield "margin", f"{value}, the exact least" if margin.exact else f"≥ {value}, a lower bound"
    yield from _promises(run)
    if run.float32_radius is not None:
        share = share_of_limit(run.float32_radius, run.separation)
        yield "float32", f"proved at radius {short(run.float32_radius)}, {share}"
    counts = findings.verdict_counts(run).items()
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts if count)
    yield "balls", f"{verdicts or 'none'} in {duration(run.seconds)}"
    if closers := findings.closers(run):
        yield "closed by", ", ".join(f"{_name(name)} {count:,}" for name, count in closers)


def _promises(run: Run) -> Rows:
    for status in ("kept", "not measured"):
        if chosen := [p for p in run.promises if findings.promise_status(p) == status]:
            bounds = ", ".join(f"{p.name} {findings.promised_bound(p)}" for p in chosen)
            yield "promises", f"{status}: {bounds}"
    for promise in run.promises:
        if promise.measured is not None and not promise.kept:
            bound = f"{promise.name} {findings.promised_bound(promise)}"
            yield "promises", f"BROKEN: {bound}, measured {short(promise.measured)}"


def _witnesses(run: Run) -> Rows:
    refuted = findings.balls_with(run, Verdict.REFUTED)
    for ball in refuted[:SHOWN_FAILURES]:
        yield "witness", _witness(ball)
    if len(refuted) > SHOWN_FAILURES:
        yield "", f"and {len(refuted) - SHOWN_FAILURES:,} more; --json lists them all"


def _witness(ball: BallResult) -> str:
    point = ball.witness or ()
    coordinates = [short(x) for x in point[:SHOWN_COORDINATES]]
    coordinates += ["…"] * (len(point) > SHOWN_COORDINATES)
    found = "no label" if ball.found_label is None else f"label {_name(ball.found_label)}"
    sample = f"sample {ball.index} (label {_name(ball.label)})"
    return f"({', '.join(coordinates)}) gets {found}, in the ball of {sample}"


def _unknown(run: Run) -> Rows:
    reasons = list(findings.unknown_reasons(run).items())
    for reason, indices in reasons[:SHOWN_FAILURES]:
        yield "unknown", f"{findings.sample_list(indices)}: {printable(reason, REASON_LENGTH)}"
    if len(reasons) > SHOWN_FAILURES:
        others = counted(len(reasons) - SHOWN_FAILURES, "other reason")
        yield "", f"and {others}; --json lists them all"
