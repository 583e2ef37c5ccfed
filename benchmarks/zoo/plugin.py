"""The zoo for a command line or a suite: `--construction benchmarks/zoo/plugin.py:line+needle`."""

import sys
from pathlib import Path

if (_root := str(Path(__file__).parents[2])) not in sys.path:
    sys.path.append(_root)

from benchmarks.zoo import construction


def __getattr__(name: str) -> object:
    try:
        return construction(name)
    except KeyError:
        raise AttributeError(name) from None
