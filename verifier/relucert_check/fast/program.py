"""A graph as the arrays that `bound_ranges` takes."""

from collections.abc import Iterable
from functools import cache
from math import lcm

import numpy as np

from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, End, Q, is_finite
from relucert_check.fast.long_forms import LongForm
from relucert_check.fast.tables import Packer, enclose, integer, kinds_of
from relucert_check.forms import NOTHING, Form
from relucert_check.graph import Graph, Node
from relucert_check.parsing import Array

LONG = 16


def forms_of(node: Node | None) -> tuple[Form, Form, Form]:
    return (NOTHING,) * 3 if not node else (node.a, NOTHING, NOTHING) if node.is_sum else node


def _denominator(ends: Iterable[End]) -> int:
    return lcm(*[x.denominator for x in ends if is_finite(x)])


def _is_ramp(graph: Graph, z: int) -> bool:
    """Whether z is the ReLU of a function of one input, and may be 0."""
    node = graph.nodes[z]
    if not node or node.gap is not node.b or node.a != NOTHING or graph.lower[z]:
        return False
    return len(node.b.variables) == 1 and node.b.variables[0] < graph.inputs


def _needed(flat: Flat) -> tuple[list[int], set[int]]:
    """The inputs and what the outputs reach through sides and gaps, with the ramps apart."""
    graph, others, ramps = flat.graph, [], set()
    seen = {v for form in flat.outputs for v in form.variables}.union(range(graph.inputs))
    for z in range(max(seen), -1, -1):
        if z in seen and _is_ramp(graph, z):
            ramps.add(z)
        elif z in seen:
            others.append(z)
            for form in forms_of(graph.nodes[z]):
                seen.update(form.variables)
    return others[::-1], ramps


def _levels(graph: Graph, variables: list[int]) -> dict[int, Q]:
    """Above its level, a long sum puts each side that reads it strictly below the other."""
    levels: dict[int, End] = {
        v: graph.lower[v]
        for v in variables
        if (node := graph.nodes[v]) and node.is_sum and len(node.a.variables) > LONG
        if is_finite(graph.lower[v])
    }
    sums = set(levels)
    for z in variables if sums else ():
        a, b, gap = forms_of(graph.nodes[z])
        read = set().union(*(sums.intersection(form.variables) for form in (a, b, gap)))
        # How far each side may lie above the other.
        leads = [graph.hi(a) + -graph.lo(b), graph.hi(b) + -graph.lo(a)] if read else []
        for v in read:
            side, other, lead = (a, b, leads[0]) if a.weight(v) else (b, a, leads[1])
            w, level = side.weight(v), INF
            if w < 0 and not other.weight(v) and not graph.node(z).is_sum:
                level = graph.lower[v] + lead * (-1 / w)
            levels[v] = max(levels[v], level)
    return {v: level for v, level in levels.items() if is_finite(level)}


@cache
def _scaled_ramp(c: Q, w: Q, scale: int, high: End) -> tuple[float, ...]:
    own = _denominator([c, w / scale, high])
    return tuple(map(integer, (own, w / scale * own, c * own, high * own)))


