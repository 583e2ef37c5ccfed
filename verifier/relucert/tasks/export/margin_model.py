"""A ball's whole question as one MILP, whose optimum is the ball's least margin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, Unit
from relucert.prover.protocols import Encoding
from relucert.tasks.export.doubles import REFUSED, Row, in_doubles, short_above, widened

OBJECTIVE = "margin"

# The usual tolerance of MILP solvers. A narrower ball is a mere point to them.
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class MarginModel:
    """Minimise the column `objective`, subject to `row ≤ 0` and `equation = 0`, all in doubles.

    If a row had to be rounded it was loosened too, so the optimum never exceeds the least margin.
    """

    names: Mapping[int, str]
    bounds: Mapping[int, Interval]
    binaries: frozenset[int]
    rows: tuple[Form, ...]
    equations: tuple[Form, ...]
    objective: int
    is_exact: bool
    is_badly_scaled: bool


def margin_model(part: Slice, encoding: Encoding) -> MarginModel:
    """The encoding's rows, and the margin t as the least piece P_k:

        t ≥ P_k − M_k·(1 − s_k),   Σ s_k ≥ 1,   with a binary s_k for each piece.

    Each of the slice's cases must be one piece. All its free variables become columns.
    """
    units = tuple(map(_with_short_gaps, part.restricted(part.cases).units))
    formula = encoding.encode(replace(part, units=units))
    bounds = {v: ends for v, ends in formula.bounds.items() if v not in formula.switches}
    names = {v: f"v{v}" for v in formula.bounds}
    switch_of = {z: switch for switch, z in formula.switches.items()}
    names |= {switch: f"side{z}" for z, switch in switch_of.items()}
    rows = [left - right for left, right in formula.rows]
    equations = [left - right for left, right in formula.equations]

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
    outer = {v: widened(*interval) for v, interval in bounds.items()}
    rows += [row for v in part.free for row in _faces(v, bounds[v], outer[v])]
    outer |= dict.fromkeys(binaries, (ZERO, ONE))
    exact, pairs = _equations_in_doubles(equations, outer)
    written = [*(in_doubles(row, outer) for row in rows), *pairs]
    lows, highs = zip(*outer.values(), strict=True)
    is_risky = (
        any(0 < part.upper[v] - part.lower[v] < _TOLERANCE for v in part.free)
        or max(-min(lows), max(highs)) >= REFUSED
        or any(row.is_badly_scaled for row in (*written, *exact))
    )
    is_exact = all(row.is_exact for row in written)
    forms = tuple(row.form for row in written), tuple(row.form for row in exact)
    return MarginModel(names, outer, binaries, *forms, margin, is_exact, is_risky)


def _equations_in_doubles(
    equations: list[Form], bounds: Mapping[int, Interval]
) -> tuple[list[Row], list[Row]]:
    """Those that stay exact, and two loosened inequalities for each of the others."""
    exact, pairs = [], []
    for equation in equations:
        row = in_doubles(equation, bounds)
        if row.is_exact:
            exact.append(row)
        else:
            pairs += [row, in_doubles(-equation, bounds)]
    return exact, pairs


def _least_of(pieces: list[Form], slacks: list[mpq], margin: int) -> Iterator[Form]:
    if len(pieces) == 1:
        yield pieces[0] - Form.of(margin)
        return
    selectors = range(margin + 1, margin + 1 + len(pieces))
    for piece, slack, selector in zip(pieces, slacks, selectors, strict=True):
        big_m = short_above(slack)
        yield piece + Form.from_terms(-big_m, {margin: -ONE, selector: big_m})
    yield Form.from_terms(ONE, dict.fromkeys(selectors, -ONE))


def _faces(variable: int, exact: Interval, outer: Interval) -> Iterator[Form]:
    """A column's bound cannot be scaled, but a row can: x ≥ 5.001 becomes 1000·x ≥ 5001."""
    if outer[0] != exact[0]:
        yield Form(exact[0], (variable,), (-ONE,))
    if outer[1] != exact[1]:
        yield Form(-exact[1], (variable,), (ONE,))


def _with_short_gaps(unit: Unit) -> Unit:
    if unit.winner is not None:
        return unit
    return unit._replace(gap_low=-short_above(-unit.gap_low), gap_high=short_above(unit.gap_high))
