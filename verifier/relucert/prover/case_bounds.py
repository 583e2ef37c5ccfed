"""A bound on each case: weights for its constraints and slopes for the ReLUs, found by ascent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relucert.model.values import Floats, Indices
from relucert.prover.attack import Objective
from relucert.prover.relaxation import Relaxed

#: A certificate tells a slope in these parts of 1.
SLOPE_PARTS = 255
# Weights are multiples of this, which keeps certificates short.
_WEIGHT_GRAIN = 2.0**-10
_ASCENT_STEPS = 8
# Only the sign of a derivative is used, and that of a rounding error would not repeat.
_NOISE = 1e-9
_SLOPE_PACE, _WEIGHT_PACE, _DECAY = 0.4, 1.5, 0.8


@dataclass(frozen=True, eq=False)
class CaseBounds:
    """Column k: on its box, the case's constraints times `mix` add up to at least floors[k]."""

    floors: Floats
    mix: Floats
    slopes: Floats
    #: Whether the bound needs these slopes, and not the usual ones.
    is_told: NDArray[np.bool_]
    #: Where a floor is not positive: the corner to suspect, and what each node's lines may cost.
    corners: Floats
    costs: Floats


class _Sums:
    """Weighted sums of each column's constraints. A short case repeats its last one."""

    def __init__(self, relaxed: Relaxed, objective: Objective, cases: Indices, boxes: Indices):
        self._relaxed, self._forms, self._boxes = relaxed, objective.forms, boxes
        lengths = np.diff(objective.starts)[cases]
        places = np.arange(lengths.max())[:, None]
        self.is_own = places < lengths
        self.rows = objective.starts[cases] + np.minimum(places, lengths - 1)
        lows, _, sizes = self._forms.enclose(relaxed.lower, relaxed.upper)
        self._lows = lows[self.rows, boxes]
        # The factor covers the rounding of the sum itself, however long the case is.
        self._sizes = sizes[self.rows, boxes] * (1 + len(places) / 512)
        self._terms = self._forms.columns(self.rows.ravel())

    def alone(self) -> Floats:
        """Each constraint's own floor, with the usual slopes."""
        boxes, constants = np.tile(self._boxes, len(self.rows)), self._forms.constants[self.rows]
        weights = self._padded(self._terms)
        floors = self._relaxed.floors(weights, constants.ravel(), self._sizes.ravel(), boxes)
        return np.where(self.is_own, np.fmax(floors.reshape(self.rows.shape), self._lows), -np.inf)

    def mixed(self, at: Indices, mix: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """These columns' floors, and each variable's weight in them."""
        terms = self._terms.reshape(len(self._terms), *self.rows.shape)[:, :, at]
        weights = self._padded(np.einsum("vik,ik->vk", terms, mix))
        constants = (self._forms.constants[self.rows[:, at]] * mix).sum(axis=0)
        size = (self._sizes[:, at] * mix).sum(axis=0)
        return self._relaxed.floors(weights, constants, size, self._boxes[at], slopes), weights

    def _padded(self, terms: Floats) -> Floats:
        weights = np.zeros((len(self._relaxed.lower), terms.shape[1]))
        weights[self._forms.span] = terms
        return weights


def bound_cases(
    relaxed: Relaxed, objective: Objective, cases: Indices, boxes: Indices
) -> CaseBounds:
    """For each pair of a case and a box. Its ascent ends as soon as its floor is positive."""
    sums, at = _Sums(relaxed, objective, cases, boxes), np.arange(len(cases))
    alone, slopes = sums.alone(), relaxed.slope_below[:, boxes]
    best = CaseBounds(
        floors=alone.max(axis=0),
        mix=1.0 * (np.arange(len(alone))[:, None] == alone.argmax(axis=0)),
        slopes=slopes.copy(),
        is_told=np.zeros(len(at), dtype=bool),
        corners=relaxed.lower[: relaxed.matrices.inputs, boxes],
        costs=np.zeros(slopes.shape),
    )
    shares = best.mix + sums.is_own / sums.is_own.sum(axis=0)
    is_open, momentum = relaxed.is_open[:, boxes], np.zeros(slopes.shape)
    for step in range(_ASCENT_STEPS):
        if not len(at := at[best.floors[at] <= 0]):
            break
        mix = np.round(shares[:, at] / shares[:, at].sum(axis=0) / _WEIGHT_GRAIN) * _WEIGHT_GRAIN
        told = np.round(slopes[:, at] * SLOPE_PARTS) / SLOPE_PARTS
        floors, weights = sums.mixed(at, mix, told)
        values, gaps = relaxed.attained(weights, boxes[at], told)
        if not step:
            best.costs[:, at] = np.abs(weights) * relaxed.intercept[:, boxes[at]]
        rose = floors > best.floors[at]
        own = at[rose]
        best.floors[own], best.is_told[own] = floors[rose], step > 0
        best.mix[:, own], best.slopes[:, own] = mix[:, rose], told[:, rose]
        rose |= not step
        best.corners[:, at[rose]] = values[: len(best.corners), rose]
        # The floor's derivative is weight·gap in a slope, and a constraint's value in its weight.
        push = np.where(is_open[:, at] & (weights > 0), weights * gaps, 0) + momentum[:, at] / 2
        push[np.abs(push) < _NOISE * np.abs(push).max(axis=0)] = 0
        momentum[:, at], pace = push, _DECAY**step
        slopes[:, at] = np.clip(slopes[:, at] + _SLOPE_PACE * pace * np.sign(push), 0, 1)
        gains = np.take_along_axis(objective.forms.values(values), sums.rows[:, at], axis=0)
        gains = np.nan_to_num((gains - gains.max(axis=0)) / np.ptp(gains, axis=0))
        shares[:, at] *= np.exp(_WEIGHT_PACE * pace * gains)
    return best
