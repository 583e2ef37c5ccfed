"""An example encoding for relucert."""

from gmpy2 import mpq

from relucert import Form, LinearFormula, Slice

ZERO = mpq(0)


class Steps:
    """The gap between a maximum's sides as a step up minus a step down, of which one is zero.

    z = A + p      B − A = p − q      0 ≤ p ≤ u·δ      0 ≤ q ≤ −l·(1 − δ)
    """

    is_milp = True

    def encode(self, part: Slice) -> LinearFormula:
        part.require_bounded("the encoding 'steps'")
        formula = LinearFormula(part)
        for unit in part.units:
            z = Form.of(unit.variable)
            if unit.winner is not None:
                formula.equal(z, unit.winner)
                continue
            first_wins, second_wins = formula.switch(unit)
            up, down = formula.variable(ZERO, unit.gap_high), formula.variable(ZERO, -unit.gap_low)
            formula.equal(z, unit.first + up)
            formula.equal(unit.second - unit.first, up - down)
            formula.at_most(up, unit.gap_high * second_wins)
            formula.at_most(down, -unit.gap_low * first_wins)
        return formula
