"""The step `relative`: every pool of scores is measured from the best score at the box's centre.

Scores move together on a box, so those differences are far narrower than the scores' own ranges.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, doubles, from_double
from relucert.model.values import Floats
from relucert.presolve.enclosures import trusted, trusted_doubles
from relucert.presolve.ranges import Ranges
from relucert.prover.costs import CLAIMED_SHARE
from relucert.prover.leaves import FloatForms, Rows

_TERMS_IN_A_UNIT = 100
#: The number of each line, by whether it has a tilt, and its terms.
_Lines = dict[tuple[bool, Sequence[int], tuple[mpq, ...]], int]


class Relative:
    """A side is a constant, and a weighted sum of *places*: older pools, and at most one line.

    A line has the side's other terms, and is scaled to the tilt 1 unless it has none.
    """

    def __init__(self, floats: FloatForms) -> None:
        self._floats, self._graph = floats, floats.graph
        self._tilts = dict(self._graph.tilts.terms())
        self._places = {node: place for place, node in enumerate(self._tilts)}
        lines: _Lines = {}
        sides = [
            (side.constant, dict(self._terms(side, tilt, lines)))
            for node, tilt in self._tilts.items()
            for side in self._graph.sides(node)
        ]
        constants = [constant for constant, _ in sides]
        self._sides = (
            np.cumsum([0, *(len(terms) for _, terms in sides)]),
            np.array([place for _, terms in sides for place in terms]),
            trusted(doubles([w for _, terms in sides for w in terms.values()]), False),
            trusted_doubles(constants),
        )
        self._lines = Rows([floats.row(Form(ZERO, v, w), opened=True) for _, v, w in lines])
        self._is_tilted = np.array([is_tilted for is_tilted, _, _ in lines])
        self._box: Ranges | None = None
        self._passes: dict[Form, tuple[Floats, Floats]] = {}

    def _terms(self, side: Form, tilt: mpq, lines: _Lines) -> Iterator[tuple[int, mpq]]:
        pools, line = self._parted(side)
        yield from ((self._places[node], weight) for node, weight in pools.items())
        if own := tilt - sum(weight * self._tilts[node] for node, weight in pools.items()):
            line = line.scaled(ONE / own)
        if own or line.weights:
            number = lines.setdefault((bool(own), line.variables, line.weights), len(lines))
            yield len(self._places) + number, own or ONE

    def _parted(self, form: Form) -> tuple[dict[int, mpq], Form]:
        pools = {v: weight for v, weight in form.terms() if v in self._tilts}
        if not pools:
            return pools, Form(ZERO, form.variables, form.weights)
        return pools, Form.from_terms(ZERO, {v: w for v, w in form.terms() if v not in pools})

    def close(self, ranges: Ranges, goal: Form) -> tuple[mpq, Step] | None:
        """A positive lower bound on the goal, and the step."""
        pools, rest = self._parted(goal)
        tilts = self._tilts
        if not pools or sum(weight * tilts[node] for node, weight in pools.items()):
            return None
        if self._box is not ranges:
            self._box, self._passes = ranges, {}
        node, side = self._best(ranges, max(pools, key=lambda v: pools[v] * abs(tilts[v])))
        ends, _ = self._pass(ranges, self._graph.sides(node)[side], tilts[node])
        least = goal.constant + ranges.float_end(rest)
        for pool, weight in pools.items():
            if math.isinf(end := ends.item(self._places[pool], int(weight < ZERO))):
                return None
            least += weight * from_double(end)
        return (least * CLAIMED_SHARE, ("relative", node, side)) if least > ZERO else None

    def _best(self, ranges: Ranges, node: int) -> tuple[int, int]:
        """Down the sides that win at the centre, to one that is a score."""
        _, winners = self._pass(ranges, NOTHING, ONE)
        while True:
            side = int(winners[self._places[node]])
            if not (pools := self._parted(self._graph.sides(node)[side])[0]):
                return node, side
            node = max(pools, key=lambda v: abs(pools[v] * self._tilts[v]))

    @np.errstate(all="ignore")
    def _pass(self, ranges: Ranges, score: Form, tilt: mpq) -> tuple[Floats, Floats]:
        """Both ends of each place less its tilt times score/tilt, and the higher sides.

        With no score, each line counts with its middle instead.
        """
        from relucert.prover.leaves_loop import pooled_ends

        if score not in self._passes:
            ranges.work.spend(len(self._sides[1]) / _TERMS_IN_A_UNIT + 10 * len(score.weights))
            ends = np.empty((len(self._places) + len(self._is_tilted), 2))
            lines = ends[len(self._places) :]
            for top, sign in enumerate((1, -1)):
                for is_tilted, base in enumerate((NOTHING, score.scaled(-sign / tilt))):
                    if len(own := np.flatnonzero(self._is_tilted == is_tilted)):
                        row = self._floats.row(base, opened=True)
                        lines[own, top] = sign * self._lines.floors(ranges, own, sign, row)
            if score is NOTHING:
                lines[:] = lines.mean(axis=1, keepdims=True)
            self._passes[score] = ends, pooled_ends(self._sides, ends)
        return self._passes[score]
