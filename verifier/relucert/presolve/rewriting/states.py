"""In a round of a loop, all rows take the state's own steps, and so read one variable for it."""

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE
from relucert.presolve.drafts import Draft, renaming
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.groups import Groups
from relucert.presolve.rewriting.names import Names


class States:
    """Those of one layer."""

    def __init__(self, nodes: NodeView, names: Names, groups: Groups) -> None:
        self._nodes, self._names, self._groups = nodes, names, groups
        #: By a state's key, its rewrites with the variables that they touch, and then its name.
        self._drafts: dict[object, tuple[Draft, set[int]]] = {}
        self._named: dict[object, tuple[Form, list[Step]]] = {}

    def rewritten(self, form: Form, state_terms: int) -> tuple[Form, list[Step]]:
        """The state is the form's last terms. Any other is the row's value."""
        value, state = form.parted(range(len(form.weights) - state_terms))
        if (key := state.key) not in self._drafts:
            (draft := Draft(state)).apply(*self._groups.changes(((ONE,), (state,))))
            self._drafts[key] = draft, {*draft.terms, *(change[1] for change in draft.changes)}
        draft, touched = self._drafts[key]
        if len(draft.terms) < 2 or not touched.isdisjoint(value.variables):
            (own := Draft(form)).apply(*draft.changes)
            return own.form, own.steps
        if key not in self._named:
            # It takes the earlier state's scale, or scales would multiply from round to round.
            self._named[key] = self._with_a_name(draft.form, NOTHING, unit=0)
        named, scaling = self._named[key]
        return value + named, [*draft.steps, ("name", list(value.variables)), *scaling]

    def named_value(self, form: Form, shift: mpq) -> tuple[Form, list[Step]]:
        """However short it is. The name holds the constant, since two values may be multiples."""
        named, steps = self._with_a_name(form, Form(shift), unit=-1)
        return named, [("name", []), *steps]

    def _with_a_name(self, form: Form, moved: Form, unit: int) -> tuple[Form, list[Step]]:
        """With the steps that follow `name`, which differs from row to row."""
        draft = Draft(self._names.with_a_name(*form.parted([]), []))
        draft.apply(renaming(self._nodes, draft.start.variables[0], moved, unit))
        return draft.form, draft.steps
