"""Worker processes that are killed when a query overruns, and replaced when they die.

They are plain subprocesses. Forking is unsafe with Z3, and multiprocessing's spawn would run the
user's script again.
"""

import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from relucert.model.deadline import Deadline, timeout_reason
from relucert.model.errors import InternalError
from relucert.runner.parcels import ArrayFile, Parcel

# Solvers overshoot their own time limits a little.
_GRACE_SECONDS = 1.0
_DEATHS_PER_QUERY = 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Inbox = queue.SimpleQueue[tuple["_Worker", str, Any]]


@dataclass(frozen=True)
class Round:
    """A job, the shared objects that it may name, and the seconds that each query has."""

    job: Parcel
    shared: Sequence[Parcel]
    timeout: float
    batch: int


@dataclass(frozen=True)
class Lost:
    """In place of the result of a query that was given up."""

    reason: str
    seconds: float = 0.0


class _Worker:
    def __init__(self, inbox: Inbox, arrays: ArrayFile) -> None:
        self.batch: list[int] = []
        self.started = math.inf
        self._arrays, self._held = arrays, set[str]()
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        # As for Python's own imports, only the strings of sys.path count.
        path = os.pathsep.join(entry for entry in sys.path if isinstance(entry, str))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "relucert.runner.worker", str(arrays.stream.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[arrays.stream.fileno()] if os.name == "posix" else [],
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
            # Ctrl-C goes to the parent alone, which ends its workers.
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=(inbox,), daemon=True).start()
        threading.Thread(target=self._write, daemon=True).start()

    def give(self, work: Round, batch: list[int]) -> None:
        parcels = [*(("share", parcel) for parcel in work.shared), ("job", work.job)]
        for kind, parcel in parcels:
            if parcel.key not in self._held:
                self._outbox.put((kind, parcel.key, parcel.pickled, self._arrays.spans(parcel)))
        self._held, self.batch = {parcel.key for _, parcel in parcels}, batch
        self._outbox.put(("run", list(batch)))

    def kill(self) -> int:
        self._process.kill()
        self._outbox.put(None)
        return self._process.wait()

    def _write(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as stream:
            while message := self._outbox.get():
                pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
                stream.flush()

    def _read(self, inbox: Inbox) -> None:
        assert self._process.stdout is not None
        with suppress(Exception), self._process.stdout as stream:
            while True:
                kind, content = pickle.load(stream)
                inbox.put((self, kind, content))
        inbox.put((self, "died", None))


class Pool:
    """Its workers stay up from one round to the next."""

    def __init__(self, arrays: ArrayFile) -> None:
        self._arrays = arrays
        self._inbox: Inbox = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._waiting: deque[int] = deque()
        self._deaths: Counter[int] = Counter()
        self._is_closed = False

    def grow(self, size: int) -> None:
        while len(self._workers) < size:
            self._workers.append(_Worker(self._inbox, self._arrays))

    def close(self) -> None:
        """Safe to call from another thread, whose `run` then ends."""
        self._is_closed = True
        for worker in self._workers:
            worker.kill()

    def run(
        self, work: Round, indices: Sequence[int], deadline: Deadline
    ) -> Iterator[tuple[int, Any]]:
        """Results as they come. The deadline raises UndecidedError."""
        # A round that was left early may still occupy workers.
        for worker in [worker for worker in self._workers if worker.batch]:
            self._replace(worker)
        self._waiting, self._deaths = deque(indices), Counter()
        while self._waiting or any(worker.batch for worker in self._workers):
            self._hand_out(work)
            slowest = min(self._workers, key=lambda worker: worker.started)
            patience = slowest.started + work.timeout + _GRACE_SECONDS - time.monotonic()
            try:
                wait = max(0.0, min(patience, deadline.check(), 1.0))
                worker, kind, content = self._inbox.get(timeout=wait)
            except queue.Empty:
                if patience <= 0:
                    yield self._give_up(slowest, Lost(timeout_reason(work.timeout), work.timeout))
                continue
            if self._is_closed:
                raise InternalError("the workers were stopped in the middle of a batch")
            if worker in self._workers:
                yield from self._receive(worker, kind, content)

    def _hand_out(self, work: Round) -> None:
        for worker in self._workers:
            if self._waiting and not worker.batch:
                # Batches shrink towards the end, so that the workers finish together.
                size = min(work.batch, 1 + len(self._waiting) // (4 * len(self._workers)))
                worker.give(work, [self._waiting.popleft() for _ in range(size)])

    def _receive(self, worker: _Worker, kind: str, content: Any) -> Iterator[tuple[int, Any]]:
        if kind == "started":
            # The query at work stands first, and is the one blamed for an overrun or a death.
            worker.batch.remove(content)
            worker.batch.insert(0, content)
            worker.started = time.monotonic()
        elif kind == "finished":
            worker.batch.remove(content[0])
            worker.started = math.inf
            yield content
        elif kind == "failed":
            raise content
        else:
            self._deaths.update(worker.batch[:1])
            if worker.batch and self._deaths[worker.batch[0]] >= _DEATHS_PER_QUERY:
                yield self._give_up(worker, Lost(f"its worker died twice (status {worker.kill()})"))
            else:
                self._replace(worker)

    def _give_up(self, worker: _Worker, lost: Lost) -> tuple[int, Lost]:
        index = worker.batch.pop(0)
        self._replace(worker)
        return index, lost

    def _replace(self, worker: _Worker) -> None:
        worker.kill()
        self._waiting.extendleft(reversed(worker.batch))
        self._workers[self._workers.index(worker)] = _Worker(self._inbox, self._arrays)
