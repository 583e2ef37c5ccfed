import random

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import sparse

from relucert import Builder, DataSet, InputError, UndecidedError, absolute, maximum, minimum
from relucert.builder.algebra import CodeFunction
from relucert.model.deadline import Deadline


def random_expression(rng, signal, values, depth):
    """The same random steps on a signal and on an array of its values."""
    for _ in range(depth):
        number = mpq(rng.randint(-2, 2), rng.randint(1, 3))
        rows = [rng.randrange(len(values)) for _ in range(rng.randint(1, 4))]
        shuffled = rng.sample(range(len(values)), len(values))
        vector = np.array([mpq(rng.randint(-3, 3)) for _ in values])
        matrix = np.array([[rng.randint(-1, 2) for _ in values] for _ in rows])
        signal, values = rng.choice(
            [
                (number * signal, number * values),
                (number - signal / 3, number - values / 3),
                (vector + signal, vector + values),
                (vector * signal, vector * values),
                (signal[0] * list(vector), vector * values[0]),
                (signal / (vector + 4), values / (vector + 4)),
                (matrix @ signal, matrix.astype(object) @ values),
                (matrix / 4 @ signal, matrix.astype(object) @ values / 4),
                ([list(map(str, vector / 3))] @ signal, vector[None] @ values / 3),
                (vector @ signal, vector[None] @ values),
                (signal[tuple(rows)], values[rows]),
                (signal[rows], values[rows]),
                (signal[::-1] - signal, values[::-1] - values),
                (signal + signal[shuffled], values + values[shuffled]),
                (signal.sum(), values.sum(keepdims=True)),
                (signal.sum() - signal, values.sum() - values),
                (signal[-1].repeat(3), values[-1:].repeat(3)),
                (0 * signal[0] + [signal, 5, -signal], np.hstack([values, [mpq(5)], -values])),
            ]
        )
    return signal, values


@pytest.mark.parametrize("seed", range(40))
def test_signals_compute_what_arrays_do(seed):
    rng = random.Random(seed)
    point = np.array([mpq(rng.randint(-9, 9), 7) for _ in range(3)])
    net = Builder(3)
    signal, values = net.inputs, point
    for _ in range(2):
        signal, values = random_expression(rng, signal, values, 4)
        net.layer(other=1, hidden=signal)
        signal, values = net["hidden"], np.maximum(values, mpq(0))
    signal, values = random_expression(rng, signal, values, 3)
    network = net.output(signal)
    assert network.evaluate(point) == tuple(values)
    used = {0}
    for layer in network.layers:
        matrix = layer.matrix
        used.update(matrix.entries, layer.bias)
        assert matrix.entries.all()
        assert all((np.diff(row) > 0).all() for row in np.split(matrix.indices, matrix.indptr))
    assert used == set(range(len(network.values)))


def test_the_cache_of_codes_survives_collisions():
    function = CodeFunction(lambda a, b: (3 * a + b) % 1009)
    rng = np.random.default_rng(0)
    for _ in range(3):
        first, second = rng.integers(0, 400, (2, 100_000), dtype=np.int32)
        assert (function(first, second) == (3 * first + second) % 1009).all()
        assert (function(100 * first, 7) == (300 * first + 7) % 1009).all()


@pytest.mark.parametrize(
    ("gadget", "expected"),
    [(maximum, (4, 9, 6)), (minimum, (4, 1, 2)), (lambda _, z: z.sum(), (4, 1 + 3 + 5 + 8 + 9, 8))],
)
def test_each_group_is_reduced_on_its_own(gadget, expected):
    net = Builder(8)
    groups = (net.inputs + 1).grouped({"one": 1, "five": 5, "two": 2})
    network = net.output(gadget(net, absolute(net, groups) + 1))
    assert network.evaluate([2, -1, 1, -5, 6, -9, -2, 4]) == expected
    assert network.layers[0].neuron_name(3) == "five: positive_part[2]"


@pytest.mark.parametrize(("gadget", "best"), [(maximum, max), (minimum, min)])
@pytest.mark.parametrize("source", ["inputs", "weights", "constant", "no neurons"])
def test_maximum_and_minimum_are_right_for_any_sign(gadget, best, source):
    rng = random.Random(0)
    for _ in range(10):
        net, point = Builder(8), np.array([mpq(rng.randint(-9, 3), 2) for _ in range(8)])
        if source == "inputs":
            signal, values = net.inputs, point
        elif source == "no neurons":
            signal, values = net.constant(point), point
        elif source == "weights":
            signal, values = 1 - absolute(net, net.inputs), 1 - abs(point)
        else:
            signal, values = absolute(net, net.inputs) - 3, abs(point) - 3
        network = net.output(gadget(net, signal.grouped({"one": 1, "five": 5, "two": 2})))
        assert network.evaluate(point) == (values[0], best(values[1:6]), best(values[6:]))


def test_nonnegative_entries_keep_the_papers_two_layers():
    stated, plain = Builder(4), Builder(4)
    stated = stated.output(maximum(stated, stated.inputs, nonnegative=True))
    assert [layer.matrix.rows for layer in stated.layers] == [4, 4, 2, 2, 1]
    assert stated.evaluate([1, 0, 7, 2]) == (7,)
    plain = plain.output(maximum(plain, absolute(plain, plain.inputs)))
    assert [layer.matrix.rows for layer in plain.layers] == [8, 4, 4, 2, 2, 1]


