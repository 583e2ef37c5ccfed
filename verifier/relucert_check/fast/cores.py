"""Work on all cores, with a progress line on a terminal."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from relucert_check.errors import CheckError

Item = TypeVar("Item")
PAUSE = 0.5  # Seconds between two progress lines.
PATIENCE = 0.3  # Seconds of work that are worth the start of workers.

_work: Callable[[int], Any]


def cores() -> int:
    """Workers are forked, so that they share the graph. That is safe on Linux alone."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return len(os.sched_getaffinity(0)) if can_fork else 1


def spread(work: Callable[[int], Item], count: int, what: str, parallel: bool) -> Iterator[Item]:
    """`work(i)` for each i in order. The first is done here, so workers inherit what it loads.

    Workers start at once if `parallel`, and else when the work has proved slow.
    """
    return progress(_spread(work, count, 0 if parallel else PATIENCE), count, what)


def _spread(work: Callable[[int], Item], count: int, patience: float) -> Iterator[Item]:
    due = math.inf
    for done in range(count):
        if time.monotonic() >= due and (workers := min(cores(), count - done)) > 1:
            yield from _in_workers(work, range(done, count), workers)
            return
        yield work(done)
        due = min(due, time.monotonic() + patience)


def _in_workers(work: Callable[[int], Item], left: range, workers: int) -> Iterator[Item]:
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _adopt, (work, os.getpid()))
    try:
        yield from pool.map(_do, left)
    except BrokenProcessPool:
        raise CheckError("a worker was killed, perhaps for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[int], Any], parent: int) -> None:
    global _work
    _work = work
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PAUSE)
    os._exit(1)


def _do(i: int) -> Any:
    return _work(i)


def progress(items: Iterable[Item], count: int, what: str) -> Iterator[Item]:
    on_terminal, shown = sys.stderr is not None and sys.stderr.isatty(), False
    due = time.monotonic() + PAUSE
    try:
        for done, item in enumerate(items):
            if on_terminal and time.monotonic() >= due:
                print(f"\rchecking {what}: {done / count:.0%}", end="", file=sys.stderr, flush=True)
                due, shown = time.monotonic() + PAUSE, True
            yield item
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
