"""The rewrite `lattice` keeps a network's value, by the prover's own graph and by the checker's."""

import random

import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from relucert import Box, Network
from relucert.presolve.flatten import flatten
from relucert.presolve.rewriting.lattices import Plane, monotone_lattice
from support.boxes import prover_for
from support.plane_oracle import random_data

DIRECTIONS = [(1, 1), (1, -1), (-1, 1), (2, 1), (1, 0), (0, 1)]
SEEDS_WITH_A_LATTICE = 2, 3, 4, 5, 7


def hinge_sums(chance):
    """Hinges on the pairs of three inputs. A steep slope makes most of their sums monotone."""
    rows = [[int(j == k) for j in range(3)] for k in range(3)]
    for pair in chance.sample([(0, 1), (1, 2), (0, 2)], chance.randint(1, 3)):
        for direction in chance.choices(DIRECTIONS, k=8):
            rows.append([dict(zip(pair, direction, strict=True)).get(j, 0) for j in range(3)])
    biases = [9] * 3 + [mpq(chance.randint(-4, 4), 3) for _ in rows[3:]]
    sums = [
        [chance.choice([-9, 0, 9]) for _ in range(3)] + [chance.randint(-2, 2) for _ in rows[3:]]
        for _ in range(3)
    ]
    return Network.from_dense([(rows, biases), (sums, [0] * 3)])


def test_random_sums_of_hinges_keep_their_values():
    hull, made = Box.ball([mpq(0)] * 3, mpq(2)), 0
    for seed in range(40):
        chance = random.Random(seed)
        network = hinge_sums(chance)
        prover = prover_for(network, [hull])
        made += str(prover.graph.rewrites).count("lattice")
        points = [tuple(mpq(chance.randint(-14, 14), 7) for _ in range(3)) for _ in range(16)]
        for ranges in prover.ranges([Box(point, point) for point in points], "queries"):
            ranges.sharpen()
            found = tuple(map(ranges.end, prover.graph.outputs))
            assert found == network.evaluate(ranges.box.lower)
    assert made > 10


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("seed", range(8))
def test_the_checker_makes_the_same_graph(seed, tmp_path):
    layers = hinge_sums(random.Random(seed))
    network = Network(layers.values, layers.layers, "argmax", tuple("abc"))
    points = [[-2, -2, 2], [2, 2, -2], [mpq(1, 3), 1, 0]]
    labels = [network.classify(point) or "a" for point in points]
    run = relucert.certify((points, labels), network=network, radius="1/9", jobs=1, out=tmp_path)
    assert relucert.check(tmp_path).verdict == run.verdict != "unknown"
    has_lattice = '"lattice"' in (tmp_path / "proof.jsonl").read_text()
    assert has_lattice == (seed in SEEDS_WITH_A_LATTICE)


def test_a_shuffle_leaves_as_many_nodes_and_terms():
    data = random_data(random.Random(0), 7, 8, 2, grid=5)
    names = "tensor_splines", "tensor_splines+shuffle"
    networks = (relucert.build(data, construction=construction(name)) for name in names)
    plain, shuffled = (flatten(network, data.hull(mpq(1))) for network in networks)
    assert (len(plain.reached), plain.terms) == (len(shuffled.reached), shuffled.terms)


def test_a_sum_that_rises_and_falls_is_left_alone():
    one, ends = mpq(1), (mpq(-1), mpq(1))
    ridge = (one, Plane(one, one, one)), (-2 * one, Plane(0 * one, one, one))
    assert monotone_lattice(Plane(0 * one, 0 * one, 0 * one), ridge, ends, ends) is None
    assert monotone_lattice(Plane(0 * one, one, one), ridge, ends, ends) is not None
