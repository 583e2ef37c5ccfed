"""A ball's whole question as one MILP, whose optimum is the ball's least margin."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from gmpy2 import f_div, gcd, lcm, mpq, mpz

from relucert.errors import InputError
from relucert.model.form import Form, Interval
from relucert.model.slice import Slice, Unit
from relucert.prover.big_m import BigM
from relucert.rationals import ONE, ZERO, float_below, nearest_float

OBJECTIVE = "margin"

# A bound may be loosened, so it is cut to this many bits and then fits into a row of doubles.
_BOUND_BITS = 12
# Rows of integers up to this size stay integers, which are easier to read.
_SMALL = 2**16
# HiGHS drops coefficients up to the first of these, and refuses them from the second on.
_DROPPED, _REFUSED = 1e-9, 1e15
_WIDEST_ROW = 1e9
# The usual tolerance of MILP solvers. A narrower ball is a mere point to them.
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class MarginModel:
    """Minimise the column `objective`, subject to `row ≤ 0`. Every number is a double.

    If a row had to be rounded it was loosened too, so the optimum never exceeds the least margin.
    """

    names: Mapping[int, str]
    bounds: Mapping[int, Interval]
    binaries: frozenset[int]
    rows: tuple[Form, ...]
    objective: int
    is_exact: bool = True
    is_badly_scaled: bool = False


def margin_model(part: Slice) -> MarginModel:
    """The units' big-M rows, and the margin t as the least of the pieces P_k:

        t ≥ P_k − M_k·(1 − s_k),   Σ s_k ≥ 1,   with a binary s_k for each piece.

    Each of the slice's cases must be one piece. All its free variables become columns.
    """
    units = tuple(map(_with_short_gaps, part.units))
    big_m = BigM.of(replace(part, units=units), tuple(piece for (piece,) in part.cases))
    bounds = {v: (part.lower[v], part.upper[v]) for v in part.free}
    bounds |= {u.variable: big_m.bounds[u.variable] for u in big_m.part.units}
    # Numbers from here on are new: BigM's own may belong to inputs that it left out.
    shift = max(bounds) + 1
    switches = {switch: switch + shift for switch in big_m.switches.values()}
    names = {v: f"v{v}" for v in bounds}
    names |= {switches[switch]: f"side{z}" for z, switch in big_m.switches.items()}
    rows = [_renumbered(row, switches) for (kind, _), row in big_m.rows.items() if kind != "case"]

    pieces = [piece.form for (piece,) in part.cases]
    ranges = [piece.interval(part.lower, part.upper) for piece in pieces]
    margin = max(names) + 1
    names[margin] = OBJECTIVE
    floor, ceiling = min(low for low, _ in ranges), min(high for _, high in ranges)
    # With room on both sides, the rows decide the optimum and the column's bounds never do.
    room = max(abs(floor), abs(ceiling)) or ONE
    bounds[margin] = floor - room, ceiling + room
    rows += _least_of(pieces, [high - floor for _, high in ranges], margin)
    if len(pieces) > 1:
        names |= {margin + 1 + k: f"piece{k}" for k in range(len(pieces))}

    binaries = frozenset(names.keys() - bounds.keys())
    outer = {v: (_below(low), -_below(-high)) for v, (low, high) in bounds.items()}
    rows += [row for v in part.free for row in _faces(v, bounds[v], outer[v])]
    outer |= dict.fromkeys(binaries, (ZERO, ONE))
    model = _in_doubles(MarginModel(names, outer, binaries, tuple(rows), margin))
    is_badly_scaled = (
        any(0 < part.upper[v] - part.lower[v] < _TOLERANCE for v in part.free)
        or any(max(-low, high) >= _REFUSED for low, high in outer.values())
        or any(map(_is_badly_scaled, model.rows))
    )
    return replace(model, is_badly_scaled=is_badly_scaled)


def _renumbered(row: Form, numbers: Mapping[int, int]) -> Form:
    return Form.from_terms(row.constant, {numbers.get(v, v): w for v, w in row.terms()})


def _least_of(pieces: list[Form], slacks: list[mpq], margin: int) -> Iterator[Form]:
    if len(pieces) == 1:
        yield pieces[0] - Form.of(margin)
        return
    selectors = range(margin + 1, margin + 1 + len(pieces))
    for piece, slack, selector in zip(pieces, slacks, selectors, strict=True):
        big_m = _short_above(slack)
        yield piece + Form.from_terms(-big_m, {margin: -ONE, selector: big_m})
    yield Form.from_terms(ONE, dict.fromkeys(selectors, -ONE))


def _faces(variable: int, exact: Interval, outer: Interval) -> Iterator[Form]:
    """A column's bound cannot be scaled, but a row can: x ≥ 5.001 becomes 1000·x ≥ 5001."""
    if outer[0] != exact[0]:
        yield Form(exact[0], (variable,), (-ONE,))
    if outer[1] != exact[1]:
        yield Form(-exact[1], (variable,), (ONE,))


