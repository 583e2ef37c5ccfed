"""Members written without sight of the prover label their balls, by exact evaluation alone."""

import random

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import BLIND, MEMBERS, construction
from benchmarks.zoo.__main__ import NAMES
from benchmarks.zoo.held_out.distances import _batcher
from benchmarks.zoo.member import points

IRIS = relucert.load_data("iris")
# One feature, both signs, a repeated point and a class of one.
AWKWARD = relucert.DataSet.from_points([["-7/3"], [0], [0], [5], ["-1e-9"]], "abbca")


@pytest.mark.parametrize("data", [IRIS, AWKWARD], ids=["iris", "awkward"])
@pytest.mark.parametrize("name", BLIND)
def test_a_member_labels_centres_corners_and_inner_points(name, data):
    generator, p = random.Random(0), points(data)
    radius = BLIND[name].radius_limit(data) * mpq(99, 100)
    network = relucert.build(data, construction=construction(name), radius=radius)
    distances = abs(p[:, None] - p).astype(float).max(axis=2)
    distances[data.targets[:, None] == data.targets] = np.inf
    tightest = np.argsort(distances.min(axis=1))[:5].tolist()
    for i in tightest + generator.sample(range(len(data)), 5):
        corner = [generator.choice([-1, 1]) for _ in p[i]]
        inner = [mpq(generator.randint(-99, 99), 100) for _ in p[i]]
        facing = np.sign(p[distances[i].argmin()] - p[i])
        for shares in (0, corner, inner, facing):
            assert network.classify(p[i] + radius * np.array(shares, object)) == data.label(i)


@pytest.mark.parametrize("name", BLIND)
def test_a_twin_is_listed_and_wrong_at_its_needle(name):
    assert name not in MEMBERS
    assert {name, f"{name}+needle"} <= set(NAMES)
    twin = construction(f"{name}+needle")
    radius = twin.radius_limit(IRIS) * mpq(99, 100)
    index, tip = twin.witness(IRIS, radius)
    assert twin.build(IRIS, radius).classify(tip) not in (IRIS.label(index), None)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 50, 183])
def test_the_sorting_network_sorts(size):
    wires = np.random.default_rng(0).random((size, 200))
    for low, high in _batcher(size):
        a, b = wires[low], wires[high]
        wires[low], wires[high] = np.minimum(a, b), np.maximum(a, b)
    assert (np.diff(wires, axis=0) >= 0).all()
