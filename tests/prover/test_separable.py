"""Sums of kinks on separate inputs, whose minimum is the sum of each input's own."""

import json
import random

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Network
from relucert.model.form import Inequality
from relucert.prover.separable import Separable
from support.boxes import prover_for

pytestmark = pytest.mark.usefixtures("no_pages")


def separable(chance, inputs):
    """Rows, biases and weights of one hidden layer, and the least output on [−1, 1]ⁿ."""
    units, least = [], 0
    for j in range(inputs):
        own = []
        for _ in range(chance.randint(1, 3)):
            kink, weight = mpq(chance.randint(-5, 5), 4), chance.choice([-2, -1, 1, 1, 3])
            own += [(sign, kink, weight) for sign in chance.choice([(1,), (-1,), (1, -1)])]
        corners = {-1, 1, *(kink for _, kink, _ in own if abs(kink) < 1)}
        least += min(sum(w * max(0, s * (x - t)) for s, t, w in own) for x in corners)
        units += [([s * (k == j) for k in range(inputs)], -s * t, w) for s, t, w in own]
    return *map(list, zip(*units, strict=True)), least


def turns_at(least, hidden, weights, folder):
    """Refuted at the true minimum on [−1, 1]ⁿ, and proved just above it. Gives the steps."""
    for k, (room, verdict) in enumerate([(0, "refuted"), (mpq(1, 10**30), "proved")]):
        network = Network.from_dense([*hidden, ([weights], [room - least])], "sign", "ab")
        data, out = ([[0] * network.inputs], ["b"]), folder / str(k)
        run = relucert.certify(data, network=network, radius=1, jobs=1, out=out)
        assert run.verdict == relucert.check(out).verdict == verdict
    return json.loads((out / "proof.jsonl").read_text().splitlines()[-2])["steps"]


def test_the_verdict_turns_at_the_true_minimum(tmp_path):
    uses = 0
    for seed in range(30):
        rows, biases, weights, least = separable(random.Random(seed), 3 + seed % 6)
        steps = turns_at(least, [(rows, biases)], weights, tmp_path / str(seed))
        uses += ["curves", []] in steps
    assert uses > 5


@pytest.mark.parametrize("is_carried", [False, True])
def test_a_unit_over_shared_curves_is_dead_only_if_it_is(is_carried):
    """Units relu(a·S + w·x + c), where S is a sum of curves, on their own or behind a ReLU."""
    items = []
    for seed in range(40):
        chance, inputs = random.Random(seed), 5
        rows, biases, weights, _ = separable(chance, inputs)
        unit = np.eye(inputs, dtype=int)
        layers = [([*rows, *unit], [*biases, *[9] * inputs])]
        curves = np.array([[*weights, *[0] * inputs]])
        carried = np.hstack([np.zeros((inputs, len(rows)), int), unit])
        if is_carried:
            layers.append((np.vstack([curves, carried]), [60] + [0] * inputs))
            curves, carried = np.vsplit(np.eye(inputs + 1, dtype=int), [1])
        slopes = np.array([[chance.randint(-2, 2) for _ in range(inputs)] for _ in range(3)])
        sums = np.array([[-1], [2], [1]]) * curves + slopes @ carried
        network = Network.from_dense([*layers, (sums, [0] * 3)])
        # Every kink lies on a quarter, and each input adds its own share.
        middle = np.array(network.evaluate([0] * inputs))
        moves = [[network.evaluate(e * mpq(k, 4)) for k in range(-4, 5)] for e in unit]
        highest = middle + (np.array(moves) - middle).max(axis=1).sum(axis=0)
        for excess in (mpq(-1, 10**6), mpq(1, 10**20)):
            network = Network.from_dense([*layers, (sums, excess - highest), ([[-1] * 3], [0])])
            box = Box.ball([mpq(0)] * inputs, mpq(1))
            prover = prover_for(network, [box, Box.ball(box.centre, mpq(8))])
            (ranges,) = prover.ranges([box], "queries")
            goal = Inequality(prover.graph.outputs[0], strict=True)
            found = Separable(ranges, prover.shapes).close(goal)
            assert not (found and excess > 0)
            items += found[1][1] if found else []
    assert sum(isinstance(item, tuple) == is_carried for item in items) > 20


@pytest.mark.parametrize("slope", [1, 10**3, 10**12, 10**30])
@pytest.mark.parametrize("inside", [mpq(1, 10**k) for k in (1, 15, 17, 40)])
def test_a_peak_next_to_an_end_of_the_box_counts(slope, inside):
    """relu(peak(x₀) − |x₁| + c) is dead just for c ≤ 0. Doubles may put the peak on a face."""
    top, box = mpq(1, 3) - inside, Box((mpq(-1, 3), mpq(1, 7)), (mpq(1, 3), mpq(1)))
    # The last two make a step down, which leaves intervals loose.
    first = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 0], [1, 0]], [-top, top, 0, 0, "1/5", "1/10"]

    def is_dead(k, c):
        second = [[-slope, -slope, -k, -k, -1, 1]], [c + mpq(1, 10) + mpq(k, 7)]
        network = Network.from_dense([first, second, ([[-1]], [0])])
        prover = prover_for(network, [box, Box.ball(box.centre, mpq(4))])
        (ranges,) = prover.ranges([box], "queries")
        goal = Inequality(prover.graph.outputs[0], strict=True)
        return Separable(ranges, prover.shapes).close(goal) is not None

    assert not any(is_dead(k, mpq(1, 10**25)) for k in range(1, 12))
    assert is_dead(1, mpq(-1, 100)) or slope > 10**3


def test_a_sawtooth_with_too_many_pieces_is_left_to_other_routes():
    teeth = [([[2, -4]] * 2, [0, "-1/2"])] * 14
    network = Network.from_dense([([[1], [1]], [0, "-1/2"]), *teeth, ([[2, -4]], [1])])
    box = Box((mpq(0),), (mpq(1),))
    prover = prover_for(network, [box])
    (ranges,) = prover.ranges([box], "queries")
    assert Separable(ranges, prover.shapes).close(Inequality(prover.graph.outputs[0])) is None
