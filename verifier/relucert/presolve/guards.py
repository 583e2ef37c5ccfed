"""Guards: for each link of a long max chain, the boxes on which it can matter at all.

Working back from "the second side wins" gives strict bounds on the inputs. On a box that misses
those bounds the link equals its first side, and nothing below it needs a look. Sets of boxes are
integers with one bit for each box, so one step serves all of them, exactly.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.form import Form
from relucert.model.values import Codes
from relucert.presolve.flatten import collector_paused
from relucert.presolve.graph import Graph
from relucert.rationals import ZERO

# Shorter chains, such as the paths of a balanced max tree, are cheaper to evaluate than to guard.
_LONG_CHAIN = 16
_DEEPEST = 60
_STEPS_PER_TERM = 20
_CACHE_BYTES = 2**31


@dataclass(frozen=True)
class Balls:
    """The closed balls of one radius around the points `values[codes[i]]`. Values rise."""

    values: Sequence[mpq]
    codes: Codes
    radius: mpq


@dataclass(frozen=True)
class Guards:
    """`places[node]` is (chain, position). Each link's first side is ± the link before it.

    `signs[node]` is the product of those signs from the chain's start.
    """

    chains: tuple[tuple[int, ...], ...]
    places: dict[int, tuple[int, int]]
    signs: dict[int, int]

    @classmethod
    def of(cls, graph: Graph, nodes: Sequence[int]) -> "Guards":
        chains: list[list[int]] = []
        places: dict[int, tuple[int, int]] = {}
        signs: dict[int, int] = {}
        for node in nodes:
            parent = _parent(graph, node)
            if parent in places and chains[places[parent][0]][-1] == parent:
                chain = places[parent][0]
                signs[node] = signs[parent] * int(graph.node_sides(node)[0].weights[0])
            else:
                chain, signs[node] = len(chains), 1
                chains.append([])
            places[node] = chain, len(chains[chain])
            chains[chain].append(node)
        return cls(tuple(map(tuple, chains)), places, signs)


NO_GUARDS = Guards((), {}, {})


class _TooCostlyError(Exception):
    """The chain hangs on a dense part of the network, where guards would not pay."""


def find_guards(
    graph: Graph, balls: Balls, tick: Callable[[], object] = lambda: None
) -> tuple[Guards, list[NDArray[np.int32]]]:
    """The guarded nodes, and for each ball those of them that stay open on it."""
    count = len(balls.codes)
    nodes = _long_chain_links(graph)
    sieve = _Sieve(graph, balls, set(nodes))
    members = []
    try:
        with collector_paused():
            for node in nodes:
                kept = sieve.form_above(graph.node_sides(graph.origins.get(node, node))[1], ZERO)
                packed = np.frombuffer(kept.to_bytes(-(-count // 8), "little"), dtype=np.uint8)
                members.append(np.flatnonzero(np.unpackbits(packed, bitorder="little")))
                tick()
    except _TooCostlyError:
        members = []
    if not members:
        return NO_GUARDS, [np.empty(0, dtype=np.int32)] * count
    ball_of = np.concatenate(members)
    node_of = np.repeat(np.array(nodes, dtype=np.int32), list(map(len, members)))
    ends = np.cumsum(np.bincount(ball_of, minlength=count))
    return Guards.of(graph, nodes), np.split(node_of[np.argsort(ball_of, kind="stable")], ends[:-1])


def _parent(graph: Graph, node: int) -> int:
    """The variable v if the node's first side is ±v, else −1."""
    first = graph.node_sides(node)[0]
    is_link = len(first.weights) == 1 and abs(first.weights[0]) == 1 and not first.constant
    return first.variables[0] if is_link else -1


def _long_chain_links(graph: Graph) -> list[int]:
    parents = {node: _parent(graph, node) for node in graph.origins}
    length: dict[int, int] = {}
    for node, parent in parents.items():
        length[node] = length.get(parent, 0) + 1
    links = {node for node in parents if length[node] >= _LONG_CHAIN}
    for node in reversed(parents):
        parent = parents[node]
        if node in links and (parent in parents or (parent >= 0 and graph.is_relu(parent))):
            links.add(parent)
    return sorted(links)


class _Sieve:
    """Each method returns a set that holds every ball on which its condition can be true."""

    def __init__(self, graph: Graph, balls: Balls, guarded: set[int]) -> None:
        self._graph = graph
        self._balls = balls
        self._guarded = guarded
        self._columns = np.ascontiguousarray(balls.codes.T) if guarded else balls.codes
        self._all = (1 << len(balls.codes)) - 1
        self._cache: dict[tuple[int, bool, mpq], int] = {}
        self._most_cached = _CACHE_BYTES // (len(balls.codes) // 16 + 400)
        terms = sum(len(sides[1].weights) for sides in graph.sides if sides) if guarded else 0
        self._steps_left = _STEPS_PER_TERM * terms

    def form_above(self, form: Form, level: mpq, depth: int = 0) -> int:
        """form > level: no term may fall short of its best by the whole slack."""
        graph, cache, everything = self._graph, self._cache, self._all
        self._steps_left -= len(form.weights)
        if depth > _DEEPEST or self._steps_left < 0:
            raise _TooCostlyError
        slack = graph.interval(form)[1] - level
        if slack <= ZERO:
            return 0
        kept = everything
        last_weight = None
        for variable, weight in form.terms():
            if weight is not last_weight:
                last_weight, above, step = weight, weight > ZERO, slack / weight
            key = variable, above, (graph.upper if above else graph.lower)[variable] - step
            found = cache.get(key)
            if found is None:
                if len(cache) > self._most_cached:
                    cache.clear()
                found = cache[key] = self._variable_beyond(*key, depth + 1)
            if found is not everything:
                kept = found if kept is everything else kept & found
        return kept

    def _variable_beyond(self, variable: int, above: bool, level: mpq, depth: int) -> int:
        graph = self._graph
        always = level < graph.lower[variable] if above else level > graph.upper[variable]
        if always or variable in self._guarded:
            return self._all
        sides = graph.sides[variable]
        if sides is None:
            is_input = variable < graph.inputs
            return self._input_beyond(variable, above, level) if is_input else self._all
        first, second = sides
        if not above:
            kept = self.form_above(-second, -level, depth)
            other = self._all if first is second else self.form_above(-first, -level, depth)
            return kept if other is self._all else kept & other
        if first is second or graph.interval(first)[1] <= level:
            return self.form_above(second, level, depth)
        if graph.interval(second)[1] <= level:
            return self.form_above(first, level, depth)
        return self._all

    def _input_beyond(self, variable: int, above: bool, level: mpq) -> int:
        values, radius, codes = self._balls.values, self._balls.radius, self._columns[variable]
        if above:
            reaches = codes >= bisect_right(values, level - radius)
        else:
            reaches = codes < bisect_left(values, level + radius)
        return int.from_bytes(np.packbits(reaches, bitorder="little").tobytes(), "little")
