"""Upper bounds on a slope, by the rules under "Lipschitz" in docs/certificate.md.

A slope is the ℓ₁ norm of a gradient. A checker may know more winners, which only lowers its bounds.
"""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import watched
from relucert.model.form import Form, Interval
from relucert.model.network import Matrix, Network
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import Graph
from relucert.presolve.ranges import Ranges
from relucert.prover.prover import Prover

#: The sides in play of some nodes, oldest first.
Play = dict[int, tuple[Form, ...]]
#: Bounds on the nodes' slopes. An input has none, and its slope is 1.
Caps = Mapping[int, mpq]

_NO_WEIGHT = ZERO, ZERO
_SHORT_SIDE = 2


def product_of_norms(network: Network) -> mpq:
    """The product of the layers' largest row sums. It is crude, but needs no flattening."""
    sizes = np.array(list(map(abs, network.values)), dtype=object)

    @cache
    def norm(matrix: Matrix) -> mpq:
        starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
        return max(np.add.reduceat(sizes[matrix.entries], starts), default=ZERO)

    return np.prod([norm(layer.matrix) for layer in network.layers])


def play_on(prover: Prover, box: Box, form: Form, fixed: Mapping[int, int]) -> Play:
    """On the hull a pass would tell little, and a dense network then needs no compiled code."""
    ranges = None if box == prover.graph.hull else next(prover.ranges([box], "leaves"))
    return in_play(prover.graph, ranges, form, fixed)


def in_play(graph: Graph, ranges: Ranges | None, form: Form, fixed: Mapping[int, int]) -> Play:
    """For the nodes that the form reaches on the box."""
    play: Play = {}
    reached = set(form.variables)
    while nodes := [v for v in reached if v >= graph.inputs and v not in play]:
        reached = set()
        for node in watched(nodes):
            sides = graph.sides(node)
            winner = sides[fixed[node]] if node in fixed else ranges and ranges.winner(node)
            play[node] = (winner,) if winner else tuple(dict.fromkeys(sides))
            reached.update(*(side.variables for side in play[node]))
    return dict(sorted(play.items()))


def settled(play: Play, form: Form) -> tuple[Play, Form]:
    """With each node that has one side in play replaced by it, so that terms cancel."""
    forms: dict[int, Form] = {}
    still_open: Play = {}

    def substituted(side: Form) -> Form:
        if forms.keys().isdisjoint(side.variables):
            return side
        return Form.combine(
            ((w, forms.get(v) or Form.of(v)) for v, w in side.terms()), side.constant
        )

    for node, sides in watched(play.items()):
        if len(sides) == 1:
            forms[node] = substituted(sides[0])
        else:
            still_open[node] = tuple(map(substituted, sides))
    return still_open, substituted(form)


def steep(form: Form, caps: Caps) -> mpq:
    return sum((abs(weight) * caps.get(v, ONE) for v, weight in form.terms()), ZERO)


def caps_within(play: Play, caps: Caps) -> Caps:
    """Tighter caps, which hold where these sides are in play."""
    local: dict[int, mpq] = {}
    for node, sides in watched(play.items()):
        local[node] = min(caps[node], max(steep(side, local) for side in sides))
    return local


def spread(form: Form, play: Play) -> dict[int, Interval]:
    """Intervals of the weights that each variable gets while these nodes pass theirs on."""
    weights = {v: (w, w) for v, w in form.terms()}
    for node, sides in watched(reversed(play.items())):
        low, high = weights.setdefault(node, _NO_WEIGHT)
        first, second = dict(sides[0].terms()), dict(sides[-1].terms())
        for v in first.keys() | second.keys():
            a, b = first.get(v, ZERO), second.get(v, ZERO)
            ends = (low * a, low * b, high * a, high * b) if a else (ZERO, low * b, high * b)
            so_far = weights.get(v, _NO_WEIGHT)
            weights[v] = so_far[0] + min(ends), so_far[1] + max(ends)
    return weights


def total(weights: Mapping[int, Interval], variables: Iterable[int], caps: Caps) -> mpq:
    return sum((max(-weights[v][0], weights[v][1]) * caps.get(v, ONE) for v in variables), ZERO)


def near_slope(graph: Graph, form: Form, caps: Caps) -> tuple[mpq, list[int]]:
    """A bound that looks only at the form's own nodes, and those that it looked through.

    Hinges of one variable that bend apart, as in relu(x − 1) + relu(−x), then count once.
    """
    bound = steep(form, caps)
    play: Play = {v: graph.sides(v) for v in form.variables if v >= graph.inputs}
    if len(play) < 2 or any(len(sides[1].weights) > _SHORT_SIDE for sides in play.values()):
        return bound, []
    weights = spread(form, play)
    through = total(weights, weights.keys() - play.keys(), caps)
    return (through, list(play)) if through < bound else (bound, [])
