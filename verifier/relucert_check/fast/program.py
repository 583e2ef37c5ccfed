"""A graph as the arrays that `bound_ranges` takes."""

import numpy as np

from relucert_check.engine import Flat
from relucert_check.fast import scaling
from relucert_check.fast.arithmetic import INFINITE
from relucert_check.fast.builder import CONSTANT, DENOMINATOR, GAP, LOW, SCALE, SIZE, A, B
from relucert_check.fast.kernels import MAXIMUM, NO_NODE, RELU, SUM
from relucert_check.fast.packed import arrays_of, word_ranges
from relucert_check.fast.pinned import Pins
from relucert_check.fast.scaling import INLINE, STORED
from relucert_check.parsing import Array

LONG = 16


class Program:
    """A row holds its variable times `scales[v]`, times a factor for the box.

    The scales make a row's numbers integers wherever they fit, and `sizes` says how large they get.

    `rows` has the variables whose ranges a pass stores: the inputs, and what the outputs reach
    through sides and gaps. `places` also has the inline ramps, after them. `copies` has the row of
    a side that is just a variable which the other side lacks, so that no hull cuts it.
    """

    def __init__(self, flat: Flat) -> None:
        graph = self.graph = flat.graph
        self.scales = np.ones(len(graph.nodes), np.int64)
        read = np.zeros(len(self.scales), bool)  # By an output.
        read[[*range(graph.inputs), *(v for f in flat.outputs for v in f.variables)]] = True
        pool, nodes = arrays_of(graph)
        self._pack(read * np.int8(STORED), pool, nodes, read)
        self.in_words = word_ranges(graph)
        # An inline ramp has no state, like the input in row 0.
        self.pins = Pins(graph, np.where(self.places < len(self.variables), self.places, 0))

    def _place(self, roles: Array) -> Array:
        stored, inline = np.flatnonzero(roles == STORED), np.flatnonzero(roles == INLINE)
        self.variables: list[int] = stored.tolist()
        self.rows = dict(zip(self.variables, range(len(stored)), strict=True))
        self.places = np.full(len(roles), -1, np.int32)
        self.places[np.concatenate([stored, inline])] = np.arange(len(stored) + len(inline))
        self.ramps, self.copies = np.empty((len(inline), 3)), np.full((len(stored), 2), -1)
        return stored

    def _pack(self, roles: Array, pool: Array, nodes: Array, needed_in_full: Array) -> None:
        a, b, gap = nodes[:, A], nodes[:, B], nodes[:, GAP]
        kinds = np.select([a == 0, a == b, gap == b], [NO_NODE, SUM, RELU], MAXIMUM)
        sizes = pool[nodes[:, :LOW] + SIZE] * (np.arange(3) < np.array([0, 1, 3, 2])[kinds, None])
        long = (kinds == SUM) & (sizes[:, A] > LONG) & (nodes[:, LOW] > -INFINITE) & ~needed_in_full
        long &= (nodes[:, SCALE] > 0) & (pool[a + DENOMINATOR] > 0)
        levels = np.where(long, nodes[:, LOW] / nodes[:, SCALE].clip(1), np.inf)
        scaling.survey(pool, nodes, self.graph.inputs, roles, levels)
        stored = self._place(roles)
        terms, count = sizes[stored].sum(), 3 * len(stored)
        starts, rows, weights = np.zeros(count + 1, int), np.empty(terms, "u4"), np.empty(terms)
        self.forms = starts, rows, weights, np.empty(count)
        self.hull = np.zeros((len(self.variables) + len(self.ramps), 2))
        self.sizes = np.full(len(self.hull), np.inf)
        filled = self.scales, self.sizes, self.hull, self.forms, self.ramps, self.copies
        self.growth = scaling.fill(pool, nodes, self.places, *filled)
        self.has_constant = pool[nodes[stored, :GAP] + CONSTANT] != 0
        self.has_constant[kinds[stored] == NO_NODE] = True
        self.kinds = kinds[stored].astype(np.int8)
        self.levels = levels[stored] * self.scales[stored]
        # Neighbouring terms tend to be 0 together, so a sum passes its level sooner if mixed.
        random = np.random.default_rng(0)
        for z in np.flatnonzero(np.isfinite(self.levels)).tolist():
            part = slice(starts[3 * z], starts[3 * z + 1])
            order = random.permutation(part.stop - part.start)
            rows[part], weights[part] = rows[part][order], weights[part][order]
