import random
from collections import Counter

import pytest
from gmpy2 import mpq

import relucert
from relucert import Network
from relucert.model.integer_replay import IntegerReplay


def in_rationals(network, point):
    return tuple(list(network.activations(point))[-1])


@pytest.mark.parametrize("bits", [3, 20, 31, 61])
def test_integers_give_the_exact_outputs_or_nothing(bits):
    coin = random.Random(bits)
    answered = Counter()

    def number():
        size, parts = (coin.choice([1, 1, 2 ** coin.randint(0, bits) + 1]) for _ in range(2))
        return mpq(size * coin.randint(-3, 3), coin.choice([1, 1, 2, parts, parts]))

    for _ in range(300):
        widths = [2, *(coin.randint(1, 3) for _ in range(coin.randint(1, 4)))]
        network = Network.from_dense(
            ([[number() for _ in range(m)] for _ in range(n)], [number() for _ in range(n)])
            for m, n in zip(widths, widths[1:], strict=False)  # noqa: RUF007
        )
        point = number(), number()
        outputs = IntegerReplay(network.values, network.layers).outputs(point)
        assert outputs in (None, in_rationals(network, point))
        answered[outputs is not None] += 1
    assert answered[True] > 100
    assert (answered[False] > 0) == (bits > 3)


def test_a_large_network_takes_any_point():
    data = relucert.load_data("digits")
    network = relucert.build(data)
    corner = tuple(x + mpq(3466, 1000) for x in data.point(5))
    assert IntegerReplay(network.values, network.layers).outputs(corner) is not None
    for point in (corner, tuple(x + mpq(1, 10**30) for x in corner)):
        assert network.evaluate(point) == in_rationals(network, point) != (6,)
