import random

import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import HELD_OUT, MEMBERS, construction
from relucert import Box, Network
from relucert.model.form import Inequality
from relucert.presolve.by_rows import RowByRow
from relucert.presolve.flatten import flatten
from relucert.presolve.slicing import Slicer
from support.boxes import prover_for
from support.graphs import assert_the_checker_builds_the_same
from support.plane_oracle import disguised, random_data, random_layers


def points_of(box, chance, count):
    for _ in range(count):
        shares = [mpq(chance.choice([0, 9, chance.randint(0, 9)]), 9) for _ in box.lower]
        yield [a + (b - a) * t for a, b, t in zip(box.lower, box.upper, shares, strict=True)]


def assert_slice_is_the_network(network, ranges, chance):
    for simplify in (True, False):
        cases = [(Inequality(form),) for form in ranges.graph.outputs]
        part = Slicer(ranges, simplify=simplify).cut(cases)
        for point in points_of(ranges.box, chance, 4):
            values = part.evaluate(dict(enumerate(point)))
            assert tuple(c[0].form.value(values) for c in part.cases) == network.evaluate(point)
            for z, first, second, low, high in part.units:
                assert part.lower[z] <= values[z] <= part.upper[z]
                assert low <= second.value(values) - first.value(values) <= high


def test_slices_of_random_networks_compute_the_network_within_their_bounds():
    rewritten = 0
    for seed in range(150):
        chance = random.Random(seed)
        widths = [chance.choice([2, 3, 4, 11]) for _ in range(chance.randint(1, 4))]
        network = Network.from_dense(random_layers(chance, [*widths, 2], 3, integers=seed % 5 > 0))
        prover = prover_for(network, [Box.ball([mpq(0)] * 3, mpq(3))])
        rewritten += len(prover.graph.rewrites)
        box = Box.ball([mpq(chance.randint(-4, 4), 2) for _ in range(3)], mpq(seed % 3, 2))
        assert_slice_is_the_network(network, *prover.ranges([box], "queries"), chance)
    assert rewritten > 50


@pytest.mark.parametrize("construction", ["robust", "lipschitz"])
@pytest.mark.parametrize("features", [1, 3, 10])
@pytest.mark.parametrize("radius", ["0", "1/10", "1/8", "3/20", "2/5"])
def test_a_slice_leaves_out_only_what_cannot_matter(construction, features, radius):
    """The radii include those at which a ball just touches a neighbour's support, and larger."""
    chance = random.Random(features)
    data = random_data(chance, 12, features, 2, grid=30 if features == 1 else 6)
    network = relucert.build(data, construction=construction, radius="1/10")
    boxes = [Box.ball(data.point(index), mpq(radius)) for index in range(len(data))]
    for ranges in prover_for(network, boxes).ranges(boxes[::2], "queries"):
        assert_slice_is_the_network(network, ranges, chance)


@pytest.mark.parametrize("name", [*MEMBERS, *HELD_OUT])
def test_the_graph_of_each_member_of_the_zoo_computes_its_network_on_the_hull(name):
    chance = random.Random(0)
    data = random_data(chance, 9, 3, 3, grid=40)
    network, hull = relucert.build(data, construction=construction(name)), data.hull(mpq(1))
    graph = flatten(network, hull)
    for point in (*points_of(hull, chance, 6), data.point(0)):
        values = dict(enumerate(point))
        for node in graph.reached[graph.inputs :].tolist():
            first, second, gap = (form and form.value(values) for form in graph.node(node))
            values[node] = max(first, second)
            assert gap is None or gap == second - first
            assert graph.range(node)[0] <= values[node] <= graph.range(node)[1]
        assert tuple(form.value(values) for form in graph.outputs) == network.evaluate(point)


@pytest.mark.parametrize("construction", ["robust", "lipschitz", "shallow"])
def test_shuffling_and_rescaling_change_neither_the_graph_size_nor_the_margins(construction):
    data = random_data(random.Random(3), 20, 3, 2)
    network = relucert.build(data, construction=construction)
    networks = network, disguised(network, random.Random(4))
    runs = [relucert.certify(data, network=each, presolve="full", jobs=1) for each in networks]
    assert len({len(flatten(each, data.hull(runs[0].radius)).reached) for each in networks}) == 1
    assert [ball.margin for ball in runs[0].balls] == [ball.margin for ball in runs[1].balls]
    assert {ball.closed_by for run in runs for ball in run.balls} <= {"filter", "presolve"}


def nodes_of(graph):
    return [[repr(graph.node(v)), graph.range(v)] for v in graph.reached.tolist()]


