"""Can one safe neuron cover these targets? Either answer comes with evidence, checked exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Form
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO
from relucert.prover.simplex import minimise
from relucert.tasks.paper.margin_lp import NOISE, MarginLp, Proposal
from relucert.tasks.paper.neurons import Neuron, Rationals, Target, simple_fraction

# Weights are rounded to few digits, as long as this share of the margin is left.
_KEPT_MARGIN = 0.9

Key = TypeVar("Key")


@dataclass(frozen=True)
class Conflict:
    """Weights of two convex combinations, of targets and of negative samples, that lie too close.

    A safe neuron is at most 0 on the ball around the second. If it covered the targets, it would
    cover their combination too. That cannot be when in each coordinate the two centres are at most
    the sum of their radii apart.
    """

    targets: Mapping[Target, mpq]
    negatives: Mapping[int, mpq]


class Separator:
    """`givens` are further targets that every neuron is known to cover. They shorten conflicts."""

    def __init__(self, data: DataSet, radius: mpq) -> None:
        self._negatives: Rationals = np.array(data.values, object)[data.codes[data.targets == 0]]
        self._radius = radius
        self._reach = max(-data.values[0], data.values[-1]) + radius
        self._lp = MarginLp(data, radius)

    def fit(self, targets: Sequence[Target], givens: Sequence[Target] = ()) -> Neuron | Conflict:
        rows = [*targets, *givens]
        proposal = self._lp.solve(rows)
        if proposal is None:
            return self._fit_exactly(rows, Conflict({}, {}))
        if proposal.margin > NOISE:
            neuron = self._safe_neuron(self._rounded(proposal, targets))
            if all(map(neuron.covers, targets)):
                return neuron
            return self._fit_exactly(rows, _suspected(proposal))
        suspected = self._shrunk(targets, givens, proposal)
        if self._holds(suspected):
            return suspected
        # Where the two combinations only just touch, the weights have to be exactly right.
        tidy = Conflict(_tidied(suspected.targets), _tidied(suspected.negatives))
        return tidy if self._holds(tidy) else self._fit_exactly(rows, suspected)

    def looks_possible(self, targets: Sequence[Target]) -> bool:
        """A guess in floats, for choices that only affect speed."""
        proposal = self._lp.solve(targets)
        return proposal is not None and proposal.margin > NOISE

    def _safe_neuron(self, weights: Point) -> Neuron:
        """With the largest bias that is safe."""
        linear = Neuron(weights, ZERO)
        return Neuron(weights, -linear.values(self._negatives).max() - self._radius * linear.norm)

    def _rounded(self, proposal: Proposal, targets: Sequence[Target]) -> Point:
        unit = proposal.weights / (np.abs(proposal.weights).max() or 1)
        for digits in range(16):
            weights = np.round(unit * 10**digits)
            if weights.any() and self._lp.margin(weights, targets) > _KEPT_MARGIN * proposal.margin:
                break
        return tuple(mpq(int(weight)) for weight in weights)

    def _shrunk(
        self, targets: Sequence[Target], givens: Sequence[Target], proposal: Proposal
    ) -> Conflict:
        """Drop the lightest targets while the rest still conflict. A pair is small enough."""
        best = _suspected(proposal)
        may_jump = True
        while len(members := [target for target in targets if target in best.targets]) > 2:
            members.sort(key=best.targets.__getitem__)
            shares = [best.targets[member] for member in members]
            # Those below the widest gap in weight are likely to be dispensable together.
            gaps = [heavier / lighter for lighter, heavier in pairwise(shares[:-1])]
            dropped = 1 + gaps.index(max(gaps)) if may_jump else 1
            smaller = self._lp.solve([*members[dropped:], *givens])
            if smaller is not None and smaller.margin <= NOISE:
                best = _suspected(smaller)
            elif dropped == 1:
                break
            else:
                may_jump = False
        return best

    def _holds(self, conflict: Conflict) -> bool:
        for weights in (conflict.targets.values(), conflict.negatives.values()):
            if sum(weights) != 1 or min(weights) < 0:
                return False
        shares = np.array(list(conflict.targets.values()), object)
        centre = shares @ np.array([target.centre for target in conflict.targets], object)
        radii = shares @ np.array([target.radii for target in conflict.targets], object)
        shares = np.array(list(conflict.negatives.values()), object)
        gaps = np.abs(centre - shares @ self._negatives[list(conflict.negatives)])
        return bool((gaps <= radii + self._radius).all())

    def _fit_exactly(self, rows: Sequence[Target], start: Conflict) -> Neuron | Conflict:
        """The LP in rationals, with S = 1. It starts from the rows that floats found tight."""
        targets, negatives = list(start.targets) or [rows[0]], list(start.negatives) or [0]
        while True:
            columns, conflict = self._solve_exactly(targets, negatives)
            if columns[-1] <= 0:
                if not self._holds(conflict):
                    raise InternalError("the exact LP's multipliers prove no conflict")
                return conflict
            plus, minus = np.array(columns[:-2], object).reshape(2, -1)
            neuron = Neuron(tuple(plus - minus), columns[-2])
            values = neuron.values(self._negatives)
            worst = max(rows, key=lambda target: _target_row(target).value(columns))
            if values.max() + self._radius > 0:
                negatives.append(int(values.argmax()))
            elif _target_row(worst).value(columns) > 0:
                targets.append(worst)
            else:
                return self._safe_neuron(neuron.weights)

    def _solve_exactly(self, targets: list[Target], negatives: list[int]) -> tuple[Point, Conflict]:
        parts = 2 * self._negatives.shape[1]
        total = _form([ONE] * parts, -ONE)
        rows = [*map(_target_row, targets), *map(self._negative_row, negatives), total, -total]
        # These bounds are never tight, so the rows' multipliers alone prove the optimum.
        wide = -8 * self._reach, 8 * self._reach
        bounds = dict(enumerate([(ZERO, 2 * ONE)] * parts + [wide, wide]))
        result = minimise(-Form.of(parts + 1), rows, bounds, Deadline())
        assert result.point is not None
        duals = result.multipliers
        conflict = Conflict(
            {t: duals[row] for row, t in enumerate(targets) if duals.get(row)},
            {i: duals[row] for row, i in enumerate(negatives, len(targets)) if duals.get(row)},
        )
        return tuple(result.point[column] for column in bounds), conflict

    def _negative_row(self, index: int) -> Form:
        point = self._negatives[index]
        return _form([*(self._radius + point), *(self._radius - point), ONE])


def _target_row(target: Target) -> Form:
    centre, radii = np.array([target.centre, target.radii], object)
    return _form([*(radii - centre), *(radii + centre), -ONE, ONE])


def _form(weights: Sequence[mpq], constant: mpq = ZERO) -> Form:
    return Form.from_terms(constant, dict(enumerate(weights)))


def _suspected(proposal: Proposal) -> Conflict:
    return Conflict(_shares(proposal.targets), _shares(proposal.negatives))


def _shares(duals: Mapping[Key, float]) -> dict[Key, mpq]:
    """Exact weights that sum to 1."""
    total = sum(map(mpq, duals.values()))
    return {key: mpq(dual) / total for key, dual in duals.items()}


def _tidied(shares: Mapping[Key, mpq]) -> dict[Key, mpq]:
    return {key: simple_fraction(share, 10**6) for key, share in shares.items()}
