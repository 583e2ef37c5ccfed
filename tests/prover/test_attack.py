"""The attack on graphs that are too large for a relaxation, and the witnesses that it leaves."""

import random

import numpy as np
import pytest
from gmpy2 import mpq

from benchmarks.zoo import construction
from relucert import Box, Network, build, certify, check, load_data
from relucert.model.form import Inequality
from relucert.presolve.enclosure_constants import LANES
from relucert.prover.attack import Objective
from relucert.prover.routes import Routes
from relucert.prover.units import UnitSearch
from support.boxes import prover_for
from support.plane_oracle import random_layers

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.mark.parametrize("seed", range(6))
def test_lanes_and_matrices_give_the_same_scores_and_gradients(seed, monkeypatch):
    monkeypatch.setattr("relucert.prover.graph_lanes._LEAK", 0)
    network = Network.from_dense(random_layers(random.Random(seed), [12, 10, 2], integers=False))
    box = Box.ball([mpq(0)] * 2, mpq(3))
    prover = prover_for(network, [box])
    (ranges,), outputs = prover.ranges([box], "queries"), prover.graph.outputs
    cases = [(Inequality(form),) for form in outputs]
    graphs = prover.lanes(ranges, outputs), prover.matrices
    objectives = [Objective(graph, cases) for graph in graphs]
    for points in np.random.default_rng(seed).uniform(-3, 3, (2, 2, LANES)):
        own, wanted = (objective.scores_and_gradients(points) for objective in objectives)
        assert wanted[1].any()
        assert np.allclose(np.vstack(own), np.vstack(wanted))


@pytest.fixture
def only_the_attack(monkeypatch):
    for route in ("polarity", "frontiers", "relaxation"):
        monkeypatch.setattr(Routes, f"_by_{route}", lambda _: None)
    for route in ("halving", "units"):
        monkeypatch.setattr(Routes, f"_by_{route}", lambda *_: pytest.fail("the attack failed"))
    monkeypatch.setattr("relucert.prover.routes._FIRST_BUDGET", 10**6)
    monkeypatch.setattr("relucert.prover.margin._SMALL_GRAPH", 0)


@pytest.mark.usefixtures("only_the_attack")
def test_the_attack_leaves_a_plateau_and_its_witness_is_short(tmp_path):
    """The output is 1 but near one corner of 2⁴⁰, and has no slope at a random point."""
    signs = random.Random(0).choices([-1, 1], k=40)
    network = Network.from_dense([([signs], [-35]), ([[-1]], [1])], "sign", "ab")
    run = certify(([[0] * 40], ["b"]), network=network, radius=1, jobs=1, out=tmp_path)
    assert run.verdict == check(tmp_path).verdict == "refuted"
    assert max(x.denominator for x in run.balls[0].witness) <= 16


def test_a_radius_past_the_limit_is_refuted_without_a_search(monkeypatch):
    digits = load_data("digits")
    data = [digits.point(i) for i in range(30)], [i % 10 for i in range(30)]
    network = build(data, construction=construction("projected"))
    monkeypatch.setattr(UnitSearch, "decide", lambda *_: pytest.fail("it branched"))
    run = certify(data, network=network, radius=1, jobs=1)
    assert {ball.verdict for ball in run.balls} == {"refuted"}
