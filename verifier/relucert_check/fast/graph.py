"""The same graph, from the compiled builder. The plain rules take any neuron that it refuses."""

from itertools import islice
from typing import TYPE_CHECKING

from relucert_check.fast.memory import require_room
from relucert_check.forms import Box, Form
from relucert_check.graph import Graph, Rewrites
from relucert_check.network import Network

if TYPE_CHECKING:
    from relucert_check.fast.packed import Packed

STEP_COST = 20  # Exact operations in a rewriting step, and in a neuron beside its weights.
# Compiling does not speed up the arithmetic of fine weights. It pays only if rows are short.
MAX_DENOMINATOR, SHORT = 2**40, 32


class FastGraph(Graph):
    packed: "Packed | None" = None

    def __init__(self, hull: Box, worthwhile: int = 0, has_tables: bool = False) -> None:
        """The step `tables` with no list is only quick on a packed graph."""
        super().__init__(hull)
        self._worthwhile, self._has_tables = worthwhile, has_tables

    def _is_worth_compiling(self, network: Network, rewrites: Rewrites) -> bool:
        layers, weights = rewrites.values(), network.sizes["parameters"]
        if any(type(rows) is not dict for rows in layers):  # There were many, so they are coded.
            return True
        count = len(network.bias) + sum(len(steps) for rows in layers for steps in rows.values())
        return weights + STEP_COST * count >= self._worthwhile and (
            weights <= SHORT * count or all(x.denominator < MAX_DENOMINATOR for x in network.values)
        )

    def flatten(self, network: Network, rewrites: Rewrites) -> list[Form]:
        in_range = max(rewrites, default=0) < len(network.matrices)
        if in_range and (self._has_tables or self._is_worth_compiling(network, rewrites)):
            from relucert_check.fast.packed import pack

            self.packed = pack(Box(self.lower, self.upper), network, rewrites)
        if not self.packed:
            return super().flatten(network, rewrites)
        first, forms, done = self.packed.fill(self)
        for depth, layer in islice(enumerate(network.layers()), first, None):
            forms, done = self.layer(network.values, depth, layer, rewrites, forms, done), []
        return forms

    def may_be_kept(self, total: Form) -> bool:
        return super().may_be_kept(total) or bool(self.packed and self.packed.may_hold(total))

    def kept_for(self, t: Form) -> Form:
        kept = super().kept_for(t)
        return (self.packed.kept_for(t) or t) if self.packed and t not in self.kept else kept

    def maximum(self, a: Form, b: Form, gap: Form) -> int:
        if len(self.nodes) % 4096 == 4095:
            require_room()
        return (self.packed and self.packed.maximum(a, b)) or super().maximum(a, b, gap)
