"""What the commands that search for a narrow network share."""

import argparse
from pathlib import Path

from relucert.cli import options
from relucert.reports.text import counted, printable, short
from relucert.tasks.paper.widths import WidthResult

DEFAULT_SECONDS = 300.0


def add_timeout(parser: argparse.ArgumentParser) -> None:
    options.add_timeout(parser, DEFAULT_SECONDS, "to read and to search")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_timeout(parser)
    options.add_folder(parser, "write the network and its certificate here")


def data_row(search: WidthResult) -> tuple[str, str]:
    data = search.data
    shape = f"{counted(len(data), 'sample')}, {counted(data.features, 'feature')}"
    return "data", f"{shape}, radius {short(search.radius)}, positive label {data.classes[1]}"


def bound_rows(search: WidthResult) -> list[tuple[str, str]]:
    rows = [data_row(search), (f"width ≥ {search.lower}", search.lower_rests_on)]
    if search.upper_rests_on is None:
        return [*rows, ("width ≤ ?", "no robust network was certified")]
    return [*rows, (f"width ≤ {search.upper}", search.upper_rests_on)]


def certificate_rows(search: WidthResult | None, out: Path | None) -> list[tuple[str, str]]:
    if out is None:
        return []
    if search is None or search.run is None:
        return [("certificate", "none, as there is no certified network")]
    return [("certificate", f"of the network, in {out}")]


def print_answer(headline: str, rows: list[tuple[str, str]]) -> None:
    lines = [headline, *(f"  {name:<12}{text}" for name, text in rows)]
    print(*map(printable, lines), sep="\n")
