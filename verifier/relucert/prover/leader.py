"""The step `leader`: a loop's state is measured from the largest score, piece by piece.

Its own range on a box is as wide as the scores', but its distance from the largest one shrinks.
"""

from collections.abc import Iterable, Sequence
from heapq import nlargest

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Loop
from relucert.model.form import Conjunction, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, doubles, from_double, nearest_float
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.enclosures import Encloser, trusted_doubles
from relucert.presolve.ranges import Ranges, opened_sums
from relucert.prover.leaves import FloatForms, Rows

_TERMS_IN_A_UNIT = 100
_MOST_SUSPECTS = 2
# Lags are small differences of large numbers, so a checker's floats need more room than usual.
_CLAIMED_SHARE = mpq(7, 8)


class Leader:
    def __init__(self, encloser: Encloser, floats: FloatForms, loop: Loop) -> None:
        from relucert.prover.leader_loop import NODE, find_drifts

        graph, (forms, table) = encloser.graph, encloser.sides
        self._opened = [floats.row(score, opened=True) for score in loop.scores]
        self._opened_rows = Rows(self._opened)
        self._slots = graph.slots.take([score.variables[0] for score in loop.scores])
        weights = trusted_doubles([score.weights[0] for score in loop.scores])
        states = graph.slots.take([state.node for state in loop.states])
        drifts, self._moves = np.zeros(len(forms)), np.zeros(len(forms), np.bool_)
        drifts[self._slots], drifts[states] = (
            1 / weights,
            trusted_doubles([s.drift for s in loop.states]),
        )
        self._moves[self._slots] = self._moves[states] = True
        last_readers = find_drifts(forms, table, drifts, self._moves)
        goal_slots = graph.slots.take([v for form in graph.outputs for v in form.variables])
        last_readers[: graph.inputs] = last_readers[goal_slots] = last_readers[states] = len(forms)
        last_readers[self._slots] = len(forms)

        moving = np.setdiff1d(np.flatnonzero(self._moves), self._slots)
        starts, rows, lasting = _layout(moving, states, last_readers)
        nodes = np.zeros(len(moving), NODE)
        nodes["first"], nodes["second"], _ = forms[moving].T
        nodes["drift"], nodes["row"] = drifts[moving], rows[moving]
        nodes["needs_joining"] = np.isin(moving, lasting) & (moving <= states[-1])
        by_row = np.zeros(rows.max() + 1)
        by_row[rows[lasting]] = drifts[lasting]

        still = lasting[~self._moves[lasting]]
        self._still, self._rows = (still, rows[still]), rows.take(graph.slots)
        self._scores = (
            rows[self._slots],
            weights,
            trusted_doubles([s.constant for s in loop.scores]),
        )
        #: Both ends of each row's lag, and last those of the leader's range.
        self._lags = np.zeros((2, len(by_row) + 1, LANES))
        stages = starts, np.append(len(by_row), rows[states]), _cuts(loop)
        self._graph = (*table[:2], self._rows, *table[3:6]), by_row, nodes, stages

    @np.errstate(all="ignore")
    def close(self, ranges: Ranges, cases: Sequence[Conjunction]) -> tuple[mpq, Step] | None:
        """A positive lower bound on a constraint of each case, and the step."""
        from relucert.prover.leader_loop import PIECES, floors_under

        ends, (_, weights, constants) = (ranges.floats.low, ranges.floats.high), self._scores
        low, high = (own[self._slots] for own in ends)
        best = int(np.nan_to_num(constants + weights * (low + high) / 2).argmax())
        leads = -self._opened_rows.floors(ranges, np.arange(len(low)), -1.0, self._opened[best])
        leaders = np.union1d(np.flatnonzero(leads >= 0), [best])
        goals, least = self._table([form for case in cases for form, _ in case]), np.inf
        firsts, (slots, rows) = np.cumsum([0, *map(len, cases)])[:-1], self._still
        for lags, own in zip(self._lags, ends, strict=True):
            lags[rows] = own[slots, None]
        for start in range(0, len(leaders), LANES // PIECES):
            ranges.work.spend(ranges.graph.terms / _TERMS_IN_A_UNIT)
            lanes = leaders.take(start + np.arange(LANES) // PIECES, mode="clip")
            box = leads, lanes, low[lanes], high[lanes]
            floors = floors_under(
                self._graph, self._scores, box, self._lags[0], self._lags[1], goals
            )
            if not 0 < (least := min(np.maximum.reduceat(floors, firsts).min(), least)) < np.inf:
                return None
        return from_double(float(least)) * _CLAIMED_SHARE, ("leader", best)

    def pits(self, ranges: Ranges, goals: Iterable[Form]) -> list[Form]:
        """The loop hides a low needle from intervals. These are the terms beside the loop."""
        graph, depths = ranges.graph, dict[int, float]()
        for goal in goals:
            for node, weight in opened_sums(graph, goal).terms():
                is_beside = graph.node(node) and not self._moves[graph.slots[node]]
                if is_beside and weight < ZERO and ranges.winner(node, exactly=False) is None:
                    depths[node] = nearest_float(-weight) * np.ptp(ranges.float_range(node))
        deepest = nlargest(_MOST_SUSPECTS, depths, key=depths.__getitem__)
        return [-side for node in deepest for side in graph.sides(node) if side.weights]

    def _table(self, forms: Sequence[Form]) -> tuple[object, ...]:
        """As the encloser holds the sides."""
        starts = np.cumsum([0, *(len(form.weights) for form in forms)])
        variables = np.array([v for form in forms for v in form.variables], np.int32)
        weights = trusted_doubles([weight for form in forms for weight in form.weights])
        return (
            starts,
            variables,
            self._rows,
            starts,
            weights,
            trusted_doubles([f.constant for f in forms]),
        )


def _layout(
    moving: Indices, states: Codes, last_readers: Indices
) -> tuple[Indices, Codes, Indices]:
    """Where each stage starts among the moving slots, each slot's row, and the slots that keep one.

    A lag that only its own stage reads takes a row that the next stage uses again.
    """
    stages = np.searchsorted(states, moving)
    starts = np.searchsorted(stages, np.arange(len(states) + 2))
    is_brief = last_readers[moving] <= np.append(states, len(last_readers) - 1)[stages]
    lasting = np.setdiff1d(np.flatnonzero(last_readers), moving[is_brief])
    rows = np.zeros(len(last_readers), np.int32)
    rows[moving] = np.arange(len(moving)) - starts[stages]
    rows[lasting] = np.diff(starts).max() + np.arange(len(lasting))
    return starts, rows, lasting


def _cuts(loop: Loop) -> Floats:
    """For each stage, the ends of its pieces."""
    from relucert.prover.leader_loop import PIECES

    cuts = np.full((len(loop.states) + 1, PIECES + 1), np.inf)
    cuts[:, 0] = -np.inf
    for row, own in zip(cuts, (loop.cuts, *(state.cuts for state in loop.states)), strict=True):
        row[1 : len(own) + 1] = doubles(own)
    return cuts
