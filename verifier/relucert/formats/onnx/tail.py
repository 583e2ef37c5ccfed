"""The end of a classifier: nodes that turn scores into probabilities and a label.

They can be cut off when each keeps the order of the scores, for then the label is the same.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from relucert.formats.onnx.graph import Graph, Node, Shape
from relucert.formats.onnx.lowering import ENDINGS
from relucert.formats.onnx.metadata import Rule
from relucert.model.decision import Decision
from relucert.model.errors import InputError

_INT64, _STRING = 7, 8


class _Kind(Enum):
    SCORES = auto()  # ordered as the network's outputs are
    CHANCE = auto()  # sigmoid(F) of the only output F
    COMPLEMENT = auto()  # 1 − sigmoid(F)
    PAIR = auto()  # [1 − sigmoid(F), sigmoid(F)], whose second is larger just when F > 0
    INDEX = auto()  # the winner's position
    LABEL = auto()  # the winner's name
    TABLE = auto()  # scores by name


@dataclass(frozen=True)
class _Meaning:
    kind: _Kind
    labels: tuple[str, ...] = ()


def split_tail(graph: Graph) -> tuple[Graph, tuple[Node, ...]]:
    """The graph up to the scores, and the nodes after them. No nodes if there is no such end."""
    start = next((node for node in graph.nodes if node.operator in ENDINGS), None)
    if start is None:
        return graph, ()
    after = {start.inputs[0]}
    body, tail = [], []
    for node in graph.nodes:
        if after.isdisjoint(node.inputs):
            body.append(node)
        else:
            tail.append(node)
            after.update(filter(None, node.outputs))
    return replace(graph, nodes=tuple(body), outputs=start.inputs[:1]), tuple(tail)


def tail_rule(graph: Graph, tail: tuple[Node, ...], shape: Shape) -> Rule:
    """The rule that gives, from scores of this shape, the label that the tail gives."""
    start = next(node for node in tail if node.operator in ENDINGS)
    meanings = {start.inputs[0]: _Meaning(_Kind.SCORES)}
    for node in tail:
        meaning = _meaning(graph, node, meanings, shape)
        if meaning is None:
            where = "" if node is start else f" through node '{node.name}'"
            raise start.refusal(
                f"it is not piecewise linear, and cutting it off might change the label{where}; "
                "only ReLU-like activations can be read"
            )
        meanings[node.outputs[0]] = meaning
    if not meanings.keys() >= set(graph.outputs):
        raise start.refusal("the graph has other outputs besides; export the scores alone")
    return _rule(start, [meanings[name] for name in graph.outputs], math.prod(shape))


def _rule(start: Node, outputs: list[_Meaning], scores: int) -> Rule:
    if scores == 1 and all(output.kind in (_Kind.SCORES, _Kind.COMPLEMENT) for output in outputs):
        raise start.refusal("the file does not say which label its one output gives")
    named = {output.labels for output in outputs if output.labels}
    if len(named) > 1:
        raise InputError("its outputs name the classes differently")
    decision, numbers = Decision.of_scores(scores)
    return decision, next(iter(named), numbers)


def _meaning(
    graph: Graph, node: Node, known: Mapping[str, _Meaning], shape: Shape
) -> _Meaning | None:
    kinds = [known[name].kind if name in known else None for name in node.inputs]
    scores, attributes = math.prod(shape), node.attributes

    def spans_classes(default_axis: int) -> bool:
        axis: int = attributes.get("axis", default_axis)
        if scores == 1:  # The pair was joined along the last axis.
            return axis in (-1, len(shape) - 1)
        return -len(shape) <= axis < len(shape) and shape[axis] == scores

    match node.operator, kinds:
        case "Identity", [_]:
            return known[node.inputs[0]]
        case "Softmax" | "LogSoftmax", [_Kind.SCORES] if scores > 1:
            return _Meaning(_Kind.SCORES) if spans_classes(-1 if graph.opset >= 13 else 1) else None
        case "Sigmoid", [_Kind.SCORES]:
            return _Meaning(_Kind.SCORES if scores > 1 else _Kind.CHANCE)
        case "Reshape" | "Squeeze" | "Flatten", [_Kind.CHANCE, *_] if (
            node.outputs[0] in graph.outputs
        ):
            return known[node.inputs[0]]
        case "Sub", [None, _Kind.CHANCE]:
            one = graph.constant(node.inputs[0])
            if one is not None and one.ravel().tolist() == [1] and one.ndim <= len(shape):
                return _Meaning(_Kind.COMPLEMENT)
        case "Concat", [_Kind.COMPLEMENT, _Kind.CHANCE] if spans_classes(0):
            return _Meaning(_Kind.PAIR)
        case "ArgMax", [_Kind.SCORES] if scores > 1 and spans_classes(0):
            return _Meaning(_Kind.INDEX)
        # The rule `positive` gives a tie to the first label.
        case "ArgMax", [_Kind.PAIR] if spans_classes(0) and not attributes.get("select_last_index"):
            return _Meaning(_Kind.INDEX)
        case "ai.onnx.ml.ArrayFeatureExtractor" | "Gather", [None, _Kind.INDEX]:
            classes = graph.constant(node.inputs[0])
            if classes is not None and classes.ndim == 1 and classes.dtype.kind in "iOU":
                return _Meaning(_Kind.LABEL, tuple(map(str, classes.tolist())))
        case "Reshape" | "Squeeze" | "Unsqueeze" | "Flatten", [_Kind.INDEX | _Kind.LABEL, *_]:
            return known[node.inputs[0]]
        case "Cast", [_Kind.INDEX | _Kind.LABEL] if attributes.get("to") in (_INT64, _STRING):
            return known[node.inputs[0]]
        case "ai.onnx.ml.ZipMap", [_Kind.SCORES | _Kind.PAIR]:
            names = attributes.get("classlabels_int64s") or attributes.get("classlabels_strings")
            if isinstance(names, list):
                return _Meaning(_Kind.TABLE, tuple(map(str, names)))
    return None
