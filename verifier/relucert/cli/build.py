"""`relucert build`."""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from relucert.api.network_file import BuiltFile, build_file
from relucert.cli import options, status
from relucert.model.rationals import readable
from relucert.model.results import Verdict
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.reports import summary
from relucert.reports.text import printable

_FATE = {
    Verdict.PROVED: "The theorem survived rounding to {}",
    Verdict.REFUTED: "The theorem did NOT survive rounding to {}",
    Verdict.UNKNOWN: "It is unknown whether the theorem survived rounding to {}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    options.add_source(parser, network=False)
    options.add_radius(parser, every=True)
    options.add_space(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".json or .npz (exact), or .onnx"
    )
    parser.add_argument(
        "--dtype", choices=["float32", "float64"], help="of an .onnx file (default: float32)"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    built = build_file(
        options.read_data(arguments),
        arguments.out,
        **options.chosen(arguments, "construction", "radius", "dtype", *options.SPACE),
        timeout=DEFAULT_TIMEOUT,
        progress=True,
    )
    if arguments.json:
        options.print_json(built.document())
    else:
        print(*_lines(built, arguments), sep="\n")
    for warning in built.warnings:
        print(f"relucert: warning: {warning}", file=sys.stderr)
    return status.OK if built.run is None else status.OF_VERDICT[built.run.verdict]


def _lines(built: BuiltFile, arguments: argparse.Namespace) -> list[str]:
    wrote = printable(f"Wrote {built.path} with {built.dtype or 'exact'} weights.")
    command = _certify_command(built, arguments)
    if built.run is None:
        rows = [
            *summary.ball_rows(built.radius, built.separation, built.space, built.is_open),
            *summary.network_rows(built.construction, built.network),
        ]
        return [
            summary.laid_out(wrote, rows),
            f"It is not certified yet. To certify it: {command}",
        ]
    lines = [
        wrote,
        summary.summary_text(replace(built.run, source=built.construction)),
        f"{_FATE[built.run.verdict].format(built.dtype)}, in real arithmetic on those weights.",
    ]
    if built.run.verdict is Verdict.REFUTED:
        lines.append("A smaller --radius leaves more room for rounding; .json and .npz are exact.")
    if built.dtype == "float32":
        return [*lines, f"A runtime rounds its sums too. To cover that: {command} --float32"]
    return [*lines, "A runtime rounds its sums too; certify --float32 covers that for float32."]


def _certify_command(built: BuiltFile, arguments: argparse.Namespace) -> str:
    words = ["relucert", "certify", *options.data_words(arguments)]
    radius = arguments.radius if built.is_open else readable(built.radius)
    words += ["--network", str(built.path), "--radius", radius]
    space = options.chosen(arguments, *options.SPACE)
    words += [f"--{name}={given}" for name, given in space.items() if given]
    return printable(shlex.join(words))
