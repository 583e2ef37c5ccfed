"""A shallow graph as one pair of float matrices for each level of depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from relucert.model.form import NOTHING, Form
from relucert.model.query import Box
from relucert.model.values import Floats, Indices
from relucert.presolve.float_rows import ERROR_PER_TERM, TINY, FloatRows, outward
from relucert.presolve.graph import Graph

_DENSE_FROM = 0.05


class Affine:
    """Forms as a matrix over the span of variables that they use. Arrays are variables × boxes."""

    def __init__(self, forms: Sequence[Form], position: dict[int, int]) -> None:
        rows = FloatRows.of(forms, position)
        self.is_constant = not len(rows.indices)
        start, stop = (0, 0) if self.is_constant else (rows.indices.min(), rows.indices.max() + 1)
        self.span = slice(start, stop)
        parts = rows.weights, rows.indices - start, rows.indptr
        matrix = sparse.csr_array(parts, shape=(len(forms), stop - start))
        is_dense = len(rows.weights) >= _DENSE_FROM * len(forms) * (stop - start)
        self.matrix: Any = matrix.toarray() if is_dense else matrix
        self.transposed: Any = self.matrix.T if is_dense else matrix.T.tocsr()
        self._magnitudes = abs(self.matrix)
        self.constants = rows.constants[:, None]
        self._constant_sizes = rows.constant_sizes[:, None]
        self._error_share = (np.diff(rows.indptr)[:, None] + 4) * ERROR_PER_TERM

    def values(self, variables: Floats) -> Floats:
        return self.matrix @ variables[self.span] + self.constants  # type: ignore[no-any-return]

    def enclose(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
        """Each form's interval, rounded outward, and the sum of its terms' magnitudes."""
        lower, upper = lower[self.span], upper[self.span]
        # Halving a subnormal end loses a little, which a huge weight would magnify.
        magnitude = np.maximum(-lower, upper) + TINY
        size = self._magnitudes @ magnitude + self._constant_sizes
        size += TINY * (magnitude.sum(axis=0) + 1)
        middle = self.matrix @ (lower / 2 + upper / 2) + self.constants
        radius = self._magnitudes @ (upper / 2 - lower / 2) + self._error_share * size
        known = size < 1e300
        low, high = (
            np.where(known, middle - radius, -np.inf),
            np.where(known, middle + radius, np.inf),
        )
        return low, high, size

    def columns(self, rows: Indices) -> Floats:
        """These forms' weights, one form to a column."""
        chosen = self.matrix[rows].T
        return chosen.toarray() if sparse.issparse(chosen) else chosen  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Level:
    """The variables in `span` are first + relu(gap), and also max(first, second)."""

    span: slice
    first: Affine
    second: Affine
    gap: Affine


class Levels:
    """Variables are renumbered: the free ones, inputs first, then the nodes level by level."""

    def __init__(self, graph: Graph) -> None:
        depth = dict(zip(graph.reached.tolist(), graph.depths.tolist(), strict=True))
        self.free = [variable for variable in depth if graph.node(variable) is None]
        self.variables = self.free + sorted(filter(graph.node, depth), key=depth.__getitem__)
        self.position = {variable: k for k, variable in enumerate(self.variables)}
        self.inputs = graph.inputs
        lower, upper = zip(*map(graph.range, self.variables), strict=True)
        self.hull = outward(Box(lower, upper))
        self.levels: list[Level] = []
        start = len(self.free)
        for _, group in groupby(self.variables[start:], depth.__getitem__):
            firsts, seconds = zip(*map(graph.sides, group), strict=True)
            first, second = Affine(firsts, self.position), Affine(seconds, self.position)
            gap = second
            if any(form is not NOTHING for form in firsts):
                gaps = [NOTHING if a is b else b - a for a, b in zip(firsts, seconds, strict=True)]
                gap = Affine(gaps, self.position)
            self.levels.append(Level(slice(start, start + len(firsts)), first, second, gap))
            start += len(firsts)
