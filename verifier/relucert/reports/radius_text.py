"""The radii as JSON values, and in a few lines for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relucert.model.dataset import DataSet
from relucert.model.radii import Radii, SampleRadius
from relucert.reports import document, summary
from relucert.reports.document import number, point
from relucert.reports.findings import label_name, sample_list, sample_name, separation, share
from relucert.reports.summary import REASON_LENGTH, point_text
from relucert.reports.text import duration, printable, short

FORMAT = "relucert-radii"
VERSION = 1

_CURVE_POINTS = 5


def radii_document(radii: Radii, folder: Path | None = None) -> dict[str, Any]:
    """What `radius --json` prints. docs/radius.md describes every key."""
    data, network, closest = radii.data, radii.network, radii.space.separation(radii.data)
    return {
        "format": FORMAT,
        "version": VERSION,
        "verdict": radii.verdict.value,
        "covers": "real",
        "theorem": theorem(radii),
        "least_radius": number(radii.least.lower),
        "least_is_exact": radii.least.is_exact,
        "accuracy": [vars(row) | {"radius": number(row.radius)} for row in radii.accuracy],
        "separation": number(closest and closest.distance),
        "clip": None,
        "units": None,
        **radii.space.fields,
        "data": document.describe_data(data),
        "network": {
            "source": radii.source,
            **vars(network.size),
            "digest": network.digest,
            "rounding": network.rounding,
        },
        "command": list(radii.command),
        "versions": document.versions(),
        "files": folder and document.file_hashes(folder),
        "seconds": radii.seconds,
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
    least = radii.least
    if least.lower is None:
        return "no point of Rⁿ is mislabelled, at any distance from any sample"
    if least.lower > 0:
        return f"for every μ < {short(least.lower)}, each sample's ball of radius μ has its label"
    if least.is_exact:
        return f"the network is robust at no positive radius: sample {least.index} has radius 0"
    return f"no positive radius was proved for sample {least.index}"


def radii_summary(radii: Radii) -> str:
    rows = [
        ("covers", "real arithmetic on these weights, on all of Rⁿ"),
        *summary.data_rows(radii.data),
        *summary.network_rows(radii.source, radii.network),
        *_least(radii),
        *_counts(radii),
    ]
    return summary.laid_out(_heading(radii), rows)


def _heading(radii: Radii) -> str:
    """The verdict says only whether the radii are exact, which is no word on robustness."""
    if radii.least.radius == 0:
        return f"NOT ROBUST: sample {radii.least.index} has radius 0"
    if unknown := sum(not ball.is_exact for ball in radii.balls):
        return f"UNKNOWN: {unknown:,} of {len(radii.balls):,} radii stayed open; {theorem(radii)}"
    return f"PROVED: {theorem(radii)}"


def _least(radii: Radii) -> Iterator[tuple[str, str]]:
    least = radii.least
    if least.lower is None:
        return
    part = share(radii.data, least.lower)
    part = part if least.is_exact or not separation(radii.data) else f"≥ {part}"
    sample = f"sample {sample_name(radii.data, least.index)}"
    yield "least", f"{_bounds(least)}, {part}, at {sample}"
    if least.is_exact and least.nearest is not None:
        edge = "" if least.attained else " has margin 0, and a point next to it"
        found = label_name(radii.data, least.found_label)
        yield "nearest", f"{point_text(least.nearest)}{edge} gets {found}"


def _bounds(ball: SampleRadius) -> str:
    low, high = ("∞" if end is None else short(end) for end in (ball.lower, ball.upper))
    return low if ball.is_exact else f"between {low} and {high}"


def _counts(radii: Radii) -> Iterator[tuple[str, str]]:
    balls = radii.balls
    unknown = [ball for ball in balls if not ball.is_exact]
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
        yield "radius 0", sample_list(radii.data, zeros)
    if unbounded:
        yield "unbounded", f"{sample_list(radii.data, unbounded)}: no point of Rⁿ is mislabelled"
    if unknown:
        reason = printable(unknown[0].reason or "", REASON_LENGTH)
        yield "unknown", f"{sample_list(radii.data, [ball.index for ball in unknown])}: {reason}"
        yield "", f"the radius of sample {unknown[0].index} is {_bounds(unknown[0])}"
    exact = len(balls) - len(unknown)
    yield "radii", f"{exact:,} of {len(balls):,} exact, in {duration(radii.seconds)}"
