"""A faulty twin for any construction: the same function but for one needle."""

import random
from collections.abc import Callable

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.rewrites import Changed, affine_maps
from relucert import Builder, DataSet, Decision, InputError, Network, Signal

Affine = Callable[[Signal], Signal]

#: The needle's radius in ℓ1, as a share of the ball's in ℓ∞.
THINNESS = mpq(1, 10**6)


class Twin(Changed):
    """Adds h · relu(1 − ‖x − p‖₁ / ε) to one output, with an h that gives p another label."""

    def witness(self, data: DataSet, radius: mpq) -> tuple[int, tuple[mpq, ...]]:
        """A sample, and the point p: 20% to 80% of the radius from it in every coordinate."""
        generator = random.Random(0)
        sample = generator.randrange(len(data))
        shares = (generator.choice([-1, 1]) * generator.randint(200, 800) for _ in data.codes[0])
        return sample, tuple(x + radius * next(shares) / 1009 for x in data.point(sample))

    def build(self, data: DataSet, radius: mpq) -> Network:
        if not radius:
            raise InputError("a ball of radius 0 has no room for a needle")
        network, (sample, tip) = self.original.build(data, radius), self.witness(data, radius)
        net = Builder(data.features)
        first, *hidden, last = _two_or_more(affine_maps(net, network), net)
        net.layer(neuron=first(net.inputs), above=net.inputs - tip, below=tip - net.inputs)
        needle = 1 - (net["above"] + net["below"]).sum() / (THINNESS * radius)
        # The needle takes two layers, so a single hidden layer is copied.
        for affine in hidden or [lambda signal: signal]:
            net.layer(neuron=affine(net["neuron"]), needle=needle)
            needle = net["needle"]
        heights = _heights(network, tip, int(data.targets[sample]))
        return net.output(last(net["neuron"]) + heights * needle, network.decision, network.labels)


def _two_or_more(maps: list[Affine], net: Builder) -> list[Affine]:
    """An affine network's outputs y travel as relu(y) and relu(−y)."""
    if len(maps) > 1:
        return maps
    count = len(maps[0](net.inputs))
    return [lambda x: net.constant([maps[0](x), -maps[0](x)]), lambda y: y[:count] - y[count:]]


def _heights(network: Network, tip: tuple[mpq, ...], target: int) -> list[mpq]:
    outputs = np.array(network.evaluate(tip), dtype=object)
    if network.decision is Decision.NEAREST:
        return [target + (2 if target == 0 else 0) - outputs[0]]
    if network.decision is Decision.ARGMAX:
        rival = (target + 1) % len(outputs)
        return [2 * (outputs[target] - y) * (k == rival) for k, y in enumerate(outputs)]
    return list(-2 * outputs)
