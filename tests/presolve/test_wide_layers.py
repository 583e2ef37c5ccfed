"""Layers that are flattened in arrays, against the checker's plain rules."""

import operator
import random
from itertools import cycle

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from relucert import Box, Network
from relucert.presolve import flatten as flattening
from relucert.presolve.bulk import budget, wide_layers
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.varying import DivergedError, number
from relucert.presolve.flatten import flatten
from relucert.presolve.rewriting.rewriter import Rewriter
from support.graphs import assert_the_checker_builds_the_same
from support.plane_oracle import random_data


@pytest.fixture
def in_arrays(monkeypatch):
    """Sets which layers go by arrays, however narrow they are. Gives the depths that did."""
    signals, done = wide_layers.WideLayers.signals, []
    monkeypatch.setattr(flattening, "_ROWS_WORTH_ARRAYS", 1)
    monkeypatch.setattr(budget, "_FOR_A_TRY", 0)
    monkeypatch.setattr(budget, "_FOR_A_VARIABLE", 0)

    def choose(turns):
        def chosen(self, depth, *rest):
            found = signals(self, depth, *rest) if next(turns) else None
            done.extend([depth] * bool(found))
            return found

        monkeypatch.setattr(wide_layers.WideLayers, "signals", chosen)
        return done

    return choose


def member(name, samples=7, features=4):
    data = random_data(random.Random(0), samples, features, 2, grid=5)
    return relucert.build(data, construction=construction(name)), data.hull(mpq(1))


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("nearest_linf+shuffle", "lift"),
        ("nearest_blocks+rescale", "lift"),
        ("sorted_neighbours+shuffle", "lift"),
        ("tensor_splines+shuffle", "lattice"),
        ("clamps+duplicate", "lift"),
        ("cordic+shuffle", "lift"),
        ("convex_difference", "open"),
        ("invertible_resnet", "name"),
        ("autoencoders", "raise"),
    ],
)
def test_members_of_the_zoo_get_the_checkers_graph(name, step, in_arrays):
    in_arrays(cycle([True]))
    graph = assert_the_checker_builds_the_same(*member(name, features=12 if step == "open" else 4))
    told = [item for rows in graph.rewrites.values() for item in rows if isinstance(item, str)]
    assert f'"{step}"' in "".join(told)


def tangle(chance):
    """Short rows that often repeat or mirror an earlier one, so that nodes are found again."""
    layers, width = [], 3
    for _ in range(chance.randint(3, 5)):
        rows, biases = [], []
        for _ in range(9):
            row = [0] * width
            for column in chance.sample(range(width), chance.choice([1, 2, 2, 3])):
                row[column] = chance.choice([-2, -1, -1, 1, 1, 1, mpq(1, 2)])
            bias = chance.choice([0, 0, 0, 1, -1, 9])
            if rows and chance.random() < 0.4:
                sign, at = chance.choice([-1, -1, 2]), chance.randrange(len(rows))
                row, bias = [sign * w for w in rows[at]], chance.choice([sign * biases[at], bias])
            rows, biases = [*rows, row], [*biases, bias]
        layers, width = [*layers, (rows, biases)], 9
    return Network.from_dense([*layers, ([[chance.randint(-1, 2) for _ in range(9)]], [0])])


@pytest.mark.parametrize("seed", range(4))
def test_layers_in_arrays_and_row_by_row_find_each_others_nodes(seed, in_arrays):
    chance = random.Random(seed)
    done = in_arrays(iter(lambda: chance.random() < 0.6, None))
    for _ in range(12):
        assert_the_checker_builds_the_same(tangle(chance), Box.ball([mpq(0)] * 3, mpq(2)))
    assert len(done) > 12


def test_a_hinge_on_one_variable_is_not_taken_for_that_on_the_first_input(in_arrays):
    in_arrays(iter([True, False]))
    layers = [([[-1, 0], [0, 1], [0, -1]], [0, 9, 0]), ([[0, -1, 0], [0, 0, -1]], [9, 1])]
    network = Network.from_dense([*layers, ([[1, 1]], [0])])
    assert_the_checker_builds_the_same(network, Box.ball([mpq(0)] * 2, mpq(2)))


