"""The step `expand`: each node is bounded with the scores in its sides replaced by their inputs."""

from copy import copy
from typing import TYPE_CHECKING

from relucert_check.exact import End
from relucert_check.forms import Form, substituted

if TYPE_CHECKING:
    from relucert_check.region import Ranges


def expanded_floor(ranges: "Ranges", f: Form) -> End:
    """An expanded side equals the side, so each cut range still holds its node."""
    graph, lower, upper = ranges.graph, copy(ranges.lower), copy(ranges.upper)

    def side_of_score(z: int, _: object) -> Form | None:
        node = graph.nodes[z]
        if node and node.is_sum and all(v < graph.inputs for v in node.a.variables):
            return node.a
        return None

    for z in graph.reached([f]):
        a, b = (substituted(side, side_of_score) for side in graph.node(z)[:2])
        lower[z] = max(lower[z], a.lo(lower, upper), b.lo(lower, upper))
        upper[z] = min(upper[z], max(a.hi(lower, upper), b.hi(lower, upper)))
    return f.lo(lower, upper)
