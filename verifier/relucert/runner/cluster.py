"""Batches of queries on a Dask cluster. Each Dask thread drives one worker process of our own."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.runner.parcels import ArrayFile, Parcel
from relucert.runner.pool import Lost, Pool, Round

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask: install relucert with the extra 'cluster'") from error

_CONNECT_SECONDS = 10


class _Holder(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask sends a plug-in to each worker once, also to those that join or restart later."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = replace(parcel, arrays=list(map(bytes, parcel.arrays)))


class _Pools(distributed.WorkerPlugin):  # type: ignore[misc]
    def setup(self, worker: Any) -> None:
        self._arrays = ArrayFile()
        self._pools: dict[int, Pool] = {}

    def of_this_thread(self) -> Pool:
        pool = self._pools.setdefault(threading.get_ident(), Pool(self._arrays))
        pool.grow(1)
        return pool

    def teardown(self, worker: Any) -> None:
        for pool in list(self._pools.values()):
            pool.close()
        self._arrays.stream.close()


def _run_batch(indices: list[int], names: list[str], timeout: float) -> list[tuple[int, Any]]:
    pools, *holders = (distributed.get_worker().plugins[name] for name in names)
    *shared, job = (holder.parcel for holder in holders)
    work = Round(job, shared, timeout, len(indices))
    return list(pools.of_this_thread().run(work, indices, Deadline()))


class Cluster:
    def __init__(self, address: str) -> None:
        self._address, self._name = address, f"relucert-{uuid.uuid4().hex}"
        self._sent: set[str] = set()
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None

    def run(
        self, work: Round, indices: Sequence[int], deadline: Deadline
    ) -> Iterator[tuple[int, Any]]:
        """The deadline and a lost scheduler raise UndecidedError."""
        try:
            yield from self._run(work, list(indices), deadline)
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            deadline.check()
            raise UndecidedError(f"the Dask scheduler at {self._address} was lost") from None

    def _run(
        self, work: Round, indices: list[int], deadline: Deadline
    ) -> Iterator[tuple[int, Any]]:
        parcels = {f"relucert-{parcel.key}": parcel for parcel in (*work.shared, work.job)}
        names = [self._name, *parcels]
        self._withdraw(self._sent - set(names))
        for name in names:
            if name not in self._sent:
                plugin = _Holder(parcels[name]) if name in parcels else _Pools()
                self._client.register_plugin(plugin, name=name)
                self._sent.add(name)
        batches = [indices[at : at + work.batch] for at in range(0, len(indices), work.batch)]
        futures = self._client.map(
            _run_batch, batches, names=names, timeout=work.timeout, pure=False
        )
        batch_of = dict(zip(futures, batches, strict=True))
        del futures
        left = min(deadline.check(), threading.TIMEOUT_MAX)
        for future in distributed.as_completed(list(batch_of), self._client.loop, timeout=left):
            batch = batch_of.pop(future)
            try:
                yield from future.result()
            except distributed.KilledWorker:
                yield from ((i, Lost("its batch killed several Dask workers")) for i in batch)

    def _withdraw(self, names: set[str]) -> None:
        for name in names:
            self._client.unregister_worker_plugin(name)
        self._sent -= names

    def close(self) -> None:
        # The scheduler may be gone.
        with suppress(Exception):
            if self._client.status == "running":
                self._withdraw(set(self._sent))
        self._client.close()
