"""Members that project to a line, t = w·x, with large integer weights.

Ball i maps to within r = μ‖w‖₁ of t_i. Where two neighbours t_i < t_k on the line differ in label,
a ramp climbs by y_k − y_i from t_i + r to t_k − r. F(x) is the first label plus all ramps at w·x.
"""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, on_grid
from relucert import Builder, DataSet, InputError, Network


class Step(NamedTuple):
    start: mpq
    end: mpq
    climb: int


class Line(Member):
    """One hidden layer: plateaus on a line, joined by ramps of two ReLUs each.

        F(x) = y_first + Σ climb · (relu(t − start) − relu(t − end)) / (end − start)

    No ball's image meets the inside of a ramp, so every unit is stable on it and F is y_i there.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        weights, _, steps = ramps(data, mpq(0))
        return min(step.end - step.start for step in steps) / (2 * sum(map(abs, weights)))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (weights, first, steps) = Builder(data.features), ramps(data, radius)
        starts, ends, climbs = np.array(steps, dtype=object).T
        t = weights @ net.inputs
        net.layer(start=t - starts, end=t - ends)
        total = (climbs / (ends - starts)) @ (net["start"] - net["end"])
        return net.output(first + total, "nearest", data.classes)


class Staircase(Line):
    """The same function in width 3, with two layers for each ramp, spelled as a nested clip.

        F(x) = y_first + Σ climb · relu(1 − relu((end − t) / (end − start)))

    Each clip is 0 or 1 on a ball's image, and the climbs to its left add up to y_i − y_first.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (weights, first, steps) = Builder(data.features), ramps(data, radius)
        origin = steps[0].start
        # Left of the first ramp F is constant, so clipping t there changes nothing.
        net.layer(t=weights @ net.inputs - origin)
        value = net.constant(first)
        for number, (start, end, climb) in enumerate(steps):
            with net.scope(f"ramp {number}"), net.carry("t"):
                net.layer(value=value, ahead=(end - origin - net["t"]) / (end - start))
                net.layer(value=net["value"], done=1 - net["ahead"])
                value = net["value"] + climb * net["done"]
        return net.output(value, "nearest", data.classes)


def ramps(data: DataSet, radius: mpq) -> tuple[list[int], int, list[Step]]:
    """The first seeded weights that keep the classes apart, the first label, and the ramps."""
    grid, unit = on_grid(data)
    for seed in range(100):
        generator = random.Random(seed)
        weights = [generator.randint(-(10**9), 10**9) for _ in range(data.features)]
        places = grid.astype(object) @ np.array(weights, dtype=object) * unit
        line = sorted(zip(places, (data.targets + 1).tolist(), strict=True))
        steps = [Step(a, b, z - y) for (a, y), (b, z) in pairwise(line) if y != z]
        if all(step.start < step.end for step in steps):
            reach = radius * sum(map(abs, weights))
            return weights, line[0][1], [Step(a + reach, b - reach, up) for a, b, up in steps]
    raise InputError(f"{data.name}: no random line keeps the classes apart")
