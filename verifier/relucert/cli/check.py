"""`relucert check DIR`. The checker owns the command, so that it also runs on its own."""

import argparse

from threadpoolctl import threadpool_limits

from relucert_check import command
from relucert_check.command import add_arguments

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> int:
    # The products are small. On a busy machine, BLAS threads spend their time waiting.
    with threadpool_limits(1):
        return command.run(arguments)
