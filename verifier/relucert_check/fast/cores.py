"""Work on all cores, with a progress line on a terminal."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from relucert_check.errors import CheckError

_work: Callable[[int], Any]


def cores() -> int:
    """Workers are forked, so that they share the graph. That is safe on Linux alone."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return len(os.sched_getaffinity(0)) if can_fork else 1


def spread(work: Callable[[int], Any], count: int, what: str, parallel: bool) -> Any:
    """Calls `work(i)` for each i, up to the first result other than None, and returns that."""
    if not parallel or cores() == 1 or count < 2:
        return _gather(map(work, range(count)), count, what)
    pool = ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), _adopt, (work,))
    try:
        return _gather(pool.map(_do, range(count)), count, what)
    except BrokenProcessPool:
        raise CheckError("a worker was killed, perhaps for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[int], Any]) -> None:
    global _work
    _work = work


def _do(i: int) -> Any:
    return _work(i)


def _gather(results: Iterable[Any], count: int, what: str) -> Any:
    shown = count > 8 and sys.stderr is not None and sys.stderr.isatty()
    try:
        for done, result in enumerate(results, 1):
            if result is not None:
                return result
            if shown:
                print(f"\rchecking {what}: {done / count:.0%}", end="", file=sys.stderr)
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr)
    return None
