"""The compiled loops of the step `leader`. The pieces of a stage go side by side, in lanes.

Row r has two *ends*: 2r is minus its lag's lower end, and 2r + 1 is the upper end. So every number
is an upper bound, and none is −∞. Each is at least the plain rule's, by induction on the nodes:

- A weight or a constant is 0 or within WIDE and its inverse, and off by one rounding. Any other is
  NaN. An end is 0 or at least NEAR in magnitude. So no product underflows, and 0 stays exact.
- Each end of a side has its own `size`, which adds up the magnitudes of its products. A size that
  is NaN or beyond FAR gives no bound, which covers infinite ends and all overflow.
- A product goes through two roundings of ULP/2, then through one for each of the n terms, and one
  more as the error is added. In a long side, the errors of the additions are found exactly and
  added up, which leaves one rounding and less than (n·ULP)² in place of those n.
- Each of the plain rule's pieces lies in a lane's piece, and wider lags give wider ends.
"""

from typing import NamedTuple

import numpy as np

from relucert_check.fast.kernels import FAR, MAXIMUM, SUM, ULP, Forms, inlined, inner, uncounted
from relucert_check.fast.lanes import FEW, Lanes, few, greater, lesser, load_few, store, where
from relucert_check.parsing import Array

WIDE, NEAR, SHORT = 2.0**300, 2.0**-500, 4


class Nodes(NamedTuple):
    """Node z has the sides 2z and 2z + 1. Only a MAXIMUM uses the first, which for a RELU is 0.

    A term has its weight's magnitude, and the end that the side's upper end reads. A stage is
    its state's row and three ranges: its nodes, its *kept* rows, which are read after it, and its
    groups of FEW pieces.
    """

    sides: Forms
    kinds: Array
    rows: Array
    stages: Array
    pieces: Array  # By group, end and lane.


@inlined
def _widened(total: Lanes, size: Lanes, error: float) -> Lanes:
    return where(size < FAR, total + error * size, np.inf)


@inlined
def _clear_of_underflow(x: Lanes) -> Lanes:
    return where(abs(x) < NEAR, where(x <= 0.0, 0.0, NEAR), x)


@inlined
def _added(total: Lanes, lost: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """Knuth's two-sum: `lost` gains exactly what the rounding of the total loses."""
    new = total + term
    part = new - total
    return new, lost + ((total - (new - part)) + (term - part))


@inlined
def _side_ends(sides: Forms, f: int, ends: Array) -> tuple[Lanes, Lanes]:
    starts, reads, weights, constants = sides
    first, stop, c = starts[np.uint64(f)], starts[np.uint64(f + 1)], constants[np.uint64(f)]
    down, up, down_size, up_size = few(-c), few(c), few(abs(c)), few(abs(c))
    count = float(stop - first)
    if count <= SHORT:
        for t in range(np.uint64(first), np.uint64(stop)):
            fall = weights[t] * load_few(ends, reads[t] ^ 1)
            rise = weights[t] * load_few(ends, reads[t])
            down, down_size = down + fall, down_size + abs(fall)
            up, up_size = up + rise, up_size + abs(rise)
        error = (SHORT + 4) * ULP / 2
    else:
        down_lost = up_lost = few(0.0)
        for t in range(np.uint64(first), np.uint64(stop)):
            fall = weights[t] * load_few(ends, reads[t] ^ 1)
            rise = weights[t] * load_few(ends, reads[t])
            (down, down_lost), down_size = _added(down, down_lost, fall), down_size + abs(fall)
            (up, up_lost), up_size = _added(up, up_lost, rise), up_size + abs(rise)
        down, up, error = down + down_lost, up + up_lost, (3 + count * count * ULP) * ULP
    return _widened(down, down_size, error), _widened(up, up_size, error)


@inner
def _make_nodes(nodes: Nodes, first: int, stop: int, ends: Array) -> None:
    sides, kinds, rows, _, _ = nodes
    for z in range(first, stop):
        kind, row = kinds[np.uint64(z)], rows[np.uint64(z)]
        down, up = _side_ends(sides, 2 * z + 1, ends)
        if kind == MAXIMUM:
            other_down, other_up = _side_ends(sides, 2 * z, ends)
            down, up = lesser(down, other_down), greater(up, other_up)
        elif kind != SUM:
            down, up = lesser(down, 0.0), greater(up, 0.0)
        store(ends, 2 * row, _clear_of_underflow(down))
        store(ends, 2 * row + 1, _clear_of_underflow(up))


@uncounted
def make_lags(nodes: Nodes, whole: Array, given: int, ends: Array) -> None:
    """`whole` has the ends of the first `given` rows. `ends[end, lane]` gets those of all kept."""
    for end in range(2 * given):
        store(ends, end, few(whole[end]))
    for s in range(len(nodes.stages)):
        state, first, stop, first_kept, kept_stop, first_group, group_stop = nodes.stages[s]
        down, up, kept = (
            whole[2 * state],
            whole[2 * state + 1],
            range(2 * first_kept, 2 * kept_stop),
        )
        for group in range(first_group, group_stop):
            # A piece that misses the lag becomes the lag's nearer end.
            piece_down = lesser(greater(load_few(nodes.pieces, 2 * group), -up), down)
            piece_up = lesser(greater(load_few(nodes.pieces, 2 * group + 1), -down), up)
            store(ends, 2 * state, piece_down)
            store(ends, 2 * state + 1, piece_up)
            _make_nodes(nodes, first, stop, ends)
            for end in kept:
                widest = whole[end] if group > first_group else -np.inf
                for lane in range(FEW):
                    widest = max(widest, ends[end, lane])
                whole[end] = widest
        store(ends, 2 * state, few(down))
        store(ends, 2 * state + 1, few(up))
        for end in kept:
            store(ends, end, few(whole[end]))


@uncounted
def find_floors(goals: Forms, ends: Array, floors: Array) -> None:
    """Fills `floors[goal, lane]`, whose lanes are all the same."""
    for f in range(len(floors)):
        store(floors, f, 0.0 - _side_ends(goals, f, ends)[0])


@uncounted
def find_leads(scores: Array, k: int, ends: Array, leads: Array, sizes: Array) -> None:
    """Fills `leads` with bounds on the hᵢ, of which none is NaN.

    `scores[column, i]` has the weights of the opened scores, and `ends[column]` its two ends. The
    constants are a column too. If a difference of weights has the wrong sign, the larger product
    still moves by at most the difference's error times the larger end, which the size counts.
    """
    for i in range(len(leads)):
        leads[i] = sizes[i] = 0.0
    for column in range(len(scores)):
        weights, own, low, high = (
            scores[column],
            scores[column, k],
            -ends[column, 0],
            ends[column, 1],
        )
        reach = max(-low, high)
        for i in range(len(leads)):
            at_low, at_high = (weights[i] - own) * low, (weights[i] - own) * high
            leads[i] += at_low if at_low > at_high else at_high
            sizes[i] += (abs(weights[i]) + abs(own)) * reach
    for i in range(len(leads)):
        lead = leads[i] + (len(scores) + 4) * ULP * sizes[i] if sizes[i] < FAR else np.inf
        leads[i] = lead if abs(lead) >= NEAR else NEAR * (lead > 0)
