"""The plain ranges, from one compiled pass over many boxes.

Where all numbers scale to integers below 2⁵³, the pass is exact. Elsewhere it gives enclosures,
and exact ranges are computed on demand, leaving out each side that lies below the other.
"""

import weakref
from collections.abc import Iterator, Sequence
from math import lcm
from typing import Any

import numpy as np

from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, End, Q, Range, is_finite
from relucert_check.fast import kernels
from relucert_check.fast.kernels import A_ABOVE, B_ABOVE, LANES, LOOSE, UNDECIDED
from relucert_check.fast.tables import LARGE, Packer, Unfit, enclose, integer, kinds_of
from relucert_check.forms import NOTHING, Box, Form
from relucert_check.graph import Node
from relucert_check.parsing import Array
from relucert_check.region import Ranges, node_range

LONG = 16


def _needed(flat: Flat) -> list[int]:
    """The inputs, and what the outputs reach through sides and gaps."""
    seen = {v for form in flat.outputs for v in form.variables}.union(range(flat.graph.inputs))
    for z in range(max(seen), -1, -1):
        if z in seen and (node := flat.graph.nodes[z]):
            seen.update(*(form.variables for form in _forms(node)))
    return sorted(seen)


def _forms(node: Node | None) -> tuple[Form, Form, Form]:
    return (NOTHING,) * 3 if not node else (node.a, NOTHING, NOTHING) if node.is_sum else node


def _denominator(ends: Sequence[End]) -> int:
    return lcm(*{x.denominator for x in ends if is_finite(x)})


