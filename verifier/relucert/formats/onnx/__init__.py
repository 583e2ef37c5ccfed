"""ONNX files as exact networks. docs/onnx.md lists the operators and the limits."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from relucert.formats.files import reading
from relucert.formats.onnx.chain import read_chain
from relucert.formats.onnx.ending import Ending, split_ending
from relucert.formats.onnx.lowering import lower
from relucert.formats.onnx.metadata import stored_rule
from relucert.formats.onnx.tail import split_tail, tail_rule
from relucert.model.decision import Decision
from relucert.model.network import Network

__all__ = ["is_plain_float32", "read_onnx", "read_scores"]


def read_onnx(path: str | os.PathLike[str], *, classifier: bool = True) -> Network:
    """The function that the file computes in real arithmetic, on row-major inputs and outputs.

    As a classifier, a final Softmax or the like that keeps the label is cut off, so the outputs
    are the scores before it. With `classifier=False` the outputs are always the file's own.
    """
    from relucert.formats.onnx.loading import load_graph

    with reading(Path(path)):
        graph = load_graph(Path(path))
        body, tail = split_tail(graph) if classifier else (graph, ())
        network, shape = read_chain(body) or lower(body)
        rule = tail_rule(graph, tail, shape) if tail else stored_rule(graph.metadata)
        if network.rounding:
            warnings.warn(f"{path}: {network.rounding}", stacklevel=1)
        if rule is None and network.outputs > 1:
            rule = Decision.of_scores(network.outputs)
        return network if rule is None else replace(network, decision=rule[0], labels=rule[1])


def read_scores(path: Path) -> tuple[Network, Ending | None]:
    """The file's function, up to a last Softmax, LogSoftmax or Sigmoid if it has one."""
    from relucert.formats.onnx.loading import load_graph

    with reading(path):
        graph = load_graph(path)
        body, last = split_ending(graph)
        network, shape = read_chain(body) or lower(body)
        return network, Ending.of(last, shape, graph.opset) if last else None


def is_plain_float32(path: str | os.PathLike[str]) -> bool:
    """Whether the file runs in float32 just the sums and products that our layers hold.

    Each layer is then one Gemm with alpha = beta = 1, or one MatMul with at most one Add.
    """
    from relucert.formats.onnx.loading import load_graph

    with reading(Path(path)):
        graph = load_graph(Path(path))
        return graph.inputs[0].dtype == np.float32 and read_chain(graph) is not None
