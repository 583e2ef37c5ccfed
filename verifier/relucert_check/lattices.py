"""The rewriting step `lattice`: a function of two variables, as a maximum of minima of planes."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, Q, is_finite
from relucert_check.forms import Form, from_terms, variable
from relucert_check.parsing import index, items, point

if TYPE_CHECKING:
    from relucert_check.graph import Graph

MAX_LISTED = 64
MAX_PLANES = 1024
MAX_NESTING = 9  # One list of steps less than other rules, since planes lie two levels deeper.

Plane = tuple[Q, ...]  # c, a and b, for c + a·x + b·y.
Groups = tuple[tuple[Plane, ...], ...]
Term = tuple[Q, Plane, Plane]  # w, A and B, for w·max(A, B).
Corner = tuple[Q, Q]
Cell = list[Corner]  # A convex polygon with an interior. The corners go around it in order.


def lattice(graph: "Graph", f: Form, nesting: int, listed: Any, x: Any, y: Any, told: Any) -> Form:
    """N = E on the rectangle, which holds (x, y) at every point of the hull."""
    require(nesting <= MAX_NESTING, "is nested too deep")
    x, y = (index(v, len(graph.nodes), "the variable") for v in (x, y))
    require(x < y, "x must be a lower variable than y")
    ranges = [(graph.lower[v], graph.upper[v]) for v in (x, y)]
    wide = all(is_finite(low) and is_finite(high) and low < high for low, high in ranges)
    require(wide, "the ranges of x and y must be finite and wider than a point")
    part, groups = _listed_terms(graph, f, listed), _read_groups(told)
    s = part.weight(listed[-1])
    terms = tuple((w / s, *_sides(graph, v, x, y)) for v, w in part.terms())
    confirm_cells(*ranges, terms, groups)
    # Nodes are numbered as they are made: those of every group, and then those of E.
    minima = [
        _fold(graph, [from_terms(-c, {x: -a, y: -b}) for c, a, b in group]).times(-ONE)
        for group in groups
    ]
    return f.plus(part, -ONE).plus(_fold(graph, minima), s)


def _listed_terms(graph: "Graph", f: Form, listed: Any) -> Form:
    count = len(items(listed, "the variables"))
    require(1 <= count <= MAX_LISTED, f"from 1 to {MAX_LISTED} variables must be listed")
    variables = tuple(sorted({index(v, len(graph.nodes), "the variable") for v in listed}))
    require(len(variables) == count, "a variable is listed twice")
    weights = tuple(map(f.weight, variables))
    require(all(weights), "a listed variable is not in the form")
    return Form(ZERO, variables, weights)


def _read_groups(told: Any) -> Groups:
    too_many = f"there are more than {MAX_PLANES:,} planes"
    require(len(items(told, "the groups")) <= MAX_PLANES, too_many)
    sizes = [len(items(group, "a group")) for group in told]
    require(sizes and all(sizes), "there must be a group, and a plane in each")
    require(sum(sizes) <= MAX_PLANES, too_many)
    return tuple(tuple(point(plane, "a plane", 3) for plane in group) for group in told)


def _sides(graph: "Graph", v: int, x: int, y: int) -> list[Plane]:
    """x and y are the coordinates even if they are nodes, and count as max(v, v)."""
    sides = [variable(v)] * 2 if v in (x, y) else graph.node(v)[:2]
    planar = all(u in (x, y) for side in sides for u in side.variables)
    require(planar, f"a side of the node {v} has a variable other than x and y")
    return [(side.constant, side.weight(x), side.weight(y)) for side in sides]


def _fold(graph: "Graph", forms: Sequence[Form]) -> Form:
    p = forms[0]
    for q in forms[1:]:
        p = variable(graph.maximum(p, q, q.plus(p, -ONE)))
    return p


@lru_cache(maxsize=4096)
def confirm_cells(
    xs: tuple[Q, Q], ys: tuple[Q, Q], terms: tuple[Term, ...], groups: Groups
) -> None:
    """Sees no graph and no variable's number, so a success holds wherever the arguments recur."""
    cells = [[(xs[0], ys[0]), (xs[1], ys[0]), (xs[1], ys[1]), (xs[0], ys[1])]]
    # By B − A, and not by the node's gap: that equals it on the hull, but not on all the rectangle.
    for _, a, b in terms:
        cells = [part for cell in cells for part in _cut(cell, a, b)]
    for cell in cells:
        # N and each plane are affine on the cell, so its corners decide.
        values = [(p, sum(w * max(_at(a, p), _at(b, p)) for w, a, b in terms)) for p in cell]
        require(
            all(any(all(_at(h, p) <= n for p, n in values) for h in group) for group in groups),
            "on some cell, a group has no plane that is at most the listed terms",
        )
        require(
            any(all(_at(h, p) >= n for h in group for p, n in values) for group in groups),
            "on some cell, no group has all its planes at least the listed terms",
        )


def _at(plane: Plane, corner: Corner) -> Q:
    return plane[0] + plane[1] * corner[0] + plane[2] * corner[1]


def _cut(cell: Cell, a: Plane, b: Plane) -> list[Cell]:
    """The parts with A ≥ B and with A ≤ B, or the whole cell if one side wins on all of it."""
    gaps = [_at(b, p) - _at(a, p) for p in cell]
    if min(gaps) >= 0 or max(gaps) <= 0:
        return [cell]
    outline = []  # Each corner with its gap, and each point where the line crosses an edge.
    for (p, g), (q, h) in pairwise([(cell[-1], gaps[-1]), *zip(cell, gaps, strict=True)]):
        if g * h < 0:
            t = g / (g - h)
            outline.append(((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])), ZERO))
        outline.append((q, h))
    return [[p for p, g in outline if g <= 0], [p for p, g in outline if g >= 0]]
