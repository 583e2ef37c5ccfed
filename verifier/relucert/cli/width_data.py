"""`relucert width-data`."""

import argparse
from pathlib import Path

from relucert.cli import options, status
from relucert.reports.text import counted, printable
from relucert.tasks.paper.data_sets import write_data
from relucert.tasks.paper.width_bound import width_bound_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("features", metavar="DIMENSION", type=int)
    parser.add_argument("--samples", type=int, metavar="N", help="default: the dimension + 1")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .npz")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    data = width_bound_data(arguments.features, arguments.samples)
    write_data(data, arguments.out)
    if arguments.json:
        header = {"format": "relucert-width-data", "version": 1, "file": str(arguments.out)}
        options.print_json({**header, "samples": len(data), "features": data.features})
    else:
        shape = f"{counted(len(data), 'sample')} with {counted(data.features, 'feature')}"
        print(printable(f"Wrote {shape} to {arguments.out}."))
    return status.OK
