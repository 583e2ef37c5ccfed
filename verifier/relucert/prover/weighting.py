"""From bounds on single constraints to a bound on each case, and a hint on where to split."""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.values import Floats, Indices
from relucert.prover.attack import Objective
from relucert.prover.relaxation import Minorants, Relaxed

_ASCENT_STEPS = 12
# Weights are multiples of this, which keeps certificates short.
_WEIGHT_GRAIN = 2.0**-12


@dataclass(frozen=True, eq=False)
class CaseBounds:
    """On box b, the weighted sum of case k's constraints is at least floors[k, b]."""

    floors: Floats
    weights: Floats
    starts: Indices
    #: For each box, the corner where its weakest bound is attained, and each input's share in
    #: what that bound lost.
    corners: Floats
    blame: Floats

    def weights_of(self, case: int, box: int) -> list[str]:
        return [str(mpq(w)) for w in self.weights[self.starts[case] : self.starts[case + 1], box]]


def bound_cases(relaxed: Relaxed, objective: Objective, is_open: NDArray[np.bool_]) -> CaseBounds:
    """`is_open` is cases × boxes. A case that is not open gets an infinite floor."""
    rows, boxes = np.nonzero(is_open[objective.case_of])
    minorants, costs = relaxed.minorants(objective.forms, rows, boxes)
    by_intervals = objective.forms.enclose(relaxed.lower, relaxed.upper)[0][rows, boxes]
    alone = np.maximum(relaxed.floors(minorants, boxes), by_intervals)
    floors = np.full(is_open.shape, np.inf)
    weights = np.zeros((len(objective.case_of), is_open.shape[1]))
    weakest_slopes = np.zeros((len(minorants.weights), is_open.shape[1]))
    weakest_costs = np.zeros(relaxed.lower.shape)
    for case in np.flatnonzero(is_open.any(axis=1)):
        lanes = np.flatnonzero(is_open[case])
        columns = np.flatnonzero(objective.case_of[rows] == case).reshape(-1, len(lanes))
        slopes, constants = minorants.weights[:, columns], minorants.constants[columns]
        floor, mix = _best_mix(relaxed, slopes, constants, alone[columns], lanes)
        is_weakest = floor < floors[:, lanes].min(axis=0)
        floors[case, lanes] = floor
        weights[objective.starts[case] : objective.starts[case + 1], lanes] = mix
        for kept, source in ((weakest_slopes, slopes), (weakest_costs, costs[:, columns])):
            kept[:, lanes[is_weakest]] = (source * mix).sum(axis=1)[:, is_weakest]
    blame = relaxed.blame_inputs(weakest_costs)
    inputs = len(blame)
    corners = np.where(weakest_slopes[:inputs] > 0, relaxed.lower[:inputs], relaxed.upper[:inputs])
    return CaseBounds(floors, weights, objective.starts, corners, blame)


def _best_mix(
    relaxed: Relaxed, slopes: Floats, constants: Floats, alone: Floats, lanes: Indices
) -> tuple[Floats, Floats]:
    """The best single constraint, or a mix of them found by multiplicative ascent.

    Back-substituting a mix gives at least the mix of the minorants, whose constants leave far more
    room than this short sum can lose.
    """
    count = len(alone)
    best = alone.max(axis=0)
    best_mix = (np.arange(count)[:, None] == alone.argmax(axis=0)).astype(np.float64)
    lower, upper = relaxed.lower[: len(slopes), lanes], relaxed.upper[: len(slopes), lanes]
    mix = (best_mix + 1 / count) / 2
    for step in range(_ASCENT_STEPS if count > 1 else 0):
        rounded = np.round(mix / _WEIGHT_GRAIN) * _WEIGHT_GRAIN
        mixed = Minorants((slopes * rounded).sum(axis=1), (constants * rounded).sum(axis=0))
        floor = relaxed.floors(mixed, lanes)
        better = floor > best
        best, best_mix = np.where(better, floor, best), np.where(better, rounded, best_mix)
        corner = np.where(mixed.weights > 0, lower, upper)
        gains = (slopes * corner[:, None]).sum(axis=0) + constants
        mix = mix * np.exp(
            2 / (step + 1) ** 0.5 * (gains - gains.max(axis=0)) / np.ptp(gains, axis=0)
        )
        mix /= mix.sum(axis=0)
    return best, best_mix
