"""The options of the commands that run the prover."""

import argparse
from pathlib import Path

from relucert.model.settings import Presolve


def add_options(parser: argparse.ArgumentParser, timeout: float, timeout_scope: str) -> None:
    parser.add_argument("--backend", default="z3", help="z3 (default), highs, gurobi or a plug-in")
    parser.add_argument(
        "--encoding", help="smt, big-m, hull or a plug-in (default: smt for z3, else big-m)"
    )
    parser.add_argument(
        "--presolve", choices=[level.value for level in Presolve], default=Presolve.AUTO.value
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: one per core)")
    parser.add_argument(
        "--timeout",
        type=float,
        default=timeout,
        metavar="S",
        help=f"seconds {timeout_scope} (default: {timeout:g})",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write the certificate here, or resume the run in it",
    )
