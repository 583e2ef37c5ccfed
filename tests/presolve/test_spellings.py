"""Spellings whose intervals are loose as they stand, and exact once they are rewritten."""

import itertools

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Builder
from support.boxes import prover_for

pytestmark = pytest.mark.usefixtures("no_pages")


def running_norm(net):
    """max(d, |x|) as d + relu(x − d) + relu(−x − d), one input after another."""
    d, rest = net.constant(0), net.inputs
    for left in (3, 2, 1, 0):
        carried = {"rest": rest[1:] + 20} if left else {}
        net.layer(d=d, up=rest[0] - d, down=-rest[0] - d, **carried)
        d, rest = net["d"] + net["up"] + net["down"], net["rest"] - 20 if left else None
    return d


def soft_minimum(net):
    """A knock-out in which two ReLUs share the first player's weight."""
    d = net.inputs + 20
    for _ in range(2):
        a, b = d[::2], d[1::2]
        net.layer(a=a, early=a - b + 1, late=a - b - 1)
        d = net["a"] - (net["early"] + net["late"]) / 2
    return d


def remainder(net):
    """x less a step of 2, which is flat on the box."""
    x = net.inputs[0]
    net.layer(x=x + 20, begun=100 * (x + 2), over=100 * (x + 2) - 1)
    return net["x"] - 2 * (net["begun"] - net["over"])


def squares(net, signal):
    """A polyline through t² at t = 0, 4, 8, 12 and 16, for t ≥ 0."""
    net.layer(**{f"from {k}": signal - k for k in (0, 4, 8, 12)})
    return 4 * net["from 0"] + 8 * (net["from 4"] + net["from 8"] + net["from 12"])


def quarter_squares(net):
    """A product of products, as ((a + b)² − (a − b)²)/4."""
    d = net.inputs + 9
    for _ in range(2):
        a, b = d[::2], d[1::2]
        q = squares(net, net.constant([a + b, a - b, b - a]) / 2)
        d = (q[: len(a)] - q[len(a) : 2 * len(a)] - q[2 * len(a) :]) / 16
    return d + 1


def polarised(net):
    """Two products in one sum, each as (a + b)² − a² − b²."""
    a, b = net.inputs[:2] + 9, net.inputs[2:] + 9
    q = squares(net, net.constant([a + b, a, b]) / 2)
    return q[:2].sum() - q[2:].sum() + 1


@pytest.mark.parametrize(
    "spelling", [running_norm, soft_minimum, remainder, quarter_squares, polarised]
)
def test_the_output_range_is_the_true_one(spelling, tmp_path):
    """Each function is monotone in each input on the box, so its corners have both ends."""
    net = Builder(4)
    network = net.output(spelling(net), "sign", "ab")
    box = Box.ball([mpq(2), mpq(5, 2), mpq(3), mpq(2)], mpq(1))
    corners = itertools.product(*zip(box.lower, box.upper, strict=True))
    values = [float(network.evaluate(corner)[0]) for corner in corners]
    prover = prover_for(network, [box, Box.ball([mpq(0)] * 4, mpq(9))])
    (ranges,) = prover.ranges([box], "queries")
    ends = [float(ranges.float_end(prover.graph.outputs[0], top)) for top in (False, True)]
    assert ends == pytest.approx([min(values), max(values)])
    data = [[2, 2, 2, 2], [-8] * 4, [8] * 4], ["b"] * 3
    run = relucert.certify(data, network=network, radius="1/2", jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"


def test_scales_do_not_multiply_from_layer_to_layer(tmp_path):
    net = Builder(20)
    net.layer(x=net.inputs, b=net.inputs[0])
    for k in range(1, 20):
        net.layer(x=net["x"], b=net["x"][k] - 10**20 * net["b"])
    network = net.output(1 + net["b"], "sign", "ab")
    graph = prover_for(network, [Box.ball([mpq(0)] * 20, mpq(2))]).graph
    assert all(1e-70 < abs(number) < 1e70 for number in graph.numbers if number)
    data = [[1] * 20, [-1] * 20], ["b"] * 2
    run = relucert.certify(data, network=network, radius=1, jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"


def test_long_rows_whose_sources_are_all_dead_check(tmp_path):
    first = [[1]] * 18, [*range(-30, -13), 5]
    second = [[1] * 17 + [0]] * 16 + [[0] * 17 + [1]], [-1] * 16 + [0]
    network = relucert.Network.from_dense([first, second, ([[1] * 17], [0])], "sign", "ab")
    run = relucert.certify(([[0]], ["b"]), network=network, radius=1, jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
