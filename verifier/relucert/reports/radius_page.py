"""report.html for `relucert radius`."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.radii import Radii, SampleRadius
from relucert.model.rationals import ZERO
from relucert.reports.charts import accuracy_chart
from relucert.reports.document import versions
from relucert.reports.files import replace_text
from relucert.reports.radius_text import failure_text, radii_document
from relucert.reports.render import render
from relucert.reports.table import Column, column, label_column
from relucert.reports.text import short, short_decimal


@dataclass(frozen=True, order=True)
class _Radius:
    """Ordered by size. Of two equal values, the exact one comes first."""

    unbounded: bool
    value: mpq
    is_bound: bool

    @property
    def status(self) -> str:
        return (
            "lower bound" if self.is_bound else "never mislabelled" if self.unbounded else "exact"
        )

    def text(self, half: mpq | None = None) -> str:
        if self.unbounded:
            return "∞"
        number = short(self.value) if half is None else f"{short_decimal(100 * self.value / half)}%"
        return "≥ " * self.is_bound + number


def write_radius_reports(found: Radii, folder: Path) -> None:
    """Write report.html and report.json into a folder that holds the certificate."""
    radii = [ball.lower for ball in found.balls]
    unknown = [ball.index for ball in found.balls if not ball.is_exact]
    subject = found.data, found.network, found.source
    write_radius_report(*subject, radii, unknown, folder, found.command, found.balls)
    replace_text(folder / "report.json", json.dumps(radii_document(found)) + "\n")


def write_radius_report(
    data: DataSet,
    network: Network,
    source: str,
    radii: Sequence[mpq | None],
    unknown: Collection[int],
    folder: Path | str,
    command: Sequence[str] = (),
    details: Sequence[SampleRadius] = (),
) -> None:
    """A radius of None says that no point is mislabelled. For `unknown` it is a lower bound."""
    undecided = set(unknown)
    # An undecided sample without a bound is not thereby robust everywhere.
    rows = [
        _Radius(radius is None and i not in undecided, radius or ZERO, i in undecided)
        for i, radius in zip(range(len(data)), radii, strict=True)
    ]
    exact = [row.value for row in rows if row.status == "exact"]
    bounds = [row.value for row in rows if row.is_bound]
    separation = data.separation.distance
    page = render(
        "radius.html",
        data=data,
        network=network,
        source=source,
        command=command,
        versions=versions(),
        least=min(rows),
        least_index=rows.index(min(rows)),
        reaching=sum(row.unbounded or 2 * row.value >= separation for row in rows),
        undecided=len(bounds),
        accuracy=accuracy_chart(exact, bounds, len(rows), separation),
        columns=[*_columns(data, rows), *_detail_columns(details)],
        certified=sum(ball.certified is not None for ball in details),
        is_attained=not details or details[rows.index(min(rows))].attained,
    )
    replace_text(Path(folder) / "report.html", page)


def _columns(data: DataSet, rows: list[_Radius]) -> list[Column]:
    half = data.separation.distance / 2
    return [
        column("Sample", "number", range(len(data))),
        label_column(data, map(data.label, range(len(data)))),
        column("Radius", "number", rows, _Radius.text),
        column("Share of λ/2", "number", rows, lambda row: row.text(half)),
        column("Status", "choice", (row.status for row in rows)),
    ]


def _detail_columns(balls: Sequence[SampleRadius]) -> list[Column]:
    columns = []
    if not all(ball.is_exact for ball in balls):
        uppers = [_Radius(ball.upper is None, ball.upper or ZERO, False) for ball in balls]
        columns.append(column("At most", "number", uppers, _Radius.text))
    if balls:
        columns.append(column("Nearest failure found", "text", map(failure_text, balls)))
    return columns
