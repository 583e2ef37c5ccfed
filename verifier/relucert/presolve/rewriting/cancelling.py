"""Which terms of a form cancel inside one of its nodes, and so belong there."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Iterable

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO, negated
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.node_view import NodeView

FEW_TERMS = 3
_LONGEST_GAP_TO_LIFT, _SIMPLE_RATIO = 64, 100


def is_simple(ratio: mpq) -> bool:
    return bool(ratio.numerator * ratio.denominator <= _SIMPLE_RATIO)


def cancelling(nodes: NodeView, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
    """Trained weights cancel in part, by chance. A lift would copy the node for each row."""
    if not _may_cancel(nodes, node, terms):
        return _both_sides(nodes, node, terms)
    moved, is_meant = {}, len(terms) <= FEW_TERMS
    kinked, relus, inside = nodes.kinked, nodes.relus, []
    for variable, weight in _kinked_terms(nodes, node):
        if variable in terms:
            inside.append((variable, weight))
        elif variable in kinked and (variable not in relus or _is_curve(nodes, node, variable)):
            inside += [(v, weight * w) for v, w in _kinked_terms(nodes, variable) if v in terms]
    for variable, slope in inside:
        if (share := terms[variable] / terms[node]) == (opposite := negated(slope)):
            moved[variable], is_meant = opposite, True
        elif share * slope < ZERO:
            moved[variable] = share if abs(share) < abs(slope) else opposite
            # Several minima in one sum may have the same first side.
            is_meant |= (share / slope).denominator == 1 and not nodes.is_bend(node)
    if moved and not is_meant and len(terms) - 1 <= SHORT_FORM:
        # Nodes that share a form cancel the same simple part of all its terms.
        ratio, *others = {terms[variable] / terms[node] / slope for variable, slope in inside}
        is_meant = not others and is_simple(-ratio)
    return moved if is_meant else {}


def covered(nodes: NodeView, node: int, terms: dict[int, mpq]) -> Form | None:
    if not (factor := terms.get(node)) or not nodes.may_read(node, terms):
        return None
    if nodes.is_bend(node):
        return None
    inside = _kinked_terms(nodes, node)
    moved = {v: -w for v, w in inside if v in terms and terms[v] / (factor * w) <= -ONE}
    return Form.from_terms(ZERO, moved) if moved else None


def is_choice(nodes: NodeView, node: int, terms: dict[int, mpq]) -> bool:
    """Whether the form has exactly one of two sides that the node chooses between."""
    if node not in terms or not _may_cancel(nodes, node, terms):
        return False
    if not 1 < len(nodes[node][2].weights) <= SHORT_FORM:
        return False
    inside, factor = list(_kinked_terms(nodes, node)), terms[node]
    if not (ended := {v for v, w in inside if v in terms and terms[v] == -factor * w}):
        return False
    signs_left = {w > ZERO for v, w in inside if v not in ended}
    return len(signs_left) < len({w > ZERO for _, w in inside})


def rival(
    nodes: NodeView, node: int, moved: dict[int, mpq], terms: dict[int, mpq]
) -> dict[int, mpq]:
    """Another ReLU that cancels a term which this node uses up, so that it must move too.

    That makes one maximum of d + relu(a − d) + relu(b − d).
    """
    relus, side, factor = nodes.relus, nodes.side, terms[node]
    spent = [v for v, share in moved.items() if share * factor == terms[v]]
    for other, weight in terms.items():
        is_alike = other < node and other in relus and weight * factor > ZERO
        if is_alike and any(weight * side(other).weight(v) == -terms[v] for v in spent):
            return {other: weight / factor} | moved
    return {}


def shared_side(nodes: NodeView, node: int, rest: Form) -> Form | None:
    """In node + rest, minus a side of the maximum, if that is one term and the rest cancels it."""
    if not nodes.is_plain_maximum(node):
        return None
    for side in nodes[node][:2]:
        if len(side.weights) == 1 and rest.weight(side.variables[0]) == -side.weights[0]:
            return -side
    return None


def _may_cancel(nodes: NodeView, node: int, terms: dict[int, mpq]) -> bool:
    return node in nodes.kinked and nodes.may_read(node, terms)


def _both_sides(nodes: NodeView, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
    """a + b − max(a, b) is min(a, b). One side alone is only compared with the node."""
    if len(terms) < 3 or node in nodes.sums or not nodes.may_read(node, terms):
        return {}
    first, second, _ = nodes[node]
    if len(first.weights) + len(second.weights) >= len(terms):
        return {}
    moved = dict((-(first + second)).terms())
    return moved if all(terms.get(v) == terms[node] * w for v, w in moved.items()) else {}


def _is_curve(nodes: NodeView, node: int, inner: int) -> bool:
    """Whether both are bends, as those of a clip are."""
    return nodes.is_bend(node) and nodes.is_bend(inner)


def _kinked_terms(nodes: NodeView, node: int) -> Iterable[tuple[int, mpq]]:
    if node in nodes.kinked:
        first, second, gap = nodes[node]
        if len(gap.weights) <= _LONGEST_GAP_TO_LIFT:
            return zip((*first.variables, *second.variables), first.weights + second.weights)
    return ()
