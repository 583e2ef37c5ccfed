"""Finds a loop that holds many scores against one running state, as a search for a threshold does.

docs/certificate.md has the step `leader`, which holds for any scores, states and cuts.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Loop, State
from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes
from relucert.presolve.rounds import LEAST_VALUES

if TYPE_CHECKING:
    from relucert.presolve.graph import Graph

# With fewer, a ball has few paths to branch on.
_LEAST_STATES = 3
_MOST_NODES_FOR_ONE_SCORE = 32
#: Beyond any kink that doubles could resolve. Its square is further still.
_FAR = mpq(2**500)
# Rounding at a kink is multiplied by the slope beside it, so the outer cuts keep clear.
_CLEARANCE = mpq(1, 8)


def loop_of(graph: "Graph") -> Loop | None:
    """A state's *fan* is the ReLUs that each compare it with one shallower variable."""
    first, second, _ = graph.forms.T
    relus = np.flatnonzero((first == 0) & (np.diff(graph.starts)[second] == 2))
    older, newer = (graph.variables[graph.starts[second[relus]] + place] for place in (0, 1))
    is_fan = graph.depths[graph.slots[newer]] > graph.depths[graph.slots[older]] + 1
    relus, older, newer = graph.reached[relus[is_fan]], older[is_fan], newer[is_fan]
    sizes = np.bincount(newer, minlength=1)
    if sizes.max() < LEAST_VALUES:
        return None
    widest = np.flatnonzero(sizes == sizes.max()).item(-1)
    is_shared = np.isin(older, older[newer == widest])
    states = np.flatnonzero(2 * np.bincount(newer[is_shared]) > sizes.max())
    if len(states) < _LEAST_STATES or (np.diff(graph.depths[graph.slots[states]]) <= 0).any():
        return None
    scores = _scores(graph, relus[newer == widest])
    if len(scores) < LEAST_VALUES or not scores.keys().isdisjoint(states.tolist()):
        return None
    drifts = []
    for state in states.tolist():
        side = graph.sides(relus[is_shared & (newer == state)].item(0))[1]
        drifts.append(-side.weights[0] / scores[side.variables[0]].weights[0] / side.weights[1])
    stages = zip([None, *states.tolist()], states.tolist(), strict=False)
    cuts = [_Stage(graph, scores, state, end).cuts() for state, end in stages] + [()]
    each = map(State, states.tolist(), drifts, cuts[1:])
    return Loop(tuple(scores[v] for v in sorted(scores)), tuple(each), cuts[0])


def _scores(graph: "Graph", fan: Codes) -> dict[int, Form]:
    """By variable. Each is what its first ReLU to open adds to the state."""
    scores: dict[int, Form] = {}
    for relu in fan.tolist():
        side = graph.sides(relu)[1]
        variable, size = side.variables[0], abs(side.weights[1])
        score = Form(side.constant / size, (variable,), (side.weights[0] / size,))
        if variable not in scores or score.constant > scores[variable].constant:
            scores[variable] = score
    return scores


class _Stage:
    """The nodes from one state to the next, while one score leads and the others are far behind.

    They are then a function of one number: the earlier state's lag, or at first the leader itself.
    """

    def __init__(
        self, graph: "Graph", scores: dict[int, Form], state: int | None, end: int
    ) -> None:
        self._graph, self._scores, self._state = graph, scores, state
        self._leader: int | None = None
        self._sides: dict[int, list[Form]] = {}
        waiting = [end]
        while waiting and len(self._sides) <= _MOST_NODES_FOR_ONE_SCORE:
            if (node := waiting.pop()) not in self._sides:
                self._sides[node] = list(map(self._awake_terms, graph.sides(node)))
                waiting += (v for side in self._sides[node] for v in side.variables if self._has(v))
        self._is_whole = not waiting

    def _has(self, variable: int) -> bool:
        is_new = variable > (self._state or 0) and variable not in self._scores
        return is_new and self._graph.forms.item(self._graph.slots.item(variable), 0) >= 0

    def _awake_terms(self, side: Form) -> Form:
        """Without the other scores' ReLUs. The first score that is met leads."""
        graph, terms = self._graph, {}
        for variable, weight in side.terms():
            first, second, _ = graph.forms[graph.slots.item(variable)].tolist()
            read = graph.variables.item(graph.starts.item(second)) if first == 0 else None
            if read in self._scores and self._leader is None:
                self._leader = read
            if read not in self._scores or read == self._leader:
                terms[variable] = weight
        return Form.from_terms(side.constant, terms)

    def cuts(self) -> tuple[mpq, ...]:
        """Just outside its kinks, and halfway between."""
        points = [-_FAR, _FAR]
        for node in sorted(self._sides) if self._is_whole else ():
            gaps = [(x, self._gap(node, x)) for x in points]
            crossed = ((a, b) for a, b in pairwise(gaps) if a[1] * b[1] < ZERO)
            points = sorted([*points, *(x - g * (y - x) / (h - g) for (x, g), (y, h) in crossed)])
        if len(kinks := points[1:-1]) < 2:
            return tuple(kinks)
        room = _CLEARANCE * (kinks[-1] - kinks[0])
        return kinks[0] - room, (kinks[0] + kinks[-1]) / 2, kinks[-1] + room

    def _gap(self, node: int, x: mpq) -> mpq:
        @cache
        def value(variable: int) -> mpq:
            if variable in self._sides:
                return max(map(partial(_total, value), self._sides[variable]))
            if (score := self._scores.get(variable)) is None:
                return x if variable == self._state else ZERO
            height = -(_FAR**2) if variable != self._leader else x if self._state is None else ZERO
            return (height - score.constant) * (ONE / score.weights[0])

        first, second = (_total(value, side) for side in self._sides[node])
        return second - first


def _total(value: Callable[[int], mpq], form: Form) -> mpq:
    return sum((weight * value(v) for v, weight in form.terms()), form.constant)
