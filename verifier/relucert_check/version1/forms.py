"""Exact affine forms and boxes."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from gmpy2 import mpq

ZERO, ONE, HALF = mpq(0), mpq(1), mpq(1, 2)
SHORT = 8  # a form with more variables gets a name

Ends = Sequence[mpq] | Mapping[int, mpq]
Result = TypeVar("Result")
Task = Generator[Any, None, Result]


class Box(NamedTuple):
    lower: tuple[mpq, ...]
    upper: tuple[mpq, ...]

    def holds(self, point: Sequence[mpq]) -> bool:
        return all(a <= x <= b for a, x, b in zip(self.lower, point, self.upper, strict=True))


class Form(NamedTuple):
    """A constant plus nonzero multiples of variables, the oldest first."""

    constant: mpq
    variables: tuple[int, ...] = ()
    weights: tuple[mpq, ...] = ()

    def __hash__(self) -> int:
        # Hashing a rational is slow. Equality still compares every weight.
        return hash((self.constant, self.variables, self.weights[:3]))

    def terms(self) -> Iterator[tuple[int, mpq]]:
        return zip(self.variables, self.weights)  # noqa: B905 - `strict` is slow on short forms

    def plus(self, other: "Form") -> "Form":
        longer, shorter = (self, other) if len(self.variables) > SHORT else (other, self)
        return combine(ZERO, ((ONE, longer), (ONE, shorter)))

    def minus(self, other: "Form") -> "Form":
        return combine(ZERO, ((ONE, self), (-ONE, other)))

    def shifted(self, amount: mpq) -> "Form":
        return Form(self.constant + amount, self.variables, self.weights) if amount else self

    def times(self, factor: mpq) -> "Form":
        """The factor must not be 0."""
        if factor == 1:
            return self
        if len(self.weights) <= SHORT:
            weights = tuple([w * factor for w in self.weights])
        else:
            # Weights that were one object stay one object, which keeps long forms small.
            keys = list(map(id, self.weights))
            products = {
                k: w * factor for k, w in dict(zip(keys, self.weights, strict=True)).items()
            }
            weights = tuple(map(products.__getitem__, keys))
        return Form(self.constant * factor, self.variables, weights)

    def interval(self, lower: Ends, upper: Ends) -> tuple[mpq, mpq]:
        if len(self.weights) > 4 * SHORT and self.weights[SHORT] is self.weights[SHORT + 1]:
            return self._interval_by_runs(lower, upper)
        lo = hi = self.constant
        for v, w in self.terms():
            if w > ZERO:
                lo += w * lower[v]
                hi += w * upper[v]
            else:
                lo += w * upper[v]
                hi += w * lower[v]
        return lo, hi

    def _interval_by_runs(self, lower: Ends, upper: Ends) -> tuple[mpq, mpq]:
        """The same interval, with one product for each run of equal weights."""
        lo, hi, start = self.constant, self.constant, 0
        for w, run in groupby(self.weights):
            variables = self.variables[start : start + len(list(run))]
            ends = [w * sum(filter(None, map(e.__getitem__, variables))) for e in (lower, upper)]
            lo, hi, start = lo + min(ends), hi + max(ends), start + len(variables)
        return lo, hi


NOTHING = Form(ZERO)


class Constraint(NamedTuple):
    """form ≤ 0, or form < 0 if it is strict."""

    form: Form
    strict: bool


Case = Sequence[Constraint]


def variable(v: int, weight: mpq = ONE, constant: mpq = ZERO) -> Form:
    return Form(constant, (v,), (weight,))


def from_terms(constant: mpq, terms: Mapping[int, mpq]) -> Form:
    variables = sorted([v for v, w in terms.items() if w])
    return Form(constant, tuple(variables), tuple(map(terms.__getitem__, variables)))


def combine(constant: mpq, parts: Iterable[tuple[mpq, Form]]) -> Form:
    """constant + Σ factor·form."""
    terms: dict[int, mpq] = {}
    for factor, form in parts:
        if form.constant:
            constant += factor * form.constant
        if factor is ONE and not terms:
            terms.update(form.terms())
            continue
        for v, w in form.terms():
            product = w if factor is ONE else factor if w == ONE else factor * w
            terms[v] = terms[v] + product if v in terms else product
    return from_terms(constant, terms)


def unwind(task: Task[Result]) -> Result:
    """Recursion without Python's stack: a task yields each task that must finish before it."""
    stack: list[Task[Any]] = [task]
    while True:
        try:
            stack.append(next(stack[-1]))
        except StopIteration as finished:
            stack.pop()
            if not stack:
                result: Result = finished.value
                return result