class Program:
    """If `exact`, a row holds its variable times `scales[v]`, times a factor for the box.

    `rows` has the variables whose ranges a pass stores. `places` also has the ramps, after them.
    """

    def __init__(self, flat: Flat, exact: bool) -> None:
        graph = self.graph = flat.graph
        others, ramps = _needed(flat)
        levels = _levels(graph, others) if exact else {}
        readers = (form for z in others if z not in levels for form in forms_of(graph.nodes[z]))
        stored = {v for form in (*flat.outputs, *readers) for v in form.variables}
        self.exact, self.variables = exact, sorted(stored.union(others))
        self.rows = {v: row for row, v in enumerate(self.variables)}
        inline = sorted(ramps - stored)
        self.places = np.full(len(graph.nodes), -1, np.int32)
        self.places[self.variables + inline] = range(len(self.variables) + len(inline))
        self.scales = np.ones(len(graph.nodes), np.int64)
        nodes, packer = [graph.nodes[v] for v in self.variables], Packer(self.rows)
        self.kinds, self.levels = kinds_of(nodes), np.full(len(nodes), np.inf)
        self.ramps = np.empty((len(inline), 3))
        self.growth, self.constant = 1.0, 0.0  # The largest Σ|weight| and |constant| of a form.
        if exact:
            hull = [self._add_scaled(packer, v) for v in range(graph.inputs)]
            ramp_hull = self._add_ramps(inline)
            hull += [self._add_scaled(packer, v) for v in self.variables[graph.inputs :]]
            self.hull = np.concatenate([hull, ramp_hull])
            for v, level in levels.items():
                self.levels[self.rows[v]] = integer(-(-level * int(self.scales[v]) // 1))
            ends = np.concatenate([self.hull.ravel(), self.levels])
            self.largest = np.abs(ends[np.isfinite(ends)]).max(initial=1)
        else:
            self.hull = enclose(*([e[v] for v in self.rows] for e in (graph.lower, graph.upper)))
            for form in (form for node in nodes for form in forms_of(node)):
                packer.add_approximately(form)
        self.forms = starts, rows, weights, _ = packer.forms()
        # Neighbouring terms tend to be 0 together, so a sum passes its level sooner if mixed.
        random = np.random.default_rng(0)
        for z in np.flatnonzero(np.isfinite(self.levels)).tolist():
            part = slice(starts[3 * z], starts[3 * z + 1])
            order = random.permutation(part.stop - part.start)
            rows[part], weights[part] = rows[part][order], weights[part][order]
        self.copies = np.array([self._copied(*forms_of(node)[:2]) for node in nodes])

    def _copied(self, a: Form, b: Form) -> list[int]:
        """The row of a side that is just a variable. If the other lacks it, no hull cuts it."""
        return [
            self.rows.get(side.variables[0], -1)
            if side[::2] == (ZERO, (ONE,)) and not other.weight(side.variables[0])
            else -1
            for side, other in ((a, b), (b, a))
        ]

    def _add_ramps(self, inline: list[int]) -> Array:
        """Returns their hull ranges."""
        table, scales = np.zeros((len(inline), 5)), self.scales[: self.graph.inputs].tolist()
        for i, z in enumerate(inline):
            c, (j,), (w,) = self.graph.node(z).b
            table[i] = j, *_scaled_ramp(c, w, scales[j], self.graph.upper[z])
        _scaled_ramp.cache_clear()
        self.scales[inline], self.ramps[:] = table[:, 1], table[:, [0, 2, 3]]
        self.growth = np.abs(table[:, 2]).max(initial=self.growth)
        self.constant = np.abs(table[:, 3]).max(initial=self.constant)
        return table[:, [4, 4]].clip([0, 0], [0, np.inf])

    def _add_scaled(self, packer: Packer, v: int) -> tuple[float, float]:
        """Returns its hull range."""
        forms, hull = forms_of(self.graph.nodes[v]), (self.graph.lower[v], self.graph.upper[v])
        parts = [self._ratios(form) for form in forms]
        a, b, gap = (
            _denominator([form.constant, *ratios])
            for form, (_, ratios, _) in zip(forms, parts, strict=True)
        )
        self.scales[v] = integer(own := lcm(a, b, _denominator(hull)))
        for form, (rows, ratios, which), scale in zip(forms, parts, (own, own, gap), strict=True):
            weights, constant = [integer(w * scale) for w in ratios], integer(form.constant * scale)
            if which is None:
                packer.add(constant, rows, weights)
                growth = sum(map(abs, weights))
            else:
                packer.add_arrays(constant, rows, np.array(weights)[which])
                growth = np.abs(weights)[which].sum()
            self.growth, self.constant = max(self.growth, growth), max(self.constant, abs(constant))
        return integer(hull[0] * own), integer(hull[1] * own)

    def _ratios(self, form: Form) -> tuple[Iterable[int], list[Q], Array | None]:
        """Its rows, and its weights on them. A long form has the distinct ones, and indices."""
        if not isinstance(form, LongForm):
            rows = list(map(self.places.item, form.variables))
            return rows, [w / self.scales.item(v) for v, w in form.terms()], None
        variables = np.fromiter(form.variables, np.intp, len(form.variables))
        pairs, which = np.unique(self.scales[variables] << 8 | form.weights.which, False, True)
        ratios = [form.weights.distinct[p % 256] / (p >> 8) for p in pairs.tolist()]
        return self.places[variables], ratios, which
