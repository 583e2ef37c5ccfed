"""Guards for boxes that are not known in advance: the box in which each link of a chain can act."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relucert.model.query import Box
from relucert.model.values import Floats
from relucert.presolve.float_rows import outward
from relucert.presolve.graph import Graph
from relucert.tasks.radius.narrowing import Narrower, limited

_STEPS_PER_INPUT = 100


@dataclass(frozen=True, eq=False)
class Reach:
    """Outside `boxes[node]`, the node equals its first side. The arrays enclose those boxes."""

    boxes: dict[int, Box]
    guards: Guards
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, graph: Graph, tick: Callable[[], object] = lambda: None) -> "Reach":
        hull = Box(tuple(graph.lower[: graph.inputs]), tuple(graph.upper[: graph.inputs]))
        narrower = Narrower(graph, strict=True)
        boxes = {}
        for node, origin in sorted(graph.origins.items()):
            limits = narrower.positive(graph.node_sides(origin)[1], _STEPS_PER_INPUT * graph.inputs)
            if limits and (box := limited(hull, limits)):
                boxes[node] = box
                tick()
        ends = np.array(list(map(outward, boxes.values()))).reshape(-1, 2, graph.inputs)
        return cls(boxes, Guards.of(graph, list(boxes)), ends[:, 0], ends[:, 1])

    def facts(self, box: Box) -> Facts:
        lower, upper = outward(box)
        overlaps = ((self.lower <= upper) & (lower <= self.upper)).all(axis=1)
        nodes = np.fromiter(self.boxes, np.int64, len(self.boxes))
        return Facts(self.guards, nodes[overlaps].tolist())
