"""Radii against Z3 on the raw layers, over all of Rⁿ, and against all regions of the plane."""

import random
from dataclasses import astuple
from fractions import Fraction

import pytest
import z3
from gmpy2 import mpq

from relucert import DataSet, InputError, Network, UndecidedError, Verdict, build, check
from relucert.api.searches import robust_radii
from relucert.prover import cuts
from relucert.tasks.radius import search as radius_search
from support.plane_oracle import dense_layers, disguised, random_data, random_layers, worst_margin

RULES = {"nearest": (1, 3), "sign": (1, 2), "positive": (1, 2), "argmax": (3, 3)}


def fails_within(radii, ball, radius, closed=False):
    network, space = radii.network, radii.space
    label, centre = network.labels.index(ball.label), radii.data.point(ball.index)
    solver = z3.SolverFor("QF_LRA")
    y = inputs = z3.RealVector("x", network.inputs)
    for depth, (weights, bias) in enumerate(dense_layers(network), start=1):
        sums = [
            z3.Sum([z3.RealVal(b), *(z3.RealVal(w) * v for w, v in zip(row, y, strict=True) if w)])
            for row, b in zip(weights, bias, strict=True)
        ]
        y = sums if depth == len(network.layers) else [z3.If(s > 0, s, 0) for s in sums]
    if network.decision == "nearest":
        solver.add(z3.Or(2 * y[0] <= 2 * label + 1, 2 * y[0] >= 2 * label + 3))
    elif network.decision == "argmax":
        solver.add(z3.Or([other >= y[label] for other in y[:label] + y[label + 1 :]]))
    else:
        solver.add(
            y[0] <= 0 if label else y[0] > 0 if network.decision == "positive" else y[0] >= 0
        )
    for x, c, unit in zip(inputs, centre, space.units or [1] * len(centre), strict=True):
        if space.clip:
            solver.add(z3.RealVal(str(space.clip[0])) <= x, x <= z3.RealVal(str(space.clip[1])))
        for offset in (x - z3.RealVal(str(c)), z3.RealVal(str(c)) - x):
            if radius is not None or not unit:
                limit = z3.RealVal(str(unit and radius * unit))
                solver.add(offset <= limit if closed or not unit else offset < limit)
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.sat


def assert_right(radii):
    assert radii.verdict is Verdict.PROVED, [ball.reason for ball in radii.balls]
    for ball in radii.balls:
        network, centre = radii.network, radii.data.point(ball.index)
        assert not fails_within(radii, ball, ball.radius, closed=not ball.attained)
        if ball.radius is not None:
            assert network.classify(ball.witness) == ball.found_label != ball.label
            assert radii.space.distance(ball.nearest, centre) == ball.radius
            assert fails_within(radii, ball, ball.radius + mpq(1, 10**30))


def random_case(seed, rule, widths, inputs):
    coin = random.Random(seed)
    outputs, classes = RULES[rule]
    layers = random_layers(coin, [*widths, outputs], inputs, integers=seed % 2)
    network = Network.from_dense(layers, rule, range(classes))
    points = random_data(coin, 4, inputs, classes)
    points = [points.point(i) for i in range(4)]
    # Most samples get the network's own label, or nearly all radii would be 0.
    labels = [network.classify(point) or "0" for point in points[1:]]
    return DataSet.from_points(points, ["1" if labels[0] == "0" else "0", *labels]), network


def line(decision, *layers):
    return Network.from_dense(layers, decision, ["0", "1"])


ENDS = DataSet.from_points([[-3], [5]], [0, 1])


