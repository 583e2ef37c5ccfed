"""The neurons' forms, each under one number, so that a layer's values are an array."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE
from relucert.model.values import ValueTable


class _Forms(dict[int, Form]):
    """Those that a wide layer reserved are only made when they are read."""

    load: Callable[[int], Form]

    def __missing__(self, signal: int) -> Form:
        form = self[signal] = self.load(signal)
        return form


class Signals:
    """A signal is the number of a form. Weights and biases are codes in `table`."""

    def __init__(self, values: Sequence[mpq]) -> None:
        self.forms = _Forms({0: NOTHING})
        self._numbers: dict[object, int] = {NOTHING.key: 0}
        #: For each form, the variable that it is a multiple of or −1, the factor, and if that is 1.
        self.variables, self.is_bare = array("i", [-1]), array("b", [False])
        self.leads = [ONE]
        self.has_one_term = array("b", [True])
        self.table = ValueTable(values)

    @property
    def count(self) -> int:
        return len(self.variables)

    def reserve(self, variables: Any, leads: list[mpq], is_bare: Any, has_one_term: Any) -> None:
        """The next numbers, for forms that `forms.load` gives."""
        self.variables.frombytes(variables.astype("i").tobytes())
        self.leads += leads
        self.has_one_term.frombytes(has_one_term.tobytes())
        self.is_bare.frombytes(is_bare.tobytes())

    def number(self, form: Form) -> int:
        number = self._numbers.setdefault(form.key, len(self.variables))
        if number == len(self.variables):
            self.forms[number] = form
            is_multiple = len(form.weights) == 1 and not form.constant
            self.variables.append(form.variables[0] if is_multiple else -1)
            self.leads.append(form.weights[0] if is_multiple else ONE)
            self.has_one_term.append(len(form.weights) <= 1)
            self.is_bare.append(is_multiple and form.weights[0] == ONE)
        return number
