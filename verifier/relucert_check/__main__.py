"""`python -m relucert_check DIR`."""

import argparse
import atexit
import gc
import sys

from relucert_check.command import add_arguments, run

parser = argparse.ArgumentParser(
    prog="python -m relucert_check", description="Check a run's certificate.", allow_abbrev=False
)
add_arguments(parser)
gc.disable()  # A check leaves no garbage that is worth a search, now or at the exit.
atexit.register(gc.freeze)
sys.exit(run(parser.parse_args()))
