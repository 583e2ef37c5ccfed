"""The `relucert` command. A command's module has `add_arguments(parser)` and `run(arguments)`."""

import argparse
import atexit
import gc
import importlib
import io
import re
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, NoReturn

from relucert.cli import status
from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_mode import default_float_mode
from relucert.runner.progress import Lossy

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

COMMANDS = {
    "certify": "prove the label on every sample's ball",
    "build": "write a construction's network to a file",
    "check": "check a run's certificate",
    "radius": "find each sample's largest robust radius",
    "report": "turn run folders into a table or a figure for a paper",
    "gate": "compare a suite of runs with its baseline",
    "verify": "decide a VNN-LIB property of a network",
    "export": "write formulas or a benchmark for other solvers",
    "reduce": "solve an NP-hard problem through robust memorization",
    "min-width": "find the least width of a robust one-hidden-layer network",
    "collide": "find two inputs that a narrow network cannot tell apart",
    "width-data": "write the data set on which no narrow network is robust",
    "norm": "build the ℓ∞ norm as a network, and prove it on all inputs",
    "lipschitz": "bound a network's global Lipschitz constant",
    "plugins": "list the installed constructions, encodings and back ends",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Python 3.11 takes -1/3 and -5% for flags, and would not name the real fault.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def _run(words: Sequence[str]) -> int:
    parser = Parser(prog="relucert", description="Exact, checkable proofs for ReLU networks.")
    parser.add_argument("--version", action="version", version=f"relucert {version('relucert')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # Abbreviations are off: a flag added later would break scripts that rely on one.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        # Only the chosen command is imported, which keeps start-up short.
        if words and words[0] == name:
            module = importlib.import_module(f"relucert.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, command=("relucert", *words))
    arguments = parser.parse_args(words)
    return int(arguments.run(arguments))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"relucert: warning: {message}", file=sys.stderr)


@contextmanager
def _orderly_end() -> Iterator[None]:
    """SIGTERM unwinds the command as Ctrl-C does, which ends its workers and removes its drafts."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(status.TERMINATED))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def main(words: Sequence[str] | None = None) -> int:
    return guarded(_run, words)


def guarded(run: Callable[[Sequence[str]], int], words: Sequence[str] | None) -> int:
    """Run a program, and turn whatever goes wrong into a message and an exit status."""
    if words is None:
        # The process is ours. Scanning the libraries' objects, also at exit, would cost it 0.2 s.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        sys.stderr = Lossy(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _orderly_end(), default_float_mode():
            warnings.showwarning = _show_warning
            return run(sys.argv[1:] if words is None else words)
    except (InputError, OSError) as error:
        # With both streams in a closed pipe, a second error would exit with 1.
        print(f"relucert: {error}", file=Lossy(sys.stderr))
        return status.BAD_INPUT
    except MemoryError:
        print("relucert: out of memory; use a smaller input, or allow more", file=sys.stderr)
        return status.BAD_INPUT
    except UndecidedError as error:
        print(f"relucert: unknown: {error}", file=sys.stderr)
        return status.UNKNOWN
    except KeyboardInterrupt:
        print("relucert: interrupted", file=sys.stderr)
        return status.INTERRUPTED
    except Exception:
        # Python's own status for a crash is 1, which here means "refuted".
        traceback.print_exc()
        print("relucert: internal error; no verdict was reached", file=sys.stderr)
        return status.INTERNAL_ERROR
