"""The header's `pivots`: rows that no ReLU clips are replaced by others that span them."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from relucert_check.errors import require, within
from relucert_check.exact import ONE, Q
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array, index, items, require_moderate

Row = dict[int, Q]  # Weights by column, none of them 0.
BIAS = -1  # As a column.


def pivoted(network: Network, told: Any) -> Network:
    """The same function."""
    pivots: dict[int, list[Any]] = {}
    for item in items(told, "the pivots"):
        depth, listed = items(item, "a layer's pivots", 2)
        depth = index(depth, len(network.matrices) - 1, "the layer")
        require(depth > next(reversed(pivots), 0), "the layers must rise from 1")
        require(len(items(listed, "a layer's pivots")) % 2 == 0, "a row has no column")
        pivots[depth] = listed
    values, matrices, biases = list(network.values), [], []
    codes = {value: code for code, value in enumerate(values)}

    def coded(weights: list[Q]) -> Array:
        for new in dict.fromkeys(w for w in weights if w not in codes):
            require_moderate(new)
            codes[new] = len(values)
            values.append(new)
        return np.array([codes[w] for w in weights], np.int64)

    neurons: dict[int, Row] = {}
    for depth, (matrix, bias, _) in enumerate(network.layers()):
        if neurons or depth in pivots:
            rows: list[Row] = [{BIAS: values[b]} if values[b] else {} for b in bias.tolist()]
            for i, j, w in zip(*(a.tolist() for a in (matrix.rows, matrix.columns, matrix.codes))):  # noqa: B905
                _add(rows[i], values[w], neurons.get(j, {j: ONE}))
            with within(f"layer {depth}"):
                neurons = _eliminate(rows, matrix.width, pivots.get(depth, []))
            bias = coded([row.pop(BIAS, values[0]) for row in rows])
            places = [(i, j) for i, row in enumerate(rows) for j in sorted(row)]
            weights = coded([rows[i][j] for i, j in places])
            at = np.array(places, np.int64).reshape(-1, 2).T.copy()
            matrix = Matrix(matrix.height, matrix.width, at[0], at[1], weights)
        matrices.append(matrix)
        biases.append(bias)
    return replace(network, values=values, matrices=matrices, bias=np.concatenate(biases))


def _add(row: Row, k: Q, other: Row) -> None:
    for j, w in other.items():
        if total := row.pop(j) + k * w if j in row else k * w:
            row[j] = total


def _is_unclipped(row: Row) -> bool:
    """Past layer 0, no source is negative."""
    return all(w > 0 for w in row.values())


def _eliminate(rows: list[Row], width: int, listed: list[Any]) -> dict[int, Row]:
    """In place. Gives each old neuron that changed as a sum of the new ones."""
    pivots = {
        index(i, len(rows), "the row"): index(j, width, "the column")
        for i, j in zip(listed[::2], listed[1::2], strict=True)
    }
    require(2 * len(pivots) == len(listed), "a row has two pivots")
    owners = {j: i for i, j in pivots.items()}
    old = {
        i: {owners[j]: w for j, w in row.items() if j in owners}
        for i, row in enumerate(rows)
        if not owners.keys().isdisjoint(row) and _is_unclipped(row)
    }
    readers = defaultdict[int, set[int]](set)  # They may have lost the column since.
    for i in old:
        for j in rows[i]:
            readers[j].add(i)
    for i, j in pivots.items():
        require(i in old and j in rows[i], f"row {i} cannot have that pivot")
        require_moderate(lead := rows[i][j])
        rows[i] = {column: w / lead for column, w in rows[i].items()}
        others = [other for other in readers[j] if other != i and j in rows[other]]
        for other in others:
            _add(rows[other], -rows[other][j], rows[i])
        for column in rows[i]:
            readers[column].update(others)
    require(all(_is_unclipped(rows[i]) for i in old), "a row is left with a negative number")
    return {i: {i: ONE, **own} if rows[i] and i not in pivots else own for i, own in old.items()}
