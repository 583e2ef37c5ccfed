"""The .nnet text format of ACAS Xu, with its clipping and its normalisation."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from relucert.formats.files import located
from relucert.formats.onnx.circuit import Circuit, positions
from relucert.formats.onnx.graph import Array, Input
from relucert.formats.text import read_text
from relucert.model.deadline import check_time
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.rationals import parse_rational


class _Lines:
    """The lines that hold numbers, one after another."""

    def __init__(self, text: str) -> None:
        cells = (re.findall(r"[^,\s]+", line.partition("//")[0]) for line in text.split("\n"))
        self.rest: Iterator[tuple[int, list[str]]] = (p for p in enumerate(cells, 1) if p[1])
        self.number = 0

    def numbers(self, count: int, what: str) -> Array:
        check_time()
        self.number, cells = next(self.rest, (self.number, []))
        if not cells:
            raise InputError(f"it ends before {what}; is the file cut short?")
        self.require(
            len(cells) == count, f"expected {what}, which is {count} numbers, not {len(cells)}"
        )
        with located(f"line {self.number}"):
            return np.array(list(map(parse_rational, cells)), object)

    def sizes(self, count: int, what: str) -> list[int]:
        sizes = self.numbers(count, what)
        self.require((sizes % 1 == 0).all() and sizes.min() > 0, "sizes are whole and positive")
        return list(map(int, sizes))

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise InputError(f"line {self.number}: {cause}")


def read_nnet(path: Path) -> Network:
    """The function from raw inputs to raw outputs."""
    lines, circuit = _Lines(read_text(path)), Circuit()
    depth, inputs, outputs, _ = lines.sizes(4, "the header")
    widths = lines.sizes(depth + 1, "the layers' sizes")
    lines.require((widths[0], widths[-1]) == (inputs, outputs), "the sizes are not the header's")
    lines.numbers(1, "the unused flag")
    low, high = (lines.numbers(inputs, f"the inputs' {end}") for end in ("minima", "maxima"))
    lines.require((low <= high).all(), "a maximum is below its minimum")
    mean, spread = (lines.numbers(inputs + 1, what) for what in ("the means", "the ranges"))
    lines.require(spread[:-1].all(), "an input's range is zero")
    x = circuit.add_input(Input("x", (inputs,), np.dtype(object)))
    # Within the limits both neurons are zero, so limits as wide as ±3e38 cost no precision.
    under, over = (
        circuit.relu(circuit.linear((s, x), (-s, end))) for s, end in ((-1, low), (1, high))
    )
    clipped = circuit.linear((1, x), (1, under), (-1, over), (-1, mean[:-1]))
    signal = circuit.linear((1 / spread[:-1], clipped))
    for layer, width in enumerate(widths[1:]):
        signal = circuit.relu(signal) if layer else signal
        rows = [lines.numbers(widths[layer], f"weights of layer {layer}") for _ in range(width)]
        bias = [lines.numbers(1, f"a bias of layer {layer}")[0] for _ in range(width)]
        sums = circuit.weighted_sum(signal, positions(signal), np.array(rows))
        signal = circuit.linear((1, sums), (1, np.array(bias, object)))
    for number, _ in lines.rest:
        raise InputError(f"line {number}: numbers follow the last layer; check the layers' sizes")
    return circuit.network(circuit.linear((spread[-1], signal), (1, mean[-1:])))
