"""A form while it is rewritten, and the changes that it takes."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Iterable

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, negated
from relucert.presolve.node_view import NodeView

# A longer form gets a name, or running sums would grow quadratically.
SHORT_FORM = 8
#: Past this length, a form is searched as an array.
MANY_TERMS = 100
MOST_TERMS_TO_OPEN = 20_000

#: A step, the variable that it replaces, and the constant and the terms that take its place.
Change = tuple[Step, int, mpq, Iterable[tuple[int, mpq]]]


class Draft:
    """A form that changes in place, with the changes so far."""

    __slots__ = ("changes", "constant", "start", "terms")

    def __init__(self, form: Form) -> None:
        self.constant, self.terms = form.constant, dict(zip(form.variables, form.weights))
        self.changes: list[Change] = []
        self.start = form

    @property
    def form(self) -> Form:
        return Form.from_terms(self.constant, self.terms) if self.changes else self.start

    @property
    def steps(self) -> list[Step]:
        return [change[0] for change in self.changes]

    def become(self, form: Form, steps: Iterable[Step]) -> None:
        """The form that these steps make of it."""
        self.constant = form.constant
        self.terms.clear()
        self.terms.update(form.terms())
        self.changes += [(step, -1, ZERO, ()) for step in steps]

    def apply(self, *changes: Change) -> None:
        terms = self.terms
        self.changes += changes
        for _, variable, constant, replacement in changes:
            if (factor := terms.pop(variable, None)) is None:
                continue
            if constant:
                self.constant += factor * constant
            for other, weight in replacement:
                term = weight if factor is ONE else factor if weight is ONE else factor * weight
                if other not in terms:
                    terms[other] = term
                elif total := terms.pop(other) + term:
                    terms[other] = total


def substitution(step: Step, node: int, new: int, weight: mpq, moved: Form) -> Change:
    """The node is weight·new − moved."""
    terms = (new, weight), *zip(moved.variables, map(negated, moved.weights))
    return step, node, -moved.constant, terms


def renaming(nodes: NodeView, name: int, moved: Form, unit: int = -1) -> Change:
    """A lift of a sum, which leaves it some terms. The one at this place gets the weight ±1."""
    side = nodes.side(name) + moved
    lead = abs(side.weights[unit])
    step = "lift", name, moved.spelled(), str(ONE / lead), (), ()
    return substitution(step, name, nodes.sum(side.scaled(ONE / lead)), lead, moved)


def opening(nodes: NodeView, name: int) -> Change:
    side = nodes.side(name)
    return ("open", name), name, side.constant, list(side.terms())
