"""Chooses pivots that leave a layer's linear rows with fewer weights."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.deadline import watched
from relucert.model.rationals import ONE, ZERO

# Clearing a dense block takes its size in steps for each weight. A larger one was trained.
_MOST_STEPS_FOR_A_WEIGHT = 32
_FEW_ROWS, _MOST_ROWS = 32, 1024

#: Weights by column, none of them 0.
Row = dict[int, mpq]
Rows = dict[int, Row]


class Reduction(NamedTuple):
    old: Rows
    new: Rows
    #: Each pivot's row by its column, in order.
    pivots: dict[int, int]


def add(row: Row, factor: mpq, other: Row) -> int:
    """In place. Gives the number of steps."""
    for column, weight in other.items():
        if column not in row:
            row[column] = factor * weight
        elif total := row.pop(column) + factor * weight:
            row[column] = total
    return len(other)


def is_unclipped(row: Row) -> bool:
    """Past layer 0, no source is negative."""
    return not row or min(row.values()) > ZERO


def reductions(unclipped: Rows, pairs: Rows) -> list[Reduction]:
    """A pair is part of a mix only if rows that are no mix by themselves read all its columns."""
    found = list(_among(unclipped, ()))
    done = set[int]().union(*(reduction.old for reduction in found))
    rest = {i: row for i, row in unclipped.items() if i not in done} if pairs else {}
    columns = set[int]().union(*rest.values())
    if pairs := {i: row for i, row in pairs.items() if columns.issuperset(row)}:
        found += _among(rest | pairs, pairs)
    return found


def _among(rows: Rows, signed: Container[int]) -> Iterator[Reduction]:
    """Long sums overlap by chance, but only a mix has all the columns of another row."""
    readers = _readers(rows)
    owners = {own[0] for own in readers.values() if len(own) == 1}
    sharing = _groups(
        filterfalse(owners.__contains__, rows),
        lambda i: chain.from_iterable(readers.pop(column, ()) for column in rows[i]),
    )
    for group in sharing:
        block = {i: rows[i] for i in group}
        whole = _reduced(block, signed) if len(block) <= _FEW_ROWS else None
        if whole and len(whole.pivots) == len(whole.old):
            yield whole
        else:
            links = _nestings(block)
            nested = ({i: rows[i] for i in own} for own in _groups(links, links.__getitem__))
            yield from filter(None, (_reduced(own, signed) for own in nested))


def _readers(rows: Rows) -> dict[int, list[int]]:
    readers = defaultdict(list)
    for i, row in rows.items():
        for column in row:
            readers[column].append(i)
    return readers


def _groups(starts: Iterable[int], linked: Callable[[int], Iterable[int]]) -> Iterator[list[int]]:
    seen = set[int]()
    for start in filterfalse(seen.__contains__, starts):
        seen.add(start)
        for i in (group := [start]):
            for j in filterfalse(seen.__contains__, linked(i)):
                seen.add(j)
                group.append(j)
        yield group


def _nestings(rows: Rows) -> dict[int, list[int]]:
    """Links each row to the shortest few that have all its columns."""
    order = sorted(rows, key=lambda i: len(rows[i]), reverse=True)
    readers, links = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for i in watched(order):
        columns = rows[i].keys()
        longer = reversed(min(map(readers.__getitem__, columns), key=len))
        for holder in islice((j for j in longer if columns <= rows[j].keys()), _FEW_ROWS):
            links[i].append(holder)
            links[holder].append(i)
        for column in columns:
            readers[column].append(i)
    return links


def _reduced(block: Rows, signed: Container[int]) -> Reduction | None:
    """By Gauss–Jordan. None unless that spares weights, and leaves none of them negative."""
    rows, pivots, steps = Rows(), dict[int, int](), 0
    has_choice = len(set[int]().union(*block.values())) > len(block)
    choose = _extreme_column(block, signed) if has_choice else max
    for i in sorted(block, key=lambda i: (i in signed, len(block[i]))):
        row = dict(block[i])
        steps += _MOST_STEPS_FOR_A_WEIGHT * len(row)
        for column in pivots.keys() & row.keys():
            steps -= add(row, -row[column], rows[pivots[column]])
        if row:
            if (lead := row[column := choose(row)]) != ONE:
                row = {c: weight / lead for c, weight in row.items()}
            for other in rows.values():
                if column in other:
                    steps -= add(other, -other[column], row)
            rows[i], pivots[column] = row, i
        elif is_unclipped(block[i]):
            rows[i] = row
        if steps < 0 or len(rows) > _MOST_ROWS:
            return None
    old = {i: block[i] for i in rows}
    is_sparser = sum(map(len, rows.values())) < sum(map(len, old.values()))
    is_valid = all(map(is_unclipped, rows.values()))
    return Reduction(old, rows, pivots) if is_sparser and is_valid else None


def _extreme_column(block: Rows, signed: Container[int]) -> Callable[[Row], int]:
    """For a sum of these rows, a column that only one of their parts reads, if each has one.

    Against a positive total of the parts, a shared column's weight is a mean of those of such
    columns, so it is not the largest. Another total, with uneven factors, breaks ties likewise.
    """
    even, uneven = Row(), Row()
    for factor, (i, row) in enumerate(block.items(), 2):
        add(even, ONE, {} if i in signed else row)
        add(uneven, mpq(1, factor), row)

    def rank(term: tuple[int, mpq]) -> tuple[mpq, mpq]:
        column, weight = term
        total = even.get(column, ONE)
        return abs(weight) / total, uneven.get(column, ZERO) / total

    return lambda row: max(row.items(), key=rank)[0]
