"""A layer that is one round of a loop: many rows hold one value each against the same state.

The state gets a name, so that the step `leader` can follow it from round to round.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from relucert.model.form import Form
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.nodes import Nodes

#: With fewer values, a ball has few paths to branch on.
LEAST_VALUES = 4
# A sum of ReLUs may be named, clipped and named again before it moves the state.
_MOST_NODES_BETWEEN = 8


def states_in(nodes: Nodes, sums: Iterable[Form]) -> set[Sequence[int]]:
    """The variables of each state of several terms. A value is older than all of them."""
    values = defaultdict[Sequence[int], set[int]](set)
    for terms in sums:
        if 2 < len(terms.weights) <= SHORT_FORM:
            values[terms.variables[1:]].add(terms.variables[0])
    shared = ((state, own) for state, own in values.items() if len(own) >= LEAST_VALUES)
    return {state for state, own in shared if _comes_from(nodes, state[-1], own)}


def _comes_from(nodes: Nodes, node: int, values: set[int]) -> bool:
    """Whether it is made of a sum of ReLUs of these values, as an earlier round leaves one."""
    for _ in range(_MOST_NODES_BETWEEN):
        if node <= max(values) or not nodes.is_node(node):
            return False
        read = max(nodes[node][:2], key=lambda side: len(side.weights)).variables
        if len(read) >= LEAST_VALUES and nodes.relus.issuperset(read[1:]):
            return any(values.intersection(nodes.side(v).variables[:1]) for v in read[1:])
        node = max(read, default=0)
    return False
