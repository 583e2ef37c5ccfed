"""A slice as a MILP that relaxes each unit to its convex hull over the box of what it reads."""

from gmpy2 import mpq

from relucert import Form, LinearFormula, Slice

_ZERO = mpq(0)


class Hull:
    """The ideal formulation of each maximum: tighter than big-m, and larger.

    For z = A + max(0, G), with G = B − A = c + w·x in [l, u], and δ = 1 where B wins, Balas's
    disjunction splits x in [L, U] into a copy for each side, x = xᴬ + xᴮ:

        L·(1 − δ) ≤ xᴬ ≤ U·(1 − δ)      l·(1 − δ) ≤ Gᴬ ≤ 0      Gᴬ = c·(1 − δ) + w·xᴬ
        L·δ ≤ xᴮ ≤ U·δ                  0 ≤ Gᴮ ≤ u·δ            Gᴮ = c·δ + w·xᴮ = z − A
    """

    is_milp = True

    def encode(self, part: Slice) -> LinearFormula:
        part.require_bounded("the encoding 'hull'")
        formula = LinearFormula(part)

        def between(low: mpq, form: Form, high: mpq, share: Form) -> None:
            formula.at_most(low * share, form)
            formula.at_most(form, high * share)

        for unit in part.units:
            z, gap = Form.of(unit.variable), unit.second - unit.first
            if unit.winner is not None:
                formula.equal(unit.winner, z)
                continue
            a_wins, b_wins = formula.switch(unit)
            terms = [(gap.constant, b_wins)]
            for x, weight in gap.terms():
                low, high = part.lower[x], part.upper[x]
                x_b = formula.variable(min(low, _ZERO), max(high, _ZERO))
                between(low, Form.of(x) - x_b, high, a_wins)
                between(low, x_b, high, b_wins)
                terms.append((weight, x_b))
            gap_b = z - unit.first
            formula.equal(gap_b, Form.combine(terms))
            between(unit.gap_low, gap - gap_b, _ZERO, a_wins)
            between(_ZERO, gap_b, unit.gap_high, b_wins)
        return formula
