"""A graph's values and gradients at a few points, from the pass that encloses its ranges.

Its cost is linear in the graph, however deep that is, and it needs no matrices.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from relucert.model.form import Form
from relucert.model.values import Floats
from relucert.presolve.enclosure_constants import LANES, OPEN
from relucert.presolve.enclosures import Buffers, Encloser, Enclosure

# A memorizer is mostly plateaus. To leave one, a gradient follows sides that may win on the box.
_LEAK = 1e-6
# The first lane follows them all alike, and the last one few.
_CHOOSINESS = np.geomspace(0.5, 100, LANES)


class GraphLanes:
    """For LANES points at a time. Only the variables of the given forms have a row."""

    def __init__(
        self, encloser: Encloser, buffers: Buffers, box: Enclosure, forms: Iterable[Form]
    ) -> None:
        self._encloser, self._buffers, graph = encloser, buffers, encloser.graph
        read = sorted({variable for form in forms for variable in form.variables})
        self._slots, self.position = graph.slots[read], np.full(len(graph.slots), -1)
        self.position[read] = np.arange(len(read))
        self._factors, self._leaks = np.zeros((2, *buffers.states.shape))
        is_open = box.states >= OPEN
        chances = np.random.default_rng(0).random((np.count_nonzero(is_open), LANES))
        self._leaks[is_open] = _LEAK * chances**_CHOOSINESS

    def forward(self, points: Floats) -> tuple[Floats, Any]:
        self._encloser.run_on(np.stack([points, points]), self._buffers)
        return self._buffers.ends[:, self._slots].mean(axis=0), self._buffers.states

    def gradient(self, span: slice, weights: Floats, winners: Any) -> Floats:
        from relucert.prover.gradient_loop import pull_back

        graph, factors = self._encloser.graph, self._factors
        factors[: graph.inputs], factors[self._slots[span]] = 0, weights
        pull_back(*self._encloser.sides, winners, self._leaks, factors)
        return np.array(factors[: graph.inputs])