@pytest.mark.parametrize("last", [[[-1, 1, 0, 0], [0, 0, -1, 1]], [[0, 1, -1, 0], [0, 1, 0, 0]]])
def test_relus_of_constants_keep_their_side_whichever_it_is(last, in_arrays):
    """u and v are long sums less their own terms. Lifts make max(−1, 0), max(0, 1) and the like."""
    in_arrays(cycle([True]))
    halves = np.repeat(np.eye(2, dtype=int), 9, axis=1)
    layers = [
        (np.vstack([np.eye(18, dtype=int), halves]), [1] * 18 + [9, 9]),
        (
            np.block([[-halves, np.eye(2, dtype=int)], [0 * halves, np.eye(2, dtype=int)]]),
            [99, 99, 0, 0],
        ),
        ([[-1, 1, 0, 0]] * 3 + [[1, 0, 0, 0], [0, 1, 0, 0]], [99, 1, 2, 0, 0]),
        ([[0, 1, 0, 1, -1], [0, 1, 0, 1, 0], [0, 0, 1, 1, 0], [0, 0, 1, 1, -1]], [99, 0, 0, 99]),
        (last, [5, 5]),
        (np.eye(2, dtype=int), [0, 0]),
    ]
    network = Network.from_dense([(np.array(rows).tolist(), bias) for rows, bias in layers])
    assert_the_checker_builds_the_same(network, Box.ball([mpq(0)] * 18, mpq(1)))


def test_a_long_row_among_short_ones_is_made_at_its_turn(in_arrays):
    done = in_arrays(cycle([True]))
    data = random_data(random.Random(0), 5, 9, 2, grid=5)
    network = relucert.build(data, construction=construction("pyramids+needle+shuffle"))
    assert_the_checker_builds_the_same(network, data.hull(mpq(1)))
    assert done.count(1) == 2


def test_a_layer_that_is_given_up_leaves_no_trace(in_arrays, monkeypatch):
    network, hull = member("sorted_neighbours", samples=12)
    plain = in_arrays(cycle([False])) or flatten(network, hull)
    done = in_arrays(cycle([True]))
    monkeypatch.setattr(budget, "_FOR_A_TRY", 12)
    graph = assert_the_checker_builds_the_same(network, hull)
    assert 0 < len(done) < len(network.layers) - 1
    assert graph.reached.tolist() == plain.reached.tolist()


def test_a_wide_network_is_proved_and_checked_with_no_step_for_each_row(tmp_path, monkeypatch):
    rewrite, calls = Rewriter.rewrite, []
    monkeypatch.setattr(Rewriter, "rewrite", lambda *a: calls.append(0) or rewrite(*a))
    points = np.random.default_rng(0).integers(256, size=(60, 64)).tolist()
    data = relucert.DataSet.from_points(points, [0, 1] * 30)
    network = relucert.build(data, construction=construction("pyramids"))
    run = relucert.certify(data, network=network, jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    assert len(calls) < len(data) * data.features / 4


def varying(*values):
    return number(Numbers.among(list(map(mpq, values)), np.arange(len(values))))


@pytest.mark.parametrize("ask", [operator.lt, operator.le, operator.eq, operator.ne, operator.ge])
def test_a_question_has_the_answer_of_every_row_or_none(ask):
    for limit in map(mpq, range(5)):
        answers = [ask(limit, 2 * value - 1) for value in (1, 2, 2)]
        try:
            assert [ask(limit, 2 * varying(1, 2, 2) - 1)] * 3 == answers
        except DivergedError as split:
            assert split.columns[0].tolist() == answers != [answers[0]] * 3


def test_numbers_that_come_to_agree_are_one_rational():
    assert type(varying(1, 2) + varying(2, 1)) is mpq


def test_a_later_row_finds_a_node_that_reads_one_of_its_own_wide_layer(in_arrays):
    """The second layer makes max(x₀, x₁) and its hinge at 1. The third asks for that hinge."""
    done = in_arrays(iter([True, True, False]))
    layers = [([[1, -1], [0, 1]], [0, 0]), ([[1, 1], [1, 1]], [0, -1])]
    layers += [([[1, 0], [0, 1]], [-1, 0]), ([[1, 1]], [0])]
    assert_the_checker_builds_the_same(Network.from_dense(layers), Box.ball([mpq(1)] * 2, mpq(1)))
    assert done == [0, 1]
