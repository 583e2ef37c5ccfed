"""The step `curves`, by floats where it lists nodes, and else by remembered exact minima."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from relucert_check.curves import REMEMBERED, Curves, EndOf, Span, winning_side
from relucert_check.errors import CheckError
from relucert_check.exact import ONE, ZERO, End, Q
from relucert_check.fast.kernels import TINY, ULP, Forms, inlined, uncounted
from relucert_check.fast.program import Program
from relucert_check.fast.ranges import PassRanges
from relucert_check.fast.tables import Packer, Unfit, approximate
from relucert_check.forms import NOTHING, Box, Constraint, Form, combine, substituted, variable
from relucert_check.graph import Graph
from relucert_check.parsing import Array

if TYPE_CHECKING:
    from relucert_check.region import Region

MANY_READERS = 16  # A sum of curves with so many is added up once for a box.
MAX_VALUES = 2**22  # Of all curves on one box.
MAX_SLICES = 2**19  # Of all sides.

# All inputs' grids lie end to end. The variable v has its values at the grid's points from
# `first[v]` on, in `values[starts[v]:starts[v + 1]]`. `sizes[v]` bounds the magnitudes that were
# added up for them, and `cuts` says where each input's points begin.
Samples = tuple[Array, Array, Array, Array, Array]  # values, starts, first, sizes, cuts
Sampled = tuple[Array, Array, list[Q]]  # Of one input's curves: values, sizes and the grid.
# A side's sampled terms on one input are a *slice*, which many sides may have. The side f has the
# slices `ids[firsts[f]:firsts[f + 1]]`. Each is a form, with its input in place of a constant.
Slices = tuple[Array, Array, Forms]  # firsts, ids, forms


@uncounted
def _add_up(forms: Forms, f: int, k: float, samples: Samples, total: Array) -> float:
    """Adds k times the sampled terms of a form to `total`, and returns their size."""
    (starts, rows, weights, _), (values, places, first, sizes, _) = forms, samples
    size = 0.0
    for t in range(starts[f], starts[f + 1]):
        v, w = rows[t], k * weights[t]
        if v < len(sizes):
            source, target = np.uint64(places[v]), np.uint64(first[v])
            for p in range(np.uint64(places[v + 1] - places[v])):
                total[target + p] += w * values[source + p]
            size += abs(w) * sizes[v]
    return size


@inlined
def _take_extremes(total: Array, first: int, stop: int) -> tuple[float, float]:
    """Of these places, which it leaves at 0."""
    least = most = total[first]
    for p in range(np.uint64(first), np.uint64(stop)):
        least, most, total[p] = min(least, total[p]), max(most, total[p]), 0.0
    return least, most


@inlined
def _by_slices(
    slices: Slices, f: int, samples: Samples, extremes: Array, total: Array
) -> tuple[float, float]:
    """The extremes of a side's sampled terms, or NaN. `extremes` remembers those of each slice."""
    (firsts, ids, (starts, rows, weights, inputs)), (values, places, first, _, cuts) = (
        slices,
        samples,
    )
    low = high = 0.0 if firsts[f] < firsts[f + 1] else np.nan
    for i in range(np.uint64(firsts[f]), np.uint64(firsts[f + 1])):
        s = np.uint64(ids[i])
        if np.isnan(extremes[s, 0]):
            begin, stop = cuts[inputs[s]], cuts[inputs[s] + 1]
            for t in range(starts[ids[i]], starts[ids[i] + 1]):
                source, w = np.uint64(places[rows[t]] + begin - first[rows[t]]), weights[t]
                for p in range(np.uint64(stop - begin)):
                    total[p] += w * values[source + p]
            extremes[s, 0], extremes[s, 1] = _take_extremes(total, 0, stop - begin)
        low, high = low + extremes[s, 0], high + extremes[s, 1]
    return low, high


