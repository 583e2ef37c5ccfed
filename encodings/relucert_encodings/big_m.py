"""A slice as a big-M MILP."""

from relucert import Form, LinearFormula, Slice


class BigM:
    """One binary and four rows for each maximum.

    For z = max(A, B), with proved bounds l ≤ B − A ≤ u, and δ = 1 where B wins:

        A ≤ z      B ≤ z      z ≤ A + u·δ      z ≤ B − l·(1 − δ)
    """

    is_milp = True

    def encode(self, part: Slice) -> LinearFormula:
        part.require_bounded("the encoding 'big-m'")
        formula = LinearFormula(part)
        for unit in part.units:
            z, a, b = Form.of(unit.variable), unit.first, unit.second
            if unit.winner is not None:
                formula.equal(unit.winner, z)
                continue
            a_wins, b_wins = formula.switch(unit)
            formula.at_most(a, z)
            formula.at_most(b, z)
            formula.at_most(z, a + unit.gap_high * b_wins)
            formula.at_most(z, b - unit.gap_low * a_wins)
        return formula
