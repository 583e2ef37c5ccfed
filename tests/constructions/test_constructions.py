"""Each network against its closed form and its stated size, in exact arithmetic."""

import random

import pytest
from gmpy2 import mpq

from relucert import DataSet, InputError
from relucert_constructions import shallow
from relucert_constructions.lipschitz import Lipschitz
from relucert_constructions.norm import linf_norm_network
from relucert_constructions.robust import Robust
from relucert_constructions.shallow import Shallow
from relucert_constructions.shift import coordinate_shifts

DIMENSIONS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 17]


def random_data(n, samples, classes, seed):
    """Coordinates are odd multiples of 1/1009, so that no bias happens to be 0."""
    rng = random.Random(seed)
    columns = [rng.sample(range(-999, 1000, 2), samples) for _ in range(n)]
    points = [[mpq(x, 1009) for x in row] for row in zip(*columns, strict=True)]
    labels = [i % classes for i in range(samples)]
    rng.shuffle(labels)
    return DataSet.from_points(points, labels)


def probes(data, seed):
    """Centres, points near them, and points far past the shift on either side."""
    rng = random.Random(seed)
    for i in range(len(data)):
        for reach in (0, mpq(1, 2), mpq(3, 5), 1, 1000):
            step = reach * data.separation.distance / 8
            yield [x + rng.randint(-8, 8) * step for x in data.point(i)]


def gaps(x, data, i):
    return [abs(a - b) for a, b in zip(x, data.point(i), strict=True)]


def robust_formula(x, data, radius):
    room = data.separation.distance - 2 * radius
    scores = [
        (int(target) + 1) * (1 - sum(max(gap - radius, 0) for gap in gaps(x, data, i)) / room)
        for i, target in enumerate(data.targets)
    ]
    return (max(0, *scores),)


def lipschitz_formula(x, data, radius):
    distance, target = min((max(gaps(x, data, i)), t) for i, t in enumerate(data.targets))
    return ((1 if target else -1) * max(0, 1 - 2 * distance / data.separation.distance),)


def shallow_formula(x, data, radius):
    return tuple(
        -min(max(gaps(x, data, i)) for i in range(len(data)) if data.label(i) == label)
        for label in data.classes
    )


CASES = [
    (Robust(), robust_formula, 3),
    (Lipschitz(), lipschitz_formula, 2),
    (Shallow(), shallow_formula, 3),
]


@pytest.mark.parametrize(("construction", "formula", "classes"), CASES)
@pytest.mark.parametrize("n", DIMENSIONS)
def test_function_and_size_are_as_stated(construction, formula, classes, n):
    data = random_data(n, classes + n % 8, classes, seed=n)
    radius = data.separation.distance * mpq(49, 101)
    network, promise = construction.build(data, radius), construction.promise(data, radius)
    for x in probes(data, seed=n):
        assert network.evaluate(x) == formula(x, data, radius)
    size = network.size
    assert (size.depth, size.width) == (promise.depth, promise.width)
    assert size.parameters == promise.parameters
    assert [network.classify(data.point(i)) for i in range(len(data))] == [
        data.label(i) for i in range(len(data))
    ]
    for layer in network.layers:
        assert sum(count for _, count in layer.names) == layer.matrix.rows


@pytest.mark.parametrize("n", range(1, 34))
def test_counts_of_the_corrected_appendix(n):
    e = (n - 1).bit_length()
    r = e - bin(n - 1).count("1")
    data, radius = random_data(n, 3, 2, seed=n), mpq(0)
    assert Robust().build(data, radius).size.parameters == (8 * n + 5) * 3 + n - 2
    assert Lipschitz().build(data, radius).size.parameters == (
        2 * n + 3 + 3 * (16 * n + 13 + 2 * e * (n + 1) + 2 * r)
    )
    norm = linf_norm_network(n)
    assert (norm.size.depth, norm.size.width) == (2 * e + 2, 2 * n)
    assert norm.size.parameters == 9 * n - 5 + 2 * r
    assert norm.decision is None
    for j in range(n):
        x = [mpq((-1) ** (n + j) * 7, 3) if k == j else mpq(k - j, 17) for k in range(n)]
        assert norm.evaluate(x) == (mpq(7, 3),)


@pytest.mark.parametrize(
    ("construction", "margin"),
    [(Robust(), mpq(1, 2)), (Lipschitz(), mpq(1, 3)), (Shallow(), mpq(1))],
)
def test_the_promised_margin_is_attained_between_the_closest_pair(construction, margin):
    data = DataSet.from_points([[0], [3]], "ab")
    network = construction.build(data, mpq(1))
    assert construction.promise(data, mpq(1)).margin == margin
    assert network.decision.margin(network.evaluate([1]), 0, 2) == margin


def test_shifts_are_nonzero_and_small():
    data = DataSet.from_points([["10000.1", "0.3", "-7.7"], ["10000.4", "0.3", "-7.6"]], "ab")
    separation = data.separation.distance
    for shift, least in zip(coordinate_shifts(data, separation), data.point(0), strict=True):
        assert shift != 0
        assert separation <= shift + least <= 3 * separation


def test_equal_matrices_are_shared_and_neurons_name_their_sample():
    data = random_data(3, 40, 2, seed=0)
    network = Robust().build(data, mpq(0))
    assert len({id(layer.matrix) for layer in network.layers}) == 6
    assert network.layers[6].neuron_name(5) == "sample 3: above[1]"


def test_lipschitz_points_to_positive_for_three_classes():
    with pytest.raises(InputError, match="--positive"):
        Lipschitz().build(random_data(2, 3, 3, seed=0), mpq(0))


def test_shallow_refuses_data_past_its_limit(monkeypatch):
    monkeypatch.setattr(shallow, "MAX_COORDINATES", 5)
    with pytest.raises(InputError, match="limit"):
        Shallow().build(random_data(2, 3, 3, seed=0), mpq(0))
