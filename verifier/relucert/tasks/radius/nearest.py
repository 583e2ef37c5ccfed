"""From one failing point to a nearer one, by cutting planes and an exact LP.

A cut is a linear stand-in for the failing piece of the margin. Each maximum that lowers the piece
takes the side that wins at the known failing point, and each one that raises it takes the side that
wins at a trial point. So the cut keeps every failing point of the first one's linear region, and
excludes the trial point unless that fails too.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.deadline import Deadline
from relucert.model.form import Form, Inequality
from relucert.model.query import Point
from relucert.model.rationals import HALF, ONE, ZERO
from relucert.prover.cuts import Spot, spots, substituted
from relucert.prover.prover import Prover
from relucert.prover.simplex import minimise

# Where the failing set is open, the witness lies at most this share of the way from its edge.
_STEP_INSIDE = mpq(1, 10**6)


class Failure(NamedTuple):
    """`witness` fails. So does every point of the segment to `nearest`, except perhaps that end."""

    distance: mpq
    nearest: Point
    witness: Point


@dataclass(frozen=True)
class Descent:
    """Towards a centre that does not fail."""

    prover: Prover
    space: Space
    origin: Spot
    deadline: Deadline

    @property
    def centre(self) -> Point:
        return self.origin.point

    def nearer(self, start: Spot, goal: Inequality) -> Failure:
        """`start` meets the goal. No point of its linear region that does is nearer than this."""
        cuts: list[Form] = []
        nearest = trial = self.centre
        step = _STEP_INSIDE
        while True:
            self.deadline.check()
            if goal.strict:
                trial = between(nearest, start.point, step)
            known = (each for each in (self.origin, start) if each.point == trial)
            spot = next(known, None) or spots(self.prover, "trials", trial)[0]
            if not goal.admits(spot.value(goal.form)):
                cuts.append(self._cut(goal.form, start, spot))
                nearest = trial = self._nearest_within(cuts, start.point)
            elif trial == nearest or self._is_edge(nearest, trial, goal.form):
                return Failure(self.space.distance(nearest, self.centre), nearest, trial)
            else:
                step *= step

    def _is_edge(self, point: Point, inside: Point, form: Form) -> bool:
        """Whether the form is at most 0 at the point, and the network affine from there inwards."""
        # A ReLU whose sum changes sign lies under its chord at the middle.
        points = point, inside, between(point, inside, HALF)
        layers = zip(*map(self.prover.network.activations, points), strict=True)
        is_affine = all((a + b == 2 * middle).all() for a, b, middle in layers)
        return is_affine and spots(self.prover, "trials", point)[0].value(form) <= 0

    def _cut(self, form: Form, start: Spot, trial: Spot) -> Form:
        return substituted(form, len(self.centre), lambda z, c: (trial if c > 0 else start).side(z))

    def _nearest_within(self, cuts: list[Form], known: Point) -> Point:
        """With x = centre + e/s, the greatest s over e in the unit ball, which needs no rows.

        `known` meets the cuts. They gain each face of the clip that gets in the way.
        """
        centre, scale = self.centre, len(self.centre)
        unit = Space(units=self.space.units).ball((ZERO,) * scale, ONE)
        while True:
            at_centre = [cut.value(centre) for cut in cuts]
            if max(at_centre) <= 0:
                return centre
            bounds = {j: (unit.lower[j], unit.upper[j]) for cut in cuts for j in cut.variables}
            rows = [
                Form.from_terms(ZERO, {**dict(cut.terms()), scale: value})
                for cut, value in zip(cuts, at_centre, strict=True)
            ]
            most = min(
                sum(abs(w) * unit.upper[j] for j, w in cut.terms()) / value
                for cut, value in zip(cuts, at_centre, strict=True)
                if value > 0
            )
            low, high = self.space.clip or (None, None)
            for j, (least, greatest) in bounds.items():
                bounds[j] = least * (centre[j] != low), greatest * (centre[j] != high)
            bounds[scale] = ONE / self.space.distance(known, centre), most
            best = minimise(-Form.of(scale), rows, bounds, self.deadline).point
            assert best is not None
            point = tuple(x + best.get(j, ZERO) / best[scale] for j, x in enumerate(centre))
            faces = [
                Form(-sign * end, (j,), (sign,))
                for sign, end in zip((-ONE, ONE), self.space.clip or (), strict=False)
                for j, x in enumerate(point)
                if sign * x > sign * end
            ]
            if not faces:
                return point
            cuts += faces


def between(first: Point, second: Point, share: mpq) -> Point:
    return tuple(a + share * (b - a) for a, b in zip(first, second, strict=True))
