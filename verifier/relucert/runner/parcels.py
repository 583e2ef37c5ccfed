"""Objects on their way to workers. Large arrays go through one file, which all workers map."""

import copyreg
import io
import math
import mmap
import os
import pickle
import tempfile
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from relucert.model.errors import InputError
from relucert.presolve.flatten import collector_paused

# Windows cannot hand a file to a subprocess by its number, so there each worker gets a copy.
_LARGE_BYTES = 1 << 12 if os.name == "posix" else math.inf
_ALIGNMENT = 64

#: Where an array lies in the file: its offset and its length.
Span = tuple[int, int]

#: In a worker, the shared objects by their parcels' keys.
KEPT: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Parcel:
    key: str
    pickled: bytes
    arrays: Sequence[memoryview | bytes]


def pack(value: object, shared: Sequence[tuple[object, Parcel]]) -> Parcel:
    """Where the value holds a shared object, the parcel only names it."""
    keys = {id(each): parcel.key for each, parcel in shared}
    stream, arrays = io.BytesIO(), []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _LARGE_BYTES:
            arrays.append(buffer.raw())
        return not is_large

    def reduce(each: object) -> Any:
        return (_kept, (keys[id(each)],)) if id(each) in keys else each.__reduce_ex__(5)

    pickler = pickle.Pickler(stream, 5, buffer_callback=stays_inside)
    table: Mapping[type, Any] = {type(each): reduce for each, _ in shared}
    pickler.dispatch_table = {**copyreg.dispatch_table, **table}
    with collector_paused():
        pickler.dump(value)
    return Parcel(uuid.uuid4().hex, stream.getvalue(), arrays)


def unpack(pickled: bytes, spans: Sequence[Span], file: int) -> Any:
    # A private mapping shares its pages, and no worker can change the file. The arrays keep their
    # flags, for which numba would otherwise compile each loop again.
    arrays = []
    if spans:
        # One mapping for all: a deep network has more arrays than a process may have mappings.
        start, end = spans[0][0] - spans[0][0] % mmap.ALLOCATIONGRANULARITY, sum(spans[-1])
        whole = memoryview(mmap.mmap(file, end - start, access=mmap.ACCESS_COPY, offset=start))
        arrays = [whole[at - start : at - start + size] for at, size in spans]
    with collector_paused():
        return pickle.loads(pickled, buffers=arrays)


def _kept(key: str) -> Any:
    return KEPT[key]


class ArrayFile:
    """It has no name, so it goes with the last process that holds it, however that one ends."""

    def __init__(self) -> None:
        self.stream = tempfile.TemporaryFile()  # noqa: SIM115
        self._spans: dict[str, list[Span]] = {}
        self._lock = threading.Lock()

    def spans(self, parcel: Parcel) -> list[Span]:
        with self._lock:
            if parcel.key not in self._spans:
                self._spans[parcel.key] = list(map(self._append, parcel.arrays))
            return self._spans[parcel.key]

    def _append(self, array: memoryview | bytes) -> Span:
        try:
            start = self.stream.seek(-self.stream.tell() % _ALIGNMENT, io.SEEK_CUR)
            self.stream.write(array)
            self.stream.flush()
        except OSError as error:
            place = tempfile.gettempdir()
            raise InputError(f"{place}: {error.strerror}; make room, or set TMPDIR") from None
        return start, len(array)
