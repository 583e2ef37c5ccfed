"""The exact rank of a layer's weights, and a direction that the layer cannot see.

Independence modulo a prime implies independence over the rationals. So a cheap elimination modulo
a prime finds a regular square block, and the rest is checked against that block exactly.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import gmpy2
from gmpy2 import mpq

from relucert.formats.limits import check_limit
from relucert.model.network import Matrix
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO

MAX_ENTRIES = 100_000_000
# Elimination is several times faster for a prime that leaves room in a machine word.
FIRST_PRIME = 4_194_301

Row = dict[int, int]


@dataclass(frozen=True)
class Kernel:
    """`vector` is not zero, and the weights map it to zero. At full column rank there is none."""

    rank: int
    vector: Point | None


def kernel_of(matrix: Matrix, values: Sequence[mpq]) -> Kernel:
    rows = list(_integer_rows(matrix, values))
    check_limit(len(rows) * matrix.columns, MAX_ENTRIES, "entries in the first layer")
    prime = FIRST_PRIME
    while True:
        basis, pivots = _regular_block(rows, matrix.columns, prime)
        if len(pivots) == matrix.columns:
            return Kernel(len(pivots), None)
        if _spans(basis, pivots, rows, matrix.columns):
            return Kernel(len(pivots), _kernel_vector(basis, pivots, matrix.columns))
        # The prime divides a determinant, as only finitely many do.
        prime = int(gmpy2.next_prime(prime))


def _integer_rows(matrix: Matrix, values: Sequence[mpq]) -> Iterator[Row]:
    """The nonzero rows in least integers. A multiple of an earlier one adds nothing."""
    seen = set()
    for start, end in pairwise(matrix.indptr.tolist()):
        row = [values[code] for code in matrix.entries[start:end].tolist()]
        if row:
            scale = math.lcm(*(x.denominator for x in row))
            whole = [(x * scale).numerator for x in row]
            divisor = math.gcd(*whole) * (1 if whole[0] > 0 else -1)
            columns = matrix.indices[start:end].tolist()
            terms = tuple(zip(columns, (int(x // divisor) for x in whole), strict=True))
            if terms not in seen:
                seen.add(terms)
                yield dict(terms)


def _regular_block(rows: Sequence[Row], columns: int, prime: int) -> tuple[list[Row], list[int]]:
    """Independent rows and columns modulo the prime. At full column rank, all the rows."""
    from flint import nmod_mat

    reduced = nmod_mat(len(rows), columns, prime)
    for i, row in enumerate(rows):
        for j, weight in row.items():
            reduced[i, j] = weight % prime
    pivots = _pivot_columns(reduced)
    if len(pivots) in (len(rows), columns):
        return list(rows), pivots
    return [rows[i] for i in _pivot_columns(reduced.transpose())], pivots


def _pivot_columns(matrix: Any) -> list[int]:
    echelon, rank = matrix.rref()
    pivots: list[int] = []
    for column in range(matrix.ncols()):
        if len(pivots) < rank and int(echelon[len(pivots), column]):
            pivots.append(column)
    return pivots


def _spans(basis: list[Row], pivots: list[int], rows: Sequence[Row], columns: int) -> bool:
    """Whether every row is a combination of the basis, exactly."""
    chosen = set(map(id, basis))
    others = [row for row in rows if id(row) not in chosen]
    if not others or not basis:
        return not others
    free = sorted(set(range(columns)) - set(pivots))
    square, beside = _block(basis, pivots), _block(basis, free)
    below, corner = _block(others, pivots), _block(others, free)
    # below·square⁻¹·beside, from the side that has fewer systems to solve.
    if len(free) <= len(others):
        solved, denominator = square.solve(beside).numer_denom()
        return bool(below * solved == corner * denominator)
    solved, denominator = square.transpose().solve(below.transpose()).numer_denom()
    return bool(solved.transpose() * beside == corner * denominator)


def _kernel_vector(basis: list[Row], pivots: list[int], columns: int) -> Point:
    free = min(set(range(columns)) - set(pivots))
    entries = {free: ONE}
    if basis:
        solution = _block(basis, pivots).solve(_block(basis, [free])).entries()
        entries |= {j: -mpq(int(x.p), int(x.q)) for j, x in zip(pivots, solution, strict=True)}
    return tuple(entries.get(j, ZERO) for j in range(columns))


def _block(rows: Sequence[Row], columns: Sequence[int]) -> Any:
    from flint import fmpz_mat

    return fmpz_mat([[row.get(j, 0) for j in columns] for row in rows])
