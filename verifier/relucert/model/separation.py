"""λ, the least ℓ∞ distance between two points with different labels.

The values rise, so those within a distance d of a value are a run of codes, whose ends are found
exactly. A point is then within d of a sample if and only if each of its codes lies in that
sample's window, which is a test on narrow integers.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.errors import InputError
from relucert.model.number_line import NumberLine
from relucert.model.values import Codes
from relucert.model.windows import Scan, Windows, scan_in_numpy

# Work is samples × samples × bytes of a sample. Up to here NumPy ends before numba has loaded.
COMPILE_ABOVE = 3 * 10**9
# A fraction of a second at worst. Ctrl-C is heard between batches.
_BATCH_WORK = 2**32
_BATCH_ROWS = 256


@dataclass(frozen=True)
class Separation:
    """`pair` is the first closest pair (i, j), i < j, in lexicographic order."""

    distance: mpq
    pair: tuple[int, int]


class EqualPointsError(InputError):
    """λ is zero. `pair` holds the first two samples that are equal but differ in label."""

    pair: tuple[int, int]


def find_separation(values: Sequence[mpq], codes: Codes, targets: Codes) -> Separation:
    """`values` rise strictly. One class only, or λ = 0, is an InputError."""
    if len(np.unique(targets)) < 2:
        raise InputError("there is one class only; λ needs two or more")
    points = _Points(NumberLine(values), _columns(codes, len(values)), targets)
    best = points.nearest(0, np.flatnonzero(targets != targets[0]))
    with _scanner(points) as scan:
        for batch in _batches(len(codes), _BATCH_WORK // points.columns.nbytes):
            for windows in points.windows_that_beat(best, batch):
                for row in scan(windows).tolist():
                    best = points.improved(best, row)
    if best.distance == 0:
        error = EqualPointsError(
            f"samples {best.pair[0]} and {best.pair[1]} are equal points with different labels; "
            "remove or relabel one"
        )
        error.pair = best.pair
        raise error
    return best


@dataclass(frozen=True, eq=False)
class _Points:
    """`columns` is features × samples. A sample is compared with the later ones only."""

    line: NumberLine
    columns: NDArray[Any]
    targets: Codes

    def windows(self, rows: NDArray[np.intp], distance: mpq, *, closed: bool) -> Windows:
        """The codes closer than `distance` to each coordinate, or as close when `closed`."""
        codes = self.columns.T[rows]
        distinct = np.unique(codes)
        first = self.line.rank(distinct, -distance, "left" if closed else "right")
        end = self.line.rank(distinct, distance, "right" if closed else "left")
        low, span = np.empty((2, len(self.line.values)), dtype=codes.dtype)
        low[distinct], span[distinct] = first, end - 1 - first
        return Windows(rows, low[codes], span[codes])

    def windows_that_beat(self, best: Separation, rows: NDArray[np.intp]) -> Iterator[Windows]:
        """An earlier sample takes the lead with a tie, and a later one needs less."""
        earlier, later = rows[rows < best.pair[0]], rows[rows > best.pair[0]]
        if len(earlier):
            yield self.windows(earlier, best.distance, closed=True)
        if len(later) and best.distance > 0:
            yield self.windows(later, best.distance, closed=False)

    def improved(self, best: Separation, row: int) -> Separation:
        for windows in self.windows_that_beat(best, np.array([row])):
            others = np.flatnonzero(
                windows.hold(self.columns) & (self.targets != self.targets[row])
            )
            if len(later := others[others > row]):
                return self.nearest(row, later)
        return best

    def nearest(self, row: int, others: NDArray[np.intp]) -> Separation:
        """The first of `others` that is nearest. A random one halves them, on average."""
        random = np.random.default_rng(0)
        while True:
            distance = self.distance(row, random.choice(others))
            closer = self.within(row, others, distance, closed=False) if distance else others[:0]
            if not len(closer):
                first = self.within(row, others, distance, closed=True)[0]
                return Separation(distance, (row, int(first)))
            others = closer

    def within(
        self, row: int, others: NDArray[np.intp], distance: mpq, *, closed: bool
    ) -> NDArray[np.intp]:
        windows = self.windows(np.array([row]), distance, closed=closed)
        return others[windows.hold(self.columns.take(others, axis=1))]

    def distance(self, first: int, second: int) -> mpq:
        values = self.line.values
        return abs(values[self.columns[:, first]] - values[self.columns[:, second]]).max()


def _columns(codes: Codes, distinct: int) -> NDArray[Any]:
    """Narrow and transposed. The features that vary most tell points apart soonest, so go first."""
    spread = codes[:: 1 + len(codes) // 256].std(axis=0)
    narrow = codes.astype(np.min_scalar_type(distinct - 1))
    return np.ascontiguousarray(narrow.T[np.argsort(-spread)])


def _batches(samples: int, most: int) -> Iterator[NDArray[np.intp]]:
    """In random order the best pair changes about log N times, however the data is sorted.

    The order has no effect on the result.
    """
    rows = np.random.default_rng(0).permutation(samples)
    size = 1
    while len(rows):
        yield rows[:size]
        rows, size = rows[size:], max(1, min(2 * size, most, _BATCH_ROWS))


def _scanner(points: _Points) -> AbstractContextManager[Scan]:
    if len(points.targets) * points.columns.nbytes <= COMPILE_ABOVE:
        return nullcontext(partial(scan_in_numpy, points.columns, points.targets))
    from relucert.model.windows_compiled import compiled_scan

    return compiled_scan(points.columns, points.targets)
