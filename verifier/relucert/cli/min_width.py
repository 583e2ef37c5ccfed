"""`relucert min-width`."""

import argparse

from relucert.api.searches import min_width
from relucert.cli import options, searching, status
from relucert.model.deadline import Deadline
from relucert.reports.text import counted
from relucert.tasks.paper.widths import WidthResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    options.add_radius(parser)
    searching.add_options(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    deadline = Deadline.of(arguments.timeout)
    data = deadline.read(options.read_data, arguments)
    chosen = options.chosen(arguments, "radius", "out", "command")
    found = min_width(data, timeout=deadline, **chosen)
    if arguments.json:
        options.print_json(found.document())
    else:
        headline, rows = _answer(found)
        searching.print_answer(headline, rows + searching.certificate_rows(found, arguments.out))
    if found.obstacle is not None:
        return status.FAILED
    return status.UNKNOWN if found.width is None else status.OK


def _answer(found: WidthResult) -> tuple[str, list[tuple[str, str]]]:
    if found.obstacle is not None:
        mixed = counted(len(found.obstacle.weights), "negative sample")
        return "NO WIDTH: no network ψ(Σ relu(U·x + b)) is robust on this data", [
            searching.data_row(found),
            ("rests on", found.lower_rests_on),
            ("witness", f"sample {found.obstacle.sample} and an average of {mixed}; see --json"),
            ("try", "a smaller --radius, or the other class as --positive"),
        ]
    headline = f"UNKNOWN: {found.reason}" if found.width is None else f"LEAST WIDTH: {found.width}"
    return headline, searching.bound_rows(found)