class Program:
    """If `exact`, a row holds its variable times `scales[v]`, times a factor for the box."""

    def __init__(self, flat: Flat, exact: bool) -> None:
        self.graph, self.exact, self.variables = flat.graph, exact, _needed(flat)
        self.rows = {v: row for row, v in enumerate(self.variables)}
        self.scales = [1] * len(self.graph.nodes)
        nodes = [self.graph.nodes[v] for v in self.variables]
        self.kinds, packer = kinds_of(nodes), Packer(self.rows)
        self.levels = np.full(len(nodes), np.inf)
        lower, upper = (
            [ends[v] for v in self.rows] for ends in (self.graph.lower, self.graph.upper)
        )
        self.growth, self.constant = 1.0, 0.0  # The largest Σ|weight| and |constant| of a form.
        if exact:
            self.hull = np.array([self._add_scaled(packer, v) for v in self.variables])
            self._set_levels()
            finite = np.concatenate([self.hull.ravel(), self.levels])
            self.largest = np.abs(finite[np.isfinite(finite)]).max(initial=1)
        else:
            self.hull = enclose(lower, upper)
            for form in (form for node in nodes for form in _forms(node)):
                packer.add_approximately(form)
        self.forms = packer.forms()
        self.copies = np.array([[self._copied(f) for f in _forms(n)[:2]] for n in nodes])
        self._space: dict[str, tuple[Array, Array]] = {}

    def _copied(self, form: Form) -> int:
        return self.rows[form.variables[0]] if form[::2] == (ZERO, (ONE,)) else -1

    def _add_scaled(self, packer: Packer, v: int) -> tuple[float, float]:
        forms, hull = _forms(self.graph.nodes[v]), (self.graph.lower[v], self.graph.upper[v])
        terms = [
            [*zip(f.weights, map(self.scales.__getitem__, f.variables), strict=True)] for f in forms
        ]
        ratios = [{term: term[0] / term[1] for term in set(part)} for part in terms]
        a, b, gap = (
            lcm(form.constant.denominator, *[w.denominator for w in ratio.values()])
            for form, ratio in zip(forms, ratios, strict=True)
        )
        self.scales[v] = own = lcm(a, b, _denominator(hull))
        integer(own)
        for form, part, ratio, scale in zip(forms, terms, ratios, (own, own, gap), strict=True):
            scaled = {term: integer(w * scale) for term, w in ratio.items()}
            weights, constant = [*map(scaled.__getitem__, part)], integer(form.constant * scale)
            packer.add(constant, form.variables, weights)
            self.growth = max(self.growth, sum(map(abs, weights)))
            self.constant = max(self.constant, abs(constant))
        return integer(hull[0] * own), integer(hull[1] * own)

    def _set_levels(self) -> None:
        """Above its level, a long sum puts each side that reads it strictly below the other."""
        graph = self.graph
        levels: dict[int, End] = {
            v: graph.lower[v]
            for v in self.variables
            if (node := graph.nodes[v]) and node.is_sum and len(node.a.variables) > LONG
            if is_finite(graph.lower[v])
        }
        for z in self.variables:
            a, b, gap = _forms(graph.nodes[z])
            for v in levels.keys() & {*a.variables, *b.variables, *gap.variables}:
                side, other = (a, b) if a.weight(v) else (b, a)
                w, level = side.weight(v), INF
                if w < 0 and not other.weight(v) and not graph.node(z).is_sum:
                    level = (graph.hi(side.replaced(v, NOTHING)) + -graph.lo(other)) * (-1 / w)
                levels[v] = max(levels[v], level)
        for v, level in levels.items():
            if is_finite(level):
                self.levels[self.rows[v]] = integer(-(-level * self.scales[v] // 1))

    def run(self, boxes: Sequence[Box], space: str | None = None) -> list["PassRanges"]:
        """The results are valid until the next run in the same `space`."""
        size, n = len(self.variables), self.graph.inputs
        if space is None or space not in self._space:
            self._space[space or ""] = np.empty((size, 2, LANES)), np.zeros((size, LANES), np.int8)
        ends, states = self._space[space or ""]
        factors, sides = zip(*map(self._scaled, boxes), strict=True)
        lanes = np.minimum(np.arange(LANES), len(boxes) - 1)
        scale = np.array(factors, float)[lanes]
        others = np.flatnonzero(self.kinds == kernels.NO_NODE)[n:]
        ends[others] = self.hull[others, :, None] * scale
        ends[:n] = np.stack(sides, axis=2)[:, :, lanes]
        arrays = self.kinds, self.hull, self.levels, scale
        largest = kernels.bound_ranges(self.forms, *arrays, self.exact, ends, states)
        if self.exact:
            most = self.growth * np.maximum(largest, self.largest * scale) + self.constant * scale
            fits = (most < 2**51).all()
        else:
            fits = (largest < float(LARGE)).all()
        if not fits:
            raise Unfit
        return [
            PassRanges(self, box, factors[i], ends[:, :, i], states[:, i])
            for i, box in enumerate(boxes)
        ]

    def _scaled(self, box: Box) -> tuple[int, Array]:
        if not self.exact:
            return 1, enclose(box.lower, box.upper)
        ends = [x * s for side in box[:2] for x, s in zip(side, self.scales, strict=False)]
        factor = _denominator(ends)
        integer(factor)
        scaled = ends if factor == 1 else [x * factor for x in ends]
        try:
            floats = np.array([*map(float, scaled)])  # The pass reports one that is too large.
        except (TypeError, OverflowError):
            floats = np.array([*map(integer, scaled)])
        return factor, floats.reshape(2, -1).T


class _OnDemand(dict[int, End]):
    """The reference is weak, since the collector of cycles is off."""

    def __init__(self, ranges: "PassRanges") -> None:
        self._ranges = weakref.proxy(ranges)

    def __missing__(self, v: int) -> End:
        self._ranges.compute(v)
        return self[v]


class PassRanges(Ranges):
    def __init__(self, program: Program, box: Box, factor: int, ends: Array, states: Array) -> None:
        self.graph, self.box, self.program = program.graph, box, program
        self.factor, self.ends, self.states = factor, ends, states
        self.lower, self.upper = _OnDemand(self), _OnDemand(self)

    def _state(self, z: int) -> int:
        row = self.program.rows.get(z)
        return UNDECIDED if row is None else int(self.states[row])

    def winner(self, z: int) -> Form | None:
        state, node = self._state(z), self.graph.node(z)
        if node.is_sum or state != UNDECIDED:
            return node.a if node.is_sum else node[(state - 1) % 2]
        return super().winner(z)

    def compute(self, v: int) -> None:
        waiting = [self._visit(v)]
        while waiting:
            if (needed := next(waiting[-1], None)) is None:
                waiting.pop()
            else:
                waiting.append(self._visit(needed))

    def _visit(self, z: int) -> Iterator[int]:
        """Yields the variables that it needs first."""
        graph, node, state = self.graph, self.graph.nodes[z], self._state(z)
        if not node:
            source: Any = self.box if z < graph.inputs else graph
            low, high = source.lower[z], source.upper[z]
        elif self.program.exact and z in self.program.rows and state != LOOSE:
            low, high = self._read(z)
        else:
            if state in (A_ABOVE, B_ABOVE):
                node = Node(node[state - A_ABOVE], node[state - A_ABOVE], NOTHING)
            yield from (v for form in _forms(node) for v in form.variables if v not in self.lower)
            low, high = node_range(node, self.lower, self.upper)
            low, high = max(low, graph.lower[z]), min(high, graph.upper[z])
        self.lower[z], self.upper[z] = low, high

    def _read(self, z: int) -> Range:
        low, high = self.ends[self.program.rows[z]].tolist()
        scale = self.factor * self.program.scales[z]
        return -INF if low == -np.inf else Q(int(low), scale), INF if high == np.inf else Q(
            int(high), scale
        )

    def enclosures(self, rows: Array, scales: Array) -> Array:
        """Each end is within a few roundings of a bound."""
        ends: Array = self.ends[rows] / (scales[:, None] * self.factor)
        return ends


class Passes:
    """Ranges for the boxes of one graph, by the first of the two programs that fits."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.graph = flat, flat.graph
        self._programs: dict[bool, Program | None] = {}

    def program(self, exact: bool) -> Program | None:
        if exact not in self._programs:
            try:
                self._programs[exact] = Program(self.flat, exact)
            except Unfit:
                self._programs[exact] = None
        return self._programs[exact]

    def run(self, boxes: Sequence[Box], space: str | None = None) -> list[PassRanges]:
        """Empty if neither fits."""
        for exact in (True, False):
            try:
                if boxes and (program := self.program(exact)):
                    return program.run(boxes, space)
            except Unfit:
                continue
        return []
