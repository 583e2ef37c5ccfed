"""The header's `pivots`: a layer's linear rows are replaced by others that span them."""

from dataclasses import replace
from typing import Any

import numpy as np

from relucert_check.errors import require, within
from relucert_check.exact import ONE, ZERO, Q
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array, index, items, require_moderate

Row = dict[int, Q]  # Weights by column, none of them 0.
BIAS = -1  # As a column. Each one below it stands for the relu(−L) of a pair.


def pivoted(network: Network, told: Any) -> Network:
    """The same function."""
    by_layer: dict[int, list[Any]] = {}
    for item in items(told, "the pivots"):
        depth, blocks = items(item, "a layer's item", 2)
        depth = index(depth, len(network.matrices) - 1, "the layer")
        require(depth > next(reversed(by_layer), 0), "the layers must rise from 1")
        by_layer[depth] = items(blocks, "the blocks")
    values, matrices, biases = list(network.values), [], []
    codes = {value: code for code, value in enumerate(values)}

    def code(value: Q) -> int:
        if (found := codes.setdefault(value, len(values))) == len(values):
            require_moderate(value)
            values.append(value)
        return found

    neurons: dict[int, Row] = {}
    for depth, (matrix, bias, _) in enumerate(network.layers()):
        if neurons or depth in by_layer:
            with within(f"layer {depth}"):
                rows, neurons = _rows(matrix, bias, values, neurons), {}
                for block in by_layer.get(depth, ()):
                    own = _respelled(rows, matrix.width, block)
                    require(neurons.keys().isdisjoint(own), "a row is in two blocks")
                    neurons |= own
            bias = np.array([code(row.pop(BIAS, ZERO)) for row in rows], np.int64)
            weights = [(i, j, code(row[j])) for i, row in enumerate(rows) for j in sorted(row)]
            arrays = np.array(weights, np.int64).reshape(-1, 3).T.copy()
            matrix = Matrix(matrix.height, matrix.width, *arrays)
        matrices.append(matrix)
        biases.append(bias.astype(np.int64))
    return replace(network, values=values, matrices=matrices, bias=np.concatenate(biases))


def _add(row: Row, k: Q, other: Row) -> Row:
    for j, w in other.items():
        if total := row.pop(j) + k * w if j in row else k * w:
            row[j] = total
    return row


def _is_unclipped(row: Row) -> bool:
    """Past layer 0, no source is negative."""
    return not row or min(row.values()) > 0


def _rows(matrix: Matrix, bias: Array, values: list[Q], neurons: dict[int, Row]) -> list[Row]:
    """Over the new neurons of the layer before."""
    rows: list[Row] = [{BIAS: values[b]} if values[b] else {} for b in bias.tolist()]
    for i, j, w in np.column_stack([matrix.rows, matrix.columns, matrix.codes]).tolist():
        _add(rows[i], values[w], neurons.get(j, {j: ONE}))
    require(all(min(row) >= BIAS for row in rows if row), "reads a pair but not as its difference")
    return rows


def _indices(listed: Any, size: int, what: str) -> list[int]:
    return [index(i, size, what) for i in items(listed, "a block's list")]


def _respelled(rows: list[Row], width: int, block: Any) -> dict[int, Row]:
    """In place. Gives each old neuron of the block as a sum of the new ones."""
    linear, columns, pairs = items(block, "a block", 3)
    linear, pairs = (_indices(listed, len(rows), "the row") for listed in (linear, pairs))
    columns = _indices(columns, width, "the column")
    require(len(columns) <= len(linear) and len(pairs) % 2 == 0, "a block's lists do not fit")
    partners = dict(zip(pairs[::2], pairs[1::2], strict=True))
    neurons: dict[int, Row] = {i: {} for i in (*linear, *partners.values())}
    is_distinct = len(neurons) == len(linear) + len(pairs) // 2
    require(is_distinct and partners.keys() <= set(linear), "a block's rows do not fit")
    for i, j in partners.items():
        # relu(L) = L + relu(−L), and relu(−c·L) = c·relu(−L).
        c = next((-rows[j].get(column, ZERO) / w for column, w in rows[i].items()), ZERO)
        require(c > 0 and not _add(rows[j], c, rows[i]), f"rows {i} and {j} are not opposite")
        neurons[i], neurons[j] = {BIAS - 1 - j: ONE}, {BIAS - 1 - j: c}
    pivots = dict(zip(columns, linear, strict=False))
    for i in linear:
        require(i in partners or _is_unclipped(rows[i]), f"row {i} may be clipped")
        neurons[i] |= {pivots[j]: w for j, w in rows[i].items() if j in pivots}
        if BIAS in rows[i]:
            neurons[i][BIAS] = rows[i].pop(BIAS)
    _eliminate([rows[i] for i in linear], columns)
    return neurons


def _eliminate(rows: list[Row], columns: list[int]) -> None:
    """Afterwards each old row is the sum of the new ones, times its weights in these columns."""
    for row, j in zip(rows, columns, strict=False):
        require(j in row, f"a row has no weight left in its column {j}")
        require_moderate(row[j])
        row |= _add({}, 1 / row[j], row)
        for other in rows:
            if other is not row and j in other:
                _add(other, -other[j], row)
    require(not any(rows[len(columns) :]), "a row without a column is not 0 in the end")
    require(all(map(_is_unclipped, rows)), "a row is left with a negative weight")
