"""The ranges of the step `relative`, for all tilted nodes at once and in floats."""

from functools import lru_cache

import numpy as np

from relucert_check.exact import INF, ZERO, End, Q
from relucert_check.fast import kernels
from relucert_check.fast.ranges import PassRanges
from relucert_check.fast.tables import Unfit, approximate
from relucert_check.forms import Form
from relucert_check.graph import Graph
from relucert_check.parsing import Array


class RelativeTables:
    """A side less t·R is its tilted terms, plus a *line* U + k·R. Equal lines are held once.

    A node has its place in the tilts as its row. The lines have the rows after those.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._tilts = graph, dict(graph.tilts.terms())
        self._rows = {z: row for row, z in enumerate(self._tilts)}
        lines: dict[tuple[Form, Q], int] = {}
        sides = []
        for z, t in self._tilts.items():
            for side in graph.node(z)[:2]:
                rows, weights, line = self._parts(side, t)
                rows.append(len(self._rows) + lines.setdefault(line, len(lines)))
                sides.append(Form(side.constant, tuple(rows), (*weights, Q(1))))
        self._sides = _arrays(sides)
        starts, variables, numbers, constants = _arrays([graph.opened(u) for u, _ in lines])
        self._read, columns = np.unique(variables, return_inverse=True)
        self._lines = starts, columns, numbers, constants
        self._factors = np.array([approximate(k) for _, k in lines])
        self._ends = lru_cache(maxsize=1)(self._find_ends)  # The cases of a box share R.

    def _parts(self, g: Form, t: Q) -> tuple[list[int], list[Q], tuple[Form, Q]]:
        tilted = {v: w for v, w in g.terms() if v in self._tilts}
        k = sum((w * self._tilts[v] for v, w in tilted.items()), -t)
        return [self._rows[v] for v in tilted], [*tilted.values()], (g.without(tilted), k)

    def _find_ends(self, ranges: PassRanges, reference: Form) -> Array:
        _, variables, weights, (constant,) = _arrays([self._graph.opened(reference)])
        if not np.isin(variables, self._read).all():
            raise Unfit
        dense = np.zeros(len(self._read))
        dense[np.searchsorted(self._read, variables)] = weights
        given = self._factors, dense, constant, ranges.enclosures(self._read)
        return kernels.relative_ends(self._sides, self._lines, *given)

    def floor(self, ranges: PassRanges, f: Form, reference: Form) -> End:
        """At most `relative_floor`. May raise Unfit."""
        ends, (rows, weights, (u, k)) = self._ends(ranges, reference), self._parts(f, ZERO)
        total = f.constant + ranges.of(self._graph.opened(u.plus(reference, k) if k else u))[0]
        for row, w in zip(rows, weights, strict=True):
            end = ends.item(row, int(w < 0))
            total += w * Q(end) if abs(end) < np.inf else -INF
        return total


def _arrays(forms: list[Form]) -> kernels.Forms:
    return (
        np.cumsum([0, *(len(f.variables) for f in forms)]),
        np.array([v for f in forms for v in f.variables], int),
        np.array([approximate(w) for f in forms for w in f.weights], float),
        np.array([approximate(f.constant) for f in forms], float),
    )
