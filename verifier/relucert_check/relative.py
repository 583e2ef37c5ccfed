"""The step `relative`: each node z with a tilt t is bounded as z − t·R, for one form R."""

from typing import TYPE_CHECKING

from relucert_check.exact import ZERO, End, Q, Range
from relucert_check.forms import Form

if TYPE_CHECKING:
    from relucert_check.region import Ranges


def relative_floor(ranges: "Ranges", f: Form, reference: Form) -> End:
    """z − t·R is the larger of A − t·R and B − t·R, whatever t and R are."""
    graph, tilts = ranges.graph, dict(ranges.graph.tilts.terms())
    known: dict[int, Range] = {}

    def less(g: Form, t: Q) -> Range:
        """Of g − t·R."""
        tilted = [(v, w) for v, w in g.terms() if v in tilts]
        left = sum((w * tilts[v] for v, w in tilted), -t)
        low, high = ranges.of(graph.opened(g.without(tilts).plus(reference, left)))
        for v, w in tilted:
            low, high = low + w * known[v][w < 0], high + w * known[v][w > 0]
        return g.constant + low, g.constant + high

    for z in filter(tilts.__contains__, graph.reached([f])):
        (low_a, high_a), (low_b, high_b) = (less(side, tilts[z]) for side in graph.node(z)[:2])
        known[z] = max(low_a, low_b), max(high_a, high_b)
    return less(f, ZERO)[0]
