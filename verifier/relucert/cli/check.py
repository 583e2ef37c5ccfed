"""`relucert check DIR`. The checker owns the command, so that it also runs on its own."""

from relucert_check.command import add_arguments, run

__all__ = ["add_arguments", "run"]
