"""The compiled pass and the exact ranges, against the specification's rules written out plainly."""

import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gmpy2 import mpq

from relucert import Box, Form, Network, build
from relucert.prover.cuts import spots
from support.boxes import prover_for
from support.plane_oracle import random_data, random_layers


def specified(graph, box):
    """Each variable's two ends, and for each node the sides that win."""
    lower, upper, winners = dict(enumerate(box.lower)), dict(enumerate(box.upper)), {}
    for node in graph.reached[graph.inputs :].tolist():
        first, second, gap = graph.node(node)
        a, b = first.interval(lower, upper), second.interval(lower, upper)
        g = (second - first if gap is None else gap).interval(lower, upper)
        tops = [top for top, wins in ((a[1], g[1] <= 0), (b[1], g[0] >= 0)) if wins]
        least, most = graph.range(node)
        lower[node] = max(least, a[0], b[0])
        upper[node] = min(most, min(tops, default=max(a[1], b[1])))
        wins = g[1] <= 0 or b[1] <= a[0], g[0] >= 0 or a[1] <= b[0]
        winners[node] = [side for side in (0, 1) if wins[side]]
    return lower, upper, winners


def assert_no_tighter_than_specified(network, boxes):
    """Gives how much wider than specified each output's float range is."""
    prover, excess = prover_for(network, boxes), []
    for ranges in prover.ranges(boxes, "queries"):
        lower, upper, winners = specified(prover.graph, ranges.box)
        for node, sides in winners.items():
            low, high = ranges.float_range(node)
            assert low <= lower[node] and upper[node] <= high
            assert ranges.end(Form.of(node)) <= lower[node]
            assert ranges.end(Form.of(node), top=True) >= upper[node]
            if (side := ranges.side(node)) is not None:
                assert any(side is prover.graph.sides(node)[k] for k in sides)
        for form in prover.graph.outputs:
            low, high = form.interval(lower, upper)
            excess.append(ranges.float_end(form, top=True) - ranges.float_end(form) - (high - low))
        ranges.sharpen()
        for node, sides in winners.items():
            assert ranges.end(Form.of(node)) <= lower[node]
            assert ranges.end(Form.of(node), top=True) >= upper[node]
            assert (ranges.winner(node) is not None) == bool(sides)
    return excess


@pytest.mark.parametrize(
    "exponents", [[0], [-330, -310, -160, 0], [0, 0, 0, 100, 150, 307], [-400, 0, 400]]
)
def test_float_ranges_contain_the_exact_ones(exponents):
    excess = []
    for seed in range(60):
        chance = random.Random(seed)

        def scale(chance=chance):
            return mpq(10) ** chance.choice(exponents)

        layers = [
            ([[w * scale() for w in row] for row in weights], [b * scale() for b in bias])
            for weights, bias in random_layers(chance, [4, 4, 2], integers=seed % 2 == 0)
        ]
        size = scale()
        boxes = [Box.ball([size * k / 3, -size / 7], size * (k % 3) / 5) for k in range(5)]
        excess += assert_no_tighter_than_specified(Network.from_dense(layers), boxes)
    assert sum(each < math.inf for each in excess) > 20
    assert exponents != [0] or max(excess) < 1e-8


@pytest.mark.parametrize("construction", ["robust", "shallow"])
@pytest.mark.parametrize("radius", ["0", "1/10", "1/8", "3/20", "2/5"])
def test_a_long_sum_is_cut_short_only_where_that_is_sound(construction, radius):
    """The radii include those at which a ball just touches a neighbour's support, and larger."""
    data = random_data(random.Random(1), 36, 10, 2, grid=3)
    network = build(data, construction=construction, radius="1/10")
    boxes = [Box.ball(data.point(i), mpq(radius)) for i in range(len(data))]
    assert max(assert_no_tighter_than_specified(network, boxes)) < 1e-8


def test_a_hinge_that_one_pass_needed_does_not_keep_its_range_into_the_next():
    data = random_data(random.Random(2), 30, 12, 2, grid=30)
    network = build(data, construction="robust")
    boxes = [Box.ball(data.point(i), mpq(1, 10)) for i in range(len(data))]
    prover = prover_for(network, boxes)
    dormant = 0
    for box in boxes[:4]:
        (ranges,) = prover.ranges([box], "queries")
        lower, upper, winners = specified(prover.graph, box)
        for node in winners:
            low, high = ranges.float_range(node)
            assert low <= lower[node] and upper[node] <= high
            dormant += high - low > upper[node] - lower[node] + 1
    assert dormant > 100


def test_a_dead_unit_stays_exactly_zero():
    network = Network.from_dense([([["1/3", "1/7"]], ["-1"]), ([["1/3"]], ["0"])])
    small, large = (Box.ball([mpq(0), mpq(0)], mpq(radius)) for radius in (1, 9))
    prover = prover_for(network, [large])
    (ranges,) = prover.ranges([small], "queries")
    assert [ranges.float_end(prover.graph.outputs[0], top) for top in (False, True)] == [0, 0]


@pytest.mark.parametrize("exponent", [-400, -150, 150, 400])
def test_a_number_beyond_doubles_hides_no_winner(exponent):
    """A checker settles the node, so the prover must too."""
    weight = mpq(10) ** exponent
    network = Network.from_dense([([[weight, 1]], [-5 * (1 + weight)]), ([[1]], [0])])
    small, large = (Box.ball([mpq(0), mpq(0)], mpq(radius)) for radius in (1, 9))
    prover = prover_for(network, [large])
    (ranges,) = prover.ranges([small], "queries")
    assert prover.graph.outputs[0].weights
    assert ranges.settled(prover.graph.outputs[0]).is_zero


def test_exact_values_of_a_deep_chain_need_no_deep_machine_stack():
    depth, pair = 2000, [[1, 1], [-1, -1]]
    folds = [(pair, [mpq(-1, depth), mpq(1, depth)])] * depth
    network = Network.from_dense([([[1], [-1]], [0, 0]), *folds, ([[1, 1]], [0])])
    box = Box.ball([mpq(3, 2)], mpq(1, 10**20))
    prover = prover_for(network, [Box.ball([mpq(0)], mpq(2))])
    (ranges,), (spot,) = prover.ranges([box], "queries"), spots(prover, "points", box.lower)
    usual = threading.stack_size(2**17)
    try:
        with ThreadPoolExecutor(1) as pool:
            found = [
                pool.submit(f, *prover.graph.outputs).result() for f in (ranges.end, spot.value)
            ]
    finally:
        threading.stack_size(usual)
    assert found == [mpq(1, 2) - mpq(1, 10**20)] * 2
