"""The radii as JSON values, and in a few lines for the terminal."""

from collections.abc import Iterator
from typing import Any

from gmpy2 import mpq

from relucert.model.query import Point
from relucert.model.radii import Radii, SampleRadius
from relucert.reports.document import versions
from relucert.reports.findings import sample_list
from relucert.reports.summary import NAME_LENGTH, REASON_LENGTH, SHOWN_COORDINATES
from relucert.reports.text import counted, duration, printable, share_of_limit, short

FORMAT = "relucert-radii"
VERSION = 1

_CURVE_POINTS = 5


def radii_document(radii: Radii) -> dict[str, Any]:
    """What `radius --json` prints. docs/radius.md describes every key."""
    data, network = radii.data, radii.network
    return {
        "format": FORMAT,
        "version": VERSION,
        "verdict": radii.verdict.value,
        "covers": "real",
        "theorem": theorem(radii),
        "least_radius": _number(radii.least.lower),
        "least_is_exact": radii.least.is_exact,
        "separation": str(data.separation.distance),
        "data": {"name": data.name, "samples": len(data), "digest": data.digest},
        "network": {"source": radii.source, **vars(network.size), "digest": network.digest},
        "command": list(radii.command),
        "versions": versions(),
        "seconds": radii.seconds,
        "balls": list(map(_ball, radii.balls)),
    }


def _ball(ball: SampleRadius) -> dict[str, Any]:
    return {
        "index": ball.index,
        "label": ball.label,
        "status": "unknown"
        if not ball.is_exact
        else "unbounded"
        if ball.lower is None
        else "exact",
        "radius": _number(ball.radius),
        "lower": _number(ball.lower),
        "upper": _number(ball.upper),
        "attained": ball.attained,
        "nearest": _point(ball.nearest),
        "mislabelled": _point(ball.witness),
        "found_label": ball.found_label,
        "certified": _number(ball.certified),
        "reason": ball.reason,
        "seconds": ball.seconds,
    }


def _number(value: mpq | None) -> str | None:
    return None if value is None else str(value)


def _point(point: Point | None) -> list[str] | None:
    return None if point is None else list(map(str, point))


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
    data, size = radii.data, radii.network.size
    shape = f"{counted(len(data), 'sample')}, {counted(data.features, 'feature')}"
    layout = f"depth {size.depth:,}, width {size.width:,}, {counted(size.parameters, 'parameter')}"
    rows = [
        ("covers", "real arithmetic on these weights, on all of Rⁿ"),
        ("data", f"{_name(data.name)}: {shape}, λ = {short(data.separation.distance)}"),
        ("network", f"{_name(radii.source)}: {layout}"),
        *_least(radii),
        *_counts(radii),
    ]
    lines = [f"{radii.verdict.upper()}: {theorem(radii)}"]
    return "\n".join(map(printable, lines + [f"  {name:<11}{text}" for name, text in rows]))


def _name(text: str) -> str:
    return printable(text, NAME_LENGTH)


def _least(radii: Radii) -> Iterator[tuple[str, str]]:
    least = radii.least
    if least.lower is None:
        return
    share = share_of_limit(least.lower, radii.data.separation.distance)
    sample = f"sample {least.index} (label {_name(least.label)})"
    yield "least", f"{_bounds(least)}, {'' if least.is_exact else '≥ '}{share}, at {sample}"
    if least.is_exact:
        yield "nearest", failure_text(least)


def failure_text(ball: SampleRadius) -> str:
    if ball.nearest is None:
        return ""
    found = "no label" if ball.found_label is None else f"label {_name(ball.found_label)}"
    on_edge = "" if ball.witness == ball.nearest else " has margin 0, and a point next to it"
    return f"{point_text(ball.nearest)}{on_edge} gets {found}"


def point_text(point: Point) -> str:
    shown = [short(x) for x in point[:SHOWN_COORDINATES]] + ["…"] * (len(point) > SHOWN_COORDINATES)
    return f"({', '.join(shown)})"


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
        share = f"{'at least ' if unknown else ''}{robust:,} of {len(balls):,}"
        yield "" if position else "robust", f"{share} for every μ < {short(step)}"
    if zeros := [ball.index for ball in balls if ball.radius == 0]:
        yield "radius 0", sample_list(zeros)
    if unbounded:
        yield "unbounded", f"{sample_list(unbounded)}: no point of Rⁿ is mislabelled"
    if unknown:
        reason = printable(unknown[0].reason or "", REASON_LENGTH)
        yield "unknown", f"{sample_list([ball.index for ball in unknown])}: {reason}"
        yield "", f"the radius of sample {unknown[0].index} is {_bounds(unknown[0])}"
    exact = len(balls) - len(unknown)
    yield "radii", f"{exact:,} of {len(balls):,} exact, in {duration(radii.seconds)}"
