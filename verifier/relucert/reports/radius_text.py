"""The radii as JSON values, and in a few lines for the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.radii import Radii, SampleRadius
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict
from relucert.reports import document, findings, summary
from relucert.reports.document import number, point
from relucert.reports.findings import NAME_LENGTH, label_name, sample_list, sample_name, share
from relucert.reports.summary import REASON_LENGTH
from relucert.reports.text import counted, duration, point_text, printable, short

FORMAT = "relucert-radii"

#: What `check` cannot confirm, written as in the report of `certify`.
UNCHECKED = (
    "theorem", "command", "versions", "seconds", "balls.row", "balls.reason", "balls.seconds",
    *(key for key in document.UNCHECKED if key.startswith(("data.", "network."))),
)  # fmt: skip

_CURVE_POINTS = 5


def radii_document(radii: Radii, folder: Path | None = None) -> dict[str, Any]:
    """What `radius --json` prints. docs/radius.md describes every key."""
    data, closest = radii.data, radii.space.separation(radii.data)
    return {
        "format": FORMAT,
        "version": document.VERSIONS[bool(radii.at) or radii.space != Space()],
        "verdict": radii.verdict.value,
        "covers": "real",
        "theorem": theorem(radii),
        "least_radius": number(radii.least.lower),
        "least_is_exact": radii.least.is_exact,
        "accuracy": [vars(row) | {"radius": number(row.radius)} for row in radii.accuracy],
        "separation": number(closest and closest.distance),
        **document.describe_space(radii.space),
        "data": document.describe_data(data),
        "network": document.describe_network(radii),
        "command": list(radii.command),
        "versions": document.versions(),
        "files": folder and document.file_hashes(folder),
        "seconds": radii.seconds,
        "unchecked": list(UNCHECKED),
        "balls": [_ball(data, ball) for ball in radii.balls],
    }


def status(ball: SampleRadius) -> str:
    return "unknown" if not ball.is_exact else "unbounded" if ball.lower is None else "exact"


def _ball(data: DataSet, ball: SampleRadius) -> dict[str, Any]:
    return {
        "index": ball.index,
        "row": data.rows[ball.index] if data.rows else None,
        "label": ball.label,
        "status": status(ball),
        "radius": number(ball.radius),
        "lower": number(ball.lower),
        "closed": ball.closed,
        "upper": number(ball.upper),
        "attained": ball.attained,
        "nearest": point(ball.nearest),
        "mislabelled": point(ball.witness),
        "found_label": ball.found_label,
        "certified": number(ball.certified),
        "reason": ball.reason,
        "seconds": ball.seconds,
    }


def theorem(radii: Radii) -> str:
    """What holds, in a sentence."""
    least, space = radii.least, radii.space
    scope = " within the clip" * bool(space.clip) + ", in the given units" * bool(space.units)
    if _is_empty(radii):
        return "every sample is mislabelled, so no ball is robust"
    if radii.at:
        counts = ", ".join(f"{row.robust:,} at μ = {short(row.radius)}" for row in radii.accuracy)
        return f"of {counted(len(radii.balls), 'ball')}{scope}, proved robust: {counts}"
    if least.lower is None:
        return f"{_nowhere(radii)}, at any distance from any sample"
    if least.lower > 0:
        reach = f"for every μ < {short(least.lower)}"
        return f"{reach}, each sample's ball of radius μ has its label{scope}"
    if least.is_exact:
        return f"the network is not robust on all of this data: sample {least.index} has radius 0"
    return f"no positive radius was proved for sample {least.index}"


def radii_summary(radii: Radii) -> str:
    rows = [
        *_setting(radii),
        *summary.network_rows(radii.source, radii.network),
        *([] if radii.at else [*_least(radii), *_counts(radii)]),
        *_unknown(radii),
        ("time", duration(radii.seconds)),
    ]
    text = summary.laid_out(_heading(radii), rows)
    return f"{text}\n\n{_table([radii])}" if radii.at else text


def comparison_summary(runs: Sequence[Radii]) -> str:
    """Several networks on the same data and balls."""
    heading = f"{counted(len(runs), 'network')} compared"
    if undecided := sum(run.verdict is Verdict.UNKNOWN for run in runs):
        heading = f"UNKNOWN: {heading}; for {undecided}, some samples stayed undecided"
    return f"{summary.laid_out(heading, _setting(runs[0]))}\n\n{_table(runs)}"


def _setting(radii: Radii) -> summary.Rows:
    yield "covers", findings.REAL
    yield from summary.data_rows(radii.data, radii.space)
    yield from summary.space_rows(radii.space)


def _table(runs: Sequence[Radii]) -> str:
    named = [(printable(run.source, NAME_LENGTH), run) for run in runs]
    rows = [{"network": name, **row} for name, run in named for row in _table_rows(run)]
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join(["", name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in lines
    )


def _table_rows(radii: Radii) -> Iterator[dict[str, str]]:
    for row in radii.accuracy:
        tenths = 1000 * row.robust // len(radii.balls)
        accuracy = f"{'≥ ' * bool(row.unknown)}{tenths // 10}.{tenths % 10}%"
        yield {key: short(value) for key, value in vars(row).items()} | {"accuracy": accuracy}
    if not radii.at:
        ordered = sorted(radii.balls, key=lambda ball: (ball.lower is None, ball.lower or ZERO))
        unknown = sum(not ball.is_exact for ball in ordered)
        yield {
            "least radius": "≥ " * (not radii.least.is_exact) + _end(radii.least.lower),
            "median": "≥ " * bool(unknown) + _end(ordered[(len(ordered) - 1) // 2].lower),
            "exact": short(len(ordered) - unknown),
            "unknown": short(unknown),
            "mislabelled": short(len(_mislabelled(radii))),
        }


def _mislabelled(radii: Radii) -> list[int]:
    return [ball.index for ball in radii.balls if ball.status_at(ZERO) == "mislabelled"]


def _is_empty(radii: Radii) -> bool:
    return len(_mislabelled(radii)) == len(radii.balls)


def _undecided(radii: Radii) -> list[SampleRadius]:
    if radii.at:
        return [ball for ball in radii.balls if "unknown" in map(ball.status_at, radii.at)]
    return [ball for ball in radii.balls if not ball.is_exact]


def _nowhere(radii: Radii) -> str:
    return f"no point {'of Rⁿ' if radii.space == Space() else 'that counts'} is mislabelled"


def _heading(radii: Radii) -> str:
    """The verdict says only whether all is decided, which is no word on robustness."""
    unknown = f"{len(_undecided(radii)):,} of {len(radii.balls):,}"
    if _is_empty(radii):
        return f"EMPTY: {theorem(radii)}"
    if radii.at:
        if radii.verdict is Verdict.UNKNOWN:
            return f"UNKNOWN: {unknown} samples stayed undecided at some radius"
        return "CERTIFIED ACCURACY: every ball is decided"
    if radii.least.radius == 0:
        return f"NOT ROBUST: sample {radii.least.index} has radius 0"
    if radii.verdict is Verdict.UNKNOWN:
        return f"UNKNOWN: {unknown} radii stayed open; {theorem(radii)}"
    return f"PROVED: {theorem(radii)}"


def _least(radii: Radii) -> summary.Rows:
    least = radii.least
    if least.lower is None:
        return
    part = share(radii.data, least.lower, radii.space)
    part = part if least.is_exact or not radii.space.separation(radii.data) else f"≥ {part}"
    sample = f"sample {sample_name(radii.data, least.index)}"
    yield "least", f"{_bounds(least)}, {part}, at {sample}"
    if least.is_exact and least.nearest is not None:
        edge = "" if least.attained else " has margin 0, and a point next to it"
        found = label_name(radii.data, least.found_label)
        yield "nearest", f"{point_text(least.nearest)}{edge} gets {found}"


def _end(end: mpq | None) -> str:
    return "∞" if end is None else short(end)


def _bounds(ball: SampleRadius) -> str:
    low, high = _end(ball.lower), _end(ball.upper)
    return low if ball.is_exact else f"between {low} and {high}"


def _counts(radii: Radii) -> summary.Rows:
    balls, unknown = radii.balls, len(_undecided(radii))
    proved = sorted(ball.lower for ball in balls if ball.lower)
    unbounded = [ball.index for ball in balls if ball.lower is None]
    steps = sorted(
        {proved[k * len(proved) // _CURVE_POINTS] for k in range(_CURVE_POINTS) if proved}
    )
    for position, step in enumerate(steps):
        robust = sum(radius >= step for radius in proved) + len(unbounded)
        count = f"{'at least ' if unknown else ''}{robust:,} of {len(balls):,}"
        yield "" if position else "robust", f"{count} for every μ < {short(step)}"
    if zeros := [ball.index for ball in balls if ball.radius == 0]:
        wrong = f"{len(_mislabelled(radii)):,} mislabelled with no change"
        yield "radius 0", f"{sample_list(radii.data, zeros)}; {wrong}"
    if unbounded:
        yield "unbounded", f"{sample_list(radii.data, unbounded)}: {_nowhere(radii)}"
    yield "radii", f"{len(balls) - unknown:,} of {len(balls):,} exact"


def _unknown(radii: Radii) -> summary.Rows:
    if unknown := _undecided(radii):
        reason = printable(unknown[0].reason or "", REASON_LENGTH)
        yield "unknown", f"{sample_list(radii.data, [ball.index for ball in unknown])}: {reason}"
        yield "", f"the radius of sample {unknown[0].index} is {_bounds(unknown[0])}"
