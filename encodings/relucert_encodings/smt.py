"""A slice as a formula of linear real arithmetic."""

from relucert import Form, LinearFormula, Slice


class Smt:
    """Each maximum as a disjunction. It needs no bounds.

    z = max(A, B)   ⇔   A ≤ z  ∧  B ≤ z  ∧  (z ≤ A  ∨  z ≤ B)
    """

    is_milp = False

    def encode(self, part: Slice) -> LinearFormula:
        formula = LinearFormula(part)
        for unit in part.units:
            z, a, b = Form.of(unit.variable), unit.first, unit.second
            if unit.is_sum:
                formula.equal(a, z)
                continue
            formula.at_most(a, z)
            formula.at_most(b, z)
            formula.any_at_most((z, a), (z, b))
        return formula
