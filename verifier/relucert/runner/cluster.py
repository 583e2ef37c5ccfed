"""Batches of balls on a Dask cluster. Each Dask thread drives one worker process of our own."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.outcome import Outcome
from relucert.model.results import Verdict
from relucert.tasks.job import BATCH
from relucert.runner.pool import Pool

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask: install relucert with the extra 'cluster'") from error

_CONNECT_SECONDS = 10


class _JobHolder(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask sends a plug-in to each worker once, also to those that join or restart later."""

    def __init__(self, job: bytes, timeout: float) -> None:
        self._job, self._timeout = job, timeout
        self._pools: dict[int, Pool] = {}

    def run(self, indices: Sequence[int]) -> list[tuple[int, Outcome]]:
        thread = threading.get_ident()
        if thread not in self._pools:
            self._pools[thread] = Pool(1)
        return list(self._pools[thread].run(self._job, indices, self._timeout, Deadline()))

    def teardown(self, worker: Any) -> None:
        for pool in list(self._pools.values()):
            pool.close()


def _run_batch(indices: Sequence[int], name: str) -> list[tuple[int, Outcome]]:
    holder: _JobHolder = distributed.get_worker().plugins[name]
    return holder.run(indices)


class Cluster:
    def __init__(self, address: str) -> None:
        self._name = f"relucert-{uuid.uuid4().hex}"
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None

    def run(
        self, job: bytes, indices: Sequence[int], timeout: float
    ) -> Iterator[tuple[int, Outcome]]:
        self._client.register_plugin(_JobHolder(job, timeout), name=self._name)
        batches = [list(indices[start : start + BATCH]) for start in range(0, len(indices), BATCH)]
        futures = self._client.map(_run_batch, batches, name=self._name, pure=False)
        batch_of = dict(zip(futures, batches, strict=True))
        del futures
        for future in distributed.as_completed(list(batch_of), loop=self._client.loop):
            batch = batch_of.pop(future)
            try:
                yield from future.result()
            except distributed.KilledWorker:
                lost = Outcome(Verdict.UNKNOWN, reason="its batch killed several Dask workers")
                yield from ((index, lost) for index in batch)

    def close(self) -> None:
        # The job may never have been sent, or the scheduler may be gone.
        with suppress(Exception):
            self._client.unregister_worker_plugin(self._name)
        self._client.close()
