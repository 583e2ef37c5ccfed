"""A network whose carried neurons are mixed or duplicated needs no more than intervals."""

import json

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import REWRITES, construction
from benchmarks.zoo.rewrites import Rewritten, rewritten
from relucert.presolve.bases.unmixing import unmixed
from relucert.presolve.flatten import flatten
from support.graphs import assert_the_checker_builds_the_same

WINE = relucert.load_data("wine")
ROWS = range(0, len(WINE), 9)
DATA = relucert.DataSet.from_points([WINE.point(i) for i in ROWS], [WINE.label(i) for i in ROWS])


def in_basis(matrix):
    """Random groups of carried neurons travel as their products with a unimodular matrix."""
    size, inverse = len(matrix), np.rint(np.linalg.inv(matrix)).astype(int)

    def combined(weights, signals):
        return sum(w * signal for w, signal in zip(weights.tolist(), signals, strict=True) if w)

    def rewrite(net, sums, carried, random):
        groups = random.permutation(carried)[: len(carried) // size * size].reshape(size, -1)
        rest, parts = np.setdiff1d(np.arange(len(sums)), groups), [sums[g] for g in groups]
        mixes = {f"mix {k}": combined(row, parts) for k, row in enumerate(matrix)}
        net.layer(rest=sums[rest], **mixes)
        back = [combined(row, [net[name] for name in mixes]) for row in inverse]
        return net.constant([net["rest"], *back])[np.argsort(np.concatenate([rest, *groups]))]

    return rewrite


def as_sum_and_difference(net, sums, carried, random):
    a, b = random.permutation(carried)[: len(carried) // 2 * 2].reshape(2, -1)
    rest, lead = np.setdiff1d(np.arange(len(sums)), [a, b]), sums[a] - sums[b]
    net.layer(rest=sums[rest], total=sums[a] + sums[b], lead=lead, lag=-3 * lead)
    lead = net["lead"] - net["lag"] / 3
    back = [net["rest"], (net["total"] + lead) / 2, (net["total"] - lead) / 2]
    return net.constant(back)[np.argsort(np.concatenate([rest, a, b]))]


TRIANGLE = np.tri(4, dtype=int)
MIXES = {
    "pairs": REWRITES["change_basis"],
    "copies": REWRITES["duplicate"],
    "one into another": in_basis(np.tri(2, dtype=int)),
    "dense": in_basis(TRIANGLE @ TRIANGLE.T),
    "prefix sums": in_basis(np.tri(8, dtype=int)),
    "neighbours": in_basis(np.tri(6, dtype=int) - np.tri(6, k=-2, dtype=int)),
    "signed": as_sum_and_difference,
}


def test_an_input_that_travels_with_a_relu_is_not_lifted_into_it():
    net = relucert.Builder(3)
    x = net.inputs + 9
    net.layer(gain=net.inputs[0] - net.inputs[1], x=x[2])
    net.layer(both=net["gain"] + net["x"])
    network = net.output(net["both"], "sign", "ab")
    graph = flatten(network, relucert.Box.ball([mpq(0)] * 3, mpq(1)))
    assert graph.outputs[0].weight(2) == 1


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    ("name", "mix"),
    [
        ("robust", "one into another"),
        ("robust", "prefix sums"),
        ("robust", "neighbours"),
        ("prefix_sums", "pairs"),
        ("prefix_sums", "one into another"),
        ("prefix_sums", "signed"),
        ("nearest_blocks", "dense"),
        ("clamps", "prefix sums"),
        ("cordic", "pairs"),
        ("warping", "prefix sums"),
        ("prefix_sums", "dense"),
        ("nearest_blocks", "pairs"),
        ("duels", "pairs"),
        ("duels", "dense"),
        ("landmarks", "dense"),
        ("pyramids", "copies"),
    ],
)
def test_a_mix_is_taken_apart(name, mix, tmp_path):
    mixed = Rewritten(construction(name), MIXES[mix])
    run = relucert.certify(DATA, construction=mixed, jobs=1, out=tmp_path, timeout=5)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    lines = map(json.loads, (tmp_path / "proof.jsonl").read_text().splitlines())
    assert {step[0] for line in lines for step in line.get("steps", ())} == {"interval"}


def test_sums_that_differ_in_one_term_come_out_of_their_mix():
    net = relucert.Builder(10)
    parts = relucert.absolute(net, net.inputs)
    a, b = parts[:9].sum(), parts[1:].sum()
    net.layer(u=a + 2 * b, v=a + 3 * b)
    network = net.output(3 * net["u"] - 2 * net["v"], "sign", "ab")
    graph = flatten(network, relucert.Box.ball([mpq(0)] * 10, mpq(1)))
    (name,) = graph.outputs[0].variables
    assert graph.sides(name)[0].weights == (1,) * 9


def test_a_long_sum_gets_no_name_for_being_split():
    hull = relucert.Box.ball([mpq(0)] * WINE.features, mpq(2000))
    names = "polytopes", "polytopes+split"
    whole, split = (flatten(construction(name).build(DATA, mpq(0)), hull) for name in names)
    assert whole.fingerprint == split.fingerprint


def dark_images():
    """Most pixels are 0, so that sums share terms and a carried relu(x) is one of them."""
    random = np.random.default_rng(0)
    pixels = random.integers(1, 4, (40, 16)) * (random.random((40, 16)) < 0.2)
    pixels[:, 0] = np.arange(40) % 4 * 9
    return relucert.DataSet.from_points(pixels.tolist(), pixels[:, 0].tolist())


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    ("name", "rewrite", "data"),
    [
        ("residual_peeling", "rescale", WINE),
        ("residual_peeling", "split", WINE),
        ("nearest_l1", "change_basis", dark_images()),
        ("landmarks", "change_basis", dark_images()),
        ("experts", "change_basis", dark_images()),
    ],
)
def test_a_rewrite_changes_no_route_and_adds_no_relu(name, rewrite, data, tmp_path):
    def run(name, out=None):
        run = relucert.certify(data, construction=construction(name), jobs=1, out=out, timeout=5)
        ends = np.array([data.point(i) for i in range(len(data))])
        hull = relucert.Box(tuple(ends.min(0) - run.radius), tuple(ends.max(0) + run.radius))
        graph = flatten(construction(name).build(data, run.radius), hull)
        return [ball.closed_by for ball in run.balls], (graph.forms[:, 0] == 0).sum()

    assert run(f"{name}+{rewrite}", tmp_path) == run(name)
    assert relucert.check(tmp_path).verdict == "proved"


