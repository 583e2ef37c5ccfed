"""The rows that a certificate may name, as docs/certificate.md defines them."""

import math

from relucert.model.form import Conjunction, Form
from relucert.model.outcome import Step
from relucert.presolve.slice import Slice
from relucert.prover.formula import LinearFormula
from relucert.prover.system import Multipliers, System


class ProofRows:
    """z = max(A, B), with l ≤ B − A ≤ u and δ = 1 where B wins:

    a: A ≤ z      b: B ≤ z      A: z ≤ A + u·δ      B: z ≤ B − l·(1 − δ)

    Where l or u is infinite, its row holds only under the branch that makes that term 0.
    """

    def __init__(self, part: Slice, case: Conjunction) -> None:
        formula, guards = LinearFormula(part), {}
        inequalities, equations = [], []
        for unit in part.units:
            z = Form.of(unit.variable)
            if unit.winner is not None:
                formula.equal(unit.winner, z)
                equations.append(("a", unit.variable))
                continue
            a_wins, b_wins = formula.switch(unit)
            formula.at_most(unit.first, z)
            formula.at_most(unit.second, z)
            ceilings = (unit.first, unit.gap_high, b_wins), (unit.second, -unit.gap_low, a_wins)
            for value, (side, room, other_wins) in enumerate(ceilings):
                if room == math.inf:
                    guards[len(formula.rows)] = b_wins.variables[0], value
                formula.at_most(z, side if room == math.inf else side + room * other_wins)
            inequalities += [(kind, unit.variable) for kind in "abAB"]
        self.system = System(part, formula, case, guards)
        self._names = [*inequalities, *equations, *(("case", k) for k in range(len(case)))]

    def step(self, node: Multipliers | int) -> Step:
        if isinstance(node, int):
            return "branch", self.system.switches[node]
        named = ((*self._names[row], y) for row, y in node.items())
        # An equation is the row "a", and its negative is the row "A".
        return "leaf", [(kind if y > 0 else "A", i, str(abs(y))) for kind, i, y in named]
