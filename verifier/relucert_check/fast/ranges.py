"""The plain ranges, from one compiled pass over many boxes.

Where all numbers scale to integers below 2⁵³, the pass is exact. Elsewhere it gives enclosures,
and exact ranges are computed on demand, leaving out each side that lies below the other.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import lcm

import numpy as np

from relucert_check.engine import Flat
from relucert_check.exact import INF, End, Q, Range, is_finite
from relucert_check.fast import kernels
from relucert_check.fast.kernels import A_ABOVE, B_ABOVE, LOOSE, UNDECIDED
from relucert_check.fast.on_demand import LazyRanges
from relucert_check.fast.program import Program
from relucert_check.fast.relax import NodesByDepth
from relucert_check.fast.tables import Unfit, enclose, integer
from relucert_check.forms import Box, Form, variable
from relucert_check.graph import Node
from relucert_check.parsing import Array


class PassRanges(LazyRanges):
    def __init__(self, program: Program, box: Box, factor: int, ends: Array, states: Array) -> None:
        super().__init__(program.graph, box)
        self.program, self.factor, self.ends, self.states = program, factor, ends, states

    def _state(self, z: int) -> int:
        row = self.program.rows.get(z)
        return UNDECIDED if row is None else int(self.states[row])

    def winner(self, z: int) -> Form | None:
        state, node = self._state(z), self.graph.node(z)
        if node.is_sum or state != UNDECIDED:
            return node.a if node.is_sum else node[(state - 1) % 2]
        return super().winner(z)

    def unknown(self, variables: Sequence[int]) -> list[int]:
        known, program, left = self.known, self.program, []
        rows, states, pins = program.rows, self.states.item, program.pins
        for v in variables:
            if v in known:
                continue
            state = LOOSE if (row := rows.get(v)) is None else states(row)
            if program.exact and state != LOOSE:
                known[v] = self._read(v)
            elif A_ABOVE <= state <= B_ABOVE and (point := pins[v][state - A_ABOVE]):
                known[v] = point
            else:
                left.append(v)
        return left

    def sides(self, z: int, node: Node) -> tuple[Form, ...]:
        program, states, folded = self.program, self.states, self.program.pins.folded
        if program.exact or (row := program.rows.get(z)) is None:
            return super().sides(z, node)
        if (k := states.item(row) - A_ABOVE) < 0:
            return folded(z, 0, node.a, states), folded(z, 1, node.b, states)
        if program.copies.item(row, k) < 0:
            return (folded(z, k, node[k], states),)
        end = kernels.end_of_chain(program.copies, states, row, 0, A_ABOVE)
        return (variable(program.variables[end]),)

    def _read(self, z: int) -> Range:
        scale = self.factor * self.program.scales.item(z)
        low, high = (
            Q(int(x), scale) if abs(x) < np.inf else INF if x > 0 else -INF
            for x in self.ends[self.program.rows[z]].tolist()
        )
        return low, high

    def enclosures(self, variables: Array) -> Array:
        """Each end is within a few roundings of a bound."""
        places, stored = self.program.places[variables], len(self.ends)
        ends: Array = self.ends[places.clip(max=stored - 1)]
        if (inline := places >= stored).any():
            j, w, c = self.program.ramps[places[inline] - stored].T[:, :, None]
            ends[inline] = np.sort(w * self.ends[j[:, 0].astype(int)] + c * self.factor).clip(0)
        ends /= self.program.scales[variables, None] * float(self.factor)
        return ends


@lru_cache(maxsize=2**14)
def _parts(x: End) -> complex:
    """The numerator and the denominator."""
    return complex(*map(integer, (x.numerator, x.denominator) if is_finite(x) else (x, 1)))


def _scaled(program: Program, box: Box) -> tuple[int, Array]:
    """The box's factor and its rows. The pass reports an end that is too large."""
    if not program.exact:
        return 1, enclose(box.lower, box.upper)
    parts = np.array([np.fromiter(map(_parts, side), complex, len(side)) for side in box[:2]]).T
    scales, denominators = program.scales[: len(parts), None], parts.imag.astype(np.int64)
    common = np.gcd(scales, denominators)
    denominators //= common
    integer(factor := lcm(*np.unique(denominators).tolist()))
    return factor, parts.real * (scales // common) * (factor // denominators)


class Passes:
    """Ranges for the boxes of one graph, by the first of the two programs that fits."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.graph = flat, flat.graph
        self._programs: dict[bool, Program | None] = {}
        self._spaces: dict[tuple[bool, str | None], tuple[Array, Array]] = {}
        self._by_depth: dict[frozenset[int], NodesByDepth | None] = {}

    def by_depth(self, roots: frozenset[int]) -> NodesByDepth | None:
        """The tables for `relax`. Queries about the same outputs share them."""
        if roots not in self._by_depth:
            if len(self._by_depth) >= 16:
                self._by_depth.clear()
            try:
                self._by_depth[roots] = NodesByDepth(self.graph, roots)
            except Unfit:
                self._by_depth[roots] = None
        return self._by_depth[roots]

    def program(self, exact: bool) -> Program | None:
        if exact not in self._programs:
            try:
                self._programs[exact] = Program(self.flat, exact)
            except Unfit:
                self._programs[exact] = None
        return self._programs[exact]

    def run(self, boxes: Sequence[Box], space: str | None = None) -> list[PassRanges]:
        """Empty if neither fits. Valid inside the hull, until the next run in that `space`."""
        for exact in (True, False):
            try:
                if boxes and (program := self.program(exact)):
                    return self._run(program, boxes, space)
            except Unfit:
                continue
        return []

    def _run(self, program: Program, boxes: Sequence[Box], space: str | None) -> list[PassRanges]:
        size, n, lanes = len(program.variables), self.graph.inputs, len(boxes)
        factors, sides = zip(*(_scaled(program, box) for box in boxes), strict=True)
        key, scale = (program.exact, space), np.array(factors, float)
        if space is None or key not in self._spaces or self._spaces[key][1].shape[1] != lanes:
            self._spaces[key] = np.empty((size, 2, lanes)), np.zeros((size, lanes), np.int8)
        ends, states = self._spaces[key]
        others = np.flatnonzero(program.kinds == kernels.NO_NODE)[n:]
        ends[others] = program.hull[others, :, None] * scale
        ends[:n] = np.stack(sides, axis=2)
        arrays = program.forms, program.kinds, program.hull, program.levels, program.ramps
        largest = kernels.bound_ranges(*arrays, scale, program.exact, ends, states)
        if program.exact:
            most = np.maximum(largest, program.largest * scale)
            if not (program.growth * most + program.constant * scale < 2**51).all():
                raise Unfit
        return [
            PassRanges(program, box, factors[i], ends[:, :, i], states[:, i])
            for i, box in enumerate(boxes)
        ]
