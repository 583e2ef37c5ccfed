"""The ranges of the step `expand`, in floats. The steps on one box share their ends."""

import numpy as np

from relucert_check.exact import INF, End, Q
from relucert_check.fast import expansion_loops as loops
from relucert_check.fast.builder import SIZE, A, B
from relucert_check.fast.memory import require_room
from relucert_check.fast.packed import arrays_of
from relucert_check.fast.ranges import PassRanges
from relucert_check.fast.tables import enclose
from relucert_check.forms import Box, Form
from relucert_check.graph import Graph

BYTES_PER_NODE, BYTES_PER_TERM = 162, 20


class ExpansionTables:
    def __init__(self, graph: Graph) -> None:
        (pool, nodes), inputs = arrays_of(graph), graph.inputs
        a, b, n = nodes[:, A], nodes[:, B], len(nodes)
        terms = inputs + int(pool[a[a != b] + SIZE].sum() + pool[b[b != 0] + SIZE].sum())
        require_room(BYTES_PER_NODE * n + BYTES_PER_TERM * terms)
        by_side = np.zeros(2 * n + 1, np.int64), np.empty(2 * n, np.int64), np.empty(2 * n)
        by_term = np.empty(terms, np.uint32), np.empty(terms), np.empty(terms)
        self._sides = loops.Sides(np.empty(n, np.int8), *by_side, *by_term)
        self._hull, kinds = np.empty(2 * n), np.empty(n, np.int8)
        loops.fill_sides(pool, nodes, inputs, self._hull, kinds, self._sides)
        self._merged = np.flatnonzero(kinds == loops.MERGED)
        by_variable = np.empty(2 * n), np.zeros(2 * n, np.int64), np.empty(n), np.empty(n)
        stack = np.empty((n, 3), np.int64), np.empty((n, 3))
        self._known = loops.Known(*by_variable, np.zeros(inputs), *stack)
        self._box: Box | None = None
        self._cut, self._stamp = self._hull, 0

    def _enter(self, box: Box, ranges: PassRanges | None) -> None:
        self._box, self._cut, self._stamp = box, self._hull, self._stamp + 1
        if ranges:
            self._cut = ranges.enclosures(np.arange(len(self._sides.counts))).ravel()
            loops.cut_by(self._cut, self._hull)
        ends = enclose(box.lower, box.upper).ravel()
        loops.enter_box(ends, self._merged, self._stamp, self._sides, self._known)

    def floor(self, box: Box, f: Form, ranges: PassRanges | None = None) -> End:
        """At most `expanded_floor`. Until the box's ranges are given, hull ranges are the cut."""
        if box is not self._box or (ranges and self._cut is self._hull):
            self._enter(box, ranges)
        wanted = np.array([2 * v + (w < 0) for v, w in f.terms()], np.int64)
        loops.find_ends(wanted, self._cut, self._stamp, self._sides, self._known)
        if not np.isfinite(ends := self._known.ends[wanted]).all():
            return -INF
        return sum((w * Q(x) for w, x in zip(f.weights, ends.tolist(), strict=True)), f.constant)
