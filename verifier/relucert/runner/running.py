"""The one way to run a job: in this process, in local workers, or on a cluster."""

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_mode import set_default_mode
from relucert.runner.folder import Journal, open_run
from relucert.runner.job import BATCH, Job, R, Records
from relucert.runner.parcels import ArrayFile, Parcel, pack
from relucert.runner.pool import Lost, Pool, Round
from relucert.runner.progress import stage

T = TypeVar("T")

# Work that is done within this time is not worth starting workers for.
_SECONDS_IN_PROCESS = 1.0


class Runner(ExitStack):
    """Runs rounds of queries. Its workers and its folder's lock last until its block ends.

    With `isolated`, all work is done in workers, which can be killed when they overrun. Those for
    `queries` queries start at once, and load while the job is being prepared.
    """

    def __init__(
        self,
        jobs: int | None = None,
        *,
        isolated: bool = False,
        queries: int = 1,
        scheduler: str | None = None,
        deadline: Deadline | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__()
        if jobs is not None and jobs < 1:
            raise InputError(f"--jobs must be at least 1, not {jobs}")
        self._jobs, self.progress = jobs, progress
        self.deadline = deadline or Deadline()
        self._to_share: list[object] = []
        self._shared: list[tuple[object, Parcel]] = []
        self._latest: tuple[object, Parcel] | None = None
        self._seconds_here = 0.0
        self._pool: Pool | None = None
        self._cluster = None
        if scheduler is not None:
            from relucert.runner.cluster import Cluster

            self._cluster = Cluster(scheduler)
            self.callback(self._cluster.close)
        elif isolated:
            self.start_workers(queries)

    @cached_property
    def jobs(self) -> int:
        """By default the cores that the process's affinity and its container's quota allow."""
        if self._jobs is not None:
            return self._jobs
        from joblib import cpu_count

        return int(cpu_count())

    @property
    def local_jobs(self) -> int:
        return self.jobs if self._cluster is None else 0

    def start_workers(self, queries: int) -> Pool:
        """From now on, no round starts in this process."""
        if self._pool is None:
            arrays = ArrayFile()
            self.enter_context(arrays.stream)
            self._pool = Pool(arrays)
            self.callback(self._pool.close)
        self._pool.grow(min(queries, 1))
        if queries > 1:
            self._pool.grow(min(self.jobs, queries))
        return self._pool

    def share(self, value: T) -> T:
        """Each worker gets this instance once, and keeps it for all later jobs that hold it."""
        self._to_share.append(value)
        return value

    def journal(
        self, folder: str | Path | None, identity: Mapping[str, object], records: Records[R]
    ) -> Journal[R]:
        """Claims the folder, or goes on with the run in it. With none, results stay in memory."""
        if folder is None:
            return Journal(records)
        journal = self.enter_context(open_run(Path(folder), identity, records))
        if journal.results:
            kept = len(journal.results)
            print(f"relucert: resuming {folder}; results found: {kept:,}", file=sys.stderr)
        return journal

    def run(
        self,
        job: Job[R],
        indices: Iterable[int],
        name: str | None = None,
        *,
        journal: Journal[R] | None = None,
        timeout: float = math.inf,
        batch: int = BATCH,
    ) -> Iterator[tuple[int, R]]:
        """One round: a result for each index as it comes, unknown once the deadline has passed.

        `name` labels the progress bar, and `timeout` is for each query. The journal's indices are
        skipped, and it gets each new result. The caller may leave a round early. Workers keep a job
        from one round to the next, so a job that has changed must be a new object.
        """
        pending = dict.fromkeys(i for i in indices if journal is None or i not in journal.results)
        with stage(name or "", len(pending), self.progress and name is not None) as tick:
            for index, result in self._results(job, pending, timeout, batch):
                if isinstance(result, Lost):
                    result = job.unknown(index, result.reason, result.seconds)
                del pending[index]
                if journal is not None:
                    journal.add(index, result)
                tick()
                yield index, result

    def finish(
        self, job: Job[R], indices: Iterable[int], name: str, journal: Journal[R], timeout: float
    ) -> None:
        """A whole round, into the journal."""
        for _ in self.run(job, indices, name, journal=journal, timeout=timeout):
            pass

    def steps(self, generator: Callable[[], Iterator[T]]) -> Iterator[T]:
        """What a picklable generator yields. The deadline raises UndecidedError.

        All steps must meet one worker, so the runner must not have started several.
        """
        job = _Steps(generator)
        for index in itertools.count():
            ((_, step),) = self.run(job, [index])
            if not step:
                return
            yield step[0]

    def call(self, function: Callable[[], T]) -> T:
        """The value of a picklable function. The deadline raises UndecidedError."""
        return cast(T, next(self.steps(partial(map, operator.call, [function]))))

    def _results(
        self, job: Job[R], pending: Mapping[int, None], timeout: float, batch: int
    ) -> Iterator[tuple[int, Any]]:
        try:
            if self._pool is None and self._cluster is None:
                yield from self._start_here(job, list(pending), batch)
            if pending:
                self.deadline.check()
                place = self._cluster or self.start_workers(len(pending))
                parcel = self.deadline.call(partial(self._parcel, job))
                work = Round(parcel, [p for _, p in self._shared], timeout, batch)
                yield from place.run(work, list(pending), self.deadline)
        except UndecidedError as error:
            yield from [(index, Lost(str(error))) for index in pending]

    def _parcel(self, job: object) -> Parcel:
        while self._to_share:
            value = self._to_share.pop(0)
            self._shared.append((value, pack(value, self._shared)))
        if self._latest is None or self._latest[0] is not job:
            self._latest = job, pack(job, self._shared)
        return self._latest[1]

    def _start_here(self, job: Job[R], indices: list[int], batch: int) -> Iterator[tuple[int, R]]:
        clock, earlier = Deadline(), self._seconds_here
        batches = (indices[start : start + batch] for start in range(0, len(indices), batch))
        results = (
            result for each in batches for result in job.run(each, lambda _: set_default_mode())
        )
        for done in range(1, len(indices) + 1):
            self.deadline.check()
            with self.deadline.in_force():
                result = next(results)
            self._seconds_here = earlier + clock.elapsed
            yield result
            # Rounds that took long so far are likely to be followed by more.
            time_to_go = clock.elapsed * (len(indices) - done) / done + earlier
            if min(self._seconds_here, time_to_go / 2) > _SECONDS_IN_PROCESS and self.jobs > 1:
                return


class _Steps:
    """Query n is the generator's step n. The heir of a dead worker repeats the earlier ones."""

    def __init__(self, generator: Callable[[], Iterator[Any]]) -> None:
        self._generator = generator
        self._steps: Iterator[tuple[int, Any]] | None = None

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object]
    ) -> Iterator[tuple[int, tuple[Any, ...]]]:
        self._steps = self._steps or enumerate(self._generator())
        for index in indices:
            on_start(index)
            yield index, next(((step,) for n, step in self._steps if n == index), ())

    def unknown(self, index: int, reason: str, seconds: float) -> tuple[Any, ...]:
        raise UndecidedError(reason)
