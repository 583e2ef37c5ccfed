import random

import numpy as np
import pytest
from gmpy2 import mpq

from relucert import Box, Form, Network
from relucert.model.form import Inequality
from relucert.presolve.flatten import flatten
from relucert.prover.attack import Objective
from relucert.prover.case_bounds import bound_cases
from relucert.prover.graph_matrices import Affine, GraphMatrices, outward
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
        least = min(corner_outputs(layers, box.lower, box.upper))[0]
        # The true minimum is 0, so the ascent takes all of its steps and must never pass it.
        case = (Inequality(graph.outputs[0] - Form(least)),)
        matrices, first = GraphMatrices(graph), np.zeros(1, dtype=int)
        with np.errstate(all="ignore"):
            relaxed = Relaxed(matrices, *(ends[:, None] for ends in outward(box)))
            (floor,) = bound_cases(relaxed, Objective(matrices, [case]), first, first).floors
        assert floor <= 0
        close += floor > -np.inf and -mpq(floor) < scale / 10**6
    assert close > 3 or not 1 <= scale < 10**200


@pytest.mark.parametrize("end", [5e-324, 1.5e-323, 2.0**-1022 + 5e-324])
@pytest.mark.parametrize("weight", [mpq(10) ** 300, -(mpq(10) ** 300), mpq(1, 3)])
def test_an_interval_holds_a_huge_weight_on_a_subnormal_end(end, weight):
    forms = Affine([Form.of(0).scaled(weight)], np.zeros(1, dtype=int))
    for start in (0.0, end):
        low, high, _ = forms.enclose(np.array([[start]]), np.array([[end]]))
        assert all(mpq(low[0, 0]) <= weight * mpq(x) <= mpq(high[0, 0]) for x in (start, end))
