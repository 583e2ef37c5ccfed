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
        biases.append(bias)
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


def _respelled(rows: list[Row], width: int, block: Any) -> dict[int, Row]:
    """In place. Gives each old neuron of the block as a sum of the new ones."""
    linear, columns, pairs = (
        [index(i, size, "a row or column") for i in items(listed, "a block's list")]
        for listed, size in zip(
            items(block, "a block", 3), (len(rows), width, len(rows)), strict=True
        )
    )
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
    require(all(i in partners or _is_unclipped(rows[i]) for i in linear), "a row may be clipped")
    pivots = dict(zip(columns, linear, strict=False))
    # An old row is its bias, plus its weights in the pivots' columns times their new rows.
    for i in linear:
        neurons[i] |= {pivots[j]: w for j, w in rows[i].items() if j in pivots}
        neurons[i] |= {BIAS: rows[i].pop(BIAS)} if BIAS in rows[i] else {}
    for j, i in zip(columns, linear, strict=False):
        require(j in rows[i], f"row {i} has no weight left in column {j}")
        require_moderate(rows[i][j])
        rows[i] = _add({}, 1 / rows[i][j], rows[i])
        for other in linear:
            if other != i and j in rows[other]:
                _add(rows[other], -rows[other][j], rows[i])
    require(not any(rows[i] for i in linear[len(columns) :]), "a row without a pivot is left over")
    require(all(_is_unclipped(rows[i]) for i in linear), "a row is left with a negative weight")
    return neurons
