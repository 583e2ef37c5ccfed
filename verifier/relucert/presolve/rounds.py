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


def states_in(nodes: Nodes, sums: Iterable[Form], may_start_again: bool) -> set[Sequence[int]]:
    """The variables of each state. A value is older than all of them."""
    rows, states = defaultdict[Sequence[int], list[Form]](list), set[Sequence[int]]()
    for terms in sums:
        if 1 < len(terms.weights) < 2 * SHORT_FORM:
            rows[terms.variables[_value_terms(nodes, terms) :]].append(terms)
    for state, own in rows.items():
        is_shared = len(own) >= LEAST_VALUES and 0 < len(state) < SHORT_FORM
        if is_shared and (earlier := _earlier_round(nodes, state[-1])):
            values = {_value(nodes, terms).key for terms in own}
            if len(values) >= LEAST_VALUES and _value(nodes, earlier).key in values:
                if may_start_again and any(_value_terms(nodes, terms) > 1 for terms in own):
                    raise UnnamedValuesError(frozenset(values))
                states.add(state)
    return states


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
