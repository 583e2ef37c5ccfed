"""The header's `pivots`, by the plain and the fast rules."""

from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from relucert import Network
from relucert_check import CheckError
from relucert_check.exact import Q
from relucert_check.pivots import pivoted
from support.certificates import constraint, network, query, verdict, write
from support.graphs import as_the_checker_reads

pytestmark = pytest.mark.usefixtures("eager")
FIRST = ([[1, 0], [0, 1]], [0, 0])
# With a = relu(x₀) and b = relu(x₁), each output is a.
MIXED = [FIRST, ([[1, 2], [1, 3], [2, 4]], [0, 0, 1]), ([[3, -2, 0]], [0])]
SIGNED = [FIRST, ([[1, 1], [1, -1], [-2, 2]], [0, 0, 0]), ([["1/2", "1/2", "-1/4"]], [0])]
BOTH = [[0, 1], [0, 1], []]
PAIR = [[0, 1], [0, 1], [1, 2]]


def folder(path, layers, pivots, **header):
    """It claims that the output is never negative."""
    queries = [query([-1, -1], [1, 1], [constraint(y=[1], strict=True)])]
    options = {"queries": queries, "hull": [["-1"] * 2, ["1"] * 2], "pivots": pivots}
    return write(path, network(layers), [{"steps": [["interval"]]}], **options, **header)


def changed(layers, depth, weights=None, bias=None):
    new = weights or layers[depth][0], bias or layers[depth][1]
    return [*layers[:depth], new, *layers[depth + 1 :]]


@pytest.mark.parametrize(
    ("layers", "blocks", "error"),
    [
        (MIXED, [BOTH], None),
        (MIXED, [[[1, 0, 2], [1, 0], []]], None),
        (MIXED, [BOTH, [[2], [0], []]], None),
        (SIGNED, [PAIR], None),
        (SIGNED, [], "no constraint of case 0 is impossible"),
        (SIGNED, [BOTH], "row 1 may be clipped"),
        (changed(MIXED, 1, bias=[0, -1, 0]), [BOTH], "row 1 may be clipped"),
        (MIXED, [[[0, 1], [0], []]], "not 0 in the end"),
        (MIXED, [[[0, 2], [0, 1], []]], "no weight left"),
        (MIXED, [[[0, 1], [0, 0], []]], "no weight left"),
        (MIXED, [[[0], [0, 1], []]], "lists do not fit"),
        (MIXED, [[[0, 0], [0], []]], "rows do not fit"),
        (MIXED, [BOTH, [[1], [1], []]], "in two blocks"),
        (MIXED, [[[0, 3], [0, 1], []]], "the row 3"),
        (MIXED, [[[0, 1], [0, -1], []]], "the column -1"),
        (MIXED, [[[0, 1], [0, 1], [0, 2]]], "not opposite"),
        (MIXED, [[0, 1]], "a block"),
        (SIGNED, [[[1], [0], [1, 2]]], "negative weight"),
        (SIGNED, [[[0], [0], [1, 2]]], "rows do not fit"),
        (SIGNED, [[[0, 1, 2], [0, 1], [1, 2]]], "rows do not fit"),
        (SIGNED, [[[0, 1], [0, 1], [1, 2, 1, 2]]], "rows do not fit"),
        (SIGNED, [[[0, 1], [0, 1], [1]]], "lists do not fit"),
        (SIGNED, [PAIR, [[2], [], []]], "in two blocks"),
        (changed(SIGNED, 1, bias=[0, 0, 1]), [PAIR], "not opposite"),
        (changed(SIGNED, 1, [[1, 1], [1, -1], [2, -2]]), [PAIR], "not opposite"),
        (changed(SIGNED, 1, [[1, 1], [1, -1], [-2, 3]]), [PAIR], "not opposite"),
        (changed(SIGNED, 2, [["1/2", "1/2", "-1/2"]]), [PAIR], "not as its difference"),
        (changed(SIGNED, 2, [[1, 0, -1]]), [PAIR], "not as its difference"),
    ],
)
def test_blocks(tmp_path, layers, blocks, error):
    verdict(folder(tmp_path, layers, [[1, blocks]]), error)


@pytest.mark.parametrize(
    ("pivots", "error"),
    [
        ([[0, [BOTH]]], "rise from 1"),
        ([[1, [BOTH]], [1, []]], "rise from 1"),
        ([[2, []]], "the layer 2"),
        ([[1]], "a layer's item"),
        ({}, "must be a list"),
    ],
)
def test_layers(tmp_path, pivots, error):
    verdict(folder(tmp_path, MIXED, pivots), error)


def test_float32_takes_no_pivots(tmp_path):
    verdict(folder(tmp_path, MIXED, [[1, [BOTH]]], float32=True), "would change the rounding")


def test_nor_does_a_float32_witness(tmp_path):
    queries = [query([-1, -1], [1, 1], [constraint(y=[1])])]
    header = {"queries": queries, "float32": True, "pivots": [[1, [BOTH]]]}
    write(tmp_path, network(MIXED), [{"witness": ["0", "0"]}], **header)
    verdict(tmp_path, "would change the rounding")


def test_biases_may_be_stored_in_any_type_of_integer():
    old = as_the_checker_reads(Network.from_dense(MIXED))
    new = pivoted(replace(old, bias=old.bias.astype("uint64")), [[1, [BOTH]]])
    assert new.replay([Q(2), Q(5)]) == [2]


def test_whatever_is_accepted_keeps_the_function():
    random, with_pairs, accepted = Random(0), 0, 0

    def row(width):
        return [random.choice((0, 0, 1, 1, 2, -1)) for _ in range(width)]

    def block():
        rows = random.sample(range(3), random.randint(1, 3))
        columns = random.sample(range(2), random.randint(0, min(2, len(rows))))
        return [rows, columns, random.choice(([], [2, 3]))]

    for _ in range(3000):
        middle, last, bias = [row(2) for _ in range(3)], [row(3) for _ in range(2)], row(3)
        middle, bias = [*middle, [-2 * w for w in middle[2]]], [*bias, -2 * bias[2]]
        last = [[*own, Q(-own[2], random.choice((2, 2, 2, 1)))] for own in last]
        layers = [([[1, -1], [1, 2]], [0, 1]), (middle, bias), (last, row(2)), ([row(2)], [0])]
        old, told = as_the_checker_reads(Network.from_dense(layers)), [[1, [block()]]]
        with suppress(CheckError):
            new = pivoted(old, told)
            accepted, with_pairs = accepted + 1, with_pairs + bool(told[0][1][0][2])
            for point in ((3, 1), (-1, 2), (2, -3), (-2, -2), (9, 1), (1, 9)):
                assert new.replay(list(map(Q, point))) == old.replay(list(map(Q, point)))
    assert accepted > 200 and with_pairs > 30
