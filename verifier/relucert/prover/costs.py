"""What a float relaxation costs, in the units of `Work`, before anything is loaded for it."""

from relucert.presolve.graph import Graph

_PRODUCTS_IN_A_UNIT = 2_000
_UNITS_IN_A_CALL = 20


def relaxation_cost(graph: Graph, boxes: int) -> float:
    """Each node's gap is substituted back through every level below it."""
    products = boxes * len(graph.reached) * (graph.terms + 10 * len(graph.reached))
    return products / _PRODUCTS_IN_A_UNIT + _UNITS_IN_A_CALL * int(graph.depths.max() + 4) ** 2
