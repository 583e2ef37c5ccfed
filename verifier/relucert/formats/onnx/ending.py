"""A last Softmax, LogSoftmax or Sigmoid: conditions on its results, as conditions on its scores."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq

from relucert.formats.onnx.graph import Array, Graph, Node, Shape
from relucert.formats.onnx.tail import split_tail
from relucert.model.deadline import watched
from relucert.model.query import Constraint, Point, Property, Query
from relucert.model.rationals import HALF, ONE, ZERO

_BITS = 128
_KEEP_ORDER = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze")


def split_ending(graph: Graph) -> tuple[Graph, Node | None]:
    """The graph before such a node, and the node. None if anything but a reshaping follows it."""
    body, tail = split_tail(graph)
    if not tail or tail[0].operator not in ("Softmax", "LogSoftmax", "Sigmoid"):
        return graph, None
    is_last = graph.outputs == tail[-1].outputs and all(
        node.operator in _KEEP_ORDER and node.inputs[0] == earlier.outputs[0]
        for earlier, node in pairwise(tail)
    )
    return (body, tail[0]) if is_last else (graph, None)


@dataclass(frozen=True)
class Ending:
    """Outputs with the same number in `groups` are normalised together."""

    node: Node
    groups: Array

    @classmethod
    def of(cls, node: Node, shape: Shape, opset: int) -> "Ending":
        places = np.arange(math.prod(shape)).reshape(shape)
        if node.operator == "Sigmoid":
            return cls(node, places.ravel())
        axis = node.attributes.get("axis", -1 if opset >= 13 else 1)
        if not -len(shape) <= axis < len(shape):
            raise node.refusal(f"the shape {list(shape)} has no axis {axis}")
        axes = axis if opset >= 13 else tuple(range(axis % len(shape), len(shape)))
        return cls(node, np.broadcast_to(places.min(axes, keepdims=True), shape).ravel())

    def results(self, scores: Point) -> Point:
        """The node's results, to at least the precision of float64."""
        with gmpy2.context(precision=_BITS):
            shifted = np.array(scores, object)
            if self.node.operator == "Sigmoid":
                return tuple(mpq(float(1 / (1 + gmpy2.exp(-score)))) for score in scores)
            for group in np.unique(self.groups):
                members = self.groups == group
                shifted[members] -= shifted[members].max()
                shifted[members] -= gmpy2.log(sum(map(gmpy2.exp, shifted[members])))
            is_log = self.node.operator == "LogSoftmax"
            return tuple(mpq(x) if is_log else mpq(float(gmpy2.exp(x))) for x in shifted)

    def on_scores(self, claim: Property, wider: bool) -> Property:
        """A logarithm is rounded so that the cases gain points if `wider`, and else lose some."""
        queries = (
            Query(q.box, tuple(tuple(self._restated(c, wider) for c in case) for case in q.cases))
            for q in watched(claim.queries)
        )
        return replace(claim, queries=tuple(queries))

    def _restated(self, constraint: Constraint, wider: bool) -> Constraint:
        terms = sorted((weight, k) for k, weight in constraint.outputs.items() if weight)
        operator, constant = self.node.operator, constraint.constant
        is_one_group = len({self.groups[k] for _, k in terms}) == 1
        is_balanced = sum(weight for weight, _ in terms) == 0
        # LogSoftmax takes the same amount off every score of a group.
        if not terms or (operator == "LogSoftmax" and is_one_group and is_balanced):
            return constraint

        def with_logarithm(weights: dict[int, mpq], ratio: mpq) -> Constraint:
            with gmpy2.context(precision=_BITS, round=gmpy2.RoundDown if wider else gmpy2.RoundUp):
                return Constraint(weights, {}, mpq(gmpy2.log(mpfr(ratio))), constraint.strict)

        match operator, terms:
            case _ if any(constraint.inputs.values()):
                pass
            case "Sigmoid", [_, _] if is_balanced and not constant:
                return constraint
            # a·y_i ≤ b·y_j just when z_i − z_j + log(a/b) ≤ 0.
            case "Softmax", [(b, j), (a, i)] if is_one_group and b < 0 < a and not constant:
                return with_logarithm({i: ONE, j: -ONE}, a / -b)
            case "Sigmoid" | "Softmax", [(weight, k)]:
                rivals = [int(j) for j in np.flatnonzero(self.groups == self.groups[k]) if j != k]
                level, sign = -constant / weight, ONE if weight > 0 else -ONE
                if (rivals or operator == "Sigmoid") and not 0 < level < 1:
                    # The output lies strictly between 0 and 1, so all its values agree.
                    return Constraint(constant=ZERO if weight * HALF + constant < 0 else ONE)
                if len(rivals) == (operator == "Softmax"):
                    # A softmax of two is the sigmoid of their difference.
                    weights = {k: sign} | dict.fromkeys(rivals, -sign)
                    return with_logarithm(weights, (1 / level - 1) ** int(sign))
        raise self.node.refusal(
            f"it is not piecewise linear, and the condition on output {terms[0][1]} is no "
            "comparison of two outputs, nor of a two-class probability with a constant; "
            "export the scores that go into it"
        )
