"""The step `leader`: a loop's state is measured from the largest score, piece by piece.

Its own range on a box is as wide as the scores', but its distance from the largest one shrinks.
"""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Loop
from relucert.model.form import Conjunction, Form
from relucert.model.outcome import Step
from relucert.model.rationals import doubles, from_double
from relucert.model.values import Floats, Indices
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.enclosures import Encloser, trusted
from relucert.presolve.ranges import Ranges
from relucert.prover.leaves import FloatForms, Rows

_TERMS_IN_A_UNIT = 100
# Lags are small differences of large numbers, so a checker's floats need more room than usual.
_CLAIMED_SHARE = mpq(7, 8)


class Leader:
    def __init__(self, encloser: Encloser, floats: FloatForms, loop: Loop) -> None:
        from relucert.prover.leader_loop import find_drifts

        graph, self._encloser = encloser.graph, encloser
        self._opened = [floats.row(score, opened=True) for score in loop.scores]
        self._rows = Rows(self._opened)
        slots = graph.slots.take([score.variables[0] for score in loop.scores])
        weights = _floats([score.weights[0] for score in loop.scores])
        self._scores = slots, weights, _floats([score.constant for score in loop.scores])
        states = graph.slots.take([state.node for state in loop.states])
        self._drifts, moves = np.zeros(len(graph.forms)), np.zeros(len(graph.forms), np.bool_)
        self._drifts[states] = _floats([state.drift for state in loop.states])
        self._drifts[slots], moves[slots], moves[states] = 1 / weights, True, True
        last_readers = find_drifts(*encloser.sides, self._drifts, moves)
        last_readers[graph.slots.take([v for f in graph.outputs for v in f.variables])] = len(moves)
        self._still = np.flatnonzero(~moves & (last_readers > 0))
        moves[slots] = False
        self._stages = _stages(loop, np.flatnonzero(moves), states, last_readers)
        #: Both ends of each slot's lag, and last those of the leader's range.
        self._lags = np.zeros((2, len(moves) + 1, LANES))

    @np.errstate(all="ignore")
    def close(self, ranges: Ranges, cases: Sequence[Conjunction]) -> tuple[mpq, Step] | None:
        """A positive lower bound on a constraint of each case, and the step."""
        from relucert.prover.leader_loop import PIECES, floors_under

        (slots, weights, constants), ends = self._scores, (ranges.floats.low, ranges.floats.high)
        middles = constants + weights * (ends[0][slots] + ends[1][slots]) / 2
        best = int(np.nan_to_num(middles).argmax())
        leads = -self._rows.floors(ranges, np.arange(len(slots)), -1.0, self._opened[best])
        leaders = np.union1d(np.flatnonzero(leads >= 0), [best])
        goals, least = self._table([form for case in cases for form, _ in case]), np.inf
        firsts = np.cumsum([0, *map(len, cases)])[:-1]
        graph = *self._encloser.sides, self._drifts, self._stages
        for lags, own in zip(self._lags, ends, strict=True):
            lags[self._still] = own[self._still, None]
        for start in range(0, len(leaders), LANES // PIECES):
            ranges.work.spend(ranges.graph.terms / _TERMS_IN_A_UNIT)
            lanes = leaders.take(start + np.arange(LANES) // PIECES, mode="clip")
            box = leads, lanes, ends[0][slots[lanes]], ends[1][slots[lanes]]
            floors = floors_under(graph, self._scores, box, *self._lags, goals)
            if not 0 < (least := min(np.maximum.reduceat(floors, firsts).min(), least)) < np.inf:
                return None
        return from_double(float(least)) * _CLAIMED_SHARE, ("leader", best)

    def _table(self, forms: Sequence[Form]) -> tuple[object, ...]:
        """As the encloser holds the sides."""
        starts = np.cumsum([0, *(len(form.weights) for form in forms)])
        variables = np.array([v for form in forms for v in form.variables], np.int32)
        weights = _floats([weight for form in forms for weight in form.weights])
        constants = _floats([form.constant for form in forms])
        return starts, variables, self._encloser.graph.slots, starts, weights, constants


def _stages(
    loop: Loop, nodes: Indices, states: Indices, last_readers: Indices
) -> tuple[object, ...]:
    """The nodes, whether each is read after its stage, and each stage's start, state and cuts."""
    from relucert.prover.leader_loop import PIECES

    cuts = np.full((len(states) + 1, PIECES + 1), np.inf)
    cuts[:, 0] = -np.inf
    for row, own in zip(cuts, (loop.cuts, *(state.cuts for state in loop.states)), strict=True):
        row[1 : len(own) + 1] = doubles(own)
    lasts = np.append(states, len(last_readers) - 1)[np.searchsorted(states, nodes)]
    starts = np.concatenate([[0], np.searchsorted(nodes, states, "right"), [len(nodes)]])
    lasts_long = (last_readers[nodes] > lasts) | (nodes == lasts)
    return nodes, lasts_long, starts, np.append(len(last_readers), states), cuts


def _floats(numbers: Sequence[mpq]) -> Floats:
    return trusted(doubles(numbers), np.array([not number for number in numbers], np.bool_))
