"""Affine forms, boxes and constraints."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heapify, heappop, heappush
from operator import le
from typing import NamedTuple

from relucert_check.exact import INF, ONE, ZERO, End, Q

Ends = Sequence[End]


class Form(NamedTuple):
    """The variables rise and no weight is 0, so equal forms are equal tuples."""

    constant: Q
    variables: tuple[int, ...] = ()
    weights: tuple[Q, ...] = ()

    def terms(self) -> Iterable[tuple[int, Q]]:
        return zip(self.variables, self.weights)  # noqa: B905 (a keyword doubles the time)

    def weight(self, v: int) -> Q:
        i = bisect_left(self.variables, v)
        return self.weights[i] if self.variables[i : i + 1] == (v,) else ZERO

    def without(self, listed: Collection[int]) -> "Form":
        """The terms of the other variables."""
        return from_terms(ZERO, {v: w for v, w in self.terms() if v not in listed})

    def times(self, k: Q) -> "Form":
        """For k other than 0."""
        if k == 1:
            return self
        return Form(k * self.constant, self.variables, tuple([k * w for w in self.weights]))

    def shifted(self, c: Q) -> "Form":
        return Form(self.constant + c, self.variables, self.weights)

    def plus(self, other: "Form", k: Q = ONE) -> "Form":
        """Edits a copy in place, since `other` is often far shorter."""
        variables, weights = list(self.variables), list(self.weights)
        for v, w in other.terms():
            i = bisect_left(variables, v)
            if i == len(variables) or variables[i] != v:
                variables.insert(i, v)
                weights.insert(i, ZERO)
            weights[i] += k * w
            if not weights[i]:
                del variables[i], weights[i]
        return Form(self.constant + k * other.constant, tuple(variables), tuple(weights))

    def replaced(self, z: int, by: "Form") -> "Form":
        return self.plus(by.plus(variable(z), -ONE), self.weight(z))

    def lo(self, lower: Ends, upper: Ends) -> End:
        total = self.constant
        for v, w in self.terms():
            total += w * (lower[v] if w > 0 else upper[v])
        return total

    def hi(self, lower: Ends, upper: Ends) -> End:
        return self.lo(upper, lower)

    def at(self, point: Ends) -> Q:
        return self.lo(point, point)


NOTHING = Form(ZERO)


def variable(v: int, weight: Q = ONE, constant: Q = ZERO) -> Form:
    return Form(constant, (v,), (weight,))


def from_terms(constant: Q, terms: dict[int, Q]) -> Form:
    variables = tuple(sorted(filter(terms.__getitem__, terms)))
    return Form(constant, variables, tuple(map(terms.__getitem__, variables)))


def combine(constant: Q, parts: Iterable[tuple[Q, Form]]) -> Form:
    """The constant plus Σ k·form."""
    terms: dict[int, Q] = {}
    for k, form in parts:
        constant += k * form.constant
        for v, w in form.terms():
            terms[v] = terms[v] + k * w if v in terms else k * w
    return from_terms(constant, terms)


def substituted(form: Form, rule: Callable[[int, Q], Form | None]) -> Form:
    """From the highest variable down, replaces v by `rule(v, weight)`, a form in lower ones."""
    constant, terms = form.constant, dict(form.terms())
    waiting = [-v for v in terms]
    heapify(waiting)
    while waiting:
        z = -heappop(waiting)
        if terms[z] and (by := rule(z, terms[z])) is not None:
            c = terms.pop(z)
            constant += c * by.constant
            for v, w in by.terms():
                if v not in terms:
                    heappush(waiting, -v)
                terms[v] = terms.get(v, ZERO) + c * w
    return from_terms(constant, terms)


class Constraint(NamedTuple):
    """`form ≤ 0`, or `form < 0` if strict."""

    form: Form
    strict: bool

    def holds(self, point: Ends) -> bool:
        value = self.form.at(point)
        return bool(value < 0 if self.strict else value <= 0)


Case = list[Constraint]


class Box(NamedTuple):
    """`open_lower` and `open_upper` are the inputs whose face at that end is open."""

    lower: Ends
    upper: Ends
    open_lower: frozenset[int] = frozenset()
    open_upper: frozenset[int] = frozenset()

    def is_empty(self) -> bool:
        ends = zip(self.lower, self.upper, strict=True)
        return any(low > high or low is INF or high is -INF for low, high in ends)

    def lies_in(self, closed: "Box") -> bool:
        return all(map(le, closed.lower, self.lower)) and all(map(le, self.upper, closed.upper))

    def holds(self, point: Ends) -> bool:
        return (
            Box(point, point).lies_in(self)
            and all(point[j] != self.lower[j] for j in self.open_lower)
            and all(point[j] != self.upper[j] for j in self.open_upper)
        )

    def halves(self, j: int, t: Q) -> tuple["Box", "Box"]:
        upper, lower = ([*ends[:j], t, *ends[j + 1 :]] for ends in (self.upper, self.lower))
        return (
            Box(self.lower, upper, self.open_lower, self.open_upper - {j}),
            Box(lower, self.upper, self.open_lower - {j}, self.open_upper),
        )
