import random

import pytest
from gmpy2 import mpq
from relucert.presolve.ball_index import Balls
from relucert.presolve.guards import find_guards

import relucert
from relucert import Box, Network
from relucert.model.deadline import Deadline
from relucert.model.form import Inequality
from relucert.presolve.flatten import flatten
from relucert.presolve.slicing import Facts, Slicer
from support.plane_oracle import disguised, random_data, random_layers


def assert_slice_is_the_network(network, graph, box, facts, chance):
    for simplify in (True, False):
        slicer = Slicer(graph, box, facts, Deadline(), simplify=simplify)
        part = slicer.cut([(Inequality(form),) for form in graph.outputs])
        for _ in range(6):
            shares = [mpq(chance.choice([0, 9, chance.randint(0, 9)]), 9) for _ in box.lower]
            point = [a + (b - a) * t for a, b, t in zip(box.lower, box.upper, shares, strict=True)]
            values = part.evaluate(dict(enumerate(point)))
            assert tuple(case[0].form.value(values) for case in part.cases) == network.evaluate(
                point
            )
            for z, first, second, low, high in part.units:
                assert part.lower[z] <= values[z] <= part.upper[z]
                assert low <= second.value(values) - first.value(values) <= high


def test_slices_of_random_networks_compute_the_network_within_their_bounds():
    lifted = 0
    for seed in range(150):
        chance = random.Random(seed)
        widths = [chance.choice([2, 3, 4, 11]) for _ in range(chance.randint(1, 4))]
        network = Network.from_dense(random_layers(chance, [*widths, 2], 3, integers=seed % 5 > 0))
        graph = flatten(network, Box.ball([mpq(0)] * 3, mpq(3)))
        lifted += len(graph.origins)
        box = Box.ball([mpq(chance.randint(-4, 4), 2) for _ in range(3)], mpq(seed % 3, 2))
        assert_slice_is_the_network(network, graph, box, Facts(), chance)
    assert lifted > 50


@pytest.mark.parametrize("construction", ["robust", "lipschitz"])
@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize("radius", ["0", "1/10", "1/8", "3/20", "2/5"])
def test_guards_skip_only_what_cannot_matter(construction, features, radius):
    """The radii include those at which a ball just touches a neighbour's support, and larger."""
    chance = random.Random(features)
    data = random_data(chance, 24, features, 2, grid=30 if features == 1 else 6)
    network = relucert.build(data, construction=construction, radius="1/10")
    graph = flatten(network, data.hull(mpq(radius)))
    guards, open_guards = find_guards(graph, Balls(data.values, data.codes, mpq(radius)))
    assert len(guards.places) >= 20
    assert sum(map(len, open_guards)) < 24 * len(guards.places) / 2
    for index in range(len(data)):
        box, facts = (
            Box.ball(data.point(index), mpq(radius)),
            Facts(guards, open_guards[index].tolist()),
        )
        assert_slice_is_the_network(network, graph, box, facts, chance)


@pytest.mark.parametrize("construction", ["robust", "lipschitz", "shallow"])
def test_shuffling_and_rescaling_change_neither_the_graph_size_nor_the_margins(construction):
    data = random_data(random.Random(3), 20, 3, 2)
    network = relucert.build(data, construction=construction)
    networks = network, disguised(network, random.Random(4))
    runs = [relucert.certify(data, network=each, presolve="full", jobs=1) for each in networks]
    assert len({len(flatten(each, data.hull(runs[0].radius))) for each in networks}) == 1
    assert [ball.margin for ball in runs[0].balls] == [ball.margin for ball in runs[1].balls]
    assert {ball.closed_by for run in runs for ball in run.balls} == {"presolve"}
