"""Many short forms side by side, and the table that gives each a number."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Indices, ValueTable
from relucert.presolve.bulk.arrays import groups, spans
from relucert.presolve.bulk.interning import Interner
from relucert.presolve.bulk.numbers import Numbers

MOST_TERMS = 31
#: In place of the number of a form that the table does not hold. The form 0 has the number 0.
ABSENT = -1
_WEIGHT = 2**32 - 1


class UnsuitedError(Exception):
    """This layer is left to be flattened row by row."""


class Forms(NamedTuple):
    """A row for each form. Terms are in any order, and those with the weight 0 are padding."""

    constant: Numbers
    variables: Any
    weights: Numbers

    @classmethod
    def added(cls, constant: Numbers, variables: Any, weights: Numbers) -> "Forms":
        """From terms that may repeat a variable."""
        order = np.arange(len(variables))[:, None], np.argsort(variables, axis=1)
        variables, index = variables[order], weights.index[order]
        values = np.append(weights.values, [ZERO])
        for j in np.flatnonzero((variables[:, 1:] == variables[:, :-1]).any(axis=0)).tolist():
            rows = np.flatnonzero(variables[:, j] == variables[:, j + 1])
            total = Numbers.among(values, index[rows, j]) + Numbers.among(
                values, index[rows, j + 1]
            )
            index[rows, j], index[rows, j + 1] = len(weights.values), len(values) + total.index
            values = np.append(values, total.values)
        return cls(constant, variables, Numbers.among(values, index))

    def plus(self, other: "Forms") -> "Forms":
        own, more = self.weights, other.weights
        index = np.hstack([own.index, more.index + len(own.values)])
        weights = Numbers(np.append(own.values, more.values), index)
        variables = np.hstack([self.variables, other.variables])
        return self.added(self.constant + other.constant, variables, weights)

    def at(self, rows: Indices) -> "Forms":
        return Forms(self.constant[rows], self.variables[rows], self.weights[rows])

    def scaled(self, factor: Numbers, constant: Numbers) -> "Forms":
        """The terms times the factor, with a new constant."""
        return Forms(constant, self.variables, self.weights * factor.reshaped(-1, 1))

    def lead(self, order: Any) -> Numbers:
        """The weight of the term that is last in this order, or 1 without any."""
        if not order.size:
            return self.constant.replaced(np.True_, ONE)
        order = np.where(self.weights.signs, order, -1)
        lead = self.weights[np.arange(len(order)), order.argmax(axis=1)]
        return lead.replaced(lead.signs == 0, ONE)


class FormTable:
    """Each is a row of words: the constant's code, and a variable with its weight's code."""

    def __init__(self, values: ValueTable) -> None:
        self.values, self.rows = values, Interner()
        self.numbers_of([NOTHING])

    def numbers(self, forms: Forms, *, adds: bool = True) -> Indices:
        constants, weights = forms.constant.codes(self.values), forms.weights.codes(self.values)
        return self.coded(constants, forms.variables, weights, adds=adds)

    def coded(self, constants: Any, variables: Any, weights: Any, *, adds: bool = True) -> Indices:
        terms = np.sort(np.where(weights, variables.astype(np.int64) << 32 | weights, 0), axis=1)
        if terms[:, :-MOST_TERMS].any():
            raise UnsuitedError
        return self.rows.numbers(np.column_stack([constants, terms]), adds=adds)

    def numbers_of(self, forms: Sequence[Form]) -> Indices:
        found, codes = np.full(len(forms), ABSENT), self.values.codes
        for group in groups(np.array([len(form.weights) for form in forms])):
            own, shape = list(map(forms.__getitem__, group.tolist())), (len(group), -1)
            if len(own[0].weights) <= MOST_TERMS:
                variables = np.fromiter(chain.from_iterable(f.variables for f in own), np.int64)
                weights = codes(chain.from_iterable(form.weights for form in own))
                constants = codes(form.constant for form in own)
                found[group] = self.coded(
                    constants, variables.reshape(shape), weights.reshape(shape)
                )
        return found

    def find(self, form: Form) -> int:
        if len(form.weights) > MOST_TERMS or form.is_zero:
            return 0 if form.is_zero else ABSENT
        code = self.values.code
        words = [code(form.constant), *[v << 32 | code(weight) for v, weight in form.terms()]]
        return self.rows.numbers(np.array([words]), adds=False).item()

    def lengths(self, numbers: Any) -> Any:
        if (numbers == ABSENT).any():
            raise UnsuitedError
        return self.rows.lengths(numbers) - 1

    def last_terms(self, numbers: Any) -> Any:
        """Of each form, or else its constant."""
        return self.rows.words[self.rows.starts[numbers + 1] - 1]

    def newest(self, numbers: Any) -> Any:
        """The highest variable of each form, or 0."""
        return self.last_terms(numbers) >> 32

    def codes(self, numbers: Any) -> tuple[Any, Any, Any]:
        """The constants, variables and weights. Terms rise, and padding follows them."""
        rows = self.rows.rows(numbers)
        return rows[:, 0], rows[:, 1:] >> 32, rows[:, 1:] & _WEIGHT

    def terms(self, numbers: Any) -> tuple[Any, Any, Any]:
        """The same with no padding, and the terms of one form after those of the other."""
        starts, words = self.rows.starts[numbers], self.rows.words
        terms = words[spans(starts + 1, self.lengths(numbers))]
        return words[starts], terms >> 32, terms & _WEIGHT

    def forms(self, numbers: Any) -> Forms:
        constants, variables, weights = self.codes(numbers)
        values = self.values.values
        return Forms(Numbers.among(values, constants), variables, Numbers.among(values, weights))

    def form(self, number: int) -> Form:
        if not number:
            return NOTHING
        starts, values = self.rows.starts, self.values.values
        constant, *terms = self.rows.words[starts.item(number) : starts.item(number + 1)].tolist()
        if len(terms) == 1 and not constant:
            return Form.of(terms[0] >> 32, values[terms[0] & _WEIGHT])
        weights = tuple([values[term & _WEIGHT] for term in terms])
        return Form(values[constant], tuple([term >> 32 for term in terms]), weights)
