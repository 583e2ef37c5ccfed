"""`relucert norm`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from relucert.cli import options, searching, status
from relucert.formats.network.loading import save_network
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.results import Verdict
from relucert.reports.text import counted
from relucert.tasks.paper.norm_proof import prove_linf_norm
from relucert.tasks.verify import DEFAULT_SECONDS
from relucert_constructions.norm import linf_norm_network

MAX_DIMENSION = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="DIMENSION", type=int)
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="write the network: .json, .npz or .onnx"
    )
    options.add_solving(parser, DEFAULT_SECONDS, "in all")
    parser.set_defaults(presolve=None)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= arguments.inputs <= MAX_DIMENSION:
        raise InputError(f"the dimension must be 1 to {MAX_DIMENSION:,}, not {arguments.inputs}")
    deadline = Deadline.of(arguments.timeout)
    network = linf_norm_network(arguments.inputs)
    if arguments.save:
        save_network(network, arguments.save)
    chosen = options.chosen(arguments, *options.SOLVING)
    found = prove_linf_norm(network, timeout=deadline, progress=True, **chosen)
    size = network.size
    if arguments.json:
        options.print_json({**found.document(), "inputs": network.inputs, "network": asdict(size)})
        return status.OF_VERDICT[found.verdict]
    shape = f"depth {size.depth}, width {size.width:,}, {counted(size.parameters, 'parameter')}"
    rows = [("network", shape)]
    if found.verdict is Verdict.PROVED:
        rows.append(("rests on", "an exact proof that F is never below an |x_j|, nor above all"))
    elif found.reason:
        rows.append(("reason", found.reason))
    files = {"saved as": arguments.save, "certificate": arguments.out}
    rows += [(name, str(path)) for name, path in files.items() if path]
    claim = f"F(x) = ‖x‖∞ on all of Rⁿ, for n = {network.inputs}"
    searching.print_answer(f"{found.verdict.upper()}: {claim}", rows)
    return status.OF_VERDICT[found.verdict]
