"""Neurons that a layer carries in another basis, such as a + b and a + 2b, taken apart again.

A row with no negative number is never clipped, so such rows may be replaced by any others that
span them. docs/certificate.md, "Pivots", has the rule. This file chooses the pivots.
"""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Pivots
from relucert.model.deadline import check_time
from relucert.model.network import Layer, Matrix, Network
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import ValueTable

#: The column of a row's bias.
_BIAS = -1
# Clearing a dense block takes its size in steps for each weight. A larger one was trained.
_MOST_STEPS_FOR_A_WEIGHT = 32

#: Weights by column, none of them 0.
_Row = dict[int, mpq]
_Rows = dict[int, _Row]


def unmixed(network: Network) -> tuple[Network, Pivots]:
    """The same function, and the pivots that give it."""
    table, layers, pivots = ValueTable(network.values), list(network.layers), {}
    is_negative, spellings = np.array(network.values, object) < ZERO, _Rows()
    has_suspects = lru_cache(256)(lambda matrix, signs: _has_suspects(matrix, signs, is_negative))
    for depth, layer in islice(enumerate(layers), 1, None):
        is_hidden = depth < len(layers) - 1
        if spellings or (
            is_hidden and has_suspects(layer.matrix, is_negative[layer.bias].tobytes())
        ):
            check_time()
            rows = [_substituted(row, spellings) for row in _rows_of(layer, table.values)]
            is_changed, (chosen, spellings) = bool(spellings), _reduce(rows if is_hidden else [])
            if chosen:
                pivots[depth] = chosen
            if chosen or is_changed:
                layers[depth] = _with_rows(layer, rows, table)
    if not pivots:
        return network, pivots
    return replace(network, values=tuple(table.values), layers=tuple(layers)), pivots


def _has_suspects(matrix: Matrix, bias_signs: bytes, is_negative: Any) -> bool:
    """Whether an unclipped row has no column of its own among those rows."""
    lengths = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(matrix.rows), lengths)
    is_unclipped = ~np.frombuffer(bias_signs, bool) & (lengths > 0)
    is_unclipped[rows[is_negative[matrix.entries]]] = False
    readers = np.bincount(matrix.indices[is_unclipped[rows]], minlength=matrix.columns)
    is_unclipped[rows[readers[matrix.indices] == 1]] = False
    return bool(is_unclipped.any())


def _rows_of(layer: Layer, values: list[mpq]) -> Iterator[_Row]:
    matrix = layer.matrix
    terms = zip(matrix.indices.tolist(), map(values.__getitem__, matrix.entries.tolist()))
    for length, bias in zip(np.diff(matrix.indptr).tolist(), layer.bias.tolist()):
        row = dict(islice(terms, length))
        if bias:
            row[_BIAS] = values[bias]
        yield row


def _with_rows(layer: Layer, rows: list[_Row], table: ValueTable) -> Layer:
    bias = table.codes(row.pop(_BIAS, ZERO) for row in rows)
    places = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    entries = table.codes(chain.from_iterable(map(dict.values, rows)))
    shape = len(rows), layer.matrix.columns
    return Layer(Matrix.from_triples(shape, places, columns, entries), bias, layer.names)


def _substituted(row: _Row, spellings: _Rows) -> _Row:
    if spellings.keys().isdisjoint(row):
        return row
    total: _Row = {}
    for column, weight in row.items():
        _add(total, weight, spellings.get(column, {column: ONE}))
    return total


def _add(row: _Row, factor: mpq, other: _Row) -> None:
    for column, weight in other.items():
        if column not in row:
            row[column] = factor * weight
        elif total := row.pop(column) + factor * weight:
            row[column] = total


def _reduce(rows: list[_Row]) -> tuple[list[int], _Rows]:
    """In place. Gives rows and columns by turns, and each old neuron as a sum of the new ones."""
    unclipped = {i: row for i, row in enumerate(rows) if row and min(row.values()) > ZERO}
    chosen, spellings = list[int](), _Rows()
    for block in _blocks(unclipped):
        if found := _sparser(block):
            reduced, pivots = found
            chosen += chain.from_iterable((i, column) for column, i in pivots.items())
            pivoted = set(pivots.values())
            for i, old in block.items():
                rows[i] = reduced[i]
                spellings[i] = {pivots[c]: weight for c, weight in old.items() if c in pivots}
                if rows[i] and i not in pivoted:
                    spellings[i][i] = ONE
    return chosen, spellings


def _readers(rows: _Rows) -> dict[int, list[int]]:
    readers = defaultdict(list)
    for i, row in rows.items():
        for column in row:
            readers[column].append(i)
    readers.pop(_BIAS, None)
    return readers


def _blocks(rows: _Rows) -> Iterator[_Rows]:
    """The groups of rows that are linked by shared columns, if some row has none of its own."""
    readers, seen = _readers(rows), set[int]()
    owners = {own[0] for own in readers.values() if len(own) == 1}
    for first in rows:
        if first not in seen and first not in owners:
            seen.add(first)
            for i in (members := [first]):
                for column in rows[i]:
                    if new := [j for j in readers.pop(column, ()) if j not in seen]:
                        seen.update(new)
                        members += new
            yield {i: rows[i] for i in members}


def _sparser(block: _Rows) -> tuple[_Rows, dict[int, int]] | None:
    """Gauss–Jordan elimination: the rows, and each pivot's row by its column."""
    rows, readers = {i: dict(row) for i, row in block.items()}, _readers(block)
    size, pivots = sum(map(len, block.values())), dict[int, int]()
    steps = _MOST_STEPS_FOR_A_WEIGHT * size
    choose = _extreme_column(block.values()) if len(readers) > len(block) else max
    for i in sorted(rows, key=lambda i: len(block[i])):
        if not (row := rows[i]) or (column := choose(row)) == _BIAS:
            continue
        others = [j for j in readers[column] if j != i and column in rows[j]]
        if len(row) * len(others) ** 2 > steps:
            return None
        if (lead := row[column]) != ONE:
            row = rows[i] = {c: weight / lead for c, weight in row.items()}
        for j in others:
            if column in (other := rows[j]):
                for new in row.keys() - other.keys() - {_BIAS}:
                    readers[new].append(j)
                _add(other, -other[column], row)
        steps -= len(row) * len(others)
        pivots[column] = i
    weights = list(chain.from_iterable(map(dict.values, rows.values())))
    return (rows, pivots) if len(weights) < size and min(weights) > ZERO else None


def _extreme_column(rows: Iterable[_Row]) -> Callable[[_Row], int]:
    """For a sum of these rows, a column that only one of their parts reads, if each has one.

    Against the rows' total, the weight of a shared column is a mean of those of such columns.
    Another total, with uneven factors, breaks ties in the same way.
    """
    even, uneven = _Row(), _Row()
    for factor, row in enumerate(rows, 2):
        _add(even, ONE, row)
        _add(uneven, mpq(1, factor), row)

    def rank(term: tuple[int, mpq]) -> tuple[bool, mpq, mpq]:
        column, weight = term
        return column != _BIAS, abs(weight) / even[column], uneven[column] / even[column]

    return lambda row: max(row.items(), key=rank)[0]
