"""The header's `pivots`: a layer's linear rows are replaced by others that span them."""

from collections import defaultdict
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
        depth, *lists = items(item, "a layer's item", 3)
        depth = index(depth, len(network.matrices) - 1, "the layer")
        require(depth > next(reversed(by_layer), 0), "the layers must rise from 1")
        by_layer[depth] = lists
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
                rows = _rows(matrix, bias, values, neurons)
                neurons = _respelled(rows, matrix.width, *by_layer.get(depth, ([], [])))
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


def _by_row(listed: Any, height: int, size: int, what: str) -> dict[int, int]:
    firsts, seconds = items(listed, what)[::2], listed[1::2]
    found = {index(i, height, "the row"): index(j, size, what) for i, j in zip(firsts, seconds)}  # noqa: B905
    require(2 * len(found) == len(listed), f"{what} must follow each row, and no row may repeat")
    return found


def _respelled(rows: list[Row], width: int, pivots: Any, pairs: Any) -> dict[int, Row]:
    """In place. Gives each old neuron that changed as a sum of the new ones."""
    pivots = _by_row(pivots, len(rows), width, "the column")
    partners = _by_row(pairs, len(rows), len(rows), "the partner")
    require(len(set(pairs)) == len(pairs), "a row is in two pairs")
    neurons: dict[int, Row] = defaultdict(dict)
    for i, j in partners.items():
        # relu(L) = L + relu(−L), and relu(−c·L) = c·relu(−L).
        c = next((-rows[j].get(column, ZERO) / w for column, w in rows[i].items()), ZERO)
        require(c > 0 and not _add(rows[j], c, rows[i]), f"rows {i} and {j} are not opposite")
        neurons[i], neurons[j] = {BIAS - 1 - j: ONE}, {BIAS - 1 - j: c}
    owners = {j: i for i, j in pivots.items()}
    shares = {
        i: {owners[j]: w for j, w in row.items() if j in owners}
        for i, row in enumerate(rows)
        if i in partners or (_is_unclipped(row) and not owners.keys().isdisjoint(row))
    }
    _eliminate(rows, list(shares), pivots)
    parts = {i: {i: ONE} if rows[i] else {} for i in shares}
    for i in shares:
        if not _is_unclipped(rows[i]):
            require(i in partners, f"row {i} is left with a negative number")
            rows[partners[i]], parts[i][partners[i]] = _add({}, -ONE, rows[i]), -ONE
    for i, own in shares.items():
        _add(neurons[i], ONE, {} if i in pivots else parts[i])
        for pivot, w in own.items():
            _add(neurons[i], w, parts[pivot])
    return neurons


def _eliminate(rows: list[Row], linear: list[int], pivots: dict[int, int]) -> None:
    """Each old row is then its weights in the pivots' columns times their rows, plus any rest."""
    readers = defaultdict[int, set[int]](set)  # They may have lost the column since.
    for i in linear:
        for j in rows[i]:
            readers[j].add(i)
    for i, j in pivots.items():
        require(i in readers[j] and j in rows[i], f"row {i} cannot have that pivot")
        require_moderate(lead := rows[i][j])
        rows[i] = _add({}, 1 / lead, rows[i])
        others = [other for other in readers[j] if other != i and j in rows[other]]
        for other in others:
            _add(rows[other], -rows[other][j], rows[i])
        for column in rows[i]:
            readers[column].update(others)
