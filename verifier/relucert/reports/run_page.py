"""report.html for a `certify` run."""

from typing import Any

from gmpy2 import mpq

from relucert.model.results import Run, Verdict
from relucert.reports import charts, findings
from relucert.reports.regions import region_pictures
from relucert.reports.render import render
from relucert.reports.samples import compare
from relucert.reports.table import Column, column, label_column
from relucert.reports.text import duration, short
from relucert.reports.views import work_budget

SHOWN_WITNESSES = 6


def run_page(run: Run, document: dict[str, Any]) -> str:
    data = run.data
    refuted = findings.balls_with(run, Verdict.REFUTED)
    promised = next((p.promised for p in run.promises if p.name == "margin"), None)
    return render(
        "run.html",
        run=run,
        data=data,
        document=document,
        findings=findings,
        closest=compare(data, *map(data.point, data.separation.pair)),
        witnesses=[
            (ball, compare(data, data.point(ball.index), ball.witness))
            for ball in refuted[:SHOWN_WITNESSES]
            if ball.witness is not None
        ],
        pictures=region_pictures(run, work_budget(data)),
        margins=charts.margin_chart(run.balls, promised),
        times=charts.time_chart(run.balls),
        columns=_columns(run),
    )


def _columns(run: Run) -> list[Column]:
    balls = run.balls
    margins = (None if b.margin is None else (b.margin, b.worst_point is not None) for b in balls)
    columns = [
        column("Sample", "number", (ball.index for ball in balls)),
        label_column(run.data, (ball.label for ball in balls)),
        column("Verdict", "verdict", (ball.verdict.value for ball in balls)),
        column("Margin", "number", margins, _margin),
        column("Closed by", "choice", (ball.closed_by for ball in balls)),
        column("Confirmed by", "text", (ball.confirmed_by for ball in balls)),
        column("Open units", "number", (ball.open_units for ball in balls)),
        column("Time", "number", (float(f"{ball.seconds:.3g}") for ball in balls), duration),
    ]
    if run.verdict is not Verdict.PROVED:
        notes = (
            f"witness gets {'no label' if b.found_label is None else b.found_label}"
            if b.verdict is Verdict.REFUTED
            else b.reason
            for b in balls
        )
        columns.append(column("Note", "text", notes))
    return columns


def _margin(margin: tuple[mpq, bool]) -> str:
    value, exact = margin
    return short(value) if exact else f"≥ {short(value)}"
