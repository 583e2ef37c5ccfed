"""What the routes cost, in the units of `Work`, before anything is loaded for it."""

from gmpy2 import mpq

from relucert.presolve.graph import Graph
from relucert.presolve.slice import Slice

LP_CALL = 500
# A checker confirms some steps in floats, and needs slow rationals for a bound that is tight.
CLAIMED_SHARE = mpq(1023, 1024)
_PRODUCTS_IN_A_UNIT = 20_000
_ENTRIES_IN_A_UNIT = 300
_UNITS_IN_A_CALL = 20
_TERMS_IN_A_UNIT, _CALLS_IN_A_STEP = 100, 10


def relaxation_cost(graph: Graph, boxes: int) -> float:
    """Each node's gap is substituted back through every level below it."""
    variables = len(graph.reached)
    each = graph.terms / _PRODUCTS_IN_A_UNIT + variables / _ENTRIES_IN_A_UNIT
    calls = int(graph.depths.max() + 4) ** 2
    return boxes * (variables - graph.inputs + 1) * each + _UNITS_IN_A_CALL * calls


def descent_cost(graph: Graph) -> float:
    """Of one step: a compiled pass forward, and one back."""
    terms = graph.terms + 4 * len(graph.reached)
    return terms / _TERMS_IN_A_UNIT + _UNITS_IN_A_CALL * _CALLS_IN_A_STEP


def slice_size(part: Slice) -> int:
    return sum(len(unit.first.weights) + len(unit.second.weights) + 20 for unit in part.units)
