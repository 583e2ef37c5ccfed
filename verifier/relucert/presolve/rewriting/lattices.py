"""A sum of hinges on two variables, such as a product, as a maximum of minima of its pieces.

Where the sum is monotone, so is each piece, and intervals on the new spelling are exact.
"""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar

from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ZERO

_MOST_CELLS, _MOST_PLANES_FOR_A_HINGE = 128, 8

T = TypeVar("T")
Corner = tuple[mpq, mpq]


class Plane(NamedTuple):
    """constant + along_x·x + along_y·y"""

    constant: mpq
    along_x: mpq
    along_y: mpq

    def at(self, corner: Corner) -> mpq:
        return self.constant + self.along_x * corner[0] + self.along_y * corner[1]

    def plus(self, factor: mpq, other: "Plane") -> "Plane":
        return Plane(*(a + factor * b for a, b in zip(self, other, strict=True)))


#: A weight, and the side of its ReLU.
Hinge = tuple[mpq, Plane]
#: A convex polygon, and what the sum equals on it.
_Cell = tuple[list[Corner], Plane]
Groups = tuple[tuple[Plane, ...], ...]


class Lattice:
    """The largest of the groups' least planes."""

    def __init__(self, unscaled: Groups, size: mpq) -> None:
        groups = [[[size * part for part in plane] for plane in group] for group in unscaled]
        self.spelled = [[list(map(str, plane)) for plane in group] for group in groups]
        #: Minus each plane, as a form over the variables 0 and 1.
        self.negated = [
            [Form.from_terms(-c, {0: -a, 1: -b}) for c, a, b in group] for group in groups
        ]


@lru_cache(4096)
def monotone_lattice(
    line: Plane, hinges: tuple[Hinge, ...], xs: Interval, ys: Interval
) -> Groups | None:
    """For line + Σ weight·relu(side) on a rectangle. None unless that makes intervals tighter."""
    flat = Plane(ZERO, ZERO, ZERO)
    if not all(-math.inf < low < high < math.inf for low, high in (xs, ys)):
        return None
    if _is_monotone([line, *(flat.plus(*hinge) for hinge in hinges)]):
        return None
    cells = [([(xs[0], ys[0]), (xs[1], ys[0]), (xs[1], ys[1]), (xs[0], ys[1])], line)]
    for hinge in hinges:
        cells = [part for cell in cells for part in _bent(cell, *hinge)]
        if len(cells) > _MOST_CELLS:
            return None
    groups = _groups(cells) if _is_monotone([piece for _, piece in cells]) else ()
    is_small = 0 < sum(map(len, groups)) <= _MOST_PLANES_FOR_A_HINGE * len(hinges)
    return groups if is_small else None


def _is_monotone(planes: list[Plane]) -> bool:
    _, *slopes = zip(*planes, strict=True)
    return all(min(each) >= ZERO or max(each) <= ZERO for each in slopes)


def _bent(cell: _Cell, weight: mpq, side: Plane) -> list[_Cell]:
    """The one or two parts of the cell, with the hinge added."""
    corners, piece = cell
    heights = list(map(side.at, corners))
    off: list[Corner] = []
    on: list[Corner] = []
    for k, (corner, height) in enumerate(zip(corners, heights, strict=True)):
        if height * heights[k - 1] < ZERO:
            share, (x, y) = height / (height - heights[k - 1]), corners[k - 1]
            kink = corner[0] + share * (x - corner[0]), corner[1] + share * (y - corner[1])
            off, on = [*off, kink], [*on, kink]
        off += [corner] * (height <= ZERO)
        on += [corner] * (height >= ZERO)
    parts = [(off, piece)] if min(heights) < ZERO else []
    return [*parts, (on, piece.plus(weight, side))] if max(heights) > ZERO else parts


def _groups(cells: list[_Cell]) -> Groups:
    """Each group has a piece under the sum on every cell, and lies wholly over it on some."""
    everywhere = set(range(len(cells)))
    over: dict[Plane, set[int]] = {}
    under: dict[Plane, set[int]] = {}
    for piece in dict.fromkeys(piece for _, piece in cells):
        leads = [[piece.at(at) - own.at(at) for at in corners] for corners, own in cells]
        over[piece] = {k for k in everywhere if min(leads[k]) >= ZERO}
        under[piece] = {k for k in everywhere if max(leads[k]) <= ZERO}
    groups = {}
    for k in sorted(everywhere):
        if group := _cover(everywhere, {p: under[p] for p in over if k in over[p]}):
            groups[group] = everywhere.intersection(*(over[piece] for piece in group))
    return _cover(everywhere, groups)


def _cover(wanted: Iterable[int], offers: Mapping[T, set[int]]) -> tuple[T, ...]:
    """A few offers that hold all that is wanted, in their own order. Empty if all do not."""
    left, chosen = set(wanted), set()
    while left:
        gains = {offer: len(left & held) for offer, held in offers.items()}
        if not any(gains.values()):
            return ()
        chosen.add(best := max(gains, key=gains.__getitem__))
        left -= offers[best]
    return tuple(filter(chosen.__contains__, offers))
