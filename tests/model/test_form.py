import random

import pytest
from gmpy2 import mpq

from relucert.model.form import Form


@pytest.mark.parametrize("length", [0, 1, 5, 40, 300])
@pytest.mark.parametrize("changes", [0, 3, 4, 300])
def test_runs_scaling_and_intervals_keep_every_term(length, changes):
    chance = random.Random(length + changes)
    cuts, weights = chance.sample(range(length), min(changes, length)), [mpq(2)]
    for at in range(length):
        weights.append(-weights[-1] + mpq(at % 2, 3) if at in cuts else weights[-1])
    terms = {v: weight or mpq(1) for v, weight in enumerate(weights[1:])}
    form = Form.from_terms(mpq(7), terms | {length: mpq(0)})
    assert {v: weight for weight, run in form.runs() for v in run} == terms
    scaled = form.scaled(mpq(-2, 3), mpq(1))
    assert dict(scaled.terms()) == {v: weight * mpq(-2, 3) for v, weight in terms.items()}
    assert scaled.constant == mpq(-11, 3)
    lower, upper = ([mpq(sign * chance.randint(0, 2)) for _ in terms] for sign in (-1, 1))
    ends = [sorted((weight * lower[v], weight * upper[v])) for v, weight in terms.items()]
    assert form.interval(lower, upper) == tuple(7 + sum(end[k] for end in ends) for k in (0, 1))
