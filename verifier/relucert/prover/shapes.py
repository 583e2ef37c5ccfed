"""Goals taken apart for the step `curves`. Nothing here depends on the box."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from relucert.model.deadline import watched
from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO, float_above, float_below
from relucert.model.values import Floats, Indices
from relucert.presolve.curves import Curves, NoPolylineError, Polyline
from relucert.presolve.enclosures import trusted_doubles
from relucert.presolve.ranges import opened_sums

_SHAPES_KEPT, _NODES_KEPT = 512, 8192
_WORK_FOR_SIDES = 100
_MODERATE, _STEEP = 1e20, 1e4


class Side(NamedTuple):
    """An affine form plus a multiple of a shape, which many sides may share."""

    #: The inputs' weights, the constant, and the shape's factor.
    row: Floats
    shape: "Shape"
    #: The one node that the shape is, if it has curves inside. On a box it may only carry them.
    carrier: int | None


class Group(NamedTuple):
    """Sides with one shape, and the places of their nodes among a goal's other terms."""

    shape: "Shape"
    carrier: int | None
    places: Indices
    rows: Floats


class Lines(NamedTuple):
    """The polylines of a shape's parts in floats, end to end."""

    #: By input. One with no part has no corners.
    starts: Indices
    xs: Floats
    ys: Floats
    #: After each corner. They are 0 in lines that end where the box does.
    slopes: Floats
    #: Times a rounding, it bounds the error of a sum of one point on each line.
    size: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, inputs: int, by_input: dict[int, Polyline], *, to_cut: bool = False) -> "Lines":
        lines, lengths = [by_input[j] for j in sorted(by_input)], np.zeros(inputs + 1, np.int64)
        lengths[1:][sorted(by_input)] = [len(line.xs) for line in lines]
        xs, ys = np.hstack([np.zeros((2, 0)), *(line.floats for line in lines)])
        starts, slopes = lengths.cumsum(), np.zeros(len(xs))
        if to_cut:
            slopes = np.hstack([slopes[:0], *(line.slopes for line in lines)])
        firsts = starts[:-1][lengths[1:] > 0]
        x, y, slope = (np.maximum.reduceat(abs(each), firsts) for each in (xs, ys, slopes))
        return cls(starts, xs, ys, slopes, (y + 4 * slope * x).sum())


class Shape:
    """A form with its sums opened: the `parts` of each input's curves, and the `rest`."""

    def __init__(self, shapes: "Shapes", form: Form) -> None:
        self._shapes, form = shapes, opened_sums(shapes.graph, form)
        self.parts, self.rest = shapes.curves.split(form)
        self.size = len(form.weights)
        self.is_bent = any(part.variables[-1] != j for j, part in self.parts.items())
        self.slots = shapes.graph.slots[list(self.rest.variables)]
        #: Few nodes' sides are kept from goal to goal, and the others take work each time.
        self.cost = 10 + self.size / 4 + _WORK_FOR_SIDES * max(len(self.slots) - _NODES_KEPT, 0)
        self.rises = np.array([weight > ZERO for weight in self.rest.weights], dtype=bool)

    @cached_property
    def on_hull(self) -> Lines | None:
        """Cutting these is far quicker than making each box's. None if that would blur them."""
        curves, hull = self._shapes.curves, self._shapes.graph.hull
        try:
            alongs = ((j, curves.along(j, hull.lower[j], hull.upper[j])) for j in self.parts)
            exact = {j: along.part(self.parts[j]) for j, along in alongs}
        except NoPolylineError:
            return None
        lines = Lines.of(len(hull.lower), exact, to_cut=True)
        # Beyond this, what underflows in one factor could matter in the product.
        is_moderate = abs(np.append(lines.xs, lines.slopes)).max(initial=0) < _MODERATE
        is_sharp = lines.size <= _STEEP * len(exact) * abs(lines.ys).max(initial=0)
        return lines if is_moderate and is_sharp else None

    @cached_property
    def inside(self) -> tuple[Floats, list[Group]]:
        """For the nodes of the rest: both ends of a constant side, and the other sides."""
        ends = np.full((2, len(self.slots)), -np.inf)
        groups = defaultdict[tuple[Shape, int | None], list[tuple[int, Floats]]](list)
        for place, node in enumerate(watched(self.rest.variables)):
            ends[:, place], sides = self._shapes.sides(node)
            for row, shape, carrier in sides:
                groups[shape, carrier].append((place, row))
        stacked = ((key, map(np.array, zip(*own, strict=True))) for key, own in groups.items())
        return ends, [Group(*key, *arrays) for key, arrays in stacked]


