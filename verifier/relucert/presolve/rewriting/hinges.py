"""Which way each bend of one variable should face in a sum, whichever way it was spelled.

relu(z) is z + relu(−z), and |z| is 2·relu(z) − z. Intervals are tight if the terms of a variable
do not cancel each other.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, islice
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import is_simple

_SAMPLED = 2


class Hinge(NamedTuple):
    """A node whose sides have just one variable."""

    kink: mpq
    node: int
    #: Its slopes on either side of the kink.
    left: mpq
    right: mpq

    @classmethod
    def of(cls, nodes: NodeView, node: int, variable: int) -> "Hinge":
        first, second, _ = nodes[node]
        one, other = first.weight(variable), second.weight(variable)
        return cls((first.constant - second.constant) / (other - one), node, *sorted((one, other)))


class Turns:
    def __init__(self, nodes: NodeView) -> None:
        self._nodes = nodes
        #: By the curve, which recurs from row to row.
        self._known: dict[object, list[tuple[int, Form]]] = {}

    def of(self, terms: dict[int, mpq], compares: Callable[[], bool]) -> Iterator[tuple[int, Form]]:
        """Hinges with the terms to move into them. Each may be done before the next is taken."""
        hinges, variables = self._nodes.hinges_among(terms)
        has_line = not terms.keys().isdisjoint(variables)
        if not (has_line or self._seem_turned(terms, hinges, variables)) or compares():
            return
        by_variable = defaultdict[int, list[int]](list)
        for hinge, variable in zip(hinges, variables, strict=True):
            by_variable[variable].append(hinge)
        for variable in sorted(by_variable, reverse=True):
            yield from self._on(terms, variable, filter(terms.__contains__, by_variable[variable]))

    def _seem_turned(self, terms: dict[int, mpq], hinges: list[int], variables: list[int]) -> bool:
        """A sum is mostly spelled alike throughout, so a few variables with several kinks tell."""
        repeated = (v for v, count in reversed(Counter(variables).items()) if count > 1)
        return any(
            self._on(terms, variable, compress(hinges, map(variable.__eq__, variables)))
            for variable in islice(repeated, _SAMPLED)
        )

    def _on(
        self, terms: dict[int, mpq], variable: int, hinges: Iterable[int]
    ) -> list[tuple[int, Form]]:
        listed = list(hinges)
        curve = tuple(listed), *map(terms.get, (variable, *listed))
        if (found := self._known.get(curve)) is None:
            found = self._known[curve] = _turns_on(self._nodes, terms, variable, listed)
        return found


def _turns_on(
    nodes: NodeView, terms: dict[int, mpq], variable: int, listed: list[int]
) -> list[tuple[int, Form]]:
    slope = terms.get(variable, ZERO)
    if len(listed) + bool(slope) < 2:
        return []
    hinges = [Hinge.of(nodes, node, variable) for node in listed]
    if len({terms[node] > ZERO for node in listed}) > 1:
        # Steps become clips, once all are ReLUs that face one way.
        are_relus = not any(hinge.left * hinge.right for hinge in hinges)
        if are_relus and (not any(h.right for h in hinges) or (not slope and len(hinges) == 2)):
            return []
        return [(h.node, Form.of(variable, -h.left)) for h in hinges if h.left]
    # A convex curve falls up to its lowest point, and a concave one rises up to its highest.
    slope += sum(terms[hinge.node] * hinge.left for hinge in hinges)
    found = []
    for _, node, left, right in sorted(hinges):
        wanted = min(max(slope / terms[node], left - right), ZERO)
        # Trained weights cancel in part, by chance. A lift would copy the node for each row.
        wanted = wanted if is_simple(wanted / (left - right)) else left
        slope -= terms[node] * wanted
        if wanted != left:
            found.append((node, Form.of(variable, wanted - left)))
    return found
