import numpy as np
import pandas as pd
import pytest
from gmpy2 import mpq

from relucert import InputError, Network
from relucert.model import float_network
from relucert.model.float_network import NO_LABEL, FloatNetwork

RULES = [("nearest", 1, "abc"), ("sign", 1, "ab"), ("positive", 1, "ab"), ("argmax", 3, "abc")]


def random_network(rule, outputs, labels, unit):
    random = np.random.default_rng(3)
    layers = [
        (random.integers(-2, 3, shape) * unit, random.integers(-1, 2, shape[0]) * unit)
        for shape in [(6, 2), (5, 6), (outputs, 5)]
    ]
    return Network.from_dense(layers, rule, labels), random.integers(-8, 9, (400, 2)) * unit


@pytest.mark.parametrize("density", [0, 2], ids=["dense", "sparse"])
@pytest.mark.parametrize("rule", RULES)
def test_labels_agree_with_exact_ones_where_nothing_rounds(rule, density, monkeypatch):
    monkeypatch.setattr(float_network, "BATCH_NUMBERS", 100)
    monkeypatch.setattr(float_network, "_DENSE", density)
    network, points = random_network(*rule, 0.5)
    found = FloatNetwork(network).labels(points)
    expected = [network.classify(point) for point in points]
    assert [None if k == NO_LABEL else network.labels[k] for k in found] == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize("density", [0, 2], ids=["dense", "sparse"])
def test_gradients_are_the_exact_slopes(density, monkeypatch):
    monkeypatch.setattr(float_network, "_DENSE", density)
    network, _ = random_network(*RULES[3], 0.5)
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(20, 2)), random.integers(-3, 4, (20, 3))
    outputs, gradients = FloatNetwork(network).linearize(points)
    step = mpq(1, 10**30)
    for point, c, y, gradient in zip(points, weights, outputs, gradients(weights), strict=True):
        x = np.array(list(map(mpq, point)))
        here = np.array(network.evaluate(x))
        slopes = [(network.evaluate(x + step * e) - here) @ c / step for e in np.eye(2, dtype=int)]
        assert np.allclose(y, here.astype(float))
        assert list(gradient) == slopes
    assert gradients(weights).any()


@pytest.mark.parametrize("unit", [mpq(1, 3), mpq(7, 10), mpq(10) ** 120, mpq(10) ** -120])
@pytest.mark.parametrize("rule", RULES)
def test_a_batch_is_classified_exactly(rule, unit):
    network, points = random_network(*rule, unit)
    assert network.classify_all(points) == [network.classify(point) for point in points]


def test_floats_settle_the_clear_points_and_no_others():
    network = Network.from_dense([([["0.1", "0.2", "-0.3"]], [0])], "sign", "ab")
    points = np.array([[1.0, 1, 1], [3, 3, 3], [2, 1, 1], [0, 1, 1]])
    assert FloatNetwork(network).labels(points)[0] != NO_LABEL
    assert list(FloatNetwork(network).sure_labels(points)) == [NO_LABEL, NO_LABEL, 1, 0]
    assert network.classify_all(points) == [None, None, "b", "a"]


def test_a_batch_loses_no_digit_on_the_way_in():
    network = Network.from_dense([([[1, -1]], [0])], "sign", "ab")
    rows = [[2**60 + 1, 2.0**60]]
    assert network.classify_all(rows) == network.classify_all(pd.DataFrame(rows)) == ["b"]
    assert network.classify_all([["0.1", 0.1], ["1e400", "1e399"]]) == ["a", "b"]
    assert network.classify_all([]) == []


@pytest.mark.parametrize("points", [[1, 2], [[1, 2], [3]], [[1, 2, 3]], np.array([[1, np.nan]])])
def test_a_bad_batch_is_refused(points):
    with pytest.raises(InputError):
        Network.from_dense([([[1, 0]], [0])], "sign", "ab").classify_all(points)