@inlined
def _bounds(
    forms: Forms,
    f: int,
    winner: int,
    samples: Samples,
    ends: Array,
    total: Array,
    of_curves: tuple[float, float],
) -> tuple[float, float]:
    """At most least f, and at least most f, with the side `winner` in place of its node.

    `total` is scratch space that is left at 0. `of_curves` is what `_by_slices` gave, or NaN.
    """
    (starts, rows, weights, constants), (_, _, _, sizes, cuts) = forms, samples
    is_known, sampled = not np.isnan(of_curves[0]), len(sizes)
    (low, high), size = of_curves if is_known else (0.0, 0.0), 0.0
    k, has_curves = 1.0, False
    while k:
        low, high = low + k * constants[f], high + k * constants[f]
        size, winners_weight, count = size + abs(k * constants[f]), 0.0, 0
        for t in range(starts[f], starts[f + 1]):
            v, w = np.int64(rows[t]) - sampled, k * weights[t]
            if v < 0:
                count, size = count + 1, size + abs(w) * sizes[rows[t]]
            elif v == winner // 2:
                winners_weight = w
            else:
                a, b = w * ends[v, 0], w * ends[v, 1]
                low, high, size = low + min(a, b), high + max(a, b), size + max(abs(a), abs(b))
        if count and not is_known:
            _add_up(forms, f, k, samples, total)
            has_curves = True
        f, k = winner, winners_weight  # No side reads its own node, so this happens once.
    if has_curves:
        for j in range(len(cuts) - 1):
            least, most = _take_extremes(total, cuts[j], cuts[j + 1])
            low, high = low + least, high + most
    if not size < 2.0**600:
        return -np.inf, np.inf
    # No number passes more roundings: two sums over a grid, three forms, and the sum over inputs.
    error = (3 * len(total) + 3 * sampled + 2 * len(ends) + 16) * ULP * size + TINY
    return low - error, high + error


@uncounted
def _least(
    sides: Forms,
    slices: Slices,
    listed: Array,
    places: Array,
    goal: Forms,
    samples: Samples,
    extremes: Array,
    ends: Array,
    total: Array,
) -> float:
    """−∞ if an item is amiss. The node in row z of `ends` has the sides 2z and 2z + 1.

    `places` has each node's row or −1, and whether it reads another node through a sum.
    """
    last, unknown = -1, (np.nan, np.nan)
    for i in range(0, len(listed), 3):
        if min(listed[i], listed[i + 1]) < 0 or max(listed[i], listed[i + 1]) >= len(places):
            return -np.inf
        z, y = places[listed[i], 0], places[listed[i + 1], 0]
        if z <= last or y < 0 or (y != z and places[listed[i], 1]):
            return -np.inf
        winner, last = 2 * y + listed[i + 2], z
        low = high = -np.inf
        for f in (2 * z, 2 * z + 1):
            of_curves = _by_slices(slices, f, samples, extremes, total) if y == z else unknown
            least, most = _bounds(sides, f, winner, samples, ends, total, of_curves)
            low, high = max(low, least), max(high, most)
        ends[z, 0], ends[z, 1] = max(ends[z, 0], low), min(ends[z, 1], high)
    return _bounds(goal, 0, -1, samples, ends, total, unknown)[0]


def _slices(sides: Forms, curves: list[list[int]], shared: int) -> Slices:
    """A shared sum is in the slices of all inputs. Sides past a limit get none."""
    inputs = [j for j, group in enumerate(curves) for _ in group]
    terms = [*zip(sides[1].tolist(), sides[2].tolist(), strict=True)]
    firsts, ids, known = [0], list[int](), dict[tuple[Any, ...], int]()
    for first, stop in pairwise(sides[0].tolist()):
        own = terms[first:stop] if len(ids) < MAX_SLICES else []
        sums = [term for term in own if len(inputs) <= term[0] < len(inputs) + shared]
        by_input: dict[int, list[Any]] = {j: [j, *sums] for j in range(len(curves) if sums else 0)}
        for term in own:
            if term[0] < len(inputs):
                by_input.setdefault(j := inputs[term[0]], [j]).append(term)
        ids += [known.setdefault(tuple(key), len(known)) for key in by_input.values()]
        firsts.append(len(ids))
    rows, weights = np.array([term for key in known for term in key[1:]]).reshape(-1, 2).T
    starts, of_input = np.cumsum([0, *(len(key) - 1 for key in known)]), [key[0] for key in known]
    forms = starts, rows.astype(int), weights.copy(), np.array(of_input, int)
    return np.array(firsts), np.array(ids, int), forms


