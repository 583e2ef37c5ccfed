"""Each member against its formula, each rewrite against its original, each twin at its needle."""

import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import MEMBERS, REWRITES, construction
from benchmarks.zoo.chains import projection
from benchmarks.zoo.lines import ramps
from benchmarks.zoo.member import points
from benchmarks.zoo.needle import THINNESS
from benchmarks.zoo.rewrites import rewritten
from benchmarks.zoo.tree import grow
from relucert import DataSet, Network


@cache
def sample(name):
    if name == "awkward":  # One feature, both signs, a repeated point and a class of one.
        return DataSet.from_points([["-7/3"], [0], [0], [5], ["-1e-9"]], "abbca")
    whole = relucert.load_data(name)
    rows = range(0, len(whole), len(whole) // 11)
    return DataSet.from_points([whole.point(i) for i in rows], [whole.label(i) for i in rows])


def relu(z):
    return np.maximum(z, mpq(0))


def for_each_class(reduce, scores, data):
    return tuple(reduce(scores[data.targets == c]) for c in range(len(data.classes)))


def excess(x, data, radius):
    return relu(abs(x - points(data)) - radius).sum(1) / (data.separation.distance - 2 * radius)


def prefix_sums(x, data, radius):
    return (max(relu((data.targets + 1).astype(object) * (1 - excess(x, data, radius)))),)


def projected(x, data, radius):
    matrix = projection(data)[0].astype(object)
    image = DataSet.from_points(points(data) @ matrix.T, data.targets)
    return prefix_sums(matrix @ x, image, radius * abs(matrix).sum(1).max())


def clamps(x, data, radius):
    value = 1
    for y, e in zip((data.targets + 1).tolist(), excess(x, data, radius), strict=True):
        value = min(max(value, y - len(data.classes) * e), y + len(data.classes) * e)
    return (value,)


def line(x, data, radius):
    weights, first, steps = ramps(data, radius)
    t = sum(weights * x)
    return (first + sum(up * min(max((t - a) / (b - a), 0), 1) for a, b, up in steps),)


def nearest_l2(x, data, radius):
    return for_each_class(max, x @ x - ((x - points(data)) ** 2).sum(1), data)


def nearest_linf(x, data, radius):
    return for_each_class(max, -abs(x - points(data)).max(1), data)


def nearest_blocks(x, data, radius):
    gaps = abs(x - points(data))
    blocks = np.array([gaps[:, j : j + 4].sum(1) for j in range(0, len(x), 4)])
    return for_each_class(max, -blocks.max(0), data)


def l1_votes(x, data, radius):
    p = points(data)
    apart = min(
        abs(p[data.targets != t] - a).sum(1).min() for a, t in zip(p, data.targets, strict=True)
    )
    return for_each_class(sum, relu(apart / 2 - abs(x - p).sum(1)), data)


def pyramids(x, data, radius):
    heights = data.separation.distance / 2 - abs(x - points(data)).max(1)
    return for_each_class(sum, relu(heights), data)


def trapezoids(x, data, radius):
    reach = data.separation.distance - radius
    sides = np.minimum(relu((reach - abs(x - points(data))) / (reach - radius)), 1)
    boxes = relu(sides.sum(1) - len(x) + 1)
    return (1 + sum(2**k * min(1, sum(boxes[data.targets >> k & 1 == 1])) for k in range(4)),)


def tree(x, data, radius):
    splits, leaves = grow(data)
    outputs = [0] * len(data.classes)
    for path, target in leaves:
        astray = 0
        for side in path:
            j, low, high = splits[side // 2]
            past = high - radius - x[j] if side % 2 else x[j] - low - radius
            astray += relu(past) / (high - low - 2 * radius)
        outputs[target] += relu(1 - astray)
    return tuple(outputs)


staircase = line


def around(centre, reach, generator, *, corner):
    shares = [-8, 8] if corner else range(-8, 9)
    return np.array([x + reach * generator.choice(shares) / 8 for x in centre])


@pytest.mark.parametrize("data", ["iris", "wine", "digits", "awkward"])
@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_computes_its_formula_and_labels_its_balls(name, data):
    data, generator = sample(data), random.Random(0)
    limit = MEMBERS[name].radius_limit(data)
    radius = limit * mpq(999, 1000)
    network = relucert.build(data, construction=MEMBERS[name], radius=radius)
    for i in generator.sample(range(len(data)), 4):
        for reach, corner in ((radius, True), (radius, False), (2 * limit, False)):
            x = around(data.point(i), reach, generator, corner=corner)
            assert network.evaluate(x) == globals()[name](x, data, radius)
            assert reach > radius or network.classify(x) == data.label(i)


@pytest.mark.parametrize("name", MEMBERS)
def test_the_corner_that_faces_a_rival_keeps_its_label_up_to_the_limit(name):
    data = sample("iris")
    radius = MEMBERS[name].radius_limit(data) * (1 - mpq(1, 10**12))
    network, p = MEMBERS[name].build(data, radius), points(data)
    for i, k in np.argwhere(data.targets[:, None] != data.targets):
        assert network.classify(p[i] + radius * np.sign(p[k] - p[i])) == data.label(i)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("name", ["robust", "nearest_linf", "line", "dense"])
def test_a_rewrite_keeps_the_function_everywhere(name, rewrite):
    data, generator = sample("iris"), random.Random(0)
    if name == "dense":  # With a row of zeros, and carried neurons beside clipped ones.
        middle = [[0, 0, 0], [1, 2, 0], [0, 1, 3], [1, -1, 1], [1, 1, 1]], [2, 0, 1, 0, -1]
        first = np.random.default_rng(0).integers(-3, 4, (3, 4)), [1, 0, -1]
        network = Network.from_dense([first, middle, ([[1, -2, 3, -4, 5]], [7])])
    else:
        network = relucert.build(data, construction=construction(name))
    changed = rewritten(network, REWRITES[rewrite])
    assert (changed.decision, changed.labels) == (network.decision, network.labels)
    assert name != "robust" or changed.layers[3].matrix.digest != network.layers[3].matrix.digest
    for i in range(0, len(data), 2):
        for reach in (mpq(1, 10), mpq(1), mpq(1000)):
            x = around(data.point(i), reach, generator, corner=False)
            assert changed.evaluate(x) == network.evaluate(x)


@pytest.mark.parametrize("data", ["wine", "awkward"])
@pytest.mark.parametrize("name", [*MEMBERS, "robust+shuffle"])
def test_a_twin_is_wrong_at_its_needle_and_the_same_beside_it(name, data):
    data, twin = sample(data), construction(f"{name}+needle")
    radius = twin.radius_limit(data) * mpq(99, 100)
    faulty, sound = twin.build(data, radius), construction(name).build(data, radius)
    index, tip = twin.witness(data, radius)
    assert all(radius / 6 < gap < radius * 5 / 6 for gap in abs(tip - points(data)[index]))
    assert sound.classify(tip) == data.label(index)
    assert faulty.classify(tip) not in (data.label(index), None)
    for x in ((tip[0] + THINNESS * radius, *tip[1:]), data.point(index)):
        assert faulty.evaluate(x) == sound.evaluate(x)


def test_a_network_with_no_hidden_layer_has_a_twin():
    data, name = DataSet.from_points([[0, 1], [5, -2]], "ab"), "euclid_running_max"
    twin, radius = construction(f"{name}+needle"), mpq(1, 2)
    faulty, sound = twin.build(data, radius), construction(name).build(data, radius)
    index, tip = twin.witness(data, radius)
    assert len(sound.layers) == 1
    assert faulty.classify(tip) != sound.classify(tip) == data.label(index)
    assert all(faulty.evaluate(x) == sound.evaluate(x) for x in points(data))


def test_a_command_line_can_name_any_of_them():
    plugin = Path(__file__).parents[2] / "benchmarks/zoo/plugin.py"
    named = relucert.build(sample("iris"), construction=f"{plugin}:line+split")
    assert (
        named.digest
        == relucert.build(sample("iris"), construction=construction("line+split")).digest
    )
    with pytest.raises(relucert.InputError, match="defines no 'lion'"):
        relucert.build(sample("iris"), construction=f"{plugin}:lion")
