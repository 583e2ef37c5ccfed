"""On random networks, every form, guard and bound is true at points of its box."""

import random
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from relucert_check.float32 import replay, weights_of
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from relucert_check.version1.blocks import Program
from relucert_check.version1.bounds import Intervals, Relaxation
from relucert_check.version1.claims import Balls
from relucert_check.version1.flattening import flatten
from relucert_check.version1.forms import Box, Form
from relucert_check.version1.guards import ClosedGuards, Guards
from relucert_check.version1.slices import Slice, delta
from support.check_folders import evaluate, random_layers, write_network

GRID = [mpq(k, 2) for k in range(-4, 5)]


def running_maximum(rng, inputs, length):
    """Layers that carry the inputs and fold affine scores into ± a running maximum."""
    carry = [[int(i == j) for j in range(inputs)] for i in range(inputs)]
    layers = [([*carry, [rng.choice((1, -1))] * inputs, [0] * inputs], [9] * inputs + [40, 0])]
    for _ in range(length):
        slopes, sign = [rng.randint(-2, 2) for _ in range(inputs)], rng.choice((1, -1))
        best = [0] * inputs + [sign, sign]
        score = [*slopes, -sign, -sign]
        shift = 0 if sign > 0 else 80
        bias = [0] * inputs + [shift, 40 - shift - 9 * sum(slopes) + rng.randint(-3, 1)]
        layers.append(([*([*row, 0, 0] for row in carry), best, score], bias))
    return [*layers, ([[0] * inputs + [1, 1]], [0])]


def setting(folder, seed):
    rng = random.Random(seed)
    inputs = rng.randint(1, 3)
    if seed % 3 == 0:
        layers = running_maximum(rng, inputs, 8)
    elif seed % 3 == 1:
        layers = random_layers(rng, [inputs, 5, 4, 3, 2], (-1, 0, 0, 1))
    else:
        layers = random_layers(rng, [inputs, 14, 12, 6, 2], (-2, -1, "-1/3", 0, "0.1", 1, 3))
    write_network(folder, layers)
    network = read_network(Folder(folder))
    codes = np.array([[rng.randrange(len(GRID)) for _ in range(inputs)] for _ in range(9)])
    balls = Balls([v - mpq(1, 2) for v in GRID], [v + mpq(1, 2) for v in GRID], codes, [])
    return rng, layers, network, balls, *flatten(network, balls.hull(), float32=False)


def points_of(rng, box):
    for _ in range(5):
        yield [
            a + (b - a) * rng.choice((0, 1, mpq(1, 2), mpq(2, 7)))
            for a, b in zip(*box, strict=True)
        ]


def value(form, values):
    return form.constant + sum(w * values[v] for v, w in form.terms())


def all_values(graph, point):
    values = list(point)
    for a, b in graph.nodes.values():
        values.append(max(value(a, values), value(b, values)))
    return values


@pytest.mark.parametrize("seed", range(60))
def test_flattening_guards_and_slices(tmp_path, seed):
    rng, layers, network, balls, graph, outputs = setting(tmp_path, seed)
    listed = [z for z in sorted(graph.origins) if rng.random() < 0.9]
    guards = Guards(graph, balls, listed)
    for ball in range(len(balls.codes)):
        box, closed = balls.box(ball), ClosedGuards(guards, ball)
        model = Slice(graph, box, closed, {})
        sliced = [model.substitute(form) for form in outputs]
        for point in points_of(rng, box):
            values = dict(enumerate(all_values(graph, point)))
            expected = evaluate(layers, [Fraction(str(x)) for x in point])
            assert [value(form, values) for form in outputs] == expected == network.replay(point)
            assert [value(form, values) for form in sliced] == expected
            assert all(graph.lo[v] <= x <= graph.hi[v] for v, x in values.items())
            for z in listed:
                side = closed.value(z)
                assert side is None or value(side, values) == values[z]
            for z, unit in model.units.items():
                values[delta(z)] = int(value(unit.b, values) > value(unit.a, values))
                assert model.lo[z] <= values[z] <= model.hi[z]
                assert all(value(model.row(kind, z), values) <= 0 for kind in "abAB")


@pytest.mark.parametrize("seed", range(45))
def test_float_bounds(tmp_path, seed):
    rng, _, _, balls, graph, outputs = setting(tmp_path, seed)
    # On a box of one point nothing but the rounding keeps the bounds apart.
    corners = [tuple(next(points_of(rng, balls.box(i)))) for i in range(4)]
    boxes = [*(Box(c, c) for c in corners), *(balls.box(i) for i in range(4))]
    program = Program(graph, outputs)
    with np.errstate(all="ignore"):
        plain, relaxed = Intervals(program, boxes), Relaxation(program, boxes)
    forms = [*outputs, *(form.times(mpq(-1, 3)) for form in outputs)]
    for i, box in enumerate(boxes):
        least = relaxed.least_substituted(forms, [i] * len(forms))
        for point in points_of(rng, box):
            values = all_values(graph, point)
            for form, bound in zip(forms, least, strict=True):
                bounds = mpq(bound), plain.least(form, i), relaxed.least(form, i)
                assert max(bounds) <= value(form, values)
                assert box.lower != box.upper or value(form, values) - min(bounds) < 1e-7
            for z in program.row_of.keys() & graph.nodes.keys():
                lo, minus_hi = map(mpq, relaxed.gaps[program.row_of[z], :, i].tolist())
                a, b = graph.nodes[z]
                assert lo <= value(b, values) - value(a, values) <= -minus_hi


@pytest.mark.parametrize("seed", range(30))
def test_float32_execution_lies_within_the_errors(tmp_path, seed):
    rng = random.Random(seed)
    weights = (-1, 1, 0, 0, 0, Fraction(float(np.float32(0.1))), Fraction(float(np.float32(-7.3))))
    write_network(tmp_path, random_layers(rng, [3, 6, 6, 4, 2], weights))
    network = read_network(Folder(tmp_path))
    hull = Box((mpq(-3),) * 3, (mpq(3),) * 3)
    graph, outputs = flatten(network, hull, float32=True)
    for _ in range(10):
        point = tuple(mpq(float(np.float32(rng.uniform(-3, 3)))) for _ in range(3))
        model = Slice(graph, Box(point, point), None, {})
        for form, y in zip(outputs, replay(network, weights_of(network), point), strict=True):
            lo, hi = model.substitute(form).interval(model.lo, model.hi)
            assert lo <= y <= hi < lo + mpq(1, 4)


def test_a_long_form_with_runs_of_one_weight():
    weights = (mpq(-3),) * 20 + (mpq(5),) + (mpq(1, 2),) * 20
    form = Form(mpq(7), tuple(range(41)), weights)
    assert form.interval([mpq(-1)] * 41, [mpq(2)] * 41) == (7 - 120 - 5 - 10, 7 + 60 + 10 + 20)
