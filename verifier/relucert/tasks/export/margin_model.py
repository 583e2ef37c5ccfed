"""A ball's whole question as one MILP, whose optimum is the ball's least margin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gmpy2 import mpq

from relucert.model.form import Form, Inequality, Interval
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, Unit
from relucert.prover.big_m import BigM
from relucert.tasks.export.doubles import REFUSED, Row, in_doubles, short_above, widened

OBJECTIVE = "margin"

# The usual tolerance of MILP solvers. A narrower ball is a mere point to them.
_TOLERANCE = 1e-6
_MINUS_ONE = -ONE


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


def margin_model(part: Slice) -> MarginModel:
    """Big-M rows for open units, equations for the others, and the margin t as the least piece P_k:

        t ≥ P_k − M_k·(1 − s_k),   Σ s_k ≥ 1,   with a binary s_k for each piece.

    Each of the slice's cases must be one piece. All its free variables become columns.
    """
    needed = part.restricted(part.cases).units
    variables = (*part.free, *(unit.variable for unit in needed))
    bounds = {v: (part.lower[v], part.upper[v]) for v in variables}
    equations = [_equation(unit) for unit in needed if not _is_open(unit)]
    big_m = _big_m(replace(part, free=variables, units=tuple(filter(_is_open, needed))))
    # Numbers from here on are new: BigM's own may belong to variables that it left out.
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


def _is_open(unit: Unit) -> bool:
    return bool(unit.gap_low < ZERO < unit.gap_high)


def _equation(unit: Unit) -> Form:
    """A unit with a side that always wins equals that side."""
    winner = unit.first if unit.gap_high <= ZERO else unit.second
    if winner.variables and winner.variables[-1] > unit.variable:
        return winner - Form.of(unit.variable)
    # Most units come this way, and need no merge.
    return Form(winner.constant, (*winner.variables, unit.variable), (*winner.weights, _MINUS_ONE))


def _big_m(part: Slice) -> BigM:
    """BigM keeps what its case depends on, so the case here names every unit."""
    units = tuple(map(_with_short_gaps, part.units))
    total = Form.from_terms(ZERO, {unit.variable: ONE for unit in units})
    return BigM.of(replace(part, units=units), (Inequality(total),))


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


def _renumbered(row: Form, numbers: Mapping[int, int]) -> Form:
    return Form.from_terms(row.constant, {numbers.get(v, v): w for v, w in row.terms()})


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
    return unit._replace(gap_low=-short_above(-unit.gap_low), gap_high=short_above(unit.gap_high))
