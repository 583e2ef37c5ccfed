"""Chooses pivots that leave a layer's linear rows with fewer weights."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import chain

from gmpy2 import mpq

from relucert.model.rationals import ONE, ZERO

#: The column of a row's bias.
BIAS = -1
# Clearing a dense block takes its size in steps for each weight. A larger one was trained.
_MOST_STEPS_FOR_A_WEIGHT = 32

#: Weights by column, none of them 0.
Row = dict[int, mpq]
Rows = dict[int, Row]


def add(row: Row, factor: mpq, other: Row) -> None:
    for column, weight in other.items():
        if column not in row:
            row[column] = factor * weight
        elif total := row.pop(column) + factor * weight:
            row[column] = total


def is_unclipped(row: Row) -> bool:
    """Past layer 0, no source is negative."""
    return not row or min(row.values()) > ZERO


def _readers(rows: Rows) -> dict[int, list[int]]:
    readers = defaultdict(list)
    for i, row in rows.items():
        for column in row:
            readers[column].append(i)
    readers.pop(BIAS, None)
    return readers


def blocks(rows: Rows) -> Iterator[Rows]:
    """The groups of rows that shared columns link, if some row has none of its own."""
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


def reduced(block: Rows, signed: Container[int]) -> tuple[Rows, dict[int, int]] | None:
    """By Gauss–Jordan: the rows, and each pivot's row by its column.

    None unless they have fewer weights, and only the signed ones have negative numbers.
    """
    rows, readers = {i: dict(row) for i, row in block.items()}, _readers(block)
    size, pivots = sum(map(len, block.values())), dict[int, int]()
    steps = _MOST_STEPS_FOR_A_WEIGHT * size
    choose = _extreme_column(block, signed) if len(readers) > len(block) else max
    for i in sorted(rows, key=lambda i: (i in signed, len(block[i]))):
        if not (row := rows[i]) or (column := choose(row)) == BIAS:
            continue
        others = [j for j in readers[column] if j != i and column in rows[j]]
        if len(row) * len(others) ** 2 > steps:
            return None
        if (lead := row[column]) != ONE:
            row = rows[i] = {c: weight / lead for c, weight in row.items()}
        for j in others:
            if column in (other := rows[j]):
                for new in row.keys() - other.keys() - {BIAS}:
                    readers[new].append(j)
                add(other, -other[column], row)
        steps -= len(row) * len(others)
        pivots[column] = i
    is_valid = all(i in signed or is_unclipped(row) for i, row in rows.items())
    return (rows, pivots) if is_valid and sum(map(len, rows.values())) < size else None


def _extreme_column(block: Rows, signed: Container[int]) -> Callable[[Row], int]:
    """For a sum of these rows, a column that only one of their parts reads, if each has one.

    Against a positive total of the parts, a shared column's weight is a mean of those of such
    columns, so it is not the largest. Another total, with uneven factors, breaks ties likewise.
    """
    even, uneven = Row(), Row()
    for factor, (i, row) in enumerate(block.items(), 2):
        add(even, ONE, {} if i in signed else row)
        add(uneven, mpq(1, factor), row)
    for column, weight in chain.from_iterable(map(dict.items, block.values())):
        even.setdefault(column, abs(weight))

    def rank(term: tuple[int, mpq]) -> tuple[bool, mpq, mpq]:
        column, weight = term
        return column != BIAS, abs(weight) / even[column], uneven.get(column, ZERO) / even[column]

    return lambda row: max(row.items(), key=rank)[0]
