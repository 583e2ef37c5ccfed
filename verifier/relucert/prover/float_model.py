"""A system as a float solver gets it, and the way back to rationals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.model.values import Floats, Indices
from relucert.prover.protocols import Milp
from relucert.prover.simplex import null_vector
from relucert.prover.system import Multipliers, System

_FAR = 1000
# Shares below these are taken for rounding noise. No verdict depends on them.
_NO_DUAL, _NO_LEFTOVER, _NO_EXCESS = 1e-12, 1e-8, 1e-7


class FloatModel:
    """Columns and rows are scaled to at most 1, since solvers drop or choke on other magnitudes.

    A variable whose range is narrow for its distance from 0 is first moved there, by its offset.
    The last column is t, in `goal ≤ t`. Open faces are no goals: they would hide the others' duals.
    It raises ArithmeticError if the numbers are past the range of floats.
    """

    @np.errstate(over="raise", divide="raise", invalid="raise")
    def __init__(self, system: System) -> None:
        self._system = system
        goals = system.goals(system.faces.values()) or system.goals()
        bounds = system.bounds | {system.level: system.level_range(goals)}
        self.columns = {variable: column for column, variable in enumerate(bounds)}
        self._variables = list(bounds)
        ends = _floats(list(chain.from_iterable(bounds.values()))).reshape(-1, 2)
        self._offsets = {}
        for column in np.flatnonzero((ends[:, 1] - ends[:, 0]) * _FAR < np.abs(ends[:, 0])):
            low, high = bounds[variable := self._variables[column]]
            if low < high:
                self._offsets[variable], ends[column] = low, (0, float(high - low))
        self._column_scales = _powers_of_two(np.where(np.isinf(ends), 0, np.abs(ends)).max(axis=1))
        ends /= self._column_scales[:, None]

        rows, level = list(system.rows), Form.of(system.level)
        for goal in goals:
            rows[goal] -= level
        self._row_of, indices, weights, constants = self._matrix(rows)
        largest = np.zeros(len(rows))
        np.maximum.at(largest, self._row_of, np.abs(weights))
        self._row_scales = _powers_of_two(largest)
        lengths = np.bincount(self._row_of, minlength=len(rows))
        upper = -constants / self._row_scales
        if np.isfinite(ends).all():
            # A scaled row of k terms stays within ±k, so a farther limit says nothing more.
            upper = np.clip(upper, -lengths - 1, lengths + 1)
        lower, equations = np.full(len(rows), -math.inf), list(system.equations)
        lower[equations] = upper[equations]
        self.milp = Milp(
            np.concatenate([[0], np.cumsum(lengths)]),
            indices,
            weights / self._row_scales[self._row_of],
            lower,
            upper,
            ends[:, 0].copy(),
            ends[:, 1].copy(),
            np.array([self.columns[switch] for switch in system.switches], dtype=np.int64),
        )

    def _matrix(self, forms: Sequence[Form]) -> tuple[Indices, Indices, Floats, Floats]:
        """Each term's row, column and weight, and each row's constant, over the scaled columns."""
        row_of = np.repeat(np.arange(len(forms)), [len(form.weights) for form in forms])
        variables = chain.from_iterable(form.variables for form in forms)
        indices = np.fromiter(map(self.columns.__getitem__, variables), np.int64, len(row_of))
        weights = _floats(list(chain.from_iterable(form.weights for form in forms)))
        constants = [form.constant for form in forms]
        if offsets := self._offsets:
            for row, form in enumerate(forms):
                constants[row] += sum(w * offsets[v] for v, w in form.terms() if v in offsets)
        return row_of, indices, weights * self._column_scales[indices], _floats(constants)

    def without(self, rows: set[int]) -> Milp:
        upper = self.milp.row_upper.copy()
        upper[list(rows)] = math.inf
        return replace(self.milp, row_upper=upper)

    def point(self, values: Floats) -> dict[int, mpq]:
        unscaled = np.nan_to_num(values * self._column_scales)
        free = self._system.part.free
        return {v: mpq(unscaled[self.columns[v]]) + self._offsets.get(v, ZERO) for v in free}

    def multipliers(self, duals: Floats) -> Iterator[Multipliers]:
        """Candidates from these duals. Solvers differ in sign, so the likelier one comes first."""
        duals = np.where(np.isfinite(duals), duals, 0.0)
        likelier = duals if duals[np.isinf(self.milp.row_lower)].sum() > 0 else -duals
        for signed in (likelier, -likelier):
            rows = np.flatnonzero(np.abs(signed) > _NO_DUAL * np.abs(signed).max()).tolist()
            rounded = {row: mpq(signed[row]) / mpq(self._row_scales[row]) for row in rows}
            yield rounded
            yield self._purified(rounded, signed)

    def _purified(self, rounded: Multipliers, duals: Floats) -> Multipliers:
        """Exact duals of the same basis: each variable that nearly cancels does so exactly.

        A bound that is tight at 0 needs that, and so does a variable without bounds.
        """
        terms = self.milp.coefficients * duals[self._row_of]
        leftover, total = self._by_column(terms), self._by_column(np.abs(terms))
        cancels = np.flatnonzero(np.abs(leftover) < _NO_LEFTOVER * total).tolist()
        sums: dict[int, Multipliers] = {self._variables[column]: {} for column in cancels}
        for row in rounded:
            for v, weight in self._system.rows[row].terms():
                if v in sums:
                    sums[v][row] = weight
        # From the newest variable down, this is back-substitution, and stays sparse.
        return null_vector(reversed(sums.values()), rounded)

    def _by_column(self, terms: Floats) -> Floats:
        return np.bincount(self.milp.indices, terms, len(self.columns)).astype(np.float64)

    @cached_property
    def _sides(self) -> tuple[Indices, Indices, Floats, Floats]:
        """z − A and z − B, for the unit of each switch."""
        units = {unit.variable: unit for unit in self._system.part.units}
        chosen = map(units.__getitem__, self._system.switches.values())
        return self._matrix([Form.of(u.variable) - s for u in chosen for s in (u.first, u.second)])

    def loose_switches(self, values: Floats, duals: Floats) -> dict[int, float]:
        """Those whose unit is not at its maximum, with what their relaxation costs the bound."""
        row_of, indices, weights, constants = self._sides
        above = np.bincount(row_of, weights * values[indices], len(constants)) + constants
        sizes = np.bincount(row_of, np.abs(weights), len(constants)).reshape(-1, 2).max(axis=1)
        excess = np.abs(above.reshape(-1, 2).min(axis=1))
        prices = self._by_column(np.abs(self.milp.coefficients * duals[self._row_of]))
        loose = self.milp.binaries[excess > _NO_EXCESS * sizes].tolist()
        return {self._variables[column]: prices[column] for column in loose}


def _floats(numbers: Sequence[mpq]) -> Floats:
    return np.fromiter(map(float, numbers), np.float64, len(numbers))


def _powers_of_two(magnitudes: Floats) -> Floats:
    """The least power of two that is no smaller, and 1 for zero. Dividing by it is exact."""
    return np.exp2(np.ceil(np.log2(np.where(magnitudes == 0, 1.0, magnitudes))))