@pytest.mark.parametrize("rule", RULES)
def test_small_random_networks(rule):
    for seed in range(16):
        widths = [[3], [4, 3], [2, 2, 2], []][seed // 2 % 4]
        data, network = random_case(seed, rule, widths, 1 + seed % 3)
        assert_right(robust_radii(data, network=network, jobs=1))


@pytest.mark.parametrize("rule", RULES)
def test_dense_networks_with_their_certificate(rule, tmp_path):
    data, network = random_case(3, rule, [7, 7], 3)
    radii = robust_radii(data, network=network, jobs=1, out=tmp_path)
    assert_right(radii)
    assert check(tmp_path).exact_radii == len(data)
    for ball in radii.balls:
        assert (ball.certified is not None) == bool(ball.radius)
        assert not ball.radius or 0.999 * ball.radius < ball.certified
        assert not ball.radius or ball.status_at(ball.certified) == "robust"


SPACES = [{"clip": "-3/2:3/2"}, {"scale": "range"}, {"clip": "-2:3/2", "scale": "1/3"}]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(3))
def test_radii_in_units_and_within_a_clip(rule, seed, tmp_path):
    data, network = random_case(seed + 4, rule, [4, 3], 2 + seed % 2)
    assert_right(robust_radii(data, network=network, jobs=1, out=tmp_path, **SPACES[seed]))
    assert check(tmp_path).exact_radii == len(data)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(2))
def test_chosen_radii_agree_with_the_exact_ones_even_on_their_edge(rule, seed, tmp_path):
    data, network = random_case(seed + 2, rule, [4, 3], 2)
    options = {"network": network, "jobs": 1, **SPACES[seed]}
    exact = robust_radii(data, **options).balls
    at = [1, 0, mpq(1, 20), *(ball.radius for ball in exact if ball.radius)]
    found = robust_radii(data, at=at, out=tmp_path, **options)
    for radius in at:
        assert [b.status_at(radius) for b in found.balls] == [b.status_at(radius) for b in exact]
    assert found.verdict is Verdict.PROVED
    assert list(check(tmp_path).accuracy) == [astuple(row) for row in found.accuracy]


@pytest.mark.parametrize("construction", ["robust", "lipschitz", "shallow"])
def test_a_construction_is_built_and_measured_in_the_units(construction, tmp_path):
    data = [[0, 0], [1, 100], [3, 50]], [0, 1, 0]
    radii = robust_radii(data, construction=construction, scale="range", jobs=1, out=tmp_path)
    assert check(tmp_path).separation == mpq(2, 3)
    assert mpq(33, 100) < radii.least.radius <= mpq(1, 3)
    assert_right(radii)


@pytest.mark.parametrize("widths", [[4, 3], [5, 5]])
def test_halving_boxes_gives_the_same_radii(widths, monkeypatch):
    cases = [random_case(seed, rule, widths, 2) for seed, rule in enumerate(RULES)]

    def radii():
        runs = (robust_radii(data, network=network, jobs=1) for data, network in cases)
        return [(ball.lower, ball.upper, ball.attained) for run in runs for ball in run.balls]

    expected = radii()
    monkeypatch.setattr(cuts, "_MOST_CHOICES", 0)
    monkeypatch.setattr(radius_search, "_RELUS_FOR_EACH_INPUT_TO_HALVE", 0)
    assert radii() == expected


@pytest.mark.parametrize("seed", range(6))
def test_the_worst_margin_in_the_plane_reaches_zero_just_at_the_radius(seed):
    rule = ["sign", "argmax", "nearest"][seed % 3]
    data, network = random_case(seed, rule, [4, 3], 2)
    for ball in robust_radii(data, network=network, jobs=1).balls:
        radius = Fraction(str(10**6 if ball.radius is None else ball.radius))
        centre = [Fraction(str(x)) for x in data.point(ball.index)]
        subject = dense_layers(network), rule, int(ball.label), centre
        if radius:
            assert worst_margin(*subject, radius - radius / 10**20) > 0
        assert (worst_margin(*subject, radius) <= 0) == (ball.radius is not None)


@pytest.mark.parametrize("seed", range(8))
def test_memorizers_with_a_fault(seed, bent_memorizer):
    data, network = bent_memorizer(seed, samples=3)
    assert_right(robust_radii(data, network=network, jobs=1))


