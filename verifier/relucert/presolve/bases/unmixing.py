"""Replaces a layer's linear rows by others that span them. docs/certificate.md has the rule."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Block, Pivots
from relucert.model.deadline import check_time
from relucert.model.network import Layer, Matrix, Network
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import ValueTable
from relucert.presolve.bases.elimination import Row, Rows, add, is_unclipped, reductions
from relucert.presolve.bases.suspects import Suspects

#: The column of a row's bias.
_BIAS = -1
_FEW_WEIGHTS = 2


def unmixed(network: Network) -> tuple[Network, Pivots]:
    """The same function, and the pivots that give it."""
    suspects, table = Suspects(network), ValueTable(network.values)
    layers, told, neurons = list(network.layers), [], Rows()
    for depth, layer in islice(enumerate(network.layers), 1, None):
        reader = layers[depth + 1] if depth + 1 < len(layers) else None
        if not (neurons or (reader and suspects.are_in(layer, reader.matrix))):
            continue
        check_time()
        basis = _Basis([_substituted(row, neurons) for row in _rows_of(layer, table.values)])
        if reader:
            firsts, seconds = suspects.pairs(layer.matrix, reader.matrix)
            basis.find_pairs(zip(firsts.tolist(), seconds.tolist()), reader, table.values)
            basis.reduce()
        if basis.blocks:
            told.append((depth, basis.blocks))
        if basis.blocks or neurons:
            layers[depth] = _with_rows(layer, basis.rows, table)
        neurons = basis.neurons
    if not told:
        return network, ()
    return replace(network, values=tuple(table.values), layers=tuple(layers)), told


class _Basis:
    """One layer's rows, while they are replaced."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.blocks: list[Block] = []
        #: Each old neuron that changed, as a sum of the new ones.
        self.neurons = Rows()
        self._partners: dict[int, int] = {}

    def find_pairs(
        self, likely: Iterable[tuple[int, int]], reader: Layer, values: list[mpq]
    ) -> None:
        """Those that are exactly opposite, and read only as their difference."""
        rows = self.rows
        likely = ((j, i) if is_unclipped(rows[j]) else (i, j) for i, j in likely)
        ratios = {(i, j): c for i, j in likely if (c := _opposite(rows[i], rows[j]))}
        columns = defaultdict[int, Row](dict)
        for number, row in enumerate(_rows_of(reader, values) if ratios else ()):
            for column, weight in row.items():
                columns[column][number] = weight
        self._partners = {
            i: j for (i, j), c in ratios.items() if _opposite(columns[j], columns[i]) == c
        }

    def reduce(self) -> None:
        linear = {
            i: _line(row)
            for i, row in enumerate(self.rows)
            if i in self._partners or is_unclipped(row)
        }
        for i in self._bent_elsewhere(linear):
            del linear[i]
        pairs = {i: row for i in self._partners if (row := linear[i])}
        others = {i: row for i, row in linear.items() if row and i not in pairs}
        for reduction in reductions(others, pairs):
            self._replace(*reduction)
        if self.blocks and (constants := {i: row for i, row in linear.items() if not row}):
            # A negative weight on one of these would hide that its reader is not clipped.
            self._replace(constants, constants, {})

    def _bent_elsewhere(self, linear: Rows) -> list[int]:
        """In s − relu(s − 1), the row s is no mix, even if it holds other rows."""
        long = {
            i: row
            for i, row in linear.items()
            if len(row) > _FEW_WEIGHTS and i not in self._partners
        }
        others = (row for row in self.rows if len(row) > _FEW_WEIGHTS and row.get(_BIAS, 0) < ZERO)
        bent = {frozenset(line): line for line in map(_line, others if long else ())}
        alike = ((i, row, bent.get(frozenset(row))) for i, row in long.items())
        return [i for i, row, line in alike if line and len({row[c] / line[c] for c in row}) == 1]

    def _replace(self, old: Rows, new: Rows, pivots: dict[int, int]) -> None:
        pairs = list[int]()
        for i, row in old.items():
            self.neurons[i] = {pivots[c]: weight for c, weight in row.items() if c in pivots}
            if _BIAS in self.rows[i]:
                self.neurons[i][_BIAS] = self.rows[i][_BIAS]
            self.rows[i] = new[i]
            if (j := self._partners.get(i)) is not None:
                pairs += i, j
                self.rows[j], self.neurons[j] = {}, {}
        self.blocks.append(([*(dict.fromkeys(pivots.values()) | old)], [*pivots], pairs))


def _line(row: Row) -> Row:
    return {column: weight for column, weight in row.items() if column != _BIAS}


def _opposite(row: Row, other: Row) -> mpq:
    """The c > 0 for which the other is −c times the row, or 0."""
    if not row or row.keys() != other.keys():
        return ZERO
    ratio, *others = (-other[column] / weight for column, weight in row.items())
    return ratio if ratio > ZERO and all(map(ratio.__eq__, others)) else ZERO


def _substituted(row: Row, neurons: Rows) -> Row:
    if neurons.keys().isdisjoint(row):
        return row
    total = Row()
    for column, weight in row.items():
        add(total, weight, neurons.get(column, {column: ONE}))
    return total


def _rows_of(layer: Layer, values: list[mpq]) -> list[Row]:
    matrix = layer.matrix
    terms = zip(matrix.indices.tolist(), map(values.__getitem__, matrix.entries.tolist()))
    rows = [dict(islice(terms, length)) for length in np.diff(matrix.indptr).tolist()]
    for i in np.flatnonzero(layer.bias).tolist():
        rows[i][_BIAS] = values[layer.bias.item(i)]
    return rows


def _with_rows(layer: Layer, rows: list[Row], table: ValueTable) -> Layer:
    bias = table.codes(row.pop(_BIAS, ZERO) for row in rows)
    places = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    entries = table.codes(chain.from_iterable(map(dict.values, rows)))
    shape = len(rows), layer.matrix.columns
    return Layer(Matrix.from_triples(shape, places, columns, entries), bias, layer.names)
