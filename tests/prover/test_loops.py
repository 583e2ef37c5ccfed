"""Unrolled loops: a threshold that is bisected, and values that drain each other."""

import json

import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from benchmarks.zoo.member import Member, by_class, offsets
from relucert import Builder, absolute, maximum
from relucert.model.form import Inequality
from relucert.presolve.flatten import flatten
from support.boxes import prover_for

DIGITS = relucert.load_data("digits")
pytestmark = pytest.mark.usefixtures("no_pages", "in_process")


def lack(net, excess):
    net.layer(threshold=net["threshold"], lack=2 - excess)
    return 1 - net["lack"]


def two_relus(net, excess):
    net.layer(threshold=net["threshold"], foot=excess, top=excess - 2)
    return net["foot"] - net["top"] - 1


def late_step(net, excess):
    net.layer(threshold=net["threshold"], foot=2 * excess - 1, top=2 * excess - 3)
    return net["foot"] - net["top"] - 1


class Bisected(Member):
    """Bisects for the largest of the negated ℓ∞ distances, and counts those that come near it."""

    def __init__(self, direction, halvings=10, slack=2):
        self.direction, self.halvings, self.slack = direction, halvings, slack

    def build(self, data, radius):
        net, mass = Builder(data.features), (data.separation.distance - 2 * radius) / 6
        reach = mass * 2**self.halvings
        net.layer(score=reach + radius / 3 - maximum(net, absolute(net, offsets(net, data)))[:])
        threshold = net.constant(reach)
        for k in range(1, self.halvings + 1):
            with net.carry("score"):
                net.layer(threshold=threshold, weight=net["score"] - threshold)
                turn = self.direction(net, net["weight"].sum() / mass)
            threshold = net["threshold"] + reach / 2**k * turn
        net.layer(weight=net["score"] - threshold + self.slack * mass)
        return net.output(net["weight"].grouped(by_class(data)[1]).sum(), "argmax", data.classes)


def steps_of(built, samples, folder, verdict="proved"):
    """The names of the rewrites' first steps, and those of the balls' steps."""
    data = DIGITS.subset(range(samples))
    run = relucert.certify(data, construction=built, jobs=1, out=folder, timeout=5)
    assert run.verdict == relucert.check(folder).verdict == verdict
    lines = list(map(json.loads, (folder / "proof.jsonl").read_text().splitlines()))
    rewrites = {steps[0][0] for line in lines for _, steps in line.get("rewrites", []) if steps}
    return rewrites, {step[0] for line in lines for step in line.get("steps", [])}


@pytest.mark.parametrize("rewrite", ["", "+shuffle+rescale", "+insert_identities", "+split"])
def test_a_bisection_follows_the_largest_score(rewrite, tmp_path):
    assert steps_of(construction(f"sparsemax{rewrite}"), 24, tmp_path)[1] == {"leader"}


@pytest.mark.parametrize("direction", [lack, two_relus, late_step])
def test_so_does_one_on_distances_however_its_step_is_spelled(direction, tmp_path):
    assert steps_of(Bisected(direction, slack=3), 24, tmp_path)[1] == {"leader"}


def test_a_round_may_share_its_layer_with_a_long_sum():
    net = Builder(40)
    net.layer(score=net.inputs[:4], other=net.inputs)
    threshold = net.constant(8)
    for k in range(1, 5):
        with net.carry("score", "other"):
            long = net["other"][k:].sum() - 1
            net.layer(threshold=threshold, weight=net["score"] - threshold, long=long)
            turn = lack(net, net["weight"].sum())
        threshold = net["threshold"] + mpq(8, 2**k) * turn
    network = net.output(threshold, "sign", "ab")
    assert flatten(network, relucert.Box.ball([mpq(0)] * 40, mpq(16))).loop


@pytest.mark.parametrize(("rival", "holds"), [(1, True), (8, False)])
def test_every_score_that_may_lead_is_followed(rival, holds):
    """The threshold ends near the largest input. At the centre, that is always the first."""
    net, mass = Builder(4), mpq(1, 8)
    net.layer(score=net.inputs)
    threshold = net.constant(8)
    for k in range(1, 7):
        with net.carry("score"):
            net.layer(threshold=threshold, weight=net["score"] - threshold)
            turn = lack(net, net["weight"].sum() / mass)
        threshold = net["threshold"] + mpq(8, 2**k) * turn
    network = net.output(net["score"][0] + 1 - threshold, "sign", "ab")
    box = relucert.Box(tuple(map(mpq, (5, 0, 0, 0))), tuple(map(mpq, (9, rival, 1, 1))))
    (least,) = network.evaluate(tuple(map(mpq, (5, rival, 0, 0))))
    prover = prover_for(network, [relucert.Box.ball([mpq(8)] * 4, mpq(8))])
    (ranges,) = prover.ranges([box], "queries")
    found = prover.leader.close(ranges, [(Inequality(prover.graph.outputs[0]),)])
    assert (least > 0) == holds == (found is not None)
    assert not holds or 0 < found[0] <= least


def test_a_needle_beside_the_loop_is_found(tmp_path):
    steps_of(construction("sparsemax+needle"), 24, tmp_path, "refuted")


@pytest.mark.parametrize("fault", [{"slack": mpq(-3)}, {"halvings": 5}])
def test_a_threshold_that_ends_too_high_is_refuted(fault, tmp_path):
    steps_of(Bisected(lack, **fault), 24, tmp_path, "refuted")


@pytest.mark.parametrize("rewrite", ["+shuffle+rescale", "+duplicate", "+insert_identities+split"])
def test_values_that_drain_each_other_need_only_intervals(rewrite, tmp_path):
    rewrites, steps = steps_of(construction(f"artmap{rewrite}"), 60, tmp_path)
    assert "drop" in rewrites
    assert steps == {"interval"}
