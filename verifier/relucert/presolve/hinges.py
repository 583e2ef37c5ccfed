"""Which way each ReLU of one variable should face in a long sum, whichever way it was spelled.

relu(z) is z + relu(−z). Intervals are tight if the terms of a variable do not cancel each other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import compress

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.node_view import NodeView

# A sum is mostly spelled alike throughout, so a few of its ReLUs show whether any faces wrong.
_SAMPLED = 3


def turns(
    nodes: NodeView, terms: dict[int, mpq], compares: Callable[[], bool]
) -> Iterator[tuple[int, Form]]:
    """ReLUs with the terms to move into them. Each may be done before the next is taken."""
    hinges, variables = nodes.hinges_among(terms)
    sample = dict.fromkeys(variables[-_SAMPLED:])
    sampled = (
        _turns_on(nodes, terms, v, [*compress(hinges, map(v.__eq__, variables))]) for v in sample
    )
    if (terms.keys().isdisjoint(variables) and not any(sampled)) or compares():
        return
    by_variable = defaultdict[int, list[int]](list)
    for hinge, variable in zip(hinges, variables, strict=True):
        by_variable[variable].append(hinge)
    for variable in sorted(by_variable, reverse=True):
        own = [hinge for hinge in by_variable[variable] if hinge in terms]
        yield from _turns_on(nodes, terms, variable, own)


def _turns_on(
    nodes: NodeView, terms: dict[int, mpq], variable: int, hinges: list[int]
) -> list[tuple[int, Form]]:
    slope = terms.get(variable, ZERO)
    if len(hinges) + bool(slope) < 2:
        return []
    sides = {hinge: nodes.side(hinge) for hinge in hinges}
    falling = [hinge for hinge in hinges if sides[hinge].weights[0] < ZERO]
    if len({terms[hinge] > ZERO for hinge in hinges}) > 1:
        # Steps become clips, once all face one way.
        is_mixed = len(falling) < len(hinges) and (slope or len(hinges) > 2)
        return [(h, Form.of(variable, -sides[h].weights[0])) for h in falling if is_mixed]
    # A convex curve falls up to its lowest point, and a concave one rises up to its highest.
    slope += sum(terms[hinge] * sides[hinge].weights[0] for hinge in falling)
    found = []
    for _, hinge in sorted((-side.constant / side.weights[0], h) for h, side in sides.items()):
        own = sides[hinge].weights[0]
        left = min(max(slope / terms[hinge], -abs(own)), ZERO)
        slope -= terms[hinge] * left
        if moved := left - min(own, ZERO):
            found.append((hinge, Form.of(variable, moved)))
    return found