@pytest.mark.usefixtures("no_pages")
def test_a_sum_that_reads_another_and_its_terms_is_built_as_the_checker_builds_it(tmp_path):
    net, knots = relucert.Builder(2), [mpq(k, 20) for k in range(20)]
    net.layer(left=net.inputs[0].repeat(20) - knots, right=net.inputs[1].repeat(20) - knots)
    net.layer(a=net["left"].sum(), b=net["right"].sum(), left=net["left"])
    net.layer(all=net["a"] + net["b"] + net["left"].sum(), a=net["a"], b=net["b"])
    network = net.output(1 + net["all"] - 2 * net["a"] - net["b"], "sign", "ab")
    data = [["1/2", "1/2"]], ["b"]
    run = relucert.certify(data, network=network, radius="3/2", jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"


def random_network(random):
    """Half of its rows have no negative number, and many share their columns."""
    layers, width = [], 2
    for height in (5, 9, 9, 8, 2):
        weights = random.integers(-2, 3, (height, width)) * (random.random((height, width)) < 0.3)
        bias = random.integers(-1, 2, height) * (random.random(height) < 0.4)
        is_carried = (random.random(height) < 0.6) & bool(layers)
        weights[is_carried], bias[is_carried] = abs(weights[is_carried]), abs(bias[is_carried])
        layers, width = [*layers, (weights.tolist(), bias.tolist())], height
    return relucert.Network.from_dense(layers)


@pytest.mark.parametrize("mix", MIXES)
def test_unmixing_keeps_the_function_and_the_checker_follows_it(mix):
    random, blocks = np.random.default_rng(0), 0
    for seed in range(25):
        network = rewritten(random_network(random), MIXES[mix], seed)
        plain, pivots = unmixed(network)
        blocks += sum(len(own) for _, own in pivots)
        for point in random.integers(-9, 10, (10, 2)).tolist():
            assert plain.evaluate(point) == network.evaluate(point)
        assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(0)] * 2, mpq(3)))
    assert blocks > 25


