"""The nodes that the outputs reach, with their forms in the arrays of a `Graph`."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import watched
from relucert.model.form import NOTHING, Form
from relucert.model.values import Codes, Indices, ValueTable
from relucert.presolve.node_view import Node
from relucert.presolve.nodes import Nodes

NO_FORM = -1
_MANY_TERMS = 64


class Columns(NamedTuple):
    starts: Indices
    variables: Codes
    weight_starts: Indices
    weights: Codes
    constants: Codes

    def before(self, other: "Columns") -> "Columns":
        shifted = other._replace(
            starts=other.starts[1:] + len(self.variables),
            weight_starts=other.weight_starts + len(self.weights),
        )
        return Columns._make(np.append(self[k], shifted[k]) for k in range(len(self)))


def reached_by(nodes: Nodes, outputs: Sequence[Form]) -> Indices:
    marks = bytearray(len(nodes.nodes))
    view = np.frombuffer(marks, dtype=np.uint8)
    view[[*range(nodes.inputs), *(v for form in outputs for v in form.variables)]] = 1
    spans, variable = list(nodes.store.spans) if nodes.store else [], len(marks)
    while variable:
        if nodes.store and spans and spans[-1].stop == variable:
            nodes.store.mark_read(span := spans.pop(), view)
            variable = span.start
            continue
        variable -= 1
        for form in (marks[variable] and nodes.nodes[variable]) or ():
            if len(form.weights) > _MANY_TERMS:
                view[form.variables] = 1
            else:
                for read in form.variables:
                    marks[read] = 1
    return np.flatnonzero(view)


def listed(nodes: Nodes, reached: Indices, numbers: ValueTable) -> tuple[Codes, Columns]:
    """For each variable the places of its three forms, and the forms. Form 0 is zero."""
    places, is_stored = np.empty((len(reached), 3), np.int32), np.zeros(len(nodes.nodes), bool)
    for span in nodes.store.spans if nodes.store else ():
        is_stored[span.start : span.stop] = True
    is_stored = is_stored[reached]
    forms, places[~is_stored] = _listed(map(nodes.nodes.__getitem__, reached[~is_stored].tolist()))
    columns = _columns(forms, numbers)
    if nodes.store and is_stored.any():
        from relucert.presolve.bulk.listing import listed_from

        places[is_stored], more = listed_from(nodes.store, reached[is_stored], len(forms), numbers)
        columns = columns.before(more)
    return places, columns


def _listed(nodes: Iterable[Node | None]) -> tuple[list[Form], Codes]:
    """The nodes' forms, and three places among them for each node."""
    forms, places = [NOTHING], array("i")

    def place(form: Form) -> int:
        if form.is_zero:
            return 0
        forms.append(form)
        return len(forms) - 1

    for node in watched(nodes):
        if node is None:
            places.fromlist([NO_FORM] * 3)
        elif node[0] is node[1]:
            places.fromlist([place(node[0])] * 2 + [NO_FORM])
        else:
            first, second, gap = node
            places.fromlist([place(first), place(second), place(gap) if _tells(*node) else NO_FORM])
    return forms, np.asarray(places).reshape(-1, 3)


def _columns(forms: list[Form], numbers: ValueTable) -> Columns:
    variables, weights, weight_starts = array("i"), array("i"), array("q")
    patterns: dict[tuple[mpq, ...], int] = {}
    for form in watched(forms):
        variables.extend(form.variables)
        weight_starts.append(start := patterns.setdefault(form.weights, len(weights)))
        if start == len(weights):
            own = form.weights
            weights.extend(numbers.codes(own).tolist() if form.is_long else map(numbers.code, own))
    starts = np.cumsum([0, *(len(form.weights) for form in forms)], dtype=np.int64)
    constants = numbers.codes(form.constant for form in forms)
    return Columns(
        starts, np.asarray(variables), np.asarray(weight_starts), np.asarray(weights), constants
    )


def _tells(first: Form, second: Form, gap: Form) -> bool:
    """Whether the gap's interval says more than those of the sides."""
    if gap is second:
        return False
    read = sorted((*first.variables, *second.variables))
    return read != list(gap.variables)