@pytest.mark.parametrize("name", ["positive_part", "candidates", "first", "minus_first", "lead"])
def test_a_gadget_leaves_a_carried_signal_of_its_own_names_alone(name):
    net = Builder(3)
    net.layer(x=net.inputs, **{name: 42})
    with net.carry(name, "x"):
        net.layer(largest=maximum(net, absolute(net, net["x"] - 5)))
        with net.carry("largest"):
            least = minimum(net, net["x"] - 5)
    assert net.output([net[name], net["largest"], least]).evaluate([1, 2, 11]) == (42, 6, -4)


def test_samples_multiply_signals_and_may_be_listed_in_a_tuple():
    data, net = DataSet.from_points([[1, 2], [3, -4]], "ab"), Builder(2)
    network = net.output(net.sample(data, (1, 0)) * net.inputs.repeat(2))
    assert network.evaluate([10, 100]) == (30, -400, 10, 200)


def test_a_matrix_multiplies_from_either_side():
    net, matrix = Builder(3), np.array([[1, 2], [0, -1], [5, 0]])
    x = net.inputs + 1
    network = net.output([x @ matrix, matrix.T @ x, x @ [1, "1/2", 0]])
    assert network.evaluate([0, 1, 2]) == (16, 0, 16, 0, 2)


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_array", "dok_array"])
def test_a_sparse_matrix_multiplies_as_its_dense_one(kind):
    net, matrix = Builder(3), getattr(sparse, kind)(np.array([[1, 2], [0, -1], [0.5, 0]]))
    x = net.inputs + 1
    network = net.output([x @ matrix, matrix.T @ x])
    assert network.evaluate([0, 1, 2]) == (mpq(5, 2), 0, mpq(5, 2), 0)
    with pytest.raises(InputError, match="3×2 matrix cannot multiply a signal of length 3"):
        matrix @ x


def test_a_sparse_matrix_may_store_zeros_and_repeat_a_place():
    net = Builder(2)
    matrix = sparse.coo_array(([0.1, 0.2, 0, 3], ([1, 1, 0, 0], [0, 0, 1, 0])), shape=(3, 2))
    network = net.output(matrix @ (net.inputs + 1))
    assert network.evaluate([0, 5]) == (3, mpq(0.1) + mpq(0.2), 0)


@pytest.mark.parametrize(
    ("gadget", "value"), [(maximum, (1,)), (minimum, (-4,)), (absolute, (4, 1))]
)
def test_a_gadget_takes_a_list_of_signals(gadget, value):
    net = Builder(1)
    assert net.output(gadget(net, [net.inputs - 5, net.inputs])).evaluate([1]) == value


def test_building_stops_at_the_deadline():
    net = Builder(1)
    with Deadline(0).in_force(), pytest.raises(UndecidedError, match="timed out"):
        net.layer(x=net.inputs)


def test_carried_signals_last_as_long_as_their_block():
    net = Builder(1)
    net.layer(kept=net.inputs)
    with net.scope("outer"), net.scope("inner"), net.carry("kept"):
        net.layer(a=1)
        net.layer(kept=2 * net["kept"])
        net.layer(b=1)
    assert net.output(net["kept"]).evaluate([3]) == (6,)
    net.layer(c=1)
    assert net.output(net["c"]).layers[1].names == (
        ("outer: inner: a", 1),
        ("outer: inner: kept", 1),
    )
    with pytest.raises(InputError, match="no signal 'kept'; it has c"):
        net["kept"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net: net.layer(y=net.inputs), "older layer"),
        (lambda net: net["x"] + net.inputs, "different layers"),
        (lambda net: net.output([net["x"], net.inputs]), "different layers"),
        (lambda net: net["x"] + np.array([1, 2, 3]), "lengths 2 and 3"),
        (lambda net: net["x"] * net["x"], "not affine"),
        (lambda net: net["x"] + Builder(2).inputs, "another builder"),
        (lambda net: net["x"].grouped({"a": 3}), "add up to 2"),
        (lambda net: net["x"] + float("nan"), "not a finite number"),
        (lambda net: net["x"] * [1, 2, 3], "lengths 2 and 3 cannot be multiplied"),
        (lambda net: net["x"] * np.eye(2), "matrix @ signal"),
        (lambda net: np.eye(3) @ net["x"], "3×3 matrix cannot multiply a signal of length 2"),
        (lambda net: [[1, 2], [3]] @ net["x"], "not a finite number"),
        (lambda net: net["x"] @ net["x"], "must hold numbers"),
        (lambda net: net["x"] / [1, 0], "divided by 0"),
        (lambda net: maximum(net, net["x"][:0]), "empty signal"),
        (lambda net: net.layer(), "at least one signal"),
    ],
)
def test_mistakes_are_named(mistake, message):
    net = Builder(2)
    net.layer(x=net.inputs)
    with pytest.raises(InputError, match=message):
        mistake(net)
