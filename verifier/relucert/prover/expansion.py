"""The step `expand`: intervals, after the sums of inputs in each side have cancelled.

Scores that are compared two by two have too many differences for a slice. Few of those matter on
one box, and only they are looked at.
"""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, from_double
from relucert.model.work import OutOfWorkError
from relucert.presolve.enclosures import Encloser
from relucert.presolve.ranges import Ranges
from relucert.prover.costs import CLAIMED_SHARE

_TERMS_IN_A_UNIT = 200


class Expansion:
    """What is found on a box lasts until the next box."""

    def __init__(self, encloser: Encloser) -> None:
        from relucert.prover.expansion_loop import FRAME, GAINS, kinds_of

        (forms, table), graph = encloser.sides, encloser.graph
        kinds, expands = kinds_of(forms, table, graph.inputs)
        self._graph, self._gains = (forms, encloser.hull, table, kinds, expands), kinds == GAINS
        # Zeros take no memory until they are written.
        self._known, stamps = np.zeros((len(forms), 2)), np.zeros((len(forms), 2), np.int64)
        stack, by_input = np.zeros(graph.depth + 1, FRAME), np.zeros(graph.inputs)
        self._memory: Any = self._known, stamps, stack, by_input, np.zeros(1, np.int64)
        self._box: Ranges | None = None
        self._stamp = 0

    def close(self, ranges: Ranges, goal: Form) -> tuple[mpq, Step] | None:
        """A positive lower bound on the goal, and the step."""
        from relucert.prover.expansion_loop import find_ends

        slots = ranges.graph.slots.take(np.array(goal.variables, dtype=np.int64))
        if not self._gains[slots].any():
            return None
        if self._box is not ranges:
            # What one box leaves behind must not change the rounding on the next.
            self._box, self._stamp, self._memory[-1][0] = ranges, self._stamp + 1, 0
        tops = np.array([weight < ZERO for weight in goal.weights], dtype=np.int64)
        box, work = (ranges.floats.low, ranges.floats.high, self._stamp), ranges.work
        most = float(work.left * _TERMS_IN_A_UNIT)
        if (terms := find_ends(self._graph, box, self._memory, slots, tops, most)) > most:
            raise OutOfWorkError
        work.spend(terms / _TERMS_IN_A_UNIT + len(slots))
        least = goal.constant
        for weight, end in zip(goal.weights, self._known[slots, tops].tolist(), strict=True):
            if not math.isfinite(end):
                return None
            least += weight * from_double(end)
        return (least * CLAIMED_SHARE, ("expand",)) if least > ZERO else None
