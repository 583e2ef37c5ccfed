"""Bounds a sum input by input, where its terms are curves.

Forks within the inputs then add up. In the whole sum they would multiply.
"""

import math
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, doubles
from relucert.model.values import Floats
from relucert.presolve.curves import Along, Curves, NoPolylineError
from relucert.presolve.enclosure_constants import ERROR, TINY
from relucert.presolve.enclosures import trusted
from relucert.presolve.graph import Graph
from relucert.presolve.ranges import Ranges, opened_sums

_FORMS_KEPT, _NODES_KEPT = 512, 8192


class _Opened:
    """A form without sums, as the curves of each input and the rest."""

    def __init__(self, graph: Graph, curves: Curves, form: Form) -> None:
        form = opened_sums(graph, form)
        self.parts, self.rest = curves.split(form)
        self.size = len(form.weights)
        self.is_bent = any(part.variables[-1] != j for j, part in self.parts.items())
        self.slots = graph.slots[list(self.rest.variables)]
        self.rises = np.array([weight > ZERO for weight in self.rest.weights], dtype=bool)


class _Side(NamedTuple):
    """`row` is the inputs' weights, a constant, and the factor of `shape`, which sides share."""

    row: Floats
    shape: _Opened
    #: The one node that the shape is, if it has curves inside: a ReLU that may only carry them.
    carrier: int | None


class Shapes:
    """What does not depend on the box."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.curves = graph, Curves(graph)
        self.opened = lru_cache(_FORMS_KEPT)(lambda *key: _Opened(graph, self.curves, Form(*key)))
        self.whole = lru_cache(_FORMS_KEPT)(lambda side: self.opened(*side.key))
        self.sides = lru_cache(_NODES_KEPT)(self._sides)
        self._is_affine = lru_cache(_NODES_KEPT)(self._is_affine_sum)

    def _sides(self, node: int) -> list[_Side] | None:
        """None if curves would add nothing to the node's range."""
        if self._graph.node(node) is None:
            return None
        sides = list(map(self._side, self._graph.sides(node)))
        first, second = sides
        # A carrier is replaced in both sides.
        if (first.carrier or second.carrier) and first.shape.size and second.shape.size:
            sides = [side._replace(carrier=None) for side in sides]
        return sides if any(side.shape.is_bent or side.carrier for side in sides) else None

    def _side(self, form: Form) -> _Side:
        bent = {v: weight for v, weight in form.terms() if not self._is_affine(v)}
        shape, inputs = Form.from_terms(ZERO, bent), self._graph.inputs
        line, factor = opened_sums(self._graph, form - shape), (ONE, *shape.weights)[-1]
        numbers, row = (*line.weights, line.constant, factor), np.zeros(inputs + 2)
        is_zero = np.array([not number for number in numbers])
        row[[*line.variables, -2, -1]] = trusted(doubles(numbers), is_zero)
        opened, carrier = self.opened(*shape.scaled(ONE / factor).key), None
        if len(bent) == 1 and opened.rest.variables == shape.variables:
            inside = (self._graph.node(shape.variables[0]) or ())[:2]
            carrier = shape.variables[0] if any(self.whole(s).is_bent for s in inside) else None
        return _Side(row, opened, carrier)

    def _is_affine_sum(self, variable: int) -> bool:
        graph = self._graph
        node = graph.node(variable)
        if node is None or node[0] is not node[1]:
            return variable < graph.inputs
        return bool(node[0].variables[-1] < graph.inputs)


