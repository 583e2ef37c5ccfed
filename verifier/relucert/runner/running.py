"""Where a job's queries run: in this process, in local workers, or on a cluster."""

import os
import pickle
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Self

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.outcome import Outcome
from relucert.presolve.flatten import collector_paused
from relucert.tasks.job import BATCH, Job
from relucert.runner.pool import Pool

# A job that is done within this time is not worth starting workers for.
_SECONDS_IN_PROCESS = 1.0


class Dispatcher:
    """With `isolated`, every query runs in a worker, which can be killed when it overruns."""

    def __init__(
        self, queries: int, jobs: int | None, isolated: bool, scheduler: str | None = None
    ) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"--jobs must be at least 1, not {jobs}")
        self._size = max(1, min(jobs or _cores(), queries))
        self._cluster = None
        if scheduler is not None:
            from relucert.runner.cluster import Cluster

            self._cluster = Cluster(scheduler)
        self._pool = Pool(self._size) if isolated and scheduler is None else None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for runner in (self._pool, self._cluster):
            if runner is not None:
                runner.close()

    def run(
        self, job: Job, indices: Sequence[int], deadline: Deadline
    ) -> Iterator[tuple[int, Outcome]]:
        if self._pool is None and self._cluster is None:
            done = 0
            for result in self._start_here(job, indices, deadline):
                done += 1
                yield result
            indices = indices[done:]
        if not indices:
            return
        with collector_paused():
            payload = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
        if self._cluster is not None:
            yield from self._cluster.run(payload, indices, job.tools.settings.timeout)
        else:
            self._pool = self._pool or Pool(self._size)
            yield from self._pool.run(payload, indices, job.tools.settings.timeout, deadline)

    def _start_here(
        self, job: Job, indices: Sequence[int], deadline: Deadline
    ) -> Iterator[tuple[int, Outcome]]:
        clock = Deadline()
        for start in range(0, len(indices), BATCH):
            for done, result in enumerate(job.run(indices[start : start + BATCH]), start + 1):
                yield result
                if done < len(indices):
                    deadline.check()
                time_to_go = clock.elapsed * (len(indices) - done) / done
                if self._size > 1 and min(clock.elapsed, time_to_go / 2) > _SECONDS_IN_PROCESS:
                    return


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
