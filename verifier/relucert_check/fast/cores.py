"""Work on all cores, with a progress line on a terminal."""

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

_work: Callable[[int], Any]


def cores() -> int:
    """Workers are forked, so that they share the graph. That is safe on Linux alone."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return len(os.sched_getaffinity(0)) if can_fork else 1


def spread(work: Callable[[int], Item], count: int, what: str, parallel: bool) -> Iterator[Item]:
    """`work(i)` for each i in order. The first is done here, so workers inherit what it loads."""
    workers = min(cores(), count - 1) if parallel else 1
    if workers < 2:
        yield from progress(map(work, range(count)), count, what)
        return
    yield work(0)
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _adopt, (work, os.getpid()))
    try:
        yield from progress(pool.map(_do, range(1, count)), count - 1, what)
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
