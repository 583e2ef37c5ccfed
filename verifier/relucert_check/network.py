"""The network as its file gives it, and its value at a point through the original layers."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relucert_check import parsing
from relucert_check.errors import require, show, within
from relucert_check.exact import Q
from relucert_check.parsing import Array, Folder, fields, index, items, require_indices

FORMAT = "relucert-network"
MAX_WIDTH = 2**25
MAX_LAYERS = 2**22
MAX_WEIGHTS = 2**30
_ARRAYS = "matrix_rows matrix_columns row_lengths columns entries layer_matrix bias"


@dataclass(frozen=True, eq=False)
class Matrix:
    """The nonzero weights, by row and then by column. A code is an index into the values."""

    height: int
    width: int
    rows: Array
    columns: Array
    codes: Array

    @cached_property
    def starts(self) -> Array:
        return np.searchsorted(self.rows, np.arange(self.height + 1))

    def row(self, i: int) -> Iterator[tuple[int, int]]:
        """Its columns and codes."""
        part = slice(self.starts[i], self.starts[i + 1])
        return zip(self.columns[part].tolist(), self.codes[part].tolist(), strict=True)


@dataclass(frozen=True)
class Network:
    inputs: int
    values: list[Q]
    matrices: list[Matrix]
    bias: Array
    decision: str | None
    labels: list[str]

    @property
    def outputs(self) -> int:
        return self.matrices[-1].height

    def layers(self) -> Iterator[tuple[Matrix, Array, bool]]:
        """Each layer's matrix, its bias codes, and whether it is hidden."""
        start = 0
        for depth, matrix in enumerate(self.matrices, 1):
            yield matrix, self.bias[start : start + matrix.height], depth < len(self.matrices)
            start += matrix.height

    @cached_property
    def _exact(self) -> Array:
        return np.array(self.values, dtype=object)

    @cached_property
    def sizes(self) -> dict[str, int]:
        biases = np.count_nonzero((self._exact != 0)[self.bias])
        return {
            "depth": len(self.matrices),
            "width": max((matrix.height for matrix in self.matrices[:-1]), default=0),
            "parameters": sum(len(matrix.codes) for matrix in self.matrices) + int(biases),
        }

    def sums(self, point: Any, values: Array | None = None) -> Iterator[Array]:
        """Each layer's sums before ReLU: exact, or in the arithmetic of the given values."""
        values = self._exact if values is None else values
        signal = np.array(point, values.dtype)
        for matrix, bias, _ in self.layers():
            total = np.zeros(matrix.height, values.dtype)
            # `at` adds one product after another, so in order of column.
            np.add.at(total, matrix.rows, values[matrix.codes] * signal[matrix.columns])
            total += values[bias]
            if values is self._exact:
                parsing.require_moderate(total[0])
            yield total
            signal = np.maximum(total, 0)

    def replay(self, point: Sequence[Q]) -> list[Q]:
        return list(deque(self.sums(point), maxlen=1)[0])


def read_network(folder: Folder) -> Network:
    found = [name for name in ("network.json", "network.npz") if folder.has(name)]
    require(len(found) == 1, "the folder must hold either network.json or network.npz")
    with within(found[0]):
        if found[0] == "network.npz":
            return _from_npz(folder.read(found[0]))
        return _from_json(folder.read(found[0], parsing.MAX_TEXT))


def _from_json(content: bytes) -> Network:
    header = parsing.parse_json(content)
    parsing.versioned(header, FORMAT, ["inputs", "layers"], ["decision", "labels"])
    width = index(header["inputs"], MAX_WIDTH, "inputs")
    codes: dict[Q, int] = {}

    def code(value: Any) -> int:
        exact = Q(value) if type(value) in (int, Q) else parsing.number(value)
        return codes.setdefault(exact, len(codes))

    zero, matrices, bias = code(0), [], []
    for depth, layer in enumerate(items(header["layers"], "layers")):
        with within(f"layer {depth}"):
            height = len(items(fields(layer, ["weights", "bias"])["bias"], "bias"))
            bias += [code(value) for value in layer["bias"]]
            triples = (
                items(weight, "a weight", 3) for weight in items(layer["weights"], "weights")
            )
            weights = sorted(
                (index(row, height, "row"), index(column, width, "column"), code(value))
                for row, column, value in triples
            )
            rows, columns, entries = np.array(weights, np.int64).reshape(-1, 3).T
            matrices.append(_matrix(height, width, rows, columns, entries, entries != zero))
            width = height
    return _network(header, list(codes), matrices, np.array(bias, np.int64))


def _from_npz(content: bytes) -> Network:
    header, values, arrays = parsing.parse_npz(content, dict.fromkeys(_ARRAYS.split(), 1))
    parsing.versioned(header, FORMAT, ["inputs"], ["decision", "labels"])
    heights, widths, lengths, columns, entries, layers, bias = arrays.values()
    require(values and values[0] == 0, "the first value must be 0")
    require(max(len(heights), len(layers)) <= MAX_LAYERS, f"has over {MAX_LAYERS:,} layers")
    for name in ("matrix_rows", "matrix_columns", "row_lengths"):
        require_indices(arrays[name], MAX_WIDTH, name)
    require_indices(entries, len(values), "entries")
    require_indices(bias, len(values), "bias")
    require_indices(layers, len(heights), "layer_matrix")
    require(
        len(heights) == len(widths)
        and heights.sum() == len(lengths)
        and lengths.sum() == len(columns) == len(entries),
        "the arrays' lengths do not fit together",
    )
    nonzero = np.array([value != 0 for value in values])
    distinct, row, start = [], 0, 0
    for height, width in zip(heights.tolist(), widths.tolist(), strict=True):
        rows = np.repeat(np.arange(height), lengths[row : row + height].astype(np.int64))
        part = slice(start, start + len(rows))
        codes = entries[part].astype(np.int64)
        distinct.append(_matrix(height, width, rows, columns[part], codes, nonzero[codes]))
        row, start = row + height, part.stop
    return _network(header, values, [distinct[m] for m in layers.tolist()], bias)


def _matrix(
    height: int, width: int, rows: Array, columns: Array, codes: Array, keep: Array
) -> Matrix:
    require(height and width, "a layer has no rows or no columns")
    require_indices(columns, width, "columns")
    columns = columns.astype(np.int64)
    rising = (np.diff(rows * width + columns) > 0).all()
    require(rising, "a weight is given twice, or a row's columns do not rise")
    return Matrix(height, width, rows[keep], columns[keep], codes[keep])


def _network(header: Any, values: list[Q], matrices: list[Matrix], bias: Array) -> Network:
    require(matrices, "has no layer")
    sizes = [index(header["inputs"], MAX_WIDTH, "inputs"), *(m.height for m in matrices)]
    require([m.width for m in matrices] == sizes[:-1], "the layers' shapes do not fit together")
    require(len(bias) == sum(sizes[1:]), "each neuron must have one bias")
    require(sum(len(m.codes) for m in matrices) <= MAX_WEIGHTS, "has over 2^30 weights")
    decision, listed = header.get("decision"), header.get("labels")
    labels = parsing.names([] if listed is None else listed, "labels")
    if decision in ("sign", "positive"):
        fits = sizes[-1] == 1 and len(labels) == 2
    elif decision == "nearest":
        fits = sizes[-1] == 1
    else:
        require(decision in ("argmax", None), f"the decision rule {show(decision)} is unknown")
        fits = decision is None or sizes[-1] == len(labels)
    require(fits, f"the outputs and labels do not fit the rule {decision}")
    return Network(sizes[0], values, matrices, bias, decision, labels)
