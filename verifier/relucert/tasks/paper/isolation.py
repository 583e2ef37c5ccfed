"""Runs a generator in a process that is killed at a time limit, or on Ctrl-C.

Solvers and long exact steps cannot be stopped from inside. What was yielded until then is kept.
"""

import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, InternalError, UndecidedError

T = TypeVar("T")


def within(seconds: float | None, steps: Callable[[], Iterator[T]]) -> Iterator[T]:
    """`steps` must pickle. The time limit raises UndecidedError; with none, it runs right here."""
    if seconds is None:
        return steps()
    if not 0 < seconds < math.inf:
        raise InputError(f"--timeout must be a positive number of seconds, not {seconds}")
    return _in_a_process(steps, Deadline(seconds))


def _in_a_process(steps: Callable[[], Iterator[T]], deadline: Deadline) -> Iterator[T]:
    inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | environment,
        start_new_session=True,
    )
    try:
        talk = (process, pickle.dumps(steps), inbox)
        threading.Thread(target=_talk, args=talk, daemon=True).start()
        while True:
            try:
                kind, content = inbox.get(timeout=min(deadline.check(), 1.0))
            except queue.Empty:
                continue
            if kind == "end":
                return
            if kind == "error":
                raise content
            yield content
    finally:
        process.kill()
        process.wait()


def _talk(
    process: "subprocess.Popen[bytes]", task: bytes, inbox: "queue.SimpleQueue[tuple[str, Any]]"
) -> None:
    assert process.stdin is not None and process.stdout is not None
    with suppress(OSError, EOFError, pickle.UnpicklingError), process.stdin, process.stdout:
        process.stdin.write(task)
        process.stdin.flush()
        while True:
            inbox.put(pickle.load(process.stdout))
    inbox.put(("error", UndecidedError(f"the worker died (status {process.wait()})")))


def _serve() -> None:
    channel = open(os.dup(1), "wb", buffering=0)  # noqa: SIM115, PTH123
    os.dup2(2, 1)  # A solver's prints would corrupt the messages.
    steps = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        for step in steps():
            pickle.dump(("step", step), channel)
        last: tuple[str, Exception | None] = "end", None
    except (InputError, UndecidedError) as error:
        last = "error", error
    except Exception:
        last = "error", InternalError(f"in the search:\n{traceback.format_exc()}")
    with suppress(BrokenPipeError):
        pickle.dump(last, channel)
    os._exit(0)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)
