import random

import numpy as np
import pytest
from gmpy2 import mpq

from relucert import Box, Form, Network
from relucert.model.deadline import Deadline
from relucert.presolve.flatten import flatten
from relucert.presolve.float_rows import outward
from relucert.prover.levels import Affine, Levels
from relucert.prover.relaxation import Relaxed
from support.plane_oracle import corner_outputs, random_layers


@pytest.mark.parametrize("scale", [mpq(1), mpq(10) ** 140, mpq(10) ** -170, mpq(10) ** 400])
def test_back_substitution_stays_below_the_true_minimum(scale):
    close = 0
    for seed in range(12):
        layers = random_layers(random.Random(seed), [5, 5, 1], integers=seed % 2 == 0)
        layers[-1] = [[w * scale for w in layers[-1][0][0]]], [layers[-1][1][0] * scale]
        graph = flatten(Network.from_dense(layers), Box.ball([mpq(0), mpq(0)], mpq(3)))
        box = Box.ball([mpq(1, 3), mpq(-1, 7)], mpq(2) ** -seed)
        levels, first = Levels(graph), np.zeros(1, dtype=int)
        with np.errstate(all="ignore"):
            relaxed = Relaxed(levels, *(ends[:, None] for ends in outward(box)), Deadline())
            minorants, _ = relaxed.minorants(Affine(graph.outputs, levels.position), first, first)
            floor = relaxed.floors(minorants, first)[0]
        least = min(corner_outputs(layers, box.lower, box.upper))[0]
        assert floor == -np.inf or mpq(floor) <= least
        close += floor > -np.inf and least - mpq(floor) < scale / 10**6
    assert close > 3 or not 1 <= scale < 10**200


@pytest.mark.parametrize("end", [5e-324, 1.5e-323, 2.0**-1022 + 5e-324])
@pytest.mark.parametrize("weight", [mpq(10) ** 300, -(mpq(10) ** 300), mpq(1, 3)])
def test_an_interval_holds_a_huge_weight_on_a_subnormal_end(end, weight):
    forms = Affine([Form.of(0).scaled(weight)], {0: 0})
    for start in (0.0, end):
        low, high, _ = forms.enclose(np.array([[start]]), np.array([[end]]))
        assert all(mpq(low[0, 0]) <= weight * mpq(x) <= mpq(high[0, 0]) for x in (start, end))
