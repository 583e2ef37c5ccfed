"""`relax` in floats that are rounded outward, all nodes of one depth at a time."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np

from relucert_check.exact import ONE, ZERO, Q, Range
from relucert_check.fast import kernels
from relucert_check.fast.kernels import LARGE
from relucert_check.fast.tables import Packer, Unfit, approximate, enclose, kinds_of
from relucert_check.forms import NOTHING, Box, Case, Constraint, combine, variable
from relucert_check.graph import Graph
from relucert_check.parsing import Array
from relucert_check.relax import Closing, read_slopes

WIDTH = 64


class NodesByDepth:
    """The variables that the roots reach: those that are no nodes, then the nodes by depth."""

    def __init__(self, graph: Graph, roots: frozenset[int]) -> None:
        self.inputs, nodes = graph.inputs, graph.reached(map(variable, roots))
        depth = {v: 0 for v, node in enumerate(graph.nodes) if not node}
        for z in nodes:
            depth[z] = 1 + max(
                (depth[v] for side in graph.node(z)[:2] for v in side.variables), default=0
            )
        order = sorted(depth, key=depth.__getitem__)
        self.rows = {v: row for row, v in enumerate(order)}
        runs = [list(rows) for _, rows in groupby(range(len(order)), lambda row: depth[order[row]])]
        self.groups = np.array([*(row for run in runs[1:] for row in run[::WIDTH]), len(order)])
        self.kinds, packer = kinds_of(graph.nodes[v] for v in order), Packer(self.rows)
        for node in (graph.nodes[v] for v in order):
            a, b, _ = node or (NOTHING,) * 3
            for form in (a, b, NOTHING if a is b else b if a == NOTHING else b.plus(a, -ONE)):
                packer.add_approximately(form)
        self.forms, self.nodes = packer.forms(), nodes
        self.hull = enclose(*([ends[v] for v in order] for ends in (graph.lower, graph.upper)))
        self.sloped = np.array([self.rows[z] for z in nodes if not graph.node(z).is_sum], int)
        self.dense = lru_cache(maxsize=256)(self._dense)

    def _dense(self, case: tuple[Constraint, ...], weights: tuple[Q, ...]) -> Array:
        form = combine(ZERO, [(w, g.form) for w, g in zip(weights, case, strict=True)])
        dense = np.zeros(len(self.rows) + 1)
        dense[[*map(self.rows.__getitem__, form.variables), -1]] = [
            *map(approximate, (*form.weights, form.constant))
        ]
        return dense


class FloatRelaxation:
    """Nothing is computed until it is needed. Raises Unfit if the floats grow too large."""

    def __init__(self, by_depth: NodesByDepth, box: Box, theta: Q) -> None:
        self.by_depth, self.box, self.theta = by_depth, box, theta

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        by_depth, ends = self.by_depth, self.by_depth.hull.copy()
        ends[: by_depth.inputs] = enclose(self.box.lower, self.box.upper)
        theta = approximate(self.theta)
        gaps, sizes, slopes = kernels.relax_gaps(
            by_depth.forms, by_depth.kinds, by_depth.groups, theta, ends
        )
        # No product has overflowed, and what underflow lost is below TINY. NaN fails here too.
        if not (np.abs(ends).max() < LARGE and sizes.max() < LARGE):
            raise Unfit
        return ends, gaps, sizes, slopes

    @cached_property
    def gaps(self) -> Mapping[int, Range]:
        gaps, rows = self._arrays[1].tolist(), self.by_depth.rows
        return {z: (Q(gaps[rows[z]][0]), Q(gaps[rows[z]][1])) for z in self.by_depth.nodes}

    def closes(self, closing: Closing, case: Case) -> bool:
        by_depth, (ends, gaps, sizes, slopes) = self.by_depth, self._arrays
        if closing.slopes is not None:
            told, slopes = read_slopes(closing.slopes, len(by_depth.sloped)), slopes.copy()
            slopes[by_depth.sloped] = np.frombuffer(told, np.uint8) / 255
        form, first = by_depth.dense(tuple(case), closing.weights), by_depth.groups[0]
        if kernels.relax_bound(by_depth.forms, first, ends, gaps, sizes, slopes, form) > 0:
            return True
        apart = ZERO
        for w, (g, _) in zip(closing.weights, case, strict=True):
            lower, upper = (
                {v: Q(ends[by_depth.rows[v], side]) for v in g.variables} for side in (0, 1)
            )
            apart += w * g.lo(lower, upper)  # type: ignore[arg-type]
        return bool(apart > 0)
