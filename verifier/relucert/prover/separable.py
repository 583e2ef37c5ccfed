"""Bounds a sum input by input, where its terms are curves.

Forks within the inputs then add up. In the whole sum they would multiply.
"""

from functools import cached_property

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, doubles, from_double
from relucert.model.values import Floats, Indices
from relucert.presolve.curves import Along, NoPolylineError
from relucert.presolve.enclosure_constants import ERROR, TINY
from relucert.presolve.ranges import Ranges
from relucert.prover.costs import CLAIMED_SHARE
from relucert.prover.shapes import Lines, Shape, Shapes


class Separable:
    """The step `curves` on one box."""

    def __init__(self, ranges: Ranges, shapes: Shapes) -> None:
        self._ranges, self._shapes = ranges, shapes
        self._alongs: dict[int, Along] = {}
        self._tables: dict[Shape, tuple[Indices, Floats, Floats]] = {}

    def close(self, goal: Inequality) -> tuple[mpq, Step] | None:
        """A lower bound on the goal and the step, if that makes it impossible."""
        if not self._shapes.has_curves:
            return None
        work, form = self._ranges.work, goal.form
        shape = self._shapes.of_terms(form)
        work.spend(shape.cost)
        try:
            with work.deadline.in_force():
                rest, listed = self._narrowed_rest(shape)
                if not (listed or shape.is_bent):
                    return None
                work.spend(2 * (shape.size - len(shape.slots)))
                lows = (min(self._along(j).part(part).ys) for j, part in shape.parts.items())
                least, _ = self._ranges.floor(rest + Form(sum(lows, form.constant)))
        except NoPolylineError:
            return None
        is_impossible = least > ZERO or (least == ZERO and goal.strict)
        room = least * CLAIMED_SHARE if listed else least
        return (room, ("curves", listed)) if is_impossible else None

    def _along(self, j: int) -> Along:
        if j not in self._alongs:
            box = self._ranges.box
            self._alongs[j] = self._shapes.curves.along(j, box.lower[j], box.upper[j])
        return self._alongs[j]

    @cached_property
    def _known(self) -> Floats:
        """By slot, a narrowed range, and the carrier or 0 with its side. NaN until found."""
        return np.full((4, len(self._ranges.graph.reached)), np.nan)

    def _narrowed_rest(self, shape: Shape) -> tuple[Form, list[object]]:
        """The terms that are no curves, with each node that curves narrow at its new end."""
        floats, form, slots, rises = self._ranges.floats, shape.rest, shape.slots, shape.rises
        old = np.where(rises, floats.low[slots], floats.high[slots])
        is_live = floats.low[slots] < floats.high[slots]
        listed: list[object] = []
        total, is_narrowed = form.constant, np.zeros(len(slots), dtype=bool)
        if is_live.any() and shape.inside[1]:
            self._narrow(shape, is_live & np.isnan(self._known[0, slots]))
            lows, highs, _, _ = known = self._known[:, slots]
            is_narrowed = np.where(rises, lows > old, highs < old)
            ends, places = np.where(rises, lows, highs), np.flatnonzero(is_narrowed)
            moved = places[ends[places] != 0].tolist()
            total += sum(form.weights[k] * from_double(ends[k]) for k in moved)
            listed = self._ranges.graph.reached[slots[places]].tolist()
            for k in np.flatnonzero(known[2, places]).tolist():
                listed[k] = listed[k], *known[2:, places[k]].astype(int).tolist()
        left = np.flatnonzero(~is_narrowed & (old != 0)).tolist()
        return Form.from_terms(total, {form.variables[k]: form.weights[k] for k in left}), listed

    def _narrow(self, goal: Shape, is_wanted: NDArray[np.bool_]) -> None:
        ranges, (constants, groups) = self._ranges, goal.inside
        found = np.vstack([constants, np.zeros((2, len(is_wanted)))])
        for shape, carrier, places, rows in groups:
            if len(own := places[chosen := np.flatnonzero(is_wanted[places])]):
                if carrier and (side := ranges.side(carrier)) is not None:
                    found[2, own], found[3, own] = carrier, side is ranges.graph.sides(carrier)[1]
                    shape = self._shapes.of(side)
                ranges.work.spend(len(own) + 2 * shape.size * (shape not in self._tables))
                for ends, new in zip(found, self._enclosed(shape, rows, chosen), strict=False):
                    np.maximum.at(ends, own, new)
        self._known[:, goal.slots[is_wanted]] = found[:, is_wanted]

    @np.errstate(all="ignore")
    def _enclosed(self, shape: Shape, rows: Floats, chosen: Indices) -> tuple[Floats, Floats]:
        """Both ends of each chosen row's side, in outward-rounded floats."""
        from relucert.prover.separable_loop import summed_extremes

        if shape not in self._tables:
            self._tables[shape] = self._table(shape)
        places, points, sizes = self._tables[shape]
        lows, highs = summed_extremes(places, points, rows, chosen)
        # NaN or an overflow in any product shows in the size too.
        error = (rows.shape[1] + 8) * ERROR * (abs(rows[chosen]) @ sizes) + TINY
        low, high = lows - error, highs + error
        is_sound = np.isfinite(low) & np.isfinite(high)
        return np.where(is_sound, low, -np.inf), np.where(is_sound, high, np.inf)

    def _table(self, shape: Shape) -> tuple[Indices, Floats, Floats]:
        """The shape's points on the box, and the size of what each number of a row multiplies."""
        from relucert.prover.separable_loop import cut_to

        ranges, ends = self._ranges, self._ranges.box.arrays[1]
        lines = shape.on_hull or Lines.of(
            ranges.graph.inputs, {j: self._along(j).part(part) for j, part in shape.parts.items()}
        )
        rest = doubles([ranges.float_end(shape.rest, top) for top in (False, True)])
        sizes = np.append(abs(ends).max(axis=0), (1, lines.size + abs(rest).max()))
        return *cut_to(lines[:-1], ends, rest), sizes
