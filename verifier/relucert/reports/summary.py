"""A run in a few lines for the terminal."""

from collections.abc import Iterable, Iterator

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.results import Run, Verdict
from relucert.reports import findings
from relucert.reports.text import counted, duration, point_text, printable, share_of_limit, short

SHOWN_FAILURES = 3
REASON_LENGTH = 300

Rows = Iterator[tuple[str, str]]


def summary_text(run: Run) -> str:
    """The summary, with no newline at its end."""
    rows = [*_problem(run), *_result(run), *_witnesses(run), *_unknown(run), *_slowest(run)]
    return laid_out(f"{run.verdict.upper()}: {findings.headline(run)}", rows)


def laid_out(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [heading, *(f"  {name:<11}{text}" for name, text in rows)]
    return "\n".join(map(printable, lines))


def _name(text: str) -> str:
    return printable(text, findings.NAME_LENGTH)


def data_rows(data: DataSet, space: Space) -> Rows:
    shape = f"{counted(len(data), 'sample')}, {counted(data.features, 'feature')}"
    yield "data", f"{_name(data.name)}: {shape}, {findings.class_count(data)}"
    yield from (("left out", printable(text, REASON_LENGTH)) for text in findings.left_out(data))
    if closest := space.separation(data):
        pair = " and ".join(findings.sample_name(data, i) for i in closest.pair)
        yield "separation", f"λ = {short(closest.distance)}, between samples {pair}"


def space_rows(space: Space) -> Rows:
    if units := findings.units_text(space):
        yield "units", units
    if clip := findings.clip_text(space):
        yield "clip", f"only inputs with every feature {clip}"


def ball_rows(radius: mpq, separation: mpq | None, space: Space, is_open: bool) -> Rows:
    size = f"every μ < {short(radius)}" if is_open else f"μ = {short(radius)}"
    yield "radius", f"{size} in ℓ∞, {share_of_limit(radius, separation)}"
    yield from space_rows(space)


def network_rows(source: str, network: Network) -> Rows:
    size = network.size
    layout = f"depth {size.depth:,}, width {size.width:,}, {counted(size.parameters, 'parameter')}"
    yield "network", f"{_name(source)}: {layout}"
    if network.rounding:
        yield "rounding", network.rounding


def _problem(run: Run) -> Rows:
    yield "covers", findings.coverage(run)
    yield from data_rows(run.data, run.space)
    yield from ball_rows(run.radius, run.separation, run.space, run.is_open)
    yield from network_rows(run.source, run.network)


def _result(run: Run) -> Rows:
    if margin := findings.least_margin(run):
        value = short(margin.value)
        yield "margin", f"{value}, the exact least" if margin.exact else f"≥ {value}, a lower bound"
    yield from _promises(run)
    if run.float32_radius is not None:
        share = findings.share(run.data, run.float32_radius, run.space)
        yield "float32", f"proved at radius {short(run.float32_radius)}, {share}"
    counts = findings.verdict_counts(run).items()
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts if count)
    yield "balls", f"{verdicts or 'none'} in {duration(run.seconds)}"
    if refutations := findings.refutations(run):
        yield "refuted", refutations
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
        found = findings.label_name(run.data, ball.found_label)
        place = f"in the ball of sample {findings.sample_name(run.data, ball.index)}"
        yield "witness", f"{point_text(ball.witness or ())} gets {found}, {place}"
    if len(refuted) > SHOWN_FAILURES:
        yield "", f"and {len(refuted) - SHOWN_FAILURES:,} more; --json lists them all"


def _unknown(run: Run) -> Rows:
    reasons = list(findings.unknown_reasons(run).items())
    for reason, indices in reasons[:SHOWN_FAILURES]:
        samples = findings.sample_list(run.data, indices)
        yield "unknown", f"{samples}: {printable(reason, REASON_LENGTH)}"
    if len(reasons) > SHOWN_FAILURES:
        others = counted(len(reasons) - SHOWN_FAILURES, "other reason")
        yield "", f"and {others}; --json lists them all"


def _slowest(run: Run) -> Rows:
    """A decided ball has a reason only if it was slow."""
    if slow := [ball for ball in run.balls if ball.reason and ball.verdict is not Verdict.UNKNOWN]:
        ball = max(slow, key=lambda ball: ball.seconds)
        worst = f"sample {findings.sample_name(run.data, ball.index)} {ball.reason}"
        yield "slow", f"{counted(len(slow), 'ball')}; {printable(worst, REASON_LENGTH)}"
