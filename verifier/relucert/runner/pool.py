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
from typing import Any

from relucert.model.deadline import Deadline, timeout_reason
from relucert.model.errors import InternalError
from relucert.model.outcome import Outcome
from relucert.model.results import Verdict
from relucert.tasks.job import BATCH

# Solvers overshoot their own time limits a little.
_GRACE_SECONDS = 1.0
_DEATHS_PER_QUERY = 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Inbox = queue.SimpleQueue[tuple["_Worker", str, Any]]


class _Worker:
    def __init__(self, inbox: Inbox) -> None:
        self.batch: deque[int] = deque()
        self.started = math.inf
        self.has_job = False
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "relucert.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C goes to the parent alone, which ends its workers.
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=(inbox,), daemon=True).start()
        threading.Thread(target=self._write, daemon=True).start()

    def give(self, job: bytes, batch: Sequence[int]) -> None:
        if not self.has_job:
            self._outbox.put(job)
        self.has_job, self.batch = True, deque(batch)
        self._outbox.put(pickle.dumps(list(batch)))

    def kill(self) -> int:
        self._process.kill()
        self._outbox.put(b"")
        return self._process.wait()

    def _write(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as stream:
            while message := self._outbox.get():
                stream.write(message)
                stream.flush()

    def _read(self, inbox: Inbox) -> None:
        assert self._process.stdout is not None
        with suppress(Exception), self._process.stdout as stream:
            while True:
                kind, content = pickle.load(stream)
                inbox.put((self, kind, content))
        inbox.put((self, "died", None))


class Pool:
    """Serves one job. Workers start at once, so that they load while the job is being prepared."""

    def __init__(self, size: int) -> None:
        self._inbox: Inbox = queue.SimpleQueue()
        self._workers = [_Worker(self._inbox) for _ in range(size)]
        self._waiting: deque[int] = deque()
        self._deaths: Counter[int] = Counter()
        self._is_closed = False

    def close(self) -> None:
        """Safe to call from another thread, whose `run` then ends."""
        self._is_closed = True
        for worker in self._workers:
            worker.kill()

    def run(
        self, job: bytes, indices: Sequence[int], timeout: float, deadline: Deadline
    ) -> Iterator[tuple[int, Outcome]]:
        """Outcomes as they come. `timeout` holds for each query, and `deadline` for all."""
        self._waiting.extend(indices)
        while self._waiting or any(worker.batch for worker in self._workers):
            self._hand_out(job)
            slowest = min(self._workers, key=lambda worker: worker.started)
            patience = slowest.started + timeout + _GRACE_SECONDS - time.monotonic()
            try:
                wait = max(0.0, min(patience, deadline.check(), 1.0))
                worker, kind, content = self._inbox.get(timeout=wait)
            except queue.Empty:
                if patience <= 0:
                    yield self._give_up(slowest, timeout_reason(timeout), timeout)
                continue
            if self._is_closed:
                raise InternalError("the workers were stopped in the middle of a batch")
            if worker in self._workers:
                yield from self._receive(worker, kind, content)

    def _hand_out(self, job: bytes) -> None:
        for worker in self._workers:
            if self._waiting and not worker.batch:
                # Batches shrink towards the end, so that the workers finish together.
                size = min(BATCH, 1 + len(self._waiting) // (4 * len(self._workers)))
                worker.give(job, [self._waiting.popleft() for _ in range(size)])

    def _receive(self, worker: _Worker, kind: str, content: Any) -> Iterator[tuple[int, Outcome]]:
        if kind == "started":
            worker.started = time.monotonic()
        elif kind == "finished":
            worker.batch.popleft()
            worker.started = math.inf
            yield content
        elif kind == "failed":
            raise InternalError(f"in a worker:\n{content}")
        else:
            self._deaths.update(list(worker.batch)[:1])
            if worker.batch and self._deaths[worker.batch[0]] >= _DEATHS_PER_QUERY:
                yield self._give_up(worker, f"its worker died twice (status {worker.kill()})", 0.0)
            else:
                self._replace(worker)

    def _give_up(self, worker: _Worker, reason: str, seconds: float) -> tuple[int, Outcome]:
        index = worker.batch.popleft()
        self._replace(worker)
        return index, Outcome(Verdict.UNKNOWN, reason=reason, seconds=seconds)

    def _replace(self, worker: _Worker) -> None:
        worker.kill()
        self._waiting.extendleft(reversed(worker.batch))
        self._workers[self._workers.index(worker)] = _Worker(self._inbox)
