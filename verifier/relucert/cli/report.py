"""`relucert report`."""

import argparse

from relucert.reports.paper import FIGURES, report_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="DIR", help="folders of certify or radius")
    for flag, metavar, meaning in (
        ("--out", "FILE", "a .csv or .tex table, or a .svg or .pdf figure (default: print CSV)"),
        ("--at", "R", "add the certified accuracy at this radius, absolute or such as 50%%"),
        ("--name", "TEXT", "what to call each run, in order (default: its folder's name)"),
    ):
        parser.add_argument(
            flag, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable"
        )
    parser.add_argument(
        "--figure", choices=FIGURES, help="default: accuracy with a radius run, else margins"
    )
    parser.add_argument("--transpose", action="store_true", help="swap rows and columns")


def run(arguments: argparse.Namespace) -> int:
    table = report_runs(
        arguments.folders,
        arguments.out,
        at=arguments.at,
        names=arguments.name,
        figure=arguments.figure,
        transpose=arguments.transpose,
    )
    print(f"wrote {', '.join(arguments.out)}" if arguments.out else table.rstrip("\n"))
    return 0
