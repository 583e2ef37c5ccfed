"""`relucert verify`."""

import argparse
from pathlib import Path

from relucert.cli import options, status
from relucert.reports.text import point_text, printable
from relucert.tasks.verification import Verification
from relucert.tasks.verify import DEFAULT_SECONDS, verify

_MOST_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="NETWORK", type=Path, help=".onnx, .nnet, .json or .npz")
    parser.add_argument("property", metavar="PROPERTY", type=Path, help="a VNN-LIB file")
    options.add_solving(parser, DEFAULT_SECONDS, "in all")
    parser.add_argument("--result", type=Path, metavar="FILE", help="write a VNN-COMP result file")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = options.chosen(arguments, *options.SOLVING, "timeout", "result")
    found = verify(arguments.network, arguments.property, **chosen)
    if arguments.json:
        options.print_json(found.document())
    else:
        notes = (f"Note: {printable(note)}." for note in found.notes)
        print(found.status, *_explanation(found), *notes, sep="\n")
    return status.OF_VERDICT[found.verdict]


def _explanation(found: Verification) -> list[str]:
    if found.reason is not None:
        return [f"Unknown: {found.reason}."]
    if found.vacuous:
        return ["Proved, but for any network: the assertions contradict each other. Check them."]
    is_real = found.arithmetic == "real"
    scope = "real arithmetic on these weights" if is_real else f"{found.arithmetic}, as declared"
    if found.witness is None or found.outputs is None:
        return [f"Proved: no input meets the assertions, in {scope}."]
    lines = [f"Refuted: this input meets the assertions, in {scope}."]
    for name, point in (("X", found.witness), ("Y", found.outputs)):
        lines.append(f"  {name} = {point_text(point, _MOST_SHOWN)}")
    if found.replays_in_onnxruntime:
        lines.append(f"It meets them in onnxruntime{' too' * is_real}.")
    elif found.replays_in_onnxruntime is not None:
        lines.append("No witness was found that also meets them in onnxruntime.")
    return lines
