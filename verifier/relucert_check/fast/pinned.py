"""A node is pinned on a box where a constant side lies strictly above its other side."""

from functools import lru_cache
from math import lcm

import numpy as np

from relucert_check.exact import Q, Range
from relucert_check.fast.kernels import A_ABOVE, B_ABOVE, LOOSE
from relucert_check.forms import Form
from relucert_check.graph import Graph
from relucert_check.parsing import Array

LONG = 256
NEITHER = 2
# The side that is above, by a node's state.
_ABOVE = np.array([{A_ABOVE: 0, B_ABOVE: 1}.get(state, NEITHER) for state in range(LOOSE + 1)])


class Pins(dict[int, list[Range | None]]):
    """For each side of a node that is a constant, that point as a range."""

    def __init__(self, graph: Graph, places: Array) -> None:
        self._graph, self._places = graph, places
        self._table = lru_cache(maxsize=64)(self._make_table)

    def __missing__(self, z: int) -> list[Range | None]:
        sides = self._graph.node(z)[:2]
        self[z] = [None if side.variables else (side.constant,) * 2 for side in sides]
        return self[z]

    def _make_table(self, z: int, k: int) -> tuple[Array, Array, Array, int]:
        """A side's terms as numerators over one denominator, or None where they are free.

        They are by the side that is above in the term's node, and in that side's only variable.
        """
        form, nodes = self._graph.node(z)[k], self._graph.nodes
        shape = len(form.variables), NEITHER + 1
        values, inner = np.full((*shape, NEITHER + 1), None), np.zeros(shape, int)
        for i, (v, w) in enumerate(form.terms()):
            for j, (c, variables, weights) in enumerate((nodes[v] or ())[:2]):
                if not variables:
                    values[i, j] = w * c
                elif len(variables) == 1 and nodes[u := variables[0]]:
                    inner[i, j] = self._places[u]
                    values[i, j, :2] = [pin and w * (c + weights[0] * pin[0]) for pin in self[u]]
        scale = lcm(*{x.denominator for x in values.flat if x is not None})
        values.flat[:] = [x if x is None else int(x * scale) for x in values.flat]
        return self._places[list(form.variables)], inner, values, scale

    def folded(self, z: int, k: int, side: Form, states: Array) -> Form:
        """A form with the range of `side`, which is side k of z, without its constant terms."""
        if len(side.variables) < LONG:
            return side
        rows, inner, values, scale = self._table(z, k)
        terms, above = np.arange(len(rows)), _ABOVE[states[rows]]
        found = values[terms, above, _ABOVE[states[inner[terms, above]]]].tolist()
        free = [i for i, x in enumerate(found) if x is None]
        variables, weights = (tuple([part[i] for i in free]) for part in side[1:])
        return Form(side.constant + Q(sum(filter(None, found)), scale), variables, weights)
