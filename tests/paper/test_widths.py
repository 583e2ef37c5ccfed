import random
from itertools import product

import pytest
from gmpy2 import mpq

import relucert
from relucert import InputError, Network
from relucert.tasks.paper import widths
from relucert.tasks.paper.width_search import narrowing_bounds
from support import brute_force

FOUR_POINTS = [[0, 0], [-4, 1], [2, -1], [1, 2]], [0, 1, 1, 1]


def test_two_neurons_may_share_a_ball(tmp_path):
    found = relucert.min_width(FOUR_POINTS, radius="3/4", out=tmp_path)
    assert (found.width, found.network.size.width) == (2, 2)
    assert relucert.check(tmp_path).verdict == "proved"


def test_a_little_more_radius_needs_a_third_neuron():
    assert relucert.min_width(FOUR_POINTS, radius="0.81").width == 3


@pytest.mark.parametrize(("width", "is_enough"), [(1, False), (2, True), (3, True)])
def test_whether_a_width_is_enough(width, is_enough):
    found = relucert.robust_network(FOUR_POINTS, width, radius="3/4")
    assert (found.network is not None, found.reason) == (is_enough, None)


def test_on_a_line_each_side_with_a_positive_takes_a_neuron():
    for left, right in [(0, 2), (1, 0), (2, 1)]:
        labels = [1] * left + [0, 0] + [1] * right
        data = [[3 * x] for x in range(len(labels))], labels
        assert relucert.min_width(data, radius=1).width == (left > 0) + (right > 0)


def test_no_width_cuts_a_positive_out_of_the_negatives_hull():
    found = relucert.min_width(([[-3], [0], [6]], [0, 1, 0]), radius=1)
    assert (found.width, found.network, found.obstacle.sample) == (None, None, 1)
    weights = found.obstacle.weights
    assert sum(weights.values()) == 1
    assert abs(-3 * weights[0] + 6 * weights[2]) <= 2


def test_no_robust_network_on_a_grid_of_weights_beats_the_lower_bound():
    rng, radius, compared = random.Random(3), mpq(1, 2), 0
    normals = [u for u in product(range(-2, 3), repeat=2) if any(u)]
    ring = [p for p in product(range(-4, 5), repeat=2) if max(map(abs, p)) > 1]
    for _ in range(12):
        data = [(0, 0), *rng.sample(ring, 4)], [0, 1, 1, 1, 1]
        found = relucert.min_width(data, radius=radius)
        for _ in range(15 * (found.width > 1)):
            rows = rng.sample(normals, found.width - 1)
            biases = [-radius * sum(map(abs, row)) for row in rows]
            layers = [(rows, biases), ([[1] * len(rows)], [0])]
            narrower = Network.from_dense(layers, "positive", "01")
            run = relucert.certify(data, network=narrower, radius=radius, jobs=1)
            assert run.verdict == "refuted"
            compared += 1
    assert compared > 100


def test_a_search_that_ends_early_keeps_its_proved_bounds(monkeypatch):
    def first_network_only(*arguments):
        yield next(bounds for bounds in narrowing_bounds(*arguments) if bounds.neurons)
        raise relucert.UndecidedError("timed out")

    monkeypatch.setattr(widths, "narrowing_bounds", first_network_only)
    graph = brute_force.random_graph(random.Random(0), 9, 20)
    found = relucert.reduce_vertex_cover(graph)
    assert (found.cover, found.search.reason) == (None, "timed out")
    assert brute_force.covers(graph.edges, found.best_cover)
    assert found.lower <= brute_force.least_cover_size(graph) <= len(found.best_cover)


def test_a_time_out_is_no_answer():
    formula = brute_force.random_formula(random.Random(0), 30, 60, [3])
    found = relucert.reduce_nae_sat(formula, timeout=0.001)
    assert (found.satisfiable, found.assignment) == (None, None)


def test_three_classes_and_a_used_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="--positive"):
        relucert.min_width("iris")
    (tmp_path / "mine").touch()
    with pytest.raises(InputError, match="in use"):
        relucert.min_width(FOUR_POINTS, out=tmp_path)
