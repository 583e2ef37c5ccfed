"""A network whose carried neurons are mixed or duplicated needs no more than intervals."""

import json

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import REWRITES, construction
from benchmarks.zoo.rewrites import Rewritten
from relucert.presolve.flatten import flatten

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


TRIANGLE = np.tri(4, dtype=int)
MIXES = {
    "pairs": REWRITES["change_basis"],
    "copies": REWRITES["duplicate"],
    "one into another": in_basis(np.tri(2, dtype=int)),
    "dense": in_basis(TRIANGLE @ TRIANGLE.T),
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
        ("prefix_sums", "pairs"),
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
