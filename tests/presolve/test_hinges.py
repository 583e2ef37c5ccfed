"""However a sum of curves faces its ReLUs, intervals on it are exact."""

from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from support.graphs import assert_the_checker_builds_the_same, interval

FEATURES, FAR = 12, 100
HULL = relucert.Box.ball([mpq(0)] * FEATURES, mpq(9))
# Each curve's hinges, as weight, direction and kink.
CURVES = {
    "absolute": [(1, 1, 0), (1, -1, 0)],
    "distance to an interval": [(1, 1, 1), (1, -1, -1)],
    "convex": [(1, 1, 0), (2, 1, 1), (3, -1, -1)],
    "concave": [(-2, 1, 1), (-1, -1, -1)],
    "clip": [(1, 1, -1), (-1, 1, 1)],
    "trapezoid": [(1, 1, -2), (-1, 1, -1), (-1, 1, 1), (1, 1, 2)],
}


def total(hinges, turned):
    """A ReLU that is turned is spelled z + relu(−z)."""
    net = relucert.Builder(FEATURES)
    lines = [direction * (net.inputs - kink) for _, direction, kink in hinges]
    parts = {f"hinge {k}": -z if turned[k] else z for k, z in enumerate(lines)}
    net.layer(x=net.inputs + FAR, **parts)
    terms = (
        weight * (net[f"hinge {k}"] + turned[k] * direction * (net["x"] - FAR - kink))
        for k, (weight, direction, kink) in enumerate(hinges)
    )
    return net.output(sum(terms).sum())


@pytest.mark.parametrize("name", CURVES)
def test_every_spelling_is_tight_where_the_curve_is_monotone(name):
    hinges = CURVES[name]
    for turned in product((0, 1), repeat=len(hinges)):
        network = total(hinges, turned)
        graph = assert_the_checker_builds_the_same(network, HULL)
        for ends in np.array([(-6, -3), (-3, 0), (0, 3), (3, 6)]) * mpq(1, 2):
            low, high = ((end,) * FEATURES for end in ends)
            values = sorted(network.evaluate(corner)[0] for corner in (low, high))
            assert interval(graph, relucert.Box(low, high)) == values, (turned, ends)


@pytest.mark.parametrize("slopes", [(-2, -1, 0, 1), (1, -998)])
def test_any_curve_is_tight_between_its_kinks(slopes):
    random = np.random.default_rng(0)
    curves = [own for own in product(slopes, repeat=4) if all(np.diff(own))]
    for curve in curves[:: max(len(curves) // 25, 1)]:
        # The first hinge lies outside the hull, and gives the first slope.
        hinges = [
            (int(w), 1, k) for w, k in zip(np.diff([0, *curve]), (-10, 0, 1, 2), strict=True) if w
        ]
        network = total(hinges, random.integers(2, size=len(hinges)).tolist())
        graph = assert_the_checker_builds_the_same(network, HULL)
        for kink in range(-1, 3):
            low, high = ((kink + mpq(end, 4),) * FEATURES for end in (1, 3))
            values = sorted(network.evaluate(corner)[0] for corner in (low, high))
            assert interval(graph, relucert.Box(low, high)) == values, curve


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "hinges",
    [
        [(1, -2), (-2, 0), (1, 2)],
        [(3, -1), (-4, 0), (1, 3)],
        # The left foot lies outside the hull.
        [(1, -10), (-6, 0), (5, 2)],
    ],
)
def test_a_tent_is_tight_around_its_peak(hinges, sign):
    hinges = [(sign * weight, 1, kink) for weight, kink in hinges]
    box = relucert.Box.ball([mpq(0)] * FEATURES, mpq(1, 2))
    for turned in product((0, 1), repeat=3):
        network = total(hinges, turned)
        graph = assert_the_checker_builds_the_same(network, HULL)
        least = min(sign * network.evaluate(corner)[0] for corner in (box.lower, box.upper))
        assert min(sign * end for end in interval(graph, box)) == least, turned


def test_hinges_that_cancel_leave_a_constant():
    net = relucert.Builder(1)
    net.layer(hinge=net.inputs.repeat(3) - [-1, 0, 1])
    net.layer(hinge=net["hinge"], tent=np.array([1, -2, 1]) @ net["hinge"])
    net.layer(one=1 + np.array([1, -2, 1]) @ net["hinge"] - net["tent"], hinge=net["hinge"] - 1)
    network = net.output(net["one"] - 1)
    graph = assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(0)], mpq(9)))
    assert graph.outputs[0].is_zero


def test_trained_weights_do_not_copy_a_hinge_for_each_row():
    net, random = relucert.Builder(FEATURES), np.random.default_rng(0)
    net.layer(x=net.inputs + FAR, hinge=net.inputs)
    network = net.output(
        random.normal(size=(50, 2 * FEATURES)) @ net.constant([net["x"], net["hinge"]])
    )
    graph = assert_the_checker_builds_the_same(network, HULL)
    assert len(graph.reached) <= 3 * FEATURES + 50
