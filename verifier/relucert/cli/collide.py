"""`relucert collide`."""

import argparse
from pathlib import Path

from relucert.cli import options, searching, status
from relucert.reports.text import point_text
from relucert.tasks.paper.width_bound import RADIUS, Collision, collide

_MOST_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="NETWORK", type=Path, help=".json, .npz or .onnx")
    parser.add_argument(
        "--samples", type=int, metavar="N", help="in the bound's data set (default: inputs + 1)"
    )
    searching.add_timeout(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    found = collide(arguments.network, samples=arguments.samples, timeout=arguments.timeout)
    if arguments.json:
        options.print_json(found.document())
    else:
        searching.print_answer(*_answer(found))
    return status.OK


def _answer(found: Collision) -> tuple[str, list[tuple[str, str]]]:
    if found.points is None or found.balls is None or found.outputs is None:
        return f"The bound does not apply: the first layer has full rank, {found.rank}.", []
    rows = [("data", f"relucert width-data {found.inputs} --samples {found.samples} --out FILE")]
    for label, (point, ball) in enumerate(zip(found.points, found.balls, strict=True)):
        shown = point_text(point, _MOST_SHOWN)
        rows.append(("input", f"{shown}, in the ball of sample {ball} (label {label})"))
    outputs = point_text(found.outputs, _MOST_SHOWN)
    rows += [
        ("output", f"{outputs} at both, exactly; --json has every digit"),
        ("bound", f"robust accuracy ≤ {found.accuracy_bound} at any radius from λ/4 = {RADIUS} on"),
    ]
    return f"COLLISION: the first layer has rank {found.rank}, below n = {found.inputs}", rows
