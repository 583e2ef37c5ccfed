import random

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.optimize import linprog

from relucert.model.deadline import Deadline
from relucert.model.form import Form
from relucert.prover.simplex import minimise


def test_optima_and_infeasibility_come_with_exact_multipliers():
    feasible = set()
    for seed in range(200):
        chance = random.Random(seed)
        size = chance.randint(1, 5)
        table = np.array([[chance.randint(-2, 2) for _ in range(size + 1)] for _ in range(7)])
        forms = [
            Form.from_terms(mpq(int(r[-1])), dict(enumerate(map(mpq, r[:-1].tolist()))))
            for r in table
        ]
        bounds = {v: (mpq(-chance.randint(0, 3)), mpq(chance.randint(0, 3))) for v in range(size)}
        objective, rows = forms[0], forms[1 : 2 + seed % 6]
        result = minimise(objective, rows, bounds, Deadline(10))
        limits = table[1 : 1 + len(rows)]
        ranges = [tuple(map(float, pair)) for pair in bounds.values()]
        reference = linprog(table[0, :-1], limits[:, :-1], -limits[:, -1], bounds=ranges)
        assert all(y >= 0 for y in result.multipliers.values())
        total = Form.combine((y, rows[k]) for k, y in result.multipliers.items())
        lower, upper = zip(*bounds.values(), strict=True)
        feasible.add(reference.success)
        if reference.success:
            value = objective.value(result.point)
            assert float(value) == pytest.approx(reference.fun + table[0, -1])
            assert all(row.value(result.point) <= 0 for row in rows)
            assert (objective + total).interval(lower, upper)[0] == value
        else:
            assert result.point is None
            assert total.interval(lower, upper)[0] > 0
    assert feasible == {True, False}
