"""Sums of kinks on separate inputs, whose minimum is the sum of each input's own."""

import json
import random

import pytest
from gmpy2 import mpq

import relucert
from relucert import Network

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


def test_the_verdict_turns_at_the_true_minimum(tmp_path):
    bounds = 0
    for seed in range(30):
        inputs = 3 + seed % 6
        rows, biases, weights, least = separable(random.Random(seed), inputs)
        for k, (room, verdict) in enumerate([(mpq(1, 10**30), "proved"), (0, "refuted")]):
            layers = [(rows, biases), ([weights], [room - least])]
            network, out = Network.from_dense(layers, "sign", "ab"), tmp_path / f"{seed}-{k}"
            run = relucert.certify(([[0] * inputs], ["b"]), network=network, radius=1, out=out)
            assert run.verdict == relucert.check(out).verdict == verdict
            entry = json.loads((out / "proof.jsonl").read_text().splitlines()[-2])
            bounds += any(step[0] == "bound" for step in entry.get("steps", ()))
    assert bounds > 5
