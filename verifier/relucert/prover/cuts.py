"""Closes a goal that needs several leaves of a maximum at once, where polarity has only one.

A cut is the goal with each maximum replaced by a side. Where the maximum raises the goal, any side
will do, and the one that wins at a trial point excludes that point. Where it lowers the goal, the
search branches. Only what a trial point violates is ever unfolded, so the exact LPs stay tiny.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.ranges import Ranges
from relucert.prover.prover import Prover
from relucert.prover.simplex import minimise

# A sum of k maxima that lower the goal takes 2ᵏ branches. A relaxation does better on those.
_MOST_CHOICES = 2

#: Weights of a certificate's rows, by name and number.
Rows = Counter[tuple[str, int]]


class Spot:
    """The graph's exact values at a point.

    The recursion is as deep as the network, so it must not pass through C, as `sum` would.
    """

    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self.point = ranges, ranges.box.lower
        self._values = dict(enumerate(self.point))

    def value(self, form: Form) -> mpq:
        total, values = form.constant, self._values
        for v, weight in self._ranges.live_terms(form):
            if v not in values:
                values[v] = self.value(self._ranges.winner(v, exactly=False) or self.side(v))
            total += weight * values[v]
        return total

    def side(self, node: int) -> Form:
        if winner := self._ranges.side(node):
            return winner
        first, second = self._ranges.graph.sides(node)
        return first if self.value(first) >= self.value(second) else second


def spots(prover: Prover, purpose: str, *points: Point) -> list[Spot]:
    """A few at the price of one. They last until the next call with the same purpose."""
    return list(map(Spot, prover.ranges([Box(point, point) for point in points], purpose)))


def substituted(form: Form, inputs: int, side_of: Callable[[int, mpq], Form | None]) -> Form:
    """Each node gives way to a side, until one has none. The newest go first, so terms cancel."""
    constant, terms = form.constant, dict(form.terms())
    pending = [-v for v in reversed(form.variables) if v >= inputs]
    while pending:
        node = -heapq.heappop(pending)
        if factor := terms[node]:
            if (side := side_of(node, factor)) is None:
                break
            constant += factor * side.constant
            for variable, weight in side.terms():
                if variable >= inputs and variable not in terms:
                    heapq.heappush(pending, -variable)
                terms[variable] = terms.get(variable, ZERO) + factor * weight
        del terms[node]
    return Form.from_terms(constant, terms)


class _Branch(NamedTuple):
    """`point` meets the cuts, and is None until the LP has been asked."""

    taken: Mapping[int, int]
    cuts: tuple[tuple[Form, Rows], ...]
    point: Point | None
    way: Mapping[int, int]


class _Subtree(NamedTuple):
    steps: list[Step]
    #: The branches above it that its leaves rely on.
    needs: set[int]


class Cuts:
    """For one constraint of a case, on a graph whose only free variables are its inputs."""

    def __init__(self, prover: Prover, ranges: Ranges, goal: Inequality) -> None:
        self._prover, self._ranges, self._goal = prover, ranges, goal
        self._branch = _Branch({}, (), ranges.box.centre, {})
        #: Each branch above: its node, its first side, and the other side or the first's proof.
        self._path: list[tuple[int, int, _Branch | _Subtree]] = []
        self._proof: Closed | None = None
        self._spot: Spot | None = None

    def run(self) -> Answer | None:
        """None if the graph does not suit. If the work runs out, a later call goes on."""
        self._spot = None
        while self._proof is None:
            branch = self._branch
            if branch.point is None:
                self._solve(branch)
                continue
            if self._spot is None or self._spot.point != branch.point:
                self._ranges.work.spend(200 + self._ranges.graph.terms / 30)
                (self._spot,) = spots(self._prover, "trials", branch.point)
                if self._goal.admits(self._spot.value(self._goal.form)):
                    return Met(dict(enumerate(branch.point)))
            if not self._unfold(branch, self._spot):
                return None
        return self._proof

    def _cut(self, branch: _Branch, spot: Spot) -> tuple[Form, Rows, dict[int, int]]:
        """The cut, its rows, and its way: the sides that led it to nodes that are branched on."""
        ranges, rows = self._ranges, Rows({("case", 0): ONE})
        used: list[tuple[int, Form, int | None]] = []

        def side_of(node: int, factor: mpq) -> Form | None:
            ranges.work.spend(8)
            if node not in branch.taken and (winner := ranges.winner(node)) is not None:
                used.append((node, winner, None))
                return winner
            sides = ranges.graph.sides(node)
            if (side := (branch.way if factor > ZERO else branch.taken).get(node)) is None:
                if factor < ZERO:
                    return None
                side = int(spot.side(node) is sides[1])
            rows[("ab" if factor > ZERO else "AB")[side], node] = abs(factor)
            used.append((node, sides[side], side if factor > ZERO else None))
            return sides[side]

        cut = substituted(self._goal.form, ranges.graph.inputs, side_of)
        leading, way = {node for name, node in rows if name in ("A", "B")}, {}
        for node, form, choice in reversed(used):
            if not leading.isdisjoint(form.variables):
                leading.add(node)
                if choice is not None:
                    way[node] = choice
        return cut, rows, way

    def _unfold(self, branch: _Branch, spot: Spot) -> bool:
        ranges = self._ranges
        cut, rows, way = self._cut(branch, spot)
        # A new way leads to new branches, so the last one is kept while it excludes the point.
        is_linear = max(cut.variables, default=0) < ranges.graph.inputs
        if branch.way and (not is_linear or self._goal.admits(cut.value(spot.point))):
            cut, rows, way = self._cut(branch := branch._replace(way={}), spot)
        lowering = [v for v, w in cut.terms() if v >= ranges.graph.inputs and w < ZERO]
        rest, settle = ranges.settling(cut)
        if ranges.room(Inequality(rest, self._goal.strict), ranges.floor(rest)[0]) is not None:
            self._close(rows, settle)
        elif not lowering:
            self._branch = _Branch(branch.taken, (*branch.cuts, (cut, rows)), None, way)
        elif sum(ranges.winner(node) is None for node in lowering) > _MOST_CHOICES:
            return False
        else:
            node = lowering[-1]
            first = int(spot.side(node) is ranges.graph.sides(node)[1])
            self._branch, other = (
                branch._replace(taken={**branch.taken, node: k}) for k in (first, 1 - first)
            )
            self._path.append((node, first, other))
        return True

    def _solve(self, branch: _Branch) -> None:
        """The point that meets the cuts and lies deepest inside the open faces, or else a leaf."""
        box, level = self._ranges.box, Form.of(self._ranges.graph.inputs)
        read = sorted({j for cut, _ in branch.cuts for j in cut.variables})
        # Each cut may take a pivot, and each pivot lengthens the numbers.
        cuts = len(branch.cuts)
        self._ranges.work.spend(cuts * (len(read) + 2) * (20 + min(cuts, len(read)) ** 2))
        rows = [cut - level if self._goal.strict else cut for cut, _ in branch.cuts]
        for j in read:
            for top, end, sign in ((False, box.lower[j], -ONE), (True, box.upper[j], ONE)):
                if (j, top) in box.open_faces and abs(end) != math.inf:
                    rows.append(Form(-sign * end, (j,), (sign,)) - level)
        bounds = {j: (box.lower[j], box.upper[j]) for j in read}
        bounds[level.variables[0]] = -ONE, math.inf
        result = minimise(level, rows, bounds, self._ranges.work.deadline)
        if (point := result.point) is not None and level.value(point) < 0:
            moved = tuple(point.get(j, x) for j, x in enumerate(box.centre))
            self._branch = branch._replace(point=moved)
            return
        total = Rows()
        for k, (_, own) in enumerate(branch.cuts):
            if share := result.multipliers.get(k):
                total.update({row: share * weight for row, weight in own.items()})
        self._close(total)

    def _close(self, rows: Rows, settle: Step = ("settle",)) -> None:
        """A branch that one side's proof does not rely on is dropped, with its other side."""
        told = [(*row, str(weight)) for row, weight in rows.items()]
        leaf: list[Step] = [("sum", told), settle, ("close",)] if settle[1:] else [("leaf", told)]
        done = _Subtree(leaf, {node for name, node in rows if name in ("A", "B")})
        while self._path:
            node, first, other = self._path.pop()
            if node not in done.needs:
                continue
            if isinstance(other, _Branch):
                self._path.append((node, first, done))
                self._branch = other
                return
            both = done.steps + other.steps if first else other.steps + done.steps
            done = _Subtree([("branch", node), *both], (done.needs | other.needs) - {node})
        self._proof = Closed(tuple(done.steps))
