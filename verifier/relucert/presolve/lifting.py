"""Rewrites that recover |z| and max(a, b) from their ReLU spelling.

Intervals are tight on the result. On the raw spelling they widen at every level of a max tree.
"""

from bisect import bisect_left

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import Graph


def join_twins(graph: Graph, form: Form) -> Form:
    """relu(P) + relu(−P) = |P|, and relu(P) − relu(−P) = P."""
    twins = graph.twins
    if twins.keys().isdisjoint(form.variables):
        return form
    terms = dict(form.terms())
    joined = []
    for node, weight in form.terms():
        twin = twins.get(node)
        if twin is None or twin < node or abs(terms.get(twin, ZERO)) != abs(weight):
            continue
        argument = graph.node_sides(node)[1]
        joined.append((weight, graph.absolute(argument) if terms[twin] == weight else argument))
        del terms[node], terms[twin]
    if not joined:
        return form
    return Form.combine([(ONE, Form.from_terms(form.constant, terms)), *joined])


def lift(graph: Graph, form: Form, *, outer: bool = True) -> Form:
    """S + c·max(A, B) = c·max(A + S/c, B + S/c), where the terms S recur inside the node.

    Nodes are tried from the newest down, until one does not lift.
    """
    if len(form.weights) < 2:
        return form
    terms: dict[int, mpq] | None = None
    lifted = []
    for node in reversed(form.variables):
        if graph.sides[node] is None or (terms is not None and node not in terms):
            continue
        if not (graph.is_relu(node) or node in graph.absolutes):
            break
        if terms is None:
            terms = dict(form.terms())
        factor = terms[node]
        first, second = graph.node_sides(node)
        shared = _recurring(graph, terms, factor, second)
        if not shared:
            break
        del terms[node]
        moved = Form.from_terms(ZERO, {v: terms.pop(v) / factor for v in shared})
        first, second = first + moved, second + moved
        if outer:
            first = lift(graph, first, outer=False)
            second = lift(graph, second, outer=False)
        origin = node if outer and graph.is_relu(node) else None
        lifted.append((factor, graph.maximum(first, second, origin)))
    if terms is None or not lifted:
        return form
    return Form.combine([(ONE, Form.from_terms(form.constant, terms)), *lifted])


def _recurring(graph: Graph, terms: dict[int, mpq], factor: mpq, side: Form) -> set[int]:
    """Variables with the same weight, up to sign, in factor·side or inside one of its |·|."""
    places = [(factor, side)]
    for node in graph.absolutes.intersection(side.variables):
        places.append((factor * _weight(side, node), graph.node_sides(node)[1]))
    return {
        variable
        for scale, place in places
        for variable in terms.keys() & place.variables
        if abs(terms[variable]) == abs(scale * _weight(place, variable))
    }


def _weight(form: Form, variable: int) -> mpq:
    return form.weights[bisect_left(form.variables, variable)]