@pytest.mark.parametrize("seed", range(4))
def test_layers_in_arrays_give_the_graph_of_one_row_at_a_time(seed, monkeypatch):
    chance = random.Random(seed)
    points = [[chance.randint(0, 3) for _ in range(60)] for _ in range(6)]
    data = relucert.DataSet.from_points(points, list("ababab"))
    network = disguised(relucert.build(data), chance)
    monkeypatch.setattr("relucert.presolve.rows._ROWS_WORTH_A_TABLE", 1)
    graph = flatten(network, data.hull(mpq(1)))
    for name in ("rows._ROWS_WORTH_A_TABLE", "rows._ROWS_WORTH_UNSCALING", "by_rows._LONG_ROW"):
        monkeypatch.setattr(f"relucert.presolve.{name}", 10**9)
    plain = flatten(network, data.hull(mpq(1)))
    assert (nodes_of(graph), graph.rewrites) == (nodes_of(plain), plain.rewrites)


@pytest.mark.parametrize("seed", range(3))
def test_long_rows_that_their_sources_show_dead_need_no_steps(seed, tmp_path):
    """Each row comes twice, so a dead one meets what was kept for its terms."""
    chance, layers, width = random.Random(seed), [], 20
    for _ in range(3):
        rows = [[chance.choice([-2, -1, 1, 2]) for _ in range(width)] for _ in range(12)]
        biases = [chance.choice([-(10**4), -5, 0, 40]) for _ in range(24)]
        layers, width = [*layers, (rows * 2, biases)], 24
    layers.append(([[1] * 24, [0] * 24], [1, 0]))
    network = Network.from_dense(layers, "argmax", ("a", "b"))
    data = relucert.DataSet.from_points([[0] * 20], ["a"])
    run = relucert.certify(data, network=network, radius="1/2", jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    box = Box.ball(data.point(0), mpq(1, 2))
    prover = prover_for(network, [box])
    assert any(not steps for items in prover.graph.rewrites.values() for _, steps in items)
    assert_slice_is_the_network(network, *prover.ranges([box], "queries"), chance)


def test_rescaled_rows_with_several_weights_repeat_like_plain_ones(monkeypatch):
    neuron, calls = RowByRow._neuron, []
    monkeypatch.setattr(RowByRow, "_neuron", lambda *given: calls.append(0) or neuron(*given))
    chance, counts = random.Random(0), []
    points = [[chance.randint(0, 3) for _ in range(24)] for _ in range(30)]
    data = relucert.DataSet.from_points(points, list("ab" * 15))
    for name in ("prefix_sums", "prefix_sums+rescale"):
        network = relucert.build(data, construction=construction(name))
        calls.clear()
        assert_the_checker_builds_the_same(network, data.hull(mpq(1)))
        counts.append(len(calls))
    assert counts[1] <= 1.5 * counts[0]


@pytest.mark.parametrize("weights", [(2**70, 2**70), (2**40, 2**70), (mpq(1, 2**40), 2**30)])
def test_a_long_lead_is_kept_or_not_by_the_rows_own_scale(weights):
    rows = [[k + 2, 0] for k in range(16)] + [list(weights)]
    network = Network.from_dense([(rows, [0] * 17), ([[1] * 17], [0])])
    assert_the_checker_builds_the_same(network, Box.ball([mpq(0)] * 2, mpq(1)))


def test_a_layer_counts_once_if_a_long_lead_starts_the_flattening_again():
    rows = [[k + 2, 0] for k in range(16)] + [[1, -(2**70)]]
    layers = [([[1, 0], [0, 1]], [0, 0]), (rows, [0] * 17), ([[1] * 17], [0])]
    ticks = []
    flatten(
        Network.from_dense(layers), Box.ball([mpq(0)] * 2, mpq(1)), tick=lambda: ticks.append(1)
    )
    assert len(ticks) == 3


@pytest.mark.parametrize("factor", [1, 2])
def test_a_short_row_with_a_long_sum_repeats_as_it_was_rewritten(factor):
    """Nine mixes of 30 inputs each are carried unnamed, and two rows add them all up."""
    pairs = [[int(j // 2 == i) for j in range(270)] for i in range(135)]
    mixes = [
        [(1 + j % 15 * k) * (j // 15 == g) for j in range(135)] for k in (0, 1) for g in range(9)
    ]
    totals = [[size] * 9 + [0] * 9 for size in (1, factor)]
    scaled = [[k + 2] + [0] * 17 for k in range(16)]
    last = [[1] + [0] * 17, [0, 1] + [0] * 16]
    layers = [(pairs, [9] * 135), (mixes, [0] * 18), (totals + scaled, [0] * 18), (last, [0, 0])]
    assert_the_checker_builds_the_same(Network.from_dense(layers), Box.ball([mpq(0)] * 270, mpq(1)))