def _sampled(span: Span, curves: list[int]) -> Sampled:
    """The curves' values at both ends and at every point where one bends."""
    span.learn(curves)
    shapes = [span.shapes[z] for z in curves]
    grid = sorted({span.low, span.high}.union(*(shape.variables for shape in shapes)))
    if len(grid) * len(curves) > MAX_VALUES:
        raise Unfit
    columns, bends = {t: p for p, t in enumerate(grid)}, np.zeros((len(curves), len(grid)))
    for row, shape in zip(bends, shapes, strict=True):
        for t, w in shape.terms():
            row[columns[t]] = approximate(w)
    widths = np.array([approximate(b - a) for a, b in pairwise(grid)])
    firsts = np.array([approximate(shape.constant) for shape in shapes])
    slopes = bends.cumsum(1)
    values = np.column_stack([firsts, slopes[:, :-1] * widths]).cumsum(1)
    # A bend is at most twice the steepest slope. So a point adds two ULP of this size at most.
    return values, np.abs(firsts) + np.abs(slopes).max(1) * widths.sum(), grid


def _cut_to(span: Span, values: Array, sizes: Array, grid: list[Q]) -> Sampled:
    """From a range that holds the span. Between two points of its grid, every curve is affine."""
    first, last = bisect_right(grid, span.low), bisect_left(grid, span.high)
    part = values[:, first - 1 : last + 1].copy()
    for column, i, x in ((0, first, span.low), (-1, last, span.high)):
        share = approximate((x - grid[i - 1]) / (grid[i] - grid[i - 1]))
        part[:, column] = values[:, i - 1] + share * (values[:, i] - values[:, i - 1])
    return part, sizes, [span.low, *grid[first:last], span.high]


def _triples(region: "Region", listed: list[Any]) -> Array:
    """z, y and the side of each item in turn. To replace z in its own sides changes nothing."""
    if set(map(type, listed)) == {int}:
        found = np.frombuffer(array("q", listed), np.int64).repeat(3)
        found[2::3] = 0
        return found
    triples = [item if type(item) is list else (item, item, 0) for item in listed]
    flat = list(chain.from_iterable(triples))
    if set(map(len, triples)) != {3} or set(map(type, flat)) != {int}:
        raise Unfit
    for y, side in {(item[1], item[2]) for item in listed if type(item) is list}:
        winning_side(region, y, side)
    return np.array(flat, np.int64)


