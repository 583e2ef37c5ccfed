"""Upper bounds on a slope: the ℓ₁ norm of a gradient, which is the ℓ∞ Lipschitz constant there.

Almost everywhere, the gradient of max(A, B) is that of A or that of B.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Form, Inequality, Interval
from relucert.model.network import Matrix, Network
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import Graph
from relucert.presolve.slice import Unit
from relucert.presolve.slicing import Slicer
from relucert.tasks.radius.reach import Reach

_NO_WEIGHT = ZERO, ZERO
# A long form is also bounded through its units' sides, if those are as short as this.
_SHORT_SIDE = 2


def product_of_norms(network: Network) -> mpq:
    """The product of the layers' largest row sums. It is crude, but needs no flattening."""
    sizes = np.array(list(map(abs, network.values)), dtype=object)

    @cache
    def norm(matrix: Matrix) -> mpq:
        starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
        return max(np.add.reduceat(sizes[matrix.entries], starts), default=ZERO)

    return np.prod([norm(layer.matrix) for layer in network.layers])


class Slopes:
    """Bounds for some units, taken in order. `caps` are bounds that are already known."""

    def __init__(self, caps: Mapping[int, mpq] | None = None) -> None:
        self._caps = caps or {}
        self._units: dict[int, Unit] = {}
        self.bounds: dict[int, mpq] = {}

    @classmethod
    def of(cls, units: Iterable[Unit], caps: Mapping[int, mpq], deadline: Deadline) -> "Slopes":
        slopes = cls(caps)
        for unit in units:
            deadline.check()
            slopes.add(unit, slopes.of_form(unit.second))
        return slopes

    def add(self, unit: Unit, second: mpq) -> None:
        """`second` bounds the second side's slope wherever that side wins outright."""
        bound = second if unit.is_sum else max(second, self.of_form(unit.first))
        self.bounds[unit.variable] = min(bound, self._caps.get(unit.variable, bound))
        self._units[unit.variable] = unit

    def of_form(self, form: Form) -> mpq:
        bound = self._total({v: (w, w) for v, w in form.terms()})
        units = [self._units[v] for v in form.variables if v in self._units]
        if len(units) > 1 and all(len(unit.second.weights) <= _SHORT_SIDE for unit in units):
            bound = min(bound, self._total(derivatives(form, units)))
        return bound

    def of_output(self, form: Form, deadline: Deadline) -> tuple[mpq, dict[int, mpq]]:
        """A bound that also looks through all units, and how much each one can add to it."""
        through: dict[int, mpq] = {}
        at_inputs = derivatives(form, list(self._units.values()), through, deadline)
        shares = {v: size * self.bounds[v] for v, size in through.items()}
        return min(self.of_form(form), self._total(at_inputs)), shares

    def _total(self, weights: Mapping[int, Interval]) -> mpq:
        terms = (max(-low, high) * self.bounds.get(v, ONE) for v, (low, high) in weights.items())
        return sum(terms, ZERO)


def derivatives(
    form: Form,
    units: Sequence[Unit],
    through: dict[int, mpq] | None = None,
    deadline: Deadline | None = None,
) -> dict[int, Interval]:
    """Intervals of the form's weights once these units are replaced by any of their sides.

    `through` gets the largest magnitude of each replaced unit's weight.
    """
    weights = {v: (w, w) for v, w in form.terms()}
    for variable, first, second, _, _ in reversed(units):
        if deadline is not None:
            deadline.check()
        if variable not in weights:
            continue
        low, high = weights.pop(variable)
        if through is not None:
            through[variable] = max(-low, high)
        in_first, in_second = dict(first.terms()), dict(second.terms())
        for v in in_first.keys() | in_second.keys():
            a, b = in_first.get(v, ZERO), in_second.get(v, ZERO)
            ends, so_far = (low * a, low * b, high * a, high * b), weights.get(v, _NO_WEIGHT)
            weights[v] = so_far[0] + min(ends), so_far[1] + max(ends)
    return weights


def slopes_in_context(
    graph: Graph, units: Iterable[Unit], reach: Reach, deadline: Deadline
) -> tuple[Slopes, dict[int, mpq]]:
    """A second side counts only in the box where it can win, so it is bounded on that slice.

    Also gives those bounds, for the nodes that have such a box.
    """
    slopes, in_box = Slopes(), {}
    for unit in units:
        deadline.check()
        bound = slopes.of_form(unit.second)
        if box := reach.boxes.get(unit.variable):
            if bound > slopes.of_form(unit.first):
                slicer = Slicer(graph, box, reach.facts(box), deadline)
                part = slicer.cut([(Inequality(unit.second),)])
                local = Slopes.of(part.units, slopes.bounds, deadline)
                bound = min(bound, local.of_form(part.cases[0][0].form))
            in_box[unit.variable] = bound
        slopes.add(unit, bound)
    return slopes, in_box
