import random

import numpy as np
import pytest
from gmpy2 import mpq

from relucert import Builder, InputError, absolute, maximum, minimum
from relucert.builder.algebra import CodeFunction


def random_expression(rng, signal, values, depth):
    """The same random steps on a signal and on an array of its values."""
    for _ in range(depth):
        number = mpq(rng.randint(-2, 2), rng.randint(1, 3))
        rows = [rng.randrange(len(values)) for _ in range(rng.randint(1, 4))]
        shuffled = rng.sample(range(len(values)), len(values))
        vector = np.array([mpq(rng.randint(-3, 3)) for _ in values])
        signal, values = rng.choice(
            [
                (number * signal, number * values),
                (number - signal / 3, number - values / 3),
                (vector + signal, vector + values),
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
        (lambda net: net.layer(), "at least one signal"),
    ],
)
def test_mistakes_are_named(mistake, message):
    net = Builder(2)
    net.layer(x=net.inputs)
    with pytest.raises(InputError, match=message):
        mistake(net)
