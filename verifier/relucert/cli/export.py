"""`relucert export`."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relucert.cli import options, status
from relucert.model.errors import InputError
from relucert.reports.text import counted, printable
from relucert.tasks.export.benchmark import DEFAULT_FAULT_WIDTH, DEFAULT_INSTANCES, export_benchmark
from relucert.tasks.export.folder import MANIFEST
from relucert.tasks.export.formulas import FORMATS, LEVELS, export_formulas
from relucert.tasks.verify import DEFAULT_SECONDS

_BENCHMARK = "vnncomp"
_BENCHMARK_OPTIONS = {
    "samples": (int, "N", "build the network on N random samples (default: all)"),
    "instances": (int, "N", f"balls to ask about (default: up to {DEFAULT_INSTANCES})"),
    "faults": (int, "N", "instances that hold a planted fault (default: half)"),
    "fault_width": (str, "W", f"as a share of the ball's (default: {DEFAULT_FAULT_WIDTH}%)"),
    "seed": (int, "N", "of all random choices (default: 0)"),
    "timeout": (float, "S", f"seconds for each instance (default: {DEFAULT_SECONDS:g})"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    options.add_source(parser)
    options.add_radius(parser)
    options.add_space(parser)
    parser.add_argument("--format", required=True, type=str.lower, choices=[_BENCHMARK, *FORMATS])
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="new, empty, or an earlier export"
    )
    options.add_json(parser)
    group = parser.add_argument_group(", ".join(FORMATS))
    group.add_argument(
        "--encoding", help="smt, big-m, hull or a plug-in (default: smt for smt2, else big-m)"
    )
    group.add_argument(
        "--presolve",
        choices=[level.value for level in LEVELS],
        help="none writes the whole network (default: slice)",
    )
    group.add_argument(
        "--balls", type=_indices, metavar="I[,I]", help="only these samples, counted from 0"
    )
    group = parser.add_argument_group(_BENCHMARK)
    for name, (kind, metavar, text) in _BENCHMARK_OPTIONS.items():
        group.add_argument(_flag(name), type=kind, metavar=metavar, help=text)


def run(arguments: argparse.Namespace) -> int:
    chosen = options.chosen(arguments, "construction", "network", "radius", *options.SPACE)
    chosen |= _format_options(arguments)
    data = options.read_data(arguments)
    if arguments.format == _BENCHMARK:
        export = export_benchmark(data, arguments.out, progress=True, **chosen)
    else:
        export = export_formulas(
            data, arguments.out, format=arguments.format, progress=True, **chosen
        )
    if arguments.json:
        options.print_json(export.manifest)
    else:
        print(printable(f"Wrote {_content(export.manifest)} to {export.folder}."))
        print(export.manifest["reading"], f"{MANIFEST} describes each file.", sep="\n")
    for warning in export.warnings:
        print(f"relucert: warning: {printable(warning)}", file=sys.stderr)
    return status.UNKNOWN if export.manifest.get("left_out") else status.OK


def _indices(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0,70,127") from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _format_options(arguments: argparse.Namespace) -> dict[str, Any]:
    values = options.chosen(arguments, "encoding", "presolve", "balls", *_BENCHMARK_OPTIONS)
    given = {name: value for name, value in values.items() if value is not None}
    for name in given:
        if (name in _BENCHMARK_OPTIONS) != (arguments.format == _BENCHMARK):
            raise InputError(f"{_flag(name)} does not apply to {arguments.format}; leave it out")
    return given


def _content(manifest: Mapping[str, Any]) -> str:
    if manifest["kind"] != _BENCHMARK:
        files = counted(len(manifest["balls"]), f"{manifest['kind']} file")
        return f"{files} (presolve {manifest['presolve']})"
    instances = manifest["instances"]
    robust = sum(entry["answer"] == "unsat" for entry in instances)
    planted = counted(sum(bool(entry["fault"]) for entry in instances), "planted fault")
    answers = f"{robust:,} unsat, {len(instances) - robust:,} sat; {planted}"
    return f"{counted(len(instances), 'instance')} ({answers})"
