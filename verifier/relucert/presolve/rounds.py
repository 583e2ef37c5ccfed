"""A layer that is one round of a loop: many rows hold one value each against the same state.

The state and the values get names, so that the step `leader` can follow them from round to round.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from relucert.model.form import Form
from relucert.model.rationals import ZERO, ratios
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.nodes import Nodes

#: With fewer values, a ball has few paths to branch on.
LEAST_VALUES = 4
# A sum of ReLUs may be named, clipped and named again before it moves the state.
_MOST_NODES_BETWEEN = 8


class UnnamedValuesError(Exception):
    """Some values are short sums of inputs. Flattening must start again, and name them."""

    def __init__(self, keys: frozenset[object]) -> None:
        self.keys = keys


class Rounds:
    def __init__(self, nodes: Nodes, values: frozenset[object] | None) -> None:
        """Given the keys of the values to name, or None if flattening may still ask for them."""
        self._nodes, self._values = nodes, values
        #: The variables of each state in this layer. A value is older than all of them.
        self._states: set[Sequence[int]] = set()

    def start_layer(self, sums: Iterable[Form]) -> bool:
        """Whether these sums show a round."""
        nodes, rows = self._nodes, defaultdict[Sequence[int], list[Form]](list)
        for terms in sums:
            if 1 < len(terms.weights) < 2 * SHORT_FORM:
                rows[terms.variables[_value_terms(nodes, terms) :]].append(terms)
        self._states = {state for state, own in rows.items() if self._is_a_state(state, own)}
        return bool(self._states)

    def state_terms(self, terms: Form) -> int:
        """A row may have a value beside the state, or only carry the state."""
        if not self._states or len(terms.weights) > SHORT_FORM:
            return 0
        both = terms.variables, terms.variables[1:]
        return max(len(own) * (own in self._states) for own in both)

    def is_a_value(self, terms: Form) -> bool:
        return terms.key in self._values if self._values else False

    def _is_a_state(self, variables: Sequence[int], sums: list[Form]) -> bool:
        nodes = self._nodes
        if len(sums) < LEAST_VALUES or not 0 < len(variables) < SHORT_FORM:
            return False
        if not (earlier := _earlier_round(nodes, variables[-1])):
            return False
        values = frozenset[object](_value(nodes, terms).key for terms in sums)
        if len(values) < LEAST_VALUES or _value(nodes, earlier).key not in values:
            return False
        if self._values is None and any(_value_terms(nodes, terms) > 1 for terms in sums):
            raise UnnamedValuesError(values)
        return True


def _value_terms(nodes: Nodes, form: Form) -> int:
    """Its inputs, or else its oldest variable."""
    return max(bisect_left(form.variables, nodes.inputs), 1)


def _value(nodes: Nodes, form: Form) -> Form:
    count = _value_terms(nodes, form)
    return Form(ZERO, form.variables[:count], ratios(form.weights[:count]))


def _earlier_round(nodes: Nodes, node: int) -> Form | None:
    """If the node is made of a sum of ReLUs, as a round leaves one, the side of one of them."""
    for _ in range(_MOST_NODES_BETWEEN):
        if not nodes.is_node(node):
            break
        read = max(nodes[node][:2], key=lambda side: len(side.weights)).variables
        if len(read) >= LEAST_VALUES:
            is_round = nodes.relus.issuperset(read) and not nodes.side(read[-1]).is_long
            return nodes.side(read[-1]) if is_round else None
        node = max(read, default=0)
    return None
