"""All presolve levels and back ends against brute force, with every certificate checked."""

import random
from fractions import Fraction
from functools import cache

import pytest

import relucert
from relucert import Network, Verdict
from support.plane_oracle import random_data, random_layers, worst_margin

pytestmark = pytest.mark.usefixtures("no_pages")
LEVELS = ["auto", "none", "slice", "full"]
BACKENDS = ["z3", "highs", "gurobi"]
RULES = ["nearest", "sign", "positive", "argmax"]


@cache
def random_problem(seed, widths=None):
    chance = random.Random(seed)
    rule = RULES[seed % 4]
    classes = 3 if rule == "argmax" else 2
    widths = widths or [chance.randint(2, 4) for _ in range(chance.randint(1, 3))]
    layers = random_layers(
        chance, [*widths, classes if rule == "argmax" else 1], integers=seed % 3 > 0
    )
    data = random_data(chance, 4, 2, classes)
    radius = Fraction(chance.choice([0, 1, 1, 2, 3, 6]), 4)
    worst = [
        worst_margin(layers, rule, int(data.targets[i]), data.point(i), radius) for i in range(4)
    ]
    return Network.from_dense(layers, rule, data.classes), data, radius, worst


def assert_right(run, worst):
    for ball, margin in zip(run.balls, worst, strict=True):
        lenient = run.network.decision == "positive" and ball.label == "0"
        if margin > 0 or (lenient and margin == 0):
            assert ball.verdict is Verdict.PROVED, ball
            assert ball.margin <= margin
            assert ball.margin > 0 or lenient
        else:
            assert ball.verdict is Verdict.REFUTED, ball
            assert ball.witness in relucert.Box.ball(run.data.point(ball.index), run.radius)
            assert run.network.classify(ball.witness) == ball.found_label != ball.label


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", LEVELS)
def test_verdicts_match_brute_force(level, backend):
    verdicts = set()
    for seed in range(24):
        network, data, radius, worst = random_problem(seed)
        options = {"presolve": level, "backend": backend, "jobs": 1}
        run = relucert.certify(data, network=network, radius=radius, **options)
        assert_right(run, worst)
        verdicts |= {ball.verdict for ball in run.balls}
    assert verdicts == {Verdict.PROVED, Verdict.REFUTED}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", LEVELS)
def test_exact_margins_match_brute_force_and_check(level, backend, tmp_path):
    for seed in range(100, 108):
        network, data, radius, worst = random_problem(seed)
        options = {"presolve": level, "backend": backend, "jobs": 1, "out": tmp_path / str(seed)}
        run = relucert.certify(data, network=network, radius=radius, exact_margin=True, **options)
        assert [ball.margin for ball in run.balls] == worst
        assert_right(run, worst)
        for ball in run.balls:
            outputs, label = network.evaluate(ball.worst_point), int(ball.label)
            assert network.decision.margin(outputs, label, len(network.labels)) == ball.margin
        assert relucert.check(options["out"]).verdict == run.verdict


@pytest.mark.parametrize("seed", range(200, 208))
def test_the_box_search_decides_thresholds_around_the_true_minimum(seed, tmp_path):
    """The bias is moved so that the worst margin is just positive, exactly 0, or just negative."""
    chance = random.Random(seed)
    layers = random_layers(chance, [12, 10, 1], integers=seed % 2 == 0)
    data = relucert.DataSet.from_points([[0, 0], [100, 100]], [1, 0])
    least = worst_margin(layers, "sign", 1, [0, 0], 3)
    for name, margin in (
        ("above", Fraction(1, 10**12)),
        ("tie", 0),
        ("below", -Fraction(1, 10**12)),
    ):
        moved = [*layers[:-1], (layers[-1][0], [layers[-1][1][0] - least + margin])]
        network = Network.from_dense(moved, "sign", "01")
        run = relucert.certify(data, network=network, radius=3, jobs=1, out=tmp_path / name)
        assert run.balls[0].verdict is (Verdict.PROVED if margin > 0 else Verdict.REFUTED)
        assert margin <= 0 or 0 < run.balls[0].margin <= margin
        assert relucert.check(tmp_path / name).verdict == run.verdict
