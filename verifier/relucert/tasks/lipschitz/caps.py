"""A cap on each node's slope. A link of a chain counts only in the box where it can act."""

import heapq
import math
from collections.abc import Iterator
from functools import cache, lru_cache

from gmpy2 import mpq

from relucert.model.deadline import watched
from relucert.model.form import Form
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.ranges import Ranges
from relucert.prover.prover import Prover
from relucert.tasks.lipschitz.slopes import caps_within, in_play, near_slope, steep

#: An item of a certificate's `caps`: a node, those that narrow its box, and those looked through.
Item = tuple[int, list[int], list[int]]
#: The key j says x_j > value, and the key ~j says −x_j > value. So for nodes.
Limits = dict[int, mpq]


class Capping:
    def __init__(self, prover: Prover) -> None:
        self._prover, self._graph = prover, prover.graph
        nodes = self._graph.reached[self._graph.inputs :].tolist()
        self._links = list(filter(self._is_link, watched(nodes)))
        self._places = {link: place for place, link in enumerate(self._links)}
        self._narrowed, self._batch = cache(self._narrow), lru_cache(1)(self._ranges)
        self.caps: dict[int, mpq] = {}
        self.items: list[Item] = []
        self._seconds: dict[int, mpq] = {}
        for node in watched(nodes):
            self._add(node)

    def steepest_boxes(self) -> Iterator[Box]:
        """The finite boxes of the links, by their second sides' bounds."""
        for link in sorted(self._links, key=lambda link: -self._seconds[link]):
            if (box := self._narrowed(link)[0]) and box.is_bounded:
                yield box

    def _add(self, node: int) -> None:
        first, second = self._graph.sides(node)
        least = ZERO if first is second else steep(first, self.caps)
        bound = plain = steep(second, self.caps)
        item: Item = node, [], []
        if bound > least:
            bound, through = near_slope(self._graph, second, self.caps)
            item = node, [], through
        if bound > least and node in self._places:
            box, entered = self._narrowed(node)
            if box is None:
                bound, item = ZERO, (node, entered, [])
            elif box != self._graph.hull:
                batch, lane = divmod(self._places[node], LANES)
                play = in_play(self._graph, self._batch(batch)[lane], second, {})
                if (in_box := steep(second, caps_within(play, self.caps))) < bound:
                    bound, item = in_box, (node, entered, [])
        if bound < plain:
            self.items.append(item)
        self._seconds[node], self.caps[node] = bound, max(least, bound)

    def _is_link(self, node: int) -> bool:
        """A running state against a bump, which is bounded."""
        if self._graph.range(node)[1] == math.inf:
            return False
        first, second = self._graph.sides(node)
        return bool(first.weights) and first is not second

    def _ranges(self, batch: int) -> list[Ranges]:
        links = self._links[batch * LANES : (batch + 1) * LANES]
        boxes = [self._narrowed(link)[0] or self._graph.hull for link in links]
        return list(self._prover.ranges(boxes, "queries"))

    def _narrow(self, link: int) -> tuple[Box | None, list[int]]:
        """Works back from gap > 0, newest node first. It enters no link, since chains are long."""
        graph, limits, entered = self._graph, Limits(), list[int]()
        pending: list[int] = []
        seen: set[int] = set()

        def add_row(row: Form) -> None:
            for key, level in self._limits(row):
                limits[key] = max(level, limits.get(key, level))
                v = max(key, ~key)
                if v >= graph.inputs and v not in self._places and v not in seen:
                    seen.add(v)
                    heapq.heappush(pending, -v)

        (first, second), stored = graph.sides(link), graph.node(link)
        add_row((stored and stored[2]) or second - first)
        while pending:
            entered.append(node := -heapq.heappop(pending))
            first, second = graph.sides(node)
            for side in {first, second} if ~node in limits else ():
                add_row(side.scaled(-ONE, -limits[~node]))
            if (level := limits.get(node)) is not None:
                if first is second or self._top(first) <= level:
                    add_row(second - Form(level))
                elif self._top(second) <= level:
                    add_row(first - Form(level))
        return within(graph.hull, limits), entered

    def _limits(self, row: Form) -> Iterator[tuple[int, mpq]]:
        """What row > 0 says of each variable, unless its range on the hull says more."""
        ends, terms = self._graph.range, list(row.terms())
        tops = {v: w * ends(v)[w > ZERO] for v, w in terms} if len(terms) > 1 else {}
        if endless := [(v, w) for v, w in terms if tops.get(v) == math.inf]:
            terms = endless if len(endless) == 1 else []
            tops = {v: top for v, top in tops.items() if top != math.inf}
        slack = sum(tops.values(), row.constant)
        for v, weight in terms:
            if (level := tops.get(v, ZERO) - slack) >= weight * ends(v)[weight < ZERO]:
                yield v if weight > ZERO else ~v, level / abs(weight)

    def _top(self, form: Form) -> mpq:
        return sum((w * self._graph.range(v)[w > ZERO] for v, w in form.terms()), form.constant)


def within(box: Box, limits: Limits) -> Box | None:
    """The part of the box within the inputs' limits, if it has an interior."""
    lower = tuple(max(low, limits.get(j, low)) for j, low in enumerate(box.lower))
    upper = tuple(min(high, -limits.get(~j, -high)) for j, high in enumerate(box.upper))
    return Box(lower, upper) if all(map(lambda a, b: a < b, lower, upper)) else None
