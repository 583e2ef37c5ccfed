"""The plain ranges, from one compiled pass over many boxes.

Where a node's numbers scale to integers below 2⁵³, the pass is exact. Elsewhere it gives
enclosures, and exact ranges are computed on demand, without a side that lies below the other.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from math import lcm

import numpy as np

from relucert_check.engine import Flat
from relucert_check.exact import INF, End, Q, Range, is_finite
from relucert_check.fast import kernels
from relucert_check.fast.bounding import bound_ranges
from relucert_check.fast.kernels import A_ABOVE, B_ABOVE, LOOSE, UNDECIDED
from relucert_check.fast.lanes import WIDTH
from relucert_check.fast.on_demand import LazyRanges
from relucert_check.fast.program import Program
from relucert_check.fast.relax import NodesByDepth
from relucert_check.fast.scaling import EXACT
from relucert_check.fast.tables import Unfit, enclose, integer
from relucert_check.forms import Box, Form, variable
from relucert_check.graph import Node
from relucert_check.parsing import Array


class PassRanges(LazyRanges):
    """`exact`, `ends` and `states` are by row."""

    def __init__(
        self, program: Program, box: Box, factor: int, exact: Array, ends: Array, states: Array
    ) -> None:
        super().__init__(program.graph, box)
        self.program, self.factor = program, factor
        self.exact, self.ends, self.states = exact, ends, states
        self._vanishing: dict[tuple[int, ...], Array] = {}

    def winner(self, z: int) -> Form | None:
        node, row = self.graph.node(z), self.program.rows.get(z)
        if node.is_sum:
            return node.a
        if row is not None and (state := self.states.item(row)) != UNDECIDED:
            return node[(state - 1) % 2]
        return None if row is not None and self.exact[row] else super().winner(z)

    def vanishing(self, stops: tuple[int, ...] = ()) -> Array:
        """By place, and for −1, whether a variable settles to 0 without meeting these places."""
        if stops not in self._vanishing:
            program, found = self.program, np.arange(len(self.program.hull) + 1) < len(self.states)
            found[list(stops)] = False
            kernels.vanishing(program.forms, program.has_constant, self.states, found)
            self._vanishing = {(): self._vanishing.get((), found), stops: found}
        return self._vanishing[stops]

    def unknown(self, variables: Sequence[int]) -> list[int]:
        known, program, left = self.known, self.program, []
        rows, states, pins = program.rows, self.states.item, program.pins
        for v in variables:
            if v in known:
                continue
            state = LOOSE if (row := rows.get(v)) is None else states(row)
            if state != LOOSE and self.exact[row]:
                known[v] = self._read(v)
            elif A_ABOVE <= state <= B_ABOVE and (point := pins[v][state - A_ABOVE]):
                known[v] = point
            else:
                left.append(v)
        return left

    def _find(self, needed: list[int]) -> None:
        if needed and (in_words := (program := self.program).in_words):
            found = program.places, program.scales, self.factor, self.exact, self.ends, self.states
            with suppress(Unfit):
                self.known.update({v: in_words.range_of(v, self.box, found) for v in needed})
        super()._find(needed)

    def sides(self, z: int, node: Node) -> tuple[Form, ...]:
        program, states, folded = self.program, self.states, self.program.pins.folded
        if (row := program.rows.get(z)) is None or self.exact[row]:
            return super().sides(z, node)
        if (k := states.item(row) - A_ABOVE) < 0:
            return folded(z, 0, node.a, states), folded(z, 1, node.b, states)
        if program.copies.item(row, k) < 0:
            return (folded(z, k, node[k], states),)
        end = kernels.end_of_chain(program.copies, states, row, 0, A_ABOVE)
        return (variable(program.variables[end]),)

    def _read(self, z: int) -> Range:
        scale = self.factor * self.program.scales.item(z)
        low, high = self.ends[self.program.rows[z]].tolist()
        least = Q(int(low), scale) if low > -np.inf else -INF
        return least, least if low == high else Q(int(high), scale) if high < np.inf else INF

    def is_surely_positive(self, f: Form) -> bool:
        """By the enclosures, where they spare the search for exact ranges."""
        program, total = self.program, f.constant
        if not self.unknown(f.variables):
            return False
        for v, w in f.terms():
            if known := self.known.get(v):
                total += w * known[w < 0]
            elif abs(x := self.ends.item(program.rows[v], int(w < 0))) == np.inf:
                return False
            elif x:
                total += w * Q(x) / (self.factor * program.scales.item(v))
        return bool(total > 0)

    def enclosures(self, variables: Array) -> Array:
        """Each end is within a few roundings of a bound. A variable with no place has none."""
        program = self.program
        given = program.places, program.scales, program.ramps, float(self.factor), self.exact
        return kernels.enclosures(variables, *given, self.ends)


@lru_cache(maxsize=2**14)
def _parts(x: End) -> complex:
    """The numerator and the denominator."""
    return complex(*map(integer, (x.numerator, x.denominator) if is_finite(x) else (x, 1)))


def _scaled(scales: Array, boxes: Sequence[Box]) -> tuple[list[int], Array]:
    """Each box's factor, and the inputs' ends as integers, by input, end and box."""
    ends = chain.from_iterable(side for box in boxes for side in box[:2])
    parts = np.fromiter(map(_parts, ends), complex).reshape(len(boxes), 2, -1).T
    denominators = parts.imag.astype(np.int64)
    common = np.gcd(scales, denominators)
    denominators //= common
    factors = [lcm(*set(own.ravel().tolist())) for own in denominators.T]
    integer(max(factors))
    scaled = parts.real * (scales // common) * (factors // denominators)
    if np.abs(scaled[np.isfinite(scaled)]).max(initial=0) >= EXACT:
        raise Unfit
    return factors, scaled


class Passes:
    """Ranges for the boxes of one graph."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.graph = flat, flat.graph
        self._spaces: dict[object, tuple[Array, Array]] = {}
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

    @cached_property
    def program(self) -> Program:
        return Program(self.flat)

    def run(self, boxes: Sequence[Box], space: str | None = None) -> list[PassRanges]:
        """Valid inside the hull, and with a `space` until the next run in it."""
        made = []
        for i in range(0, len(boxes), WIDTH):
            made += self._run(boxes[i : i + WIDTH], space and (space, i))
        return made

    def _space(self, key: object) -> tuple[Array, Array]:
        if key not in self._spaces:
            size = len(self.program.variables)
            floats = np.empty(2 * size * WIDTH + 8)
            aligned = floats[-floats.ctypes.data % 64 // 8 :][: 2 * size * WIDTH]
            self._spaces[key] = aligned.reshape(size, 2, WIDTH), np.empty((size, WIDTH), np.int8)
        return self._spaces[key]

    def _run(self, boxes: Sequence[Box], space: object) -> list[PassRanges]:
        program, n, (ends, states) = self.program, self.graph.inputs, self._space(space)
        scales, lanes = program.scales[:n, None, None], np.arange(WIDTH) % len(boxes)
        try:
            factors, inputs = _scaled(scales, boxes)
            exact = program.sizes < EXACT / max(factors)
        except Unfit:
            factors, exact = [1] * len(boxes), np.zeros(len(program.sizes), bool)
            inputs = np.stack([enclose(*box[:2]) for box in boxes], axis=2) * scales
            inputs = np.nextafter(inputs, [[-np.inf], [np.inf]])
        ends[:n], largest = inputs[:, :, lanes], np.zeros(WIDTH)
        arrays = program.forms, program.kinds, program.hull, program.levels, program.ramps
        given = *arrays, n, np.array(factors, float)[lanes], exact, ends, states, largest
        bound_ranges(*given)
        if program.growth * largest.max() >= EXACT:
            # The rows that stay exact were so, since a row's size is at least its Σ|weight|.
            exact &= program.sizes * largest.max() < EXACT
            ends[:n] = inputs[:, :, lanes]
            bound_ranges(*given)
        if not space:
            ends, states = ends[:, :, : len(boxes)].copy(), states[:, : len(boxes)].copy()
        return [
            PassRanges(program, box, factors[i], exact, ends[:, :, i], states[:, i])
            for i, box in enumerate(boxes)
        ]