class FloatTables:
    """The rows are the curves by input, the shared sums of curves, and then the `others`.

    Only the variables that the outputs reach have one.
    """

    def __init__(self, curves: "FastCurves", reached: list[int]) -> None:
        nodes, input_of = curves.nodes, curves.input_of
        self.curves: list[list[int]] = [[] for _ in range(curves.inputs)]
        for z in filter(input_of.__contains__, reached):
            self.curves[input_of[z]].append(z)
        others = [v for v in reached if v not in input_of and not curves.side(v)]
        sides = [side for v in others for side in (nodes[v] or (NOTHING, NOTHING))[:2]]
        self._sums = {z: side for z in reached if (side := curves.side(z))}
        readers = Counter(v for side in sides for v in side.variables)
        popular = {v for v, count in readers.items() if count >= MANY_READERS}
        shared = {z: self._sums.pop(z) for z in sorted(popular & curves.pure)}
        self._places = np.tile([-1, 0], (len(nodes), 1))
        self._places[others, 0] = [i if nodes[v] else -1 for i, v in enumerate(others)]
        for f, side in enumerate(sides):
            # An item would not replace a node that is read through a sum.
            self._places[others[f // 2], 1] |= any(
                v in self._sums and v not in curves.pure for v in side.variables
            )
            is_pure = side.variables and all(v in input_of for v in side.variables)
            if is_pure and others[f // 2] in popular:
                sides[f], shared[len(nodes) + f] = variable(len(nodes) + f), side
        order = [*(z for group in self.curves for z in group), *shared, *others]
        self.rows, self.others = {v: row for row, v in enumerate(order)}, np.array(others, int)
        self.shared = self._packed(map(self._opened, shared.values()))
        self.sides = self._packed(map(self._opened, sides))
        self.slices = _slices(self.sides, self.curves, len(shared))
        self._goal_terms = lru_cache(maxsize=256)(self._terms)  # Most differ in the constant alone.
        self._sampled: dict[Span, Sampled] = {}
        self._on_hull, stored = {}, 0  # Cutting these is far quicker than sampling each box.
        for j, group in enumerate(self.curves):
            with suppress(Unfit, CheckError):
                if stored < MAX_VALUES:
                    self._on_hull[j] = _sampled(curves.span(curves.hull, j), group)
                    stored += self._on_hull[j][0].size
        self._longest = max((len(grid) for _, _, grid in self._on_hull.values()), default=0)
        self._stored = 0
        self._box: Box | None = None

    def _opened(self, form: Form) -> Form:
        if self._sums.keys().isdisjoint(form.variables):
            return form
        return substituted(form, lambda z, _: self._sums.get(z))

    def _packed(self, forms: Iterable[Form]) -> Forms:
        packer = Packer(self.rows)
        for form in forms:
            packer.add_approximately(form)
        return packer.forms()

    def _terms(self, variables: tuple[int, ...], weights: tuple[Q, ...]) -> tuple[Q, Forms]:
        """The exact constant that opening gives, and the terms."""
        opened = self._opened(Form(ZERO, variables, weights))
        if not self.rows.keys() >= set(opened.variables):
            raise Unfit
        return opened.constant, self._packed([opened._replace(constant=ZERO)])

    def _samples(self, spans: list[Span]) -> Samples:
        if self._stored > 8 * REMEMBERED:
            self._sampled, self._stored = {}, 0
        tables, length = [], 0
        for span, curves in zip(spans, self.curves, strict=True):
            if span not in self._sampled:
                wide = self._on_hull.get(span.j)
                if wide and wide[2][0] <= span.low < span.high <= wide[2][-1]:
                    self._sampled[span] = _cut_to(span, *wide)
                else:
                    self._sampled[span] = _sampled(span, curves)
                self._stored += self._sampled[span][0].size + 8 * span.size
            tables.append(self._sampled[span])
            if (length := length + tables[-1][0].size) > MAX_VALUES:
                raise Unfit
        counts, points = np.array([values.shape for values, _, _ in tables]).T
        cuts, constants = np.append(0, points.cumsum()), self.shared[3]
        lengths = np.concatenate([[0], points.repeat(counts), np.full(len(constants), cuts[-1])])
        if lengths.sum() > MAX_VALUES:
            raise Unfit
        first = np.append(cuts[:-1].repeat(counts), np.zeros(len(constants), int))
        totals = np.zeros((len(constants), cuts[-1]))
        totals[:, : cuts[1]] = constants[:, None]  # A constant counts with the first input.
        values = np.concatenate([*(values.ravel() for values, _, _ in tables), totals.ravel()])
        sizes = np.concatenate([*(sizes for _, sizes, _ in tables), np.abs(constants)])
        # `_bounds` allows three roundings for each point of these grids. Those along the grid that
        # one was cut from, and of the cut itself, count as a larger size.
        sizes *= 1 + (self._longest + 8) / cuts[-1]
        samples = values, lengths.cumsum(), first, sizes, cuts
        for f, total in enumerate(values[length:].reshape(totals.shape)):
            sizes[counts.sum() + f] += _add_up(self.shared, f, 1.0, samples, total)
        return samples

    def least(self, f: Form, listed: Array, ranges: PassRanges, spans: list[Span]) -> float:
        """At most the exact rule's least f. `listed` is from `_triples`."""
        if ranges.box is not self._box:
            self._on_box = self._samples(spans)
            self._box, self._ends = ranges.box, ranges.enclosures(self.others)
            self._extremes = np.full((len(self.slices[2][3]), 2), np.nan)
        constant, terms = self._goal_terms(f.variables, f.weights)
        goal = *terms[:3], np.array([approximate(f.constant + constant)])
        scratch = self._extremes, self._ends.copy(), np.zeros(self._on_box[4][-1])
        return _least(self.sides, self.slices, listed, self._places, goal, self._on_box, *scratch)


class FastCurves(Curves):
    """A *pure* sum is no curve, but has only curves. Its terms of one input are a *part*."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.inputs, self.hull = graph.inputs, Box(graph.lower, graph.upper)
        sums = ((z, side) for z in range(len(self.nodes)) if (side := self.side(z)))
        self.pure = {z for z, f in sums if all(map(self.input_of.__contains__, f.variables))}
        self._box: Box | None = None
        self._floats: list[FloatTables | None] = []
        self._forget()

    def _forget(self) -> None:
        self._parts, self._ids = [NOTHING], {NOTHING: 0}
        self._columns: dict[int, tuple[Q, list[int]]] = {}  # A sum's constant and its parts' ids.
        self._minima: dict[tuple[Q, ...], dict[tuple[Any, ...], Q]] = {}  # By the sums' weights.
        self._stored = 0

    def _spans_on(self, box: Box) -> list[Span]:
        """Empty unless the box is finite."""
        if box is not self._box:
            self._box, self._on_box = box, []
            self.make_room()
            with suppress(CheckError):
                self._on_box = [self.span(box, j) for j in range(self.inputs)]
        return self._on_box

    def _column(self, parts: dict[int, Form]) -> list[int]:
        column = [0] * self.inputs
        for j, part in parts.items():
            column[j] = self._ids.setdefault(part, len(self._parts))
            if column[j] == len(self._parts):
                self._parts.append(part)
                self._stored += len(part.weights)
        return column

    def least(self, f: Form, box: Box, end: EndOf) -> End:
        f = substituted(f, lambda z, _: None if z in self.pure else self.side(z))
        sums = {z: w for z, w in f.terms() if z in self.pure}
        if not sums or not (spans := self._spans_on(box)):
            return super().least(f, box, end)
        if self._stored > REMEMBERED:
            self._forget()
        parts = self.by_input(f.without(sums))
        total = sum((w * end(v, w < 0) for v, w in parts.pop(-1, NOTHING).terms()), f.constant)
        for z, w in sums.items():
            if z not in self._columns:
                side = self.side(z) or NOTHING
                self._columns[z] = side.constant, self._column(self.by_input(side))
            total += w * self._columns[z][0]
        weights = (ONE, *sums.values())
        minima = self._minima.setdefault(weights, {})
        columns = self._column(parts), *(self._columns[z][1] for z in sums)
        for key in zip(spans, *columns, strict=True):
            if (minimum := minima.get(key)) is None:
                part = combine(ZERO, zip(weights, [self._parts[i] for i in key[1:]], strict=True))
                minimum = minima[key] = key[0].minimum(part)
                self._stored += 1
            total += minimum
        return total

    def _tables(self, program: Program) -> FloatTables | None:
        """Unfit is raised once, and then there are none."""
        if not self._floats:
            self._floats.append(None)
            self._floats[0] = FloatTables(self, np.flatnonzero(program.places >= 0).tolist())
        return self._floats[0]

    def _float_least(self, region: "Region", f: Form, listed: list[Any]) -> float:
        flat = _triples(region, listed)
        ranges, spans = region.ranges, self._spans_on(region.box)
        if not (
            spans and isinstance(ranges, PassRanges) and (floats := self._tables(ranges.program))
        ):
            raise Unfit
        return floats.least(f, flat, ranges, spans)

    def closes(self, region: "Region", goal: Constraint, listed: Any) -> bool:
        """Whatever is amiss, or is left open by the floats, goes to the exact rule."""
        if listed and type(listed) is list and min(goal.form.variables, default=0) >= 0:
            with suppress(Unfit, CheckError, OverflowError):
                if self._float_least(region, goal.form, listed) > 0:
                    return True
        return super().closes(region, goal, listed)
