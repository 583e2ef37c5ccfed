"""`python -m relucert_check DIR`."""

import argparse
import sys

from relucert_check.command import add_arguments, run

parser = argparse.ArgumentParser(
    prog="python -m relucert_check", description="Check a run's certificate.", allow_abbrev=False
)
add_arguments(parser)
sys.exit(run(parser.parse_args()))
