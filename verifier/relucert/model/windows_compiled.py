"""`scan_in_numpy` for large data: compiled, with an early exit, and on all cores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from relucert.model.compiled import compiled
from relucert.model.values import Codes
from relucert.model.windows import Scan, Windows

# This many samples are tested side by side, and stay in the cache for the whole batch.
_TILE = 1024
# With this few of them left, it is quicker to follow each one alone.
_FEW = 8


@contextmanager
def compiled_scan(columns: NDArray[Any], targets: Codes) -> Iterator[Scan]:
    """Plain threads, which end with the scan: numba's own pool makes a later fork unsafe."""
    threads = numba.config.NUMBA_NUM_THREADS
    targets = np.array(targets, dtype=np.int32)

    def share(windows: Windows, thread: int) -> NDArray[np.bool_]:
        arrays = (columns, targets, windows.rows, windows.low, windows.span)
        return np.asarray(_kernel(*arrays, thread, threads))

    def scan(windows: Windows) -> NDArray[np.intp]:
        found = pool.map(share, [windows] * threads, range(threads))
        return windows.rows[np.any(list(found), axis=0)]

    # Compile here, in the thread that hears Ctrl-C.
    nothing = np.empty((0, len(columns)), dtype=columns.dtype)
    share(Windows(np.empty(0, dtype=np.intp), nothing, nothing), 0)
    with ThreadPoolExecutor(threads) as pool:
        yield scan


def _find_hits(
    columns: Any, targets: Any, rows: Any, lows: Any, spans: Any, thread: int, threads: int
) -> Any:
    """Each thread takes every `threads`-th tile."""
    features, samples = columns.shape
    code = columns.dtype.type
    hits = np.zeros(len(rows), dtype=np.bool_)
    alive = np.empty(_TILE, dtype=np.uint8)
    for start in range(thread * _TILE, samples, threads * _TILE):
        size = min(_TILE, samples - start)
        classes = targets[start : start + size]
        for k in range(len(rows)):
            row = rows[k]
            if hits[k] or row >= start + size:
                continue
            own = targets[row]
            for j in range(size):
                alive[j] = classes[j] != own
            for j in range(row + 1 - start):
                alive[j] = 0
            feature, count = 0, size
            while feature < features and count > _FEW:
                column = columns[feature, start : start + size]
                low, span = lows[k, feature], spans[k, feature]
                for j in range(size):
                    alive[j] &= np.uint8(code(column[j] - low) <= span)
                feature += 1
                if feature % 8 == 1:
                    total = np.uint16(0)
                    for j in range(size):
                        total = np.uint16(total + alive[j])
                    count = int(total)
            for j in range(size if count else 0):
                if alive[j]:
                    f = feature
                    while f < features and code(columns[f, start + j] - lows[k, f]) <= spans[k, f]:
                        f += 1
                    if f == features:
                        hits[k] = True
                        break
    return hits


_kernel = compiled(_find_hits)
