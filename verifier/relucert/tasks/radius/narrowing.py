"""Working back from a condition on a graph to limits that it puts on the inputs."""

import math
from collections.abc import Mapping

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.query import Box
from relucert.model.rationals import ZERO
from relucert.presolve.graph import Graph

#: The key j says x_j ≥ value, and the key ~j says −x_j ≥ value. None says that no point is left.
Limits = Mapping[int, mpq] | None

_DEEPEST = 250
_MOST_REMEMBERED = 200_000


class Narrower:
    """Limits hold wherever the condition does. Where the work runs out, they are merely wider.

    With `strict`, conditions read > and not ≥. `excluded` are limits that no point of interest
    meets, which makes those faces of the graph's box open.
    """

    def __init__(self, graph: Graph, strict: bool, excluded: Mapping[int, mpq] | None = None):
        self._graph, self._strict, self._excluded = graph, strict, excluded or {}
        self._known: dict[tuple[int, mpq], Limits] = {}
        self._steps_left = 0

    def positive(self, form: Form, steps: int) -> Limits:
        """Limits for form ≥ 0, from at most about this many steps."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        self._steps_left = steps
        return self._form(form, 1, ZERO, 0)

    def _form(self, form: Form, sign: int, level: mpq, depth: int) -> Limits:
        """sign·form ≥ level: no term may fall short of its best by more than the slack."""
        graph = self._graph
        slack = sign * form.constant - level
        terms, unbounded = [], []
        for variable, weight in form.terms():
            rises = (weight > ZERO) == (sign > 0)
            best = graph.upper[variable] if rises else -graph.lower[variable]
            key, size = variable if rises else ~variable, abs(weight)
            if isinstance(best, mpq):
                slack += size * best
                terms.append((key, size, best))
            else:
                unbounded.append((key, size, ZERO))
        self._steps_left -= len(form.weights)
        if len(unbounded) > 1:
            return {}
        if not unbounded and (slack < ZERO or (self._strict and not slack)):
            return None
        limits: Limits = {}
        for key, size, best in unbounded or terms:
            limits = _both(limits, self._variable(key, best - slack / size, depth + 1))
            if limits is None:
                break
        return limits

    def _variable(self, key: int, level: mpq, depth: int) -> Limits:
        """v ≥ level for the key v, and −v ≥ level for the key ~v."""
        graph, variable = self._graph, max(key, ~key)
        sides = graph.sides[variable]
        least = graph.lower[variable] if key >= 0 else -graph.upper[variable]
        if least > level or (least == level and not self._strict):
            return {}
        if sides is None:
            return None if level >= self._excluded.get(key, math.inf) else {key: level}
        if (key, level) not in self._known:
            if depth > _DEEPEST or self._steps_left < 0:
                return {}
            sign, join = (1, _either) if key >= 0 else (-1, _both)
            limits = self._form(sides[1], sign, level, depth)
            is_decided = limits == {} if key >= 0 else limits is None
            if not is_decided and sides[0] is not sides[1]:
                limits = join(limits, self._form(sides[0], sign, level, depth))
            self._known[key, level] = limits
        return self._known[key, level]


def _both(first: Limits, second: Limits) -> Limits:
    if first is None or second is None:
        return None
    if not (first and second):
        return first or second
    limits = dict(first)
    for key, level in second.items():
        if ~key in limits and level + limits[~key] > ZERO:
            return None
        limits[key] = max(level, limits.get(key, level))
    return limits


def _either(first: Limits, second: Limits) -> Limits:
    if first is None or second is None:
        return second if first is None else first
    return {key: min(level, second[key]) for key, level in first.items() if key in second}


def limited(box: Box, limits: Limits) -> Box | None:
    """The part of the box within the limits, if there is any."""
    if limits is None:
        return None
    lower = tuple(max(low, limits.get(j, low)) for j, low in enumerate(box.lower))
    upper = tuple(min(high, -limits.get(~j, -high)) for j, high in enumerate(box.upper))
    return Box(lower, upper) if all(map(lambda a, b: a <= b, lower, upper)) else None
