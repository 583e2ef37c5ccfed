"""report.html, for `certify` and for `radius`."""

import base64
import json
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.radii import AccuracyCurve, Radii, SampleRadius
from relucert.model.rationals import ZERO, readable
from relucert.model.results import BallResult, Run
from relucert.reports import figures
from relucert.reports.document import number
from relucert.reports.findings import feature_name, half_separation
from relucert.reports.radius_text import status
from relucert.reports.regions import region_pictures
from relucert.reports.render import render
from relucert.reports.table import Column, column, number_column, sample_columns
from relucert.reports.text import number_style, printable, short

#: The browser unpacks about this many coordinates to show one witness.
BLOCK_NUMBERS = 100_000


def run_page(run: Run, document: dict[str, Any]) -> str:
    data, balls = run.data, run.balls
    promised = next((mpq(p.promised) for p in run.promises if p.name == "margin"), None)
    groups = figures.by_verdict(balls)
    pictures = region_pictures(data, run.network, run.radius, run.space, balls)
    columns = [
        *sample_columns(data),
        column("Verdict", "verdict", (ball.verdict.value for ball in balls)),
        _witness_column(run),
        number_column("Margin", [b.margin for b in balls], [b.worst_point is None for b in balls]),
        column("Closed by", "choice", (ball.closed_by for ball in balls)),
        column("Confirmed by", "text", (ball.confirmed_by for ball in balls)),
        column("Open units", "number", (ball.open_units or None for ball in balls)),
        column("Time (ms)", "number", (round(1000 * b.seconds, 1) for b in balls), "{:.1f}".format),
        column("Reason", "text", (ball.reason for ball in balls)),
    ]
    return render(
        "run.html",
        **_shared(run, document, "witness", {"samples": columns}),
        pictures=[(picture, figures.regions(picture)) for picture in pictures],
        margins=figures.margins(groups, promised),
        times=figures.times(groups),
    )


def radius_page(radii: Radii, document: dict[str, Any]) -> str:
    balls, half = radii.balls, half_separation(radii.data, radii.space)
    curve = AccuracyCurve.of_radii(balls)
    lower = [math.inf if ball.lower is None else ball.lower for ball in balls]
    shares = [half and (radius if radius == math.inf else 100 * radius / half) for radius in lower]
    is_bound = [not ball.is_exact for ball in balls]
    columns = [
        *sample_columns(radii.data),
        number_column("Radius", lower, is_bound),
        number_column("At most", [None if ball.is_exact else ball.upper for ball in balls]),
        _witness_column(radii),
        number_column("% of λ/2", shares, is_bound, places=2),
        *_status_columns(radii),
        column("Reason", "text", (ball.reason for ball in balls)),
    ]
    edges = curve.edges
    counts = [curve.counts(*edge) for edge in edges]
    robust, unknown = ([count[key] for count in counts] for key in ("robust", "unknown"))
    accuracy = [mpq(100 * count, len(balls)) for count in robust]
    steps = [
        number_column("From radius", *zip(*edges, strict=True), mark="past "),
        column("Robust", "number", robust),
        column("Unknown", "number", (n if any(is_bound) else None for n in unknown)),
        number_column("Accuracy (%)", accuracy, list(map(bool, unknown)), places=2),
    ]
    shared = _shared(radii, document, "mislabelled", {"samples": columns, "steps": steps})
    rows = zip(edges, robust, unknown, strict=True)
    shared["embedded"]["steps"] = [(str(radius), past, *rest) for (radius, past), *rest in rows]
    shared["embedded"]["mislabelled"] = sum(b.status_at(ZERO) == "mislabelled" for b in balls)
    curves = [("proved", curve)]
    return render(
        "radius.html",
        **shared,
        show_radius=number_style(radii.at),
        reaching=half and sum(radius >= half for radius in lower),
        undecided=sum(is_bound),
        first_radius=readable(radii.at[0]) if radii.at else "99%" if half else "0",
        accuracy=figures.accuracy(curves, half),
        close_up=figures.close_up(curves, half) if figures.is_steep(curves, half) else None,
    )


def _status_columns(radii: Radii) -> list[Column]:
    return [
        column(f"At {short(radius)}", "verdict", (ball.status_at(radius) for ball in radii.balls))
        for radius in radii.at
    ] or [column("Status", "choice", map(status, radii.balls))]


def _witness_column(result: Run | Radii) -> Column:
    def text(ball: BallResult | SampleRadius) -> str:
        data, label = result.data, ball.found_label
        found = "no label" if label is None else data.class_name(label)
        return f"{'itself ' * (ball.witness == data.point(ball.index))}gets {found}"

    return column("Witness", "witness", (ball.witness and text(ball) for ball in result.balls))


def _shared(
    result: Run | Radii, document: dict[str, Any], key: str, tables: dict[str, list[Column]]
) -> dict[str, Any]:
    """`key` names the witness in the document's balls. templates/*.js read what is embedded."""
    data, space = result.data, result.space
    closest = space.separation(data)
    pair = [(int(i), list(map(str, data.point(j)))) for i, j in ([closest.pair] if closest else [])]
    witnesses = [(ball["index"], ball[key]) for ball in document["balls"] if ball[key]]
    embedded = {
        "tables": {name: [c for c in table if any(c["texts"])] for name, table in tables.items()},
        "features": [printable(feature_name(data, k)) for k in range(data.features)],
        "units": space.fields.get("units"),
        "image": data.image_shape,
        "range": [str(data.values[0]), str(data.values[-1])],
        "half": number(half_separation(data, space)),
        "pair": list(_blocks(data, pair)),
        "witnesses": list(_blocks(data, witnesses)),
    }
    return {"run": result, "data": data, "document": document, "embedded": embedded}


def _blocks(data: DataSet, points: Sequence[tuple[int, list[str]]]) -> Iterator[tuple[int, str]]:
    """Samples beside other points, exactly: each block's first sample, and its deflated JSON."""
    size = max(1, BLOCK_NUMBERS // data.features)
    for start in range(0, len(points), size):
        seen: dict[tuple[int, str], int] = {}
        codes = {
            index: [
                seen.setdefault(pair, len(seen))
                for pair in zip(data.codes[index].tolist(), point, strict=True)
            ]
            for index, point in points[start : start + size]
        }
        pairs = [(str(data.values[code]), text) for code, text in seen]
        packed = zlib.compress(json.dumps([pairs, codes], separators=(",", ":")).encode(), 4)
        yield points[start][0], base64.b64encode(packed).decode()
