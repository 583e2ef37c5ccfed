"""`relucert radius`."""

import argparse
from pathlib import Path

from relucert.api.searches import robust_radii
from relucert.cli import options, status
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.reports.radius_text import radii_document, radii_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    options.add_source(parser)
    parser.add_argument(
        "--radius", metavar="R", help="the radius that a construction is built for (default: 99%%)"
    )
    parser.add_argument(
        "--at",
        metavar="R",
        action="append",
        default=[],
        help="give the certified accuracy at this radius, absolute or a share of λ/2, and seek no "
        "exact radius (repeatable)",
    )
    options.add_space(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: one per core)")
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help=f"seconds for each sample (default: {DEFAULT_TIMEOUT:g})",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write reports and a certificate, or resume the run"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    radii = robust_radii(
        options.read_data(arguments),
        construction=arguments.construction,
        network=arguments.network,
        radius=arguments.radius,
        at=arguments.at,
        **options.space(arguments),
        jobs=arguments.jobs,
        timeout=arguments.timeout,
        out=arguments.out,
        progress=True,
        command=arguments.command,
    )
    if arguments.json:
        options.print_json(radii_document(radii))
    else:
        print(radii_summary(radii))
        if arguments.out:
            print(f"report.html and the certificate are in {arguments.out}")
    return status.OF_VERDICT[radii.verdict]
