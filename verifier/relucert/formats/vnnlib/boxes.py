"""Disjuncts to queries: bounds on single inputs make the box, and the rest make the case."""

import math
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.formats.vnnlib.formulas import MAX_CONSTRAINTS, Disjunction
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.query import Box, Case, Query

MAX_BOUNDS = 20_000_000


@dataclass(frozen=True)
class _Bounds:
    lower: dict[int, mpq]
    upper: dict[int, mpq]
    rest: Case


def _split(case: Case, outer: _Bounds) -> _Bounds:
    """The bounds that are tighter than the outer ones, and the other constraints."""
    lower: dict[int, mpq] = {}
    upper: dict[int, mpq] = {}
    rest = []
    for constraint in case:
        is_bound = not constraint.outputs and len(constraint.inputs) == 1
        if is_bound:
            ((j, weight),) = constraint.inputs.items()
            edge = -constraint.constant / weight
            side, inherited = (upper, outer.upper) if weight > 0 else (lower, outer.lower)
            known = side.get(j, inherited.get(j))
            if known is None or (edge < known if weight > 0 else edge > known):
                side[j] = edge
        if constraint.strict or not is_bound:
            rest.append(constraint)
    return _Bounds(lower, upper, tuple(rest))


def _is_empty(inner: _Bounds, outer: _Bounds) -> bool:
    for j in inner.lower.keys() | inner.upper.keys():
        low, high = inner.lower.get(j, outer.lower.get(j)), inner.upper.get(j, outer.upper.get(j))
        if low is not None and high is not None and low > high:
            return True
    return False


def _box(inner: _Bounds, whole: Box) -> Box:
    lower, upper = list(whole.lower), list(whole.upper)
    for ends, tighter in ((lower, inner.lower), (upper, inner.upper)):
        for j, edge in tighter.items():
            ends[j] = edge
    return Box(tuple(lower), tuple(upper))


def queries(formula: Disjunction, inputs: int) -> tuple[Query, ...]:
    """One query for each distinct box that is not empty, in the file's order."""
    nothing = _Bounds({}, {}, ())
    outer = _split(formula.common, nothing)
    if _is_empty(outer, nothing):
        return ()
    groups: dict[object, list[_Bounds]] = {}
    for option in watched(formula.options):
        inner = _split(option, outer)
        if not _is_empty(inner, outer):
            key = frozenset(inner.lower.items()), frozenset(inner.upper.items())
            groups.setdefault(key, []).append(inner)
    constraints = len(outer.rest) * len(formula.options)
    if 2 * inputs * len(groups) > MAX_BOUNDS or constraints > MAX_CONSTRAINTS:
        raise InputError(
            f"multiplied out, the property passes the limit of {MAX_BOUNDS:,} input bounds or "
            f"{MAX_CONSTRAINTS:,} constraints; split it into several files"
        )
    whole = _box(outer, Box((-math.inf,) * inputs, (math.inf,) * inputs))
    return tuple(
        Query(_box(group[0], whole), tuple(outer.rest + one.rest for one in group))
        for group in watched(groups.values())
    )
