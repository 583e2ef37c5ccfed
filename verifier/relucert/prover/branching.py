"""Where the tree search branches. No verdict depends on the choice."""

from collections.abc import Mapping

from relucert.prover.system import Fixed, System


def choose_switch(system: System, prices: Mapping[int, float], fixed: Fixed) -> int:
    """The dearest of these open switches, or the top of the max tree that its unit is part of.

    From the top, a tree takes one branch for each leaf. From below, the branches multiply.
    """
    unit_of = system.switches
    read = set() if any(prices.values()) else _read_through_winners(system, fixed)
    chosen = max(prices, key=lambda switch: (prices[switch], unit_of[switch] in read, switch))
    while (parent := system.parents.get(unit_of[chosen])) is not None and parent not in fixed:
        chosen = parent
    return chosen


def _read_through_winners(system: System, fixed: Fixed) -> set[int]:
    """The variables that the case reads, directly or through sides that are known to win."""
    sides = {system.switches[switch]: value for switch, value in fixed.items()}
    read = {v for form, _ in system.case for v in form.variables}
    for unit in reversed(system.part.units):
        z = unit.variable
        side = (unit.first, unit.second)[sides[z]] if z in sides else unit.winner
        if z in read and side is not None:
            read.update(side.variables)
    return read