class Separable:
    """The step `curves` on one box."""

    def __init__(self, ranges: Ranges, shapes: Shapes) -> None:
        self._ranges, self._shapes = ranges, shapes
        self._alongs: dict[int, Along] = {}
        self._narrowed: dict[int, list[float] | None] = {}
        self._items: dict[int, object] = {}
        self._winner = cache(self._winning_side)
        self._tables: dict[_Opened, Floats] = {}

    def close(self, goal: Inequality) -> tuple[mpq, Step] | None:
        """The goal's least value and the step, if that makes it impossible."""
        ranges, form = self._ranges, goal.form
        opened = self._shapes.opened(ZERO, form.variables, form.weights)
        ranges.work.spend(10 + opened.size / 4)
        try:
            with ranges.work.deadline.in_force():
                rest, listed = self._rest(opened)
                if not (listed or opened.is_bent):
                    return None
                ranges.work.spend(2 * (opened.size - len(opened.slots)))
                lows = (min(self._along(j).part(part).ys) for j, part in opened.parts.items())
                least = sum(lows, form.constant + rest)
        except NoPolylineError:
            return None
        is_impossible = least > ZERO or (least == ZERO and goal.strict)
        return (least, ("curves", listed)) if is_impossible else None

    def _along(self, j: int) -> Along:
        if j not in self._alongs:
            box = self._ranges.box
            self._alongs[j] = self._shapes.curves.along(j, box.lower[j], box.upper[j])
        return self._alongs[j]

    def _rest(self, opened: _Opened) -> tuple[mpq, list[object]]:
        """The floor of the terms that are no curves, and the nodes whose ranges it narrowed."""
        ranges, form = self._ranges, opened.rest
        lows, highs = ranges.floats.low[opened.slots], ranges.floats.high[opened.slots]
        live = np.flatnonzero((lows != 0) | (highs != 0)).tolist()
        self._narrow([v for k in live if (v := form.variables[k]) not in self._narrowed])
        total, plain, listed = form.constant, {}, []
        ends, rises = np.where(opened.rises, lows, highs).tolist(), opened.rises.tolist()
        for k in live:
            variable, own = form.variables[k], self._narrowed[form.variables[k]]
            if own and (own[0] > ends[k] if rises[k] else own[1] < ends[k]):
                listed.append(self._items.get(variable, variable))
                if end := own[not rises[k]]:
                    total += form.weights[k] * mpq(end)
            elif ends[k]:
                plain[variable] = form.weights[k]
        is_needed = listed or opened.is_bent
        return ranges.end(Form.from_terms(total, plain)) if is_needed else ZERO, listed

    def _narrow(self, nodes: list[int]) -> None:
        """Sides of one shape are bounded together, in outward-rounded floats."""
        groups, found = defaultdict[_Opened, list[tuple[int, Floats]]](list), {}
        for node in nodes:
            sides = self._shapes.sides(node) or ()
            for row, shape, carrier in sides:
                if carrier and (winner := self._winner(carrier)):
                    self._items[node], shape = (node, carrier, winner[0]), winner[1]
                groups[shape].append((node, row))
        for shape, members in groups.items():
            self._ranges.work.spend(len(members) + 2 * shape.size)
            lows, highs = self._enclosed(shape, np.array([row for _, row in members]))
            for (node, _), low, high in zip(members, lows.tolist(), highs.tolist(), strict=True):
                other = found.get(node, (-math.inf, -math.inf))
                found[node] = [max(low, other[0]), max(high, other[1])]
        self._narrowed |= {node: found.get(node) for node in nodes}

    def _winning_side(self, node: int) -> tuple[int, _Opened] | None:
        if (side := self._ranges.side(node)) is None:
            return None
        return int(side is self._ranges.graph.sides(node)[1]), self._shapes.whole(side)

    @np.errstate(all="ignore")
    def _enclosed(self, shape: _Opened, rows: Floats) -> tuple[Floats, Floats]:
        if shape not in self._tables:
            self._tables[shape] = self._table(shape)
        xs, ys = self._tables[shape]
        # Points × rows × inputs. The last input is 1, for the constant, and carries the rest.
        values = xs[:, None] * rows[:, :-1] + ys[:, None] * rows[:, -1:]
        size = (
            abs(rows[:, :-1]) @ abs(xs).max(axis=0) + abs(rows[:, -1]) * abs(ys).max(axis=0).sum()
        )
        error = (rows.shape[1] + 8) * ERROR * size + TINY * rows[:, :-1].any(axis=1)
        error += TINY * bool(shape.size)
        ends = values.min(axis=0).sum(axis=1) - error, values.max(axis=0).sum(axis=1) + error
        is_sound = np.isfinite(ends[0]) & np.isfinite(ends[1])
        return np.where(is_sound, ends[0], -np.inf), np.where(is_sound, ends[1], np.inf)

    def _table(self, shape: _Opened) -> Floats:
        """The corners' two coordinates, by point and input. A short line repeats its last one."""
        ranges = self._ranges
        lines = {j: self._along(j).part(part).floats for j, part in shape.parts.items()}
        points = max((line.shape[1] for line in lines.values()), default=2)
        table = np.zeros((2, max(points, 2), ranges.graph.inputs + 1))
        table[0, 0, :-1], table[0, 1:, :-1], table[0, :, -1] = *ranges.box.arrays[1], 1
        for j, line in lines.items():
            table[:, : line.shape[1], j], table[:, line.shape[1] :, j] = line, line[:, -1:]
        low, high = doubles([ranges.float_end(shape.rest, top) for top in (False, True)])
        table[1, 0, -1], table[1, 1:, -1] = low, high
        return table
