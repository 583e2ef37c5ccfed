"""`relucert certify`."""

import argparse

from relucert.api import certify
from relucert.cli import options, status
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.reports.document import run_document
from relucert.reports.summary import summary_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    options.add_source(parser)
    options.add_radius(parser, every=True)
    options.add_space(parser)
    options.add_solving(parser, DEFAULT_TIMEOUT, "for each ball")
    parser.add_argument(
        "--exact-margin", action="store_true", help="find each worst-case margin and its point"
    )
    parser.add_argument(
        "--float32", action="store_true", help="prove float32 execution of the rounded network"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="send the balls to a Dask cluster")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    result = certify(
        options.read_data(arguments),
        **options.chosen(arguments, "construction", "network", "radius", *options.SPACE),
        **options.chosen(arguments, *options.SOLVING, "timeout", "scheduler"),
        **options.chosen(arguments, "exact_margin", "float32", "command"),
        progress=True,
    )
    if arguments.json:
        options.print_json(run_document(result, arguments.out))
    else:
        print(summary_text(result))
        if arguments.out:
            print(f"The certificate and report.html are in {arguments.out}")
    return status.FAILED if result.broken_promises else status.OF_VERDICT[result.verdict]