def _with_short_gaps(unit: Unit) -> Unit:
    return unit._replace(gap_low=-_short_above(-unit.gap_low), gap_high=_short_above(unit.gap_high))


def _short_above(value: mpq) -> mpq:
    is_short = max(abs(value.numerator), value.denominator) <= 2**_BOUND_BITS
    return value if is_short else -_below(-value)


def _below(value: mpq) -> mpq:
    """A number of few bits, at most the value. It is never tiny, or solvers would drop it."""
    step = mpq(2) ** (max(_exponent(value), 0) - _BOUND_BITS)
    steps = value / step
    return f_div(steps.numerator, steps.denominator) * step


def _exponent(value: mpq) -> int:
    return int(value.numerator.bit_length() - value.denominator.bit_length())


def _in_doubles(model: MarginModel) -> MarginModel:
    bounds = {
        v: (_finite(float_below(low)), -_finite(float_below(-high)))
        for v, (low, high) in model.bounds.items()
    }
    rows, is_exact = [], True
    for row in map(_scaled, model.rows):
        if not all(nearest_float(x) == x for x in {row.constant, *row.weights}):
            row, is_exact = _loosened(row, bounds), False
        rows.append(row)
    return replace(model, bounds=bounds, rows=tuple(rows), is_exact=is_exact)


def _scaled(row: Form) -> Form:
    """The row in coprime integers, times a power of two that centres large ones around 1."""
    numbers = {row.constant, *row.weights}
    factor = mpq(
        reduce(lcm, (x.denominator for x in numbers), mpz(1)),
        reduce(gcd, (x.numerator for x in numbers), mpz(0)),
    )
    if max(map(abs, numbers)) * factor > _SMALL:
        exponents = [_exponent(weight * factor) for weight in set(row.weights)]
        factor /= mpq(2) ** ((min(exponents) + max(exponents)) // 2)
    return row.scaled(factor)


def _loosened(row: Form, bounds: Mapping[int, Interval]) -> Form:
    """The nearest doubles as weights, and a constant that makes up for the difference."""
    weights = {v: _finite(nearest_float(weight)) for v, weight in row.terms()}
    error = sum(abs(w - weights[v]) * max(map(abs, bounds[v])) for v, w in row.terms())
    return Form.from_terms(_finite(float_below(row.constant - error)), weights)


def _finite(value: float) -> mpq:
    if not math.isfinite(value):
        raise InputError(
            "the model has a number past the range of doubles; use --format smt2, or more presolve"
        )
    return mpq(value)


def _is_badly_scaled(row: Form) -> bool:
    sizes = list(map(abs, row.weights))
    least, most = min(sizes), max(sizes)
    too_large = max(most, abs(row.constant)) >= _REFUSED
    return bool(least <= _DROPPED or too_large or most >= _WIDEST_ROW * least)