class Shapes:
    def __init__(self, curves: Curves) -> None:
        self.graph = graph = curves.graph
        self.curves = curves
        starts = graph.starts[:-1][np.diff(graph.starts) == 1]
        #: The oldest curve of an input has a side that reads that input alone.
        self.has_curves = bool((graph.variables[starts] < graph.inputs).any())
        self._by_key = lru_cache(_SHAPES_KEPT)(lambda *key: Shape(self, Form(*key)))
        self.of = lru_cache(_SHAPES_KEPT)(lambda form: self._by_key(*form.key))
        self.sides = lru_cache(_NODES_KEPT)(self._sides)

    def of_terms(self, form: Form) -> Shape:
        """Without the constant, so that one long sum at many heights has one shape."""
        return self.of(Form(ZERO, form.variables, form.weights))

    def _sides(self, node: int) -> tuple[tuple[float, float], list[Side]]:
        """The ends of a constant side, and the other sides. None where curves would add nothing."""
        forms = (self.graph.node(node) or ())[:2]
        # A lone term may be a carrier.
        if sum(len(form.weights) for form in forms) > 1 and all(map(self._is_plain, forms)):
            return (-np.inf, np.inf), []
        sides = [self._side(form) for form in forms if form.weights]
        if sum(side.shape.size > 0 for side in sides) > 1:
            # A carrier would be replaced in both.
            sides = [side._replace(carrier=None) for side in sides]
        if not any(side.shape.is_bent or side.carrier for side in sides):
            return (-np.inf, np.inf), []
        if len(sides) == 2:
            return (-np.inf, -np.inf), sides
        (constant,) = (form.constant for form in forms if not form.weights)
        return (float_below(constant), float_above(constant)), sides

    def _is_plain(self, form: Form) -> bool:
        """Whether it reads no sum, and at most one hinge of an input. Intervals see all of that."""
        hinges, graph = 0, self.graph
        for variable in form.variables:
            node = graph.node(variable)
            if node is None or node[0] is node[1]:
                return False
            if graph.hinges[0].item(graph.slots.item(variable)) >= 0:
                hinges += 1
            elif self.curves.input_of(variable) is not None:
                return False
        return hinges <= 1

    def _side(self, form: Form) -> Side:
        bent = Form.from_terms(ZERO, {v: w for v, w in form.terms() if not self._is_affine(v)})
        line, factor = opened_sums(self.graph, form - bent), (ONE, *bent.weights)[-1]
        numbers, row = (*line.weights, line.constant, factor), np.zeros(self.graph.inputs + 2)
        row[[*line.variables, -2, -1]] = trusted_doubles(numbers)
        shape, carrier = self.of(bent.scaled(ONE / factor)), None
        if len(bent.weights) == 1 and shape.rest.variables == bent.variables:
            inside = (self.graph.node(bent.variables[0]) or ())[:2]
            if any(self.of_terms(side).is_bent for side in inside):
                carrier = bent.variables[0]
        return Side(row, shape, carrier)

    def _is_affine(self, variable: int) -> bool:
        node = self.graph.node(variable)
        is_sum = node is not None and node[0] is node[1]
        return (node[0].variables[-1] if node and is_sum else variable) < self.graph.inputs
