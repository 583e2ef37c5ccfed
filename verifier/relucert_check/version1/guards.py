"""Decides every guard on all balls at once. A set of balls is an int, with bit i for ball i."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

import numpy as np
from gmpy2 import mpq

from relucert_check.errors import CheckError, require
from relucert_check.version1.claims import Balls
from relucert_check.version1.forms import ONE, ZERO, Form, Task, unwind, variable
from relucert_check.version1.graph import Graph


class _May:
    """The balls on which an inequality may hold. A set can be too large, never too small."""

    def __init__(self, graph: Graph, balls: Balls, guards: list[int]) -> None:
        self.graph, self.balls, self.guards = graph, balls, set(guards)
        self.every = (1 << len(balls.codes)) - 1
        self._columns = np.ascontiguousarray(balls.codes.T)
        self._near: dict[mpq, dict[int, int]] = defaultdict(dict)
        self._by_input: dict[tuple[int, bool, int], int] = {}
        # Thresholds can multiply along a dense graph's paths, so the work needs a bound.
        self._budget = 10**6 + 8 * sum(len(b.variables) + 1 for _, b in graph.nodes.values())

    def exceeds(self, f: Form, t: mpq) -> Task[int]:
        """may(f > t): no single term may fall short of its best by the whole of hi f − t."""
        d = self.graph.interval(f)[1] - t
        if d <= 0:
            return 0
        self._budget -= len(f.variables)
        require(self._budget >= 0, "the guards take too much work to decide")
        result, last = self.every, None
        for v, w in f.terms():
            if w is not last:
                last, slack = w, d / w
                known = self._near[slack]
            if v not in known:
                yield self._near_end(v, slack, known)
            result = self._both(result, known[v])
        return result

    def _both(self, some: int, others: int) -> int:
        return others if some is self.every else some if others is self.every else some & others

    def _near_end(self, v: int, slack: mpq, known: dict[int, int]) -> Task[None]:
        if slack > 0:
            known[v] = yield from self._above(v, self.graph.hi[v] - slack)
        else:
            known[v] = yield from self._below(v, self.graph.lo[v] - slack)

    def _above(self, v: int, t: mpq) -> Task[int]:
        graph = self.graph
        if t < graph.lo[v] or v in self.guards:
            return self.every
        if v < graph.inputs:
            return self._input(v, True, bisect_right(self.balls.upper, t))
        if v in graph.nodes:
            a, b = graph.nodes[v]
            if v in graph.sums or graph.interval(a)[1] <= t:
                return (yield from self.exceeds(b, t))
            if graph.interval(b)[1] <= t:
                return (yield from self.exceeds(a, t))
        return self.every

    def _below(self, v: int, t: mpq) -> Task[int]:
        graph = self.graph
        if t > graph.hi[v] or v in self.guards:
            return self.every
        if v < graph.inputs:
            return self._input(v, False, bisect_left(self.balls.lower, t))
        result = self.every
        for side in graph.nodes.get(v, ()):
            result = self._both(result, (yield from self.exceeds(side.times(-ONE), -t)))
        return result

    def _input(self, j: int, above: bool, code: int) -> int:
        """The balls whose code on input j is at least `code`, or else those where it is less."""
        key = j, above, code
        if key not in self._by_input:
            chosen = self._columns[j] >= code if above else self._columns[j] < code
            packed = np.packbits(chosen, bitorder="little").tobytes()
            self._by_input[key] = int.from_bytes(packed, "little")
        return self._by_input[key]


class Guards:
    """The guards, laid out in chains in which each one's side A is ± the one before."""

    def __init__(self, graph: Graph, balls: Balls, guards: list[int]) -> None:
        self.graph = graph
        chains: dict[int, list[tuple[int, mpq]]] = {}  # by their last guard
        for z in guards:
            if z not in graph.origins:
                raise CheckError(f"guard {z} is no node with an origin")
            a = graph.nodes[z].a
            linked = len(a.variables) == 1 and abs(a.weights[0]) == 1 and not a.constant
            chain = chains.pop(a.variables[0], []) if linked else []
            chain.append((z, chain[-1][1] * a.weights[0] if chain else ONE))
            chains[z] = chain
        self.order = [link for chain in chains.values() for link in chain]
        self.places = {z: place for place, (z, _) in enumerate(self.order)}
        self.firsts = np.array([i == 0 for c in chains.values() for i in range(len(c))], bool)

        may, size = _May(graph, balls, guards), len(balls.codes) // 8 + 1
        self.open_bits = np.empty((len(guards), size), np.uint8)
        for z, place in self.places.items():
            open_on = unwind(may.exceeds(graph.nodes[graph.origins[z]].b, ZERO))
            self.open_bits[place] = np.frombuffer(open_on.to_bytes(size, "little"), np.uint8)


class ClosedGuards:
    """The guards as they stand on one ball."""

    def __init__(self, guards: Guards, ball: int) -> None:
        self._guards = guards
        self._open = guards.open_bits[:, ball // 8] & (1 << ball % 8) != 0
        self._stops = np.flatnonzero(self._open | guards.firsts)

    def value(self, z: int) -> Form | None:
        """If z is a closed guard, its side A, followed down past the chain's closed guards."""
        place = self._guards.places.get(z)
        if place is None or self._open[place]:
            return None
        if self._guards.firsts[place]:
            return self._guards.graph.nodes[z].a
        stop, sign = self._guards.order[self._stops[self._stops.searchsorted(place) - 1]]
        return variable(stop, sign * self._guards.order[place][1])
