"""The compiled loop that takes the chain rule back through a graph, at many points side by side."""

from typing import Any

from relucert.model.compiled import compiled
from relucert.model.values import Codes, Floats
from relucert.presolve.enclosure_constants import FIRST
from relucert.presolve.lanes import in_any, least, load, size, store, where


@compiled
def pull_back(forms: Codes, table: Any, states: Any, leaks: Floats, factors: Floats) -> None:
    """Each node hands its factor on to the side that wins, and keeps 0.

    A maximum that lowers the sum may also rise by its other side, which gets the share `leaks`.
    """
    starts, variables, slots, weight_starts, weights, _, _ = table
    for slot in range(len(forms) - 1, -1, -1):
        factor = load(factors, slot)
        if forms[slot, 0] < 0 or not in_any(size(factor) > 0):
            continue
        store(factors, slot, 0)
        is_first, leak = load(states, slot) == FIRST, least(factor, 0) * load(leaks, slot)
        shares = where(is_first, factor, leak), where(is_first, leak, factor)
        for side in range(2):
            form, share = forms[slot, side], shares[side]
            for k in range(starts[form + 1] - starts[form] if in_any(size(share) > 0) else 0):
                source = slots[variables[starts[form] + k]]
                gain = weights[weight_starts[form] + k] * share
                store(factors, source, load(factors, source) + gain)
