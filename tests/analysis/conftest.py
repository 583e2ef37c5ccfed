import random

import pytest

from relucert import Network, build
from support.plane_oracle import dense_layers, random_data


@pytest.fixture
def bent_memorizer():
    """A construction on a few points in the plane, with two numbers changed at random."""

    def make(seed, samples=4):
        coin = random.Random(seed)
        data = random_data(coin, samples, 2, 2, grid=6)
        network = build(data, construction=coin.choice(["robust", "lipschitz", "shallow"]))
        layers = dense_layers(network)
        for _ in range(2):
            array = coin.choice(layers)[coin.randrange(2)].reshape(-1)
            array[coin.choice(array.nonzero()[0].tolist() or [0])] *= coin.choice([-1, 0, 2, 3])
        return data, Network.from_dense(layers, network.decision, network.labels)

    return make
