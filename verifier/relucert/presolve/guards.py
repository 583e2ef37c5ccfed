"""Guards: for each link of a long max chain, the balls on which it can matter at all.

Working back from "the second side wins" gives strict bounds on the inputs. On a ball that misses
those bounds the link equals its first side, and nothing below it needs a look.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.ball_index import BallIndex, Balls, Limits
from relucert.presolve.flatten import collector_paused
from relucert.presolve.graph import Graph

# Shorter chains, such as the paths of a balanced max tree, are cheaper to evaluate than to guard.
_LONG_CHAIN = 16
_DEEPEST = 60
_STEPS_PER_TERM = 20
_MOST_REMEMBERED = 2_000_000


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
                number = places[parent][0]
                signs[node] = signs[parent] * int(graph.node_sides(node)[0].weights[0])
            else:
                number, signs[node] = len(chains), 1
                chains.append([])
            places[node] = number, len(chains[number])
            chains[number].append(node)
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
    members = []
    if nodes:
        index = BallIndex(balls)
        tracer = _Tracer(graph, index, set(nodes))
        try:
            with collector_paused():
                for node in nodes:
                    members.append(index.within(tracer.active(graph.origins.get(node, node))))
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


class _Tracer:
    """Each method returns limits on the inputs that hold wherever its condition does."""

    def __init__(self, graph: Graph, index: BallIndex, guarded: set[int]) -> None:
        self._graph = graph
        self._index = index
        self._guarded = guarded
        self._known: dict[mpq, dict[int, Limits]] = {}
        self._remembered = 0
        self._steps_left = _STEPS_PER_TERM * sum(len(s[1].weights) for s in graph.sides if s)

    def active(self, relu: int) -> Limits:
        """A ReLU's upper end is that of its argument."""
        return self._near_its_best(self._graph.node_sides(relu)[1], self._graph.upper[relu], 0)

    def _form_above(self, form: Form, level: mpq, depth: int) -> Limits:
        return self._near_its_best(form, self._graph.interval(form)[1] - level, depth)

    def _near_its_best(self, form: Form, slack: mpq, depth: int) -> Limits:
        """The form is less than the slack below its upper end, and so is each of its terms."""
        if self._remembered > _MOST_REMEMBERED:
            self._known, self._remembered = {}, 0
        if slack <= ZERO:
            return self._index.nowhere
        found: list[Limits] = []
        for weight, variables in form.runs():
            step = slack / weight
            known = self._known.setdefault(step, {})
            for variable in [v for v in variables if v not in known]:
                known[variable] = self._variable_within(variable, step, depth + 1)
                self._remembered += 1
            found += map(known.__getitem__, variables)
        limits = found[0] if len(found) == 1 else tuple(chain.from_iterable(found))
        self._steps_left -= len(found) + len(limits) // _DEEPEST
        if self._steps_left < 0:
            raise _TooCostlyError
        return limits

    def _variable_within(self, variable: int, step: mpq, depth: int) -> Limits:
        """The variable is within the step of its upper end, or of its lower end if that is < 0."""
        graph, above = self._graph, step > ZERO
        if depth > _DEEPEST:
            raise _TooCostlyError
        low, high = graph.lower[variable], graph.upper[variable]
        if abs(step) > high - low or variable in self._guarded:
            return ()
        level = (high if above else low) - step
        sides = graph.sides[variable]
        if sides is None:
            return self._index.beyond(variable, above, level) if variable < graph.inputs else ()
        first, second = sides
        if not above:
            limits = self._form_above(-second, -level, depth)
            return limits if first is second else limits + self._form_above(-first, -level, depth)
        if first is second or graph.interval(first)[1] <= level:
            return self._form_above(second, level, depth)
        if graph.interval(second)[1] <= level:
            return self._form_above(first, level, depth)
        return ()
