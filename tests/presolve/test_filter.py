import math
import random

import pytest
from gmpy2 import mpq
from relucert.presolve.filter import Filter

from relucert import Box, Network, build
from relucert.model.deadline import Deadline
from relucert.model.form import Inequality
from relucert.presolve.flatten import flatten
from relucert.presolve.slicing import Facts, Slicer
from support.plane_oracle import random_data, random_layers


def exact_intervals(graph, box):
    lower, upper = [*box.lower, *graph.lower[2:]], [*box.upper, *graph.upper[2:]]
    ranges = {}
    for node in range(2, len(graph)):
        a, b = ranges[node] = [side.interval(lower, upper) for side in graph.sides[node]]
        lower[node], upper[node] = max(lower[node], a[0], b[0]), min(upper[node], max(a[1], b[1]))
    return ranges, [form.interval(lower, upper) for form in graph.outputs]


@pytest.mark.parametrize(
    "exponents", [[0], [-330, -310, -160, 0], [0, 0, 0, 100, 150, 307], [-400, 0, 400]]
)
def test_float_intervals_contain_the_exact_ones(exponents):
    finite = 0
    for seed in range(60):
        chance = random.Random(seed)

        def scale(chance=chance):
            return mpq(10) ** chance.choice(exponents)

        layers = [
            ([[w * scale() for w in row] for row in weights], [b * scale() for b in bias])
            for weights, bias in random_layers(chance, [4, 4, 2], integers=seed % 2 == 0)
        ]
        size = scale()
        boxes = [Box.ball([size * k / 3, -size / 7], size * (k % 3) / 5) for k in range(5)]
        graph = flatten(Network.from_dense(layers), Box.hull(boxes))
        for box, filtered in zip(boxes, Filter(graph).run(boxes), strict=True):
            sides, outputs = exact_intervals(graph, box)
            for low, high, (least, most) in zip(
                filtered.lower, filtered.upper, outputs, strict=True
            ):
                assert low == -math.inf or mpq(low) <= least
                assert high == math.inf or mpq(high) >= most
                finite += math.isfinite(high - low)
                if exponents == [0]:
                    assert high - low < most - least + 1e-8
            for node, side in filtered.winners.items():
                assert sides[node][side][0] >= sides[node][1 - side][1]
    assert finite > 20


def test_a_dead_unit_stays_exactly_zero():
    network = Network.from_dense([([["1/3", "1/7"]], ["-1"]), ([["1/3"]], ["0"])])
    graph = flatten(network, Box.ball([mpq(0), mpq(0)], mpq(9)))
    (filtered,) = Filter(graph).run([Box.ball([mpq(0), mpq(0)], mpq(1))])
    assert (filtered.lower[0], filtered.upper[0]) == (0, 0)


@pytest.mark.parametrize("seed", range(40))
def test_the_filter_s_winners_do_not_change_the_exact_slice(seed):
    """The checker slices without them, and must arrive at the units that the proof names."""
    chance = random.Random(seed)
    if seed % 2:
        network = Network.from_dense(random_layers(chance, [12, 5, 5, 2], integers=seed % 4 == 1))
    else:
        network = build(random_data(chance, 8, 2, 2), construction="shallow")
    centres = [[mpq(chance.randint(-6, 12), 2) for _ in range(2)] for _ in range(6)]
    boxes = [Box.ball(centre, mpq(k % 3, 2)) for k, centre in enumerate(centres)]
    graph = flatten(network, Box.hull(boxes))
    cases = [(Inequality(form),) for form in graph.outputs]
    for box, filtered in zip(boxes, Filter(graph).run(boxes), strict=True):
        parts = (
            Slicer(graph, box, facts, Deadline()).cut(cases)
            for facts in (Facts(), Facts(winners=filtered.winners))
        )
        plain, guided = (repr((part.units, part.cases)) for part in parts)
        assert plain == guided
