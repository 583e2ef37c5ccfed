"""Sparse affine forms over numbered variables."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, groupby, islice
from operator import mul
from typing import Any, NamedTuple

from gmpy2 import mpq

from relucert.model.rationals import MINUS_ONE, ONE, ZERO, negated

Interval = tuple[mpq, mpq]
Assignment = Mapping[int, mpq]
Lookup = Sequence[mpq] | Mapping[int, mpq]

# From this length on, a form is packed, and equal weights share their arithmetic.
_LONG = 32
_FEW_RUNS = 4
# A bare variable is by far the commonest form, and is known by this very tuple.
_UNIT_WEIGHT = (ONE,)


class _PackedVariables(array):  # type: ignore[type-arg]
    """Four bytes for each variable, where a tuple that crossed a pipe would take forty."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.tobytes())


class Form:
    """constant + Σ weights[k]·variables[k]. Variables rise, and no weight is zero.

    A form never changes. It hashes by identity, which is quick; `key` compares by value.
    """

    __slots__ = ("constant", "variables", "weights")

    def __init__(
        self, constant: mpq, variables: Sequence[int] = (), weights: tuple[mpq, ...] = ()
    ) -> None:
        self.constant = constant
        self.variables = variables
        self.weights = weights

    def __reduce__(self) -> tuple[Any, ...]:
        return Form, self.key

    def __repr__(self) -> str:
        return " + ".join([str(self.constant), *(f"{w}·v{v}" for v, w in self.terms())])

    @classmethod
    def of(cls, variable: int, weight: mpq = ONE) -> "Form":
        return cls(ZERO, (variable,), _UNIT_WEIGHT if weight == ONE else (weight,))

    @classmethod
    def from_terms(cls, constant: mpq, terms: Mapping[int, mpq]) -> "Form":
        if len(terms) == 1 and all(weights := tuple(terms.values())):
            return cls(constant, tuple(terms), _UNIT_WEIGHT if weights[0] is ONE else weights)
        variables = sorted(terms)
        weights = tuple(map(terms.__getitem__, variables))
        if not all(weights):
            variables, weights = list(compress(variables, weights)), tuple(filter(None, weights))
        if len(variables) < _LONG:
            return cls(constant, tuple(variables), weights)
        return cls(constant, _PackedVariables("i", variables), weights)

    @classmethod
    def packed(cls, constant: mpq, variables: Any, weights: tuple[mpq, ...]) -> "Form":
        """From an array of rising 32-bit variables."""
        if len(weights) < _LONG:
            return cls(constant, tuple(variables.tolist()), weights)
        return cls(constant, _PackedVariables("i", variables.tobytes()), weights)

    @classmethod
    def combine(cls, parts: Iterable[tuple[mpq, "Form"]], constant: mpq = ZERO) -> "Form":
        """constant + Σ factor·form."""
        terms: dict[int, mpq] = {}
        for factor, form in parts:
            if form.weights is _UNIT_WEIGHT and form.constant is ZERO:
                variable = form.variables[0]
                terms[variable] = terms[variable] + factor if variable in terms else factor
                continue
            if form.constant:
                constant = constant + factor * form.constant
            for variable, weight in zip(form.variables, form.weights):
                term = factor if weight is ONE else weight if factor is ONE else factor * weight
                terms[variable] = terms[variable] + term if variable in terms else term
        return cls.from_terms(constant, terms)

    @property
    def key(self) -> tuple[mpq, Sequence[int], tuple[mpq, ...]]:
        return self.constant, self.variables, self.weights

    @property
    def is_zero(self) -> bool:
        return not self.weights and self.constant == ZERO

    @property
    def is_long(self) -> bool:
        return len(self.weights) >= _LONG

    def spelled(self) -> list[object]:
        """As a certificate writes it."""
        parts: list[object] = [str(self.constant)]
        for variable, weight in zip(self.variables, self.weights):
            parts += variable, "1" if weight is ONE else str(weight)
        return parts

    def parted(self, places: Sequence[int]) -> tuple["Form", "Form"]:
        """The constant with the terms at these rising places, and the other terms."""
        variables, weights = array("i", self.variables), list(self.weights)
        taken = {variables.pop(place): weights.pop(place) for place in reversed(places)}
        return Form.from_terms(self.constant, taken), Form.packed(ZERO, variables, tuple(weights))

    def terms(self) -> Iterator[tuple[int, mpq]]:
        return zip(self.variables, self.weights)

    def weight(self, variable: int) -> mpq:
        at = bisect_left(self.variables, variable)
        return self.weights[at] if variable in self.variables[at : at + 1] else ZERO

    def runs(self) -> Iterator[tuple[mpq, Sequence[int]]]:
        """The terms, with neighbours of equal weight taken together."""
        start = 0
        for weight, run in groupby(self.weights):
            end = start + len(list(run))
            yield weight, self.variables[start:end]
            start = end

    def few_runs(self) -> list[tuple[mpq, Sequence[int]]]:
        """The runs, or none if they are many."""
        runs = list(islice(self.runs(), _FEW_RUNS + 1))
        return runs if len(runs) <= _FEW_RUNS else []

    def scaled(self, factor: mpq, shift: mpq = ZERO) -> "Form":
        """factor·self + shift, for a factor other than zero."""
        weights = self.weights
        if factor == ONE:
            constant = self.constant + shift if self.constant else shift
            return Form(constant, self.variables, weights) if shift else self
        if len(weights) == 1:
            # An old rational keeps its hash, which is slow to find.
            weights = (factor if weights[0] is ONE else weights[0] * factor,)
        elif len(weights) < _LONG or not _has_repeats(weights):
            weights = tuple([weight * factor for weight in weights])
        elif runs := self.few_runs():
            weights = sum(((weight * factor,) * len(part) for weight, part in runs), ())
        else:
            products = {weight: _product(weight, factor) for weight in set(weights)}
            weights = tuple(map(products.__getitem__, weights))
        constant = self.constant * factor + shift if self.constant else shift
        return Form(constant, self.variables, weights)

    def __rmul__(self, factor: mpq) -> "Form":
        return self.scaled(factor) if factor else NOTHING

    def __neg__(self) -> "Form":
        if len(self.weights) >= _LONG:
            return self.scaled(MINUS_ONE)
        constant = -self.constant if self.constant else ZERO
        return Form(constant, self.variables, tuple(map(negated, self.weights)))

    def __add__(self, other: "Form") -> "Form":
        short, long = (self, other) if len(self.weights) < len(other.weights) else (other, self)
        if not short.weights:
            return long.scaled(ONE, short.constant) if short.constant else long
        if len(short.weights) == 1 and len(long.weights) > _LONG:
            return long._with_term(short.variables[0], short.weights[0], short.constant)
        terms = dict(zip(long.variables, long.weights))
        for variable, weight in zip(short.variables, short.weights):
            terms[variable] = terms[variable] + weight if variable in terms else weight
        return Form.from_terms(self.constant + other.constant, terms)

    def _with_term(self, variable: int, weight: mpq, shift: mpq) -> "Form":
        """For a long form: two copies of memory, where a merge would touch every term."""
        variables, weights = _PackedVariables("i", self.variables), list(self.weights)
        at = bisect_left(variables, variable)
        if at < len(variables) and variables[at] == variable:
            weight = weight + weights.pop(at)
            del variables[at]
        if weight:
            variables.insert(at, variable)
            weights.insert(at, weight)
        return Form(self.constant + shift, variables, tuple(weights))

    def __sub__(self, other: "Form") -> "Form":
        return self + -other

    def value(self, values: Lookup) -> mpq:
        return sum((weight * values[variable] for variable, weight in self.terms()), self.constant)

    def interval(self, lower: Lookup, upper: Lookup) -> Interval:
        """The least and the greatest value while each variable stays within its bounds."""
        low = high = self.constant
        for variable, weight in zip(self.variables, self.weights):
            least, most = lower[variable], upper[variable]
            if weight is ONE:
                low, high = low + least, high + most
                continue
            if weight < ZERO:
                least, most = most, least
            if least:
                low = low + weight * least
            if most:
                high = high + weight * most
        return low, high


def _has_repeats(weights: tuple[mpq, ...]) -> bool:
    """By a sample. Only a very long form is worth the hashes of new rationals."""
    sample = weights[:_LONG]
    return len(set(sample if len(weights) > 3 * _LONG else map(id, sample))) <= 3 * _LONG // 4


_product = lru_cache(4096)(mul)
NOTHING = Form(ZERO)


class Inequality(NamedTuple):
    """form ≤ 0, or form < 0 when strict."""

    form: Form
    strict: bool = False

    def admits(self, value: mpq) -> bool:
        return bool(value < 0 if self.strict else value <= 0)


Conjunction = tuple[Inequality, ...]


def maximum_interval(
    first: Form, second: Form, ranges: tuple[Interval, Interval], lower: Lookup, upper: Lookup
) -> Interval:
    """The interval of max(first, second), given the two sides' own intervals."""
    low = max(ranges[0][0], ranges[1][0])
    # max(A, B) ≥ (A + B)/2 gives |z| ≥ 0. It helps only if the sides share a variable.
    if first.weights and not set(first.variables).isdisjoint(second.variables):
        low = max(low, (first + second).interval(lower, upper)[0] / 2)
    return low, max(ranges[0][1], ranges[1][1])
