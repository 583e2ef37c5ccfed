"""`relucert lipschitz`."""

import argparse
from pathlib import Path

from relucert.cli import options, status
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.reports.text import duration, point_text, short
from relucert.tasks.lipschitz.task import LipschitzBounds, lipschitz_bounds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="NETWORK", type=Path, help=".json, .npz, .onnx or .nnet")
    options.add_timeout(parser, DEFAULT_TIMEOUT, "until the bounds reached are reported")
    options.add_folder(parser, "write the certificate here, or go on from it")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    bounds = lipschitz_bounds(
        arguments.network, timeout=arguments.timeout, progress=True, out=arguments.out
    )
    if arguments.json:
        options.print_json(bounds.document())
    else:
        print(_summary(bounds))
    return status.OF_VERDICT[bounds.verdict]


def _summary(bounds: LipschitzBounds) -> str:
    claim = f"is {short(bounds.lower)}"
    if bounds.lower != bounds.upper:
        claim = (
            f"is at least {short(bounds.lower)} and at most {short(bounds.upper)}; {bounds.reason}"
        )
    lines = [f"{bounds.verdict.upper()}: the global ℓ∞ Lipschitz constant {claim}"]
    for name, point, outputs in zip(("from", "to"), bounds.points, bounds.outputs, strict=True):
        lines.append(f"  {name:<11}{point_text(point)}, with the outputs {point_text(outputs)}")
    lines.append("  covers     real arithmetic on these weights, on all of Rⁿ")
    return "\n".join([*lines, f"  time       {duration(bounds.seconds)}"])