@pytest.mark.parametrize("seed", range(4))
def test_the_least_radius_of_a_best_memorizer_is_half_the_separation(seed):
    coin = random.Random(seed)
    data = random_data(coin, 12, 3, 2, grid=5)
    for name in ("lipschitz", "shallow"):
        network = build(data, construction=name)
        network = disguised(network, coin) if seed == 0 else network
        least = robust_radii(data, network=network, jobs=1).least
        assert (least.radius, least.attained) == (data.separation.distance / 2, True)


def test_a_tie_is_mislabelled_except_for_the_first_label_under_positive():
    by_sign = robust_radii(ENDS, network=line("sign", ([[1]], [0]))).balls
    assert [(b.radius, b.attained, b.found_label) for b in by_sign] == [
        (3, True, None),
        (5, True, None),
    ]
    first, second = robust_radii(ENDS, network=line("positive", ([[1]], [0]))).balls
    assert (first.radius, first.attained, first.nearest, first.found_label) == (3, False, (0,), "1")
    assert (second.radius, second.attained, second.found_label) == (5, True, "0")


def test_a_plateau_at_zero_belongs_to_the_first_label_under_positive():
    network = line("positive", ([[1]], [-2]), ([[1]], [0]))
    data = DataSet.from_points([[-3], [2], [5], [1]], [0, 0, 1, 1])
    balls = robust_radii(data, network=network).balls
    assert [(b.radius, b.attained) for b in balls] == [(5, False), (0, False), (3, True), (0, True)]


def test_a_single_mislabelled_point_far_away_is_found():
    far = 10**40
    network = line("sign", ([[1], [-1]], [-far, far]), ([[1, 1]], [0]))
    wrong, right = robust_radii(ENDS, network=network).balls
    assert (wrong.radius, wrong.witness) == (0, (-3,))
    assert (right.radius, right.witness) == (far - 5, (far,))


def test_no_point_is_mislabelled_although_intervals_allow_it():
    # relu(2x) − relu(x − 1) + 1 ≥ 1.
    network = line("sign", ([[2], [1]], [0, -1]), ([[1, -1]], [1]))
    ball = robust_radii(ENDS, network=network).balls[1]
    assert (ball.lower, ball.upper, ball.is_exact, ball.witness) == (None, None, True, None)


def test_a_search_that_is_cut_short_keeps_true_bounds(monkeypatch):
    data = DataSet.from_points([[-8], [-7], [5], [6], [-6]], [0, 0, 1, 1, 1])
    provers = radius_search.box_provers

    def only_small_balls(prover, balls, habit):
        if balls[0].upper[0] - balls[0].lower[0] > 6:
            raise UndecidedError("timed out after 0.1 s")
        return provers(prover, balls, habit=habit)

    monkeypatch.setattr(radius_search, "box_provers", only_small_balls)
    radii = robust_radii(data, network=line("sign", ([[1]], [0])), jobs=1)
    ball = radii.balls[2]
    assert (radii.verdict, ball.radius) == (Verdict.UNKNOWN, None)
    assert 2.99 < ball.lower <= 3
    assert (ball.upper, ball.witness, ball.reason) == (5, (0,), "timed out after 60 s")


def test_options_that_contradict_each_other_are_refused():
    network = line("sign", ([[1]], [0]))
    with pytest.raises(InputError, match="not both"):
        robust_radii(ENDS, network=network, construction="robust")
    with pytest.raises(InputError, match="drop it with --network"):
        robust_radii(ENDS, network=network, radius="50%")


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("weight", [2, 4, 8, Fraction(1, 2)])
@pytest.mark.parametrize("rival", [-10, -1, 0, 11])
def test_a_relu_that_slicing_leaves_with_a_scaled_input_keeps_its_kink(side, weight, rival):
    # Near the samples F = 1 − Σ relu(weight·(side·x − 3) − k), over more than a short form's terms.
    network = line(
        "sign",
        ([[side], [side]], [100, -100]),
        ([[weight, 1]] * 10, [-103 * weight - k for k in range(10)]),
        ([[-1] * 10], [1]),
    )
    radii = robust_radii(DataSet.from_points([[side], [side * rival]], [1, 0]), network=network)
    assert radii.balls[0].radius == 2 + 1 / mpq(weight)
    assert_right(radii)
