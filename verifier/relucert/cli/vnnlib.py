"""`relucert-vnnlib`: the command line that the VNN-LIB 2.0 standard asks of a solver.

It is a program of its own because the standard fixes the whole of stdout, `--version` included.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from onnx.defs import onnx_opset_version

from relucert.cli import status
from relucert.cli.main import Parser, guarded
from relucert.formats.files import reading
from relucert.formats.onnx.loading import OLDEST_OPSET, load_graph
from relucert.formats.onnx.lowering import OPERATORS
from relucert.formats.vnnlib import read_vnnlib
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.reports.text import printable
from relucert.tasks.verify import DEFAULT_SECONDS, verify

_CAPABILITIES: dict[str, Sequence[object]] = {
    "onnx-opset-versions": (OLDEST_OPSET, onnx_opset_version()),
    "onnx-element-types": ("real",),
    "onnx-operators": sorted(name.rpartition(".")[2] for name in OPERATORS),
    "vnnlib-versions": ("1.0", "2.0"),
    "hidden-node-theories": ("NH",),
    "multiple-input-output-theories": ("SIO", "MIO"),
    "multiple-network-theories": ("SNET",),
    "multiple-node-comparison-theories": ("SNC", "MNC"),
    "arithmetic-complexity-theories": ("BND", "OUTC", "LIN"),
    "optimised-disjunctive-reasoning": ("false",),
    "serialise-assignments": ("false",),
    "unsat-proofs": ("false",),
}


def _run(words: Sequence[str]) -> int:
    parser = Parser(prog="relucert-vnnlib", description="relucert as a VNN-LIB 2.0 solver.")
    parser.add_argument("--name", action="version", version="relucert", help="print the name")
    parser.add_argument("--version", action="version", version=version("relucert"))
    commands = parser.add_subparsers(required=True, dest="command")
    deciding = commands.add_parser("verify", help="decide a query")
    deciding.add_argument("query", type=Path, help="a VNN-LIB file")
    deciding.add_argument("--network", action="append", required=True, metavar="NAME=FILE")
    deciding.add_argument("--timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS")
    asking = commands.add_parser("supports", help="print a capability")
    capability = asking.add_mutually_exclusive_group(required=True)
    for name, answer in _CAPABILITIES.items():
        capability.add_argument(f"--{name}", dest="answer", action="store_const", const=answer)
    arguments = parser.parse_args(words)
    if arguments.command == "supports":
        print(*arguments.answer, sep="\n")
    else:
        print(_answer(arguments), end="")
    return status.OK


def _answer(arguments: argparse.Namespace) -> str:
    deadline = Deadline.of(arguments.timeout)
    try:
        network = deadline.call(partial(_declared_network, arguments.query, arguments.network))
    except UndecidedError:
        return "timed-out\n"
    with TemporaryDirectory() as folder:
        result = Path(folder, "result")
        found = verify(network, arguments.query, timeout=deadline, result=result)
        for remark in filter(None, (found.reason, *found.notes)):
            print(f"relucert: {printable(remark)}", file=sys.stderr)
        return "timed-out\n" if found.status == "timeout" else result.read_text(encoding="utf-8")


def _declared_network(query: Path, given: list[str]) -> Path:
    """The standard makes it an error if the networks or their types are not those declared."""
    file = read_vnnlib(query)
    name, _, path = given[0].partition("=")
    if len(given) > 1 or not path or file.network_name not in (None, name):
        raise InputError(
            f"{query} declares one network; give --network {file.network_name or 'NAME'}=FILE once"
        )
    if declared := file.element_types - {"real"}:
        with reading(Path(path)):
            actual = {tensor.dtype.name for tensor in load_graph(Path(path)).inputs}
        if not actual <= declared:
            raise InputError(
                f"{query} declares {', '.join(sorted(declared))}, but {path} takes "
                f"{', '.join(sorted(actual))}; declare that, or real"
            )
    return Path(path)


def main(words: Sequence[str] | None = None) -> int:
    return guarded(_run, words)
