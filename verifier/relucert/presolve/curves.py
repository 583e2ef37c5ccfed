"""Nodes that depend on one variable alone, as polylines. See "Curves" in docs/certificate.md."""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import check_time
from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO, doubles
from relucert.model.values import Codes, Floats
from relucert.presolve.graph import Graph

_MOST_PIECES, _FEW_LINES = 4096, 8
#: With fewer curves, a fork or a branch does as well.
LEAST_IN_A_TABLE = 8
_MOST_POINTS_KEPT, _PARTS_KEPT = 300_000, 50_000


class NoPolylineError(Exception):
    """The range is infinite, or a checker may refuse so many pieces."""


@dataclass
class Polyline:
    """Its corners, from one end of the input's range to the other."""

    xs: list[mpq]
    ys: list[mpq]

    @cached_property
    def floats(self) -> Floats:
        return doubles(self.xs + self.ys).reshape(2, -1)

    @cached_property
    def slopes(self) -> Floats:
        """After each corner, and 0 after the last."""
        pieces = zip(pairwise(self.xs), pairwise(self.ys), strict=True)
        return doubles([*((z - y) / (b - a) for (a, b), (y, z) in pieces), ZERO])

    def on(self, xs: list[mpq]) -> list[mpq]:
        """The values at more points than its own."""
        if len(xs) == len(self.xs):
            return self.ys
        values, at = [], 0
        for (a, b), (y, z) in zip(pairwise(self.xs), pairwise(self.ys), strict=True):
            end, slope = bisect_left(xs, b, at), (z - y) / (b - a)
            values += [y, *(y + slope * (x - a) for x in xs[at + 1 : end])]
            at = end
        return [*values, self.ys[-1]]


class Curves:
    def __init__(self, graph: Graph, bases: Codes) -> None:
        """By slot, `bases` has the oldest variable of which each is a curve."""
        self.graph, self.bases, self.points = graph, bases, 0
        #: By slot, whether it is one of many curves of a node.
        self.is_tabled = (np.bincount(bases)[bases] >= LEAST_IN_A_TABLE) & (bases >= graph.inputs)
        self.has_tables = bool(self.is_tabled.any())
        # Equal parts are one object, which is quick to look up.
        self._one = lru_cache(_PARTS_KEPT)(Form)
        self._alongs: dict[tuple[int, mpq, mpq], Along] = {}

    def along(self, j: int, low: mpq, high: mpq) -> "Along":
        """On gridded data, an input's range recurs from box to box."""
        if self.points > _MOST_POINTS_KEPT:
            self._alongs, self.points = {}, 0
        if (found := self._alongs.get((j, low, high))) is None:
            found = self._alongs[j, low, high] = Along(self, j, low, high)
        return found

    def input_of(self, variable: int) -> int | None:
        """None if it is no curve of an input."""
        base: int = self.bases.item(self.graph.slots.item(variable))
        return base if base < self.graph.inputs else None

    def split(self, form: Form) -> tuple[dict[int, Form], Form]:
        """The terms of each input's curves, and the constant with the other terms."""
        parts = defaultdict[int | None, dict[int, mpq]](dict)
        for variable, weight in form.terms():
            parts[self.input_of(variable)][variable] = weight
        rest = Form.from_terms(form.constant, parts.pop(None, {}))
        each = ((j, Form.from_terms(ZERO, own)) for j, own in parts.items() if j is not None)
        return {j: self._one(*part.key) for j, part in each}, rest


class Along:
    """The curves of one variable on one finite range."""

    def __init__(self, curves: Curves, j: int, low: mpq, high: mpq) -> None:
        if math.inf in (-low, high):
            raise NoPolylineError
        self._curves, self._input, self._ends = curves, j, sorted({low, high})
        self._lines: dict[object, Polyline] = {}

    def part(self, form: Form) -> Polyline:
        if (line := self._lines.get(form)) is None:
            line = self._keep(form, self._sum(form))
        return line

    def _sum(self, form: Form) -> Polyline:
        return self._added(form.constant, [(w, self._variable(v)) for v, w in form.terms()])

    def _added(self, constant: mpq, terms: list[tuple[mpq, Polyline]]) -> Polyline:
        """By halves, or each line would be sampled at the corners of all."""
        if len(terms) > _FEW_LINES:
            halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            terms = [(ONE, self._added(ZERO, half)) for half in halves]
        xs = self._corners([line for _, line in terms])
        ys = [constant] * len(xs)
        for weight, line in terms:
            ys = [y + weight * z for y, z in zip(ys, line.on(xs), strict=True)]
        return Polyline(xs, ys)

    def _variable(self, variable: int) -> Polyline:
        if variable == self._input:
            return Polyline(self._ends, self._ends)
        if (line := self._lines.get(variable)) is None:
            first, second = self._curves.graph.sides(variable)
            line = self._sum(first)
            if second is not first:
                line = self._maximum(line, self._sum(second))
            self._keep(variable, line)
        return line

    def _maximum(self, first: Polyline, second: Polyline) -> Polyline:
        """With no point on a straight stretch, so that a dead side leaves no trace."""
        xs = self._corners([first, second])
        a, b = first.on(xs), second.on(xs)
        points = [(xs[0], max(a[0], b[0]))]
        for k in range(1, len(xs)):
            before, after = a[k - 1] - b[k - 1], a[k] - b[k]
            if before * after < ZERO:
                t = before / (before - after)
                points.append(
                    (xs[k - 1] + t * (xs[k] - xs[k - 1]), a[k - 1] + t * (a[k] - a[k - 1]))
                )
            elif k > 1 and points[-2][1] == points[-1][1] == max(a[k], b[k]):
                points.pop()
            points.append((xs[k], max(a[k], b[k])))
        return Polyline(*map(list, zip(*points, strict=True)))

    def _corners(self, lines: list[Polyline]) -> list[mpq]:
        bent = [line.xs for line in lines if len(line.xs) > 2]
        if len(bent) < 2:
            return bent[0] if bent else self._ends
        merged = sorted(x for xs in bent for x in xs[1:])
        return [self._ends[0], *(x for x, y in pairwise(merged) if x != y), self._ends[-1]]

    def _keep(self, key: object, line: Polyline) -> Polyline:
        check_time()
        # A checker may count the points on straight stretches too.
        if 2 * len(line.xs) > _MOST_PIECES:
            raise NoPolylineError
        self._lines[key] = line
        self._curves.points += len(line.xs)
        return line