@pytest.mark.parametrize(("lag", "read"), [("-1/1000000000000", 0), (0, "1/1000000000000")])
def test_rows_that_are_a_pair_only_in_floats_are_left_alone(lag, read):
    mixes = [[1, 1], [1, -1], [mpq(lag) - 1, 1]]
    layers = [([[1, 0], [0, 1]], [0, 0]), (mixes, [0] * 3), ([[1, 1, mpq(read) - 1]], [0])]
    assert not unmixed(relucert.Network.from_dense(layers))[1]
    layers[1:] = ([[1, 1], [1, -1], [-1, 1]], [0] * 3), ([[1, 1, -1]], [0])
    assert unmixed(relucert.Network.from_dense(layers))[1]


@pytest.mark.parametrize(("rows", "columns"), [(10, 30), (150, 150)])
def test_trained_positive_weights_are_left_alone(rows, columns):
    random, shapes = np.random.default_rng(0), [(columns, 2), (rows, columns), (1, rows)]
    layers = [(random.random(shape), random.random(shape[0])) for shape in shapes]
    assert not unmixed(relucert.Network.from_dense(layers))[1]


@pytest.mark.usefixtures("no_pages")
def test_each_kind_of_claim_tells_its_pivots(tmp_path):
    layers = [([[1, 0], [0, 1]], [0, 0]), ([[1, 2], [1, 3]], [0, 0]), ([[4, -3]], [0])]
    network, data = relucert.Network.from_dense(layers, "sign", "ab"), ([[4, 1], [1, 4]], [*"ba"])
    runs = {
        "certify": lambda out: relucert.certify(data, network=network, radius=1, out=out),
        "radius": lambda out: relucert.robust_radii(data, network=network, out=out),
        "lipschitz": lambda out: relucert.lipschitz_bounds(network, out=out),
        "float32": lambda out: relucert.certify(data, network=network, float32=True, out=out),
    }
    for name, run in runs.items():
        run(tmp_path / name)
        assert relucert.check(tmp_path / name).verdict == "proved"
        header = (tmp_path / name / "proof.jsonl").read_text().partition("\n")[0]
        assert ("pivots" in header) == (name != "float32")


def test_long_lines_that_differ_only_in_the_middle_each_find_their_twin():
    net, lead = relucert.Builder(3), mpq(2**70 + 1, 2**70)
    lines = np.array([[1, 1, lead], [1, 2, lead]]) @ net.inputs
    net.layer(plus=lines, minus=-3 * lines)
    network = net.output(net["plus"] - net["minus"] / 3)
    graph = assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(0)] * 3, mpq(1)))
    assert len(graph.reached) == 3


def test_two_lifts_of_one_node_cancel():
    """The gate is shared, so each minimum's first round is lifted in two ways."""
    net = relucert.Builder(4)
    net.layer(x=net.inputs)
    gate, own, one, other = (net["x"][j] for j in range(4))
    net.layer(gate=gate, own=own, other=other, lead=gate - one + own)
    least, rest = net["gate"] - net["lead"], net["other"] - net["own"]
    net.layer(above=least, below=-least, lead=least - rest)
    network = net.output(net["above"] - net["below"] - net["lead"], "sign", "ab")
    graph = assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(2)] * 4, mpq(2)))
    nodes = map(graph.sides, graph.reached[graph.inputs :].tolist())
    assert len(graph.reached) == 6
    assert max(len(side.weights) for sides in nodes for side in sides) == 2


def test_dense_affine_layers_in_a_row_get_exact_intervals():
    net, random = relucert.Builder(24), np.random.default_rng(0)
    first, second = random.integers(-3, 4, (2, 24, 24))
    net.layer(z=first @ net.inputs + 200)
    net.layer(z=second @ (net["z"] - 200))
    network = net.output(net["z"])
    graph = assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(0)] * 24, mpq(1)))
    tops = [form.weights[0] * graph.range(form.variables[0])[1] for form in graph.outputs]
    assert tops == abs(second @ first).sum(axis=1).tolist()
