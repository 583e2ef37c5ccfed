"""Both reductions against brute force, and in both directions."""

import random
from itertools import combinations, permutations

import pytest

import relucert
from relucert import Formula, Graph, InputError, Network
from support import brute_force


def is_robust(data, network):
    return relucert.certify(data, network=network, radius="1/2", jobs=1).verdict == "proved"


def test_nae_sat_agrees_with_brute_force():
    rng, answers = random.Random(1), []
    for _ in range(40):
        formula = brute_force.random_formula(rng, rng.randint(3, 7), rng.randint(1, 14), (3, 4, 9))
        found = relucert.reduce_nae_sat(formula)
        assert found.satisfiable == brute_force.is_nae_satisfiable(formula)
        if found.satisfiable:
            assert brute_force.literals_differ(formula.clauses, found.assignment)
            assert list(map(abs, found.assignment)) == list(range(1, formula.variables + 1))
        answers.append(found.satisfiable)
    assert set(answers) == {True, False}


@pytest.mark.parametrize(
    ("variables", "clauses", "satisfiable"),
    [
        (0, [], True),
        (2, [], True),
        (2, [[]], False),
        (2, [[1]], False),
        (2, [[1] * 6], False),
        (1, [[1, -1]], True),
        (2, [[1, 2], [1, -2]], False),
        (3, [[1, 2], [2, 3], [1, 3]], False),
        (8, [list(range(1, 9)), *([-1, v] for v in range(2, 8))], True),
        (8, [list(range(1, 9)), *([-1, v] for v in range(2, 9))], False),
    ],
)
def test_clauses_of_any_width_with_repeats_and_tautologies(variables, clauses, satisfiable):
    assert relucert.reduce_nae_sat(Formula(variables, clauses)).satisfiable is satisfiable


def test_an_assignment_gives_a_robust_network_just_when_it_satisfies():
    formula = Formula(4, [[1, -2], [2, 3, 4], [-1, 3, 3, -4]])
    data = relucert.formula_data(formula)
    for assignment in brute_force.assignments(4):
        network = relucert.network_of_assignment(formula, assignment)
        assert is_robust(data, network) == brute_force.literals_differ(formula.clauses, assignment)
        assert relucert.assignment_of_network(formula, network) == assignment


def shape(graph):
    """The same for isomorphic graphs."""
    return min(
        tuple(sorted(tuple(sorted((order[u - 1], order[v - 1]))) for u, v in graph.edges))
        for order in permutations(graph.vertices)
    )


def assert_least_cover(graph):
    cover = relucert.reduce_vertex_cover(graph).cover
    assert brute_force.covers(graph.edges, cover)
    assert len(cover) == brute_force.least_cover_size(graph)


@pytest.mark.parametrize(("order", "shapes"), [(1, 1), (2, 2), (3, 4), (4, 11), (5, 34)])
def test_every_small_graph_up_to_isomorphism(order, shapes):
    graphs = {shape(graph): graph for graph in brute_force.all_graphs(order)}
    assert len(graphs) == shapes
    for graph in graphs.values():
        assert_least_cover(graph)


@pytest.mark.parametrize("seed", range(5))
def test_vertex_cover_agrees_with_brute_force(seed):
    assert_least_cover(brute_force.random_graph(random.Random(seed), 8, 8 + 2 * seed))


def test_loops_repeated_edges_and_any_vertex_numbers():
    graph = Graph([-4, 0, 7, 99], [(7, 7), (0, 99), (99, 0), (-4, 99)])
    assert relucert.reduce_vertex_cover(graph).cover == (7, 99)


def test_vertices_give_a_robust_network_just_when_they_cover():
    graph = Graph(range(4), [(0, 1), (1, 2), (2, 3), (0, 2)])
    data = relucert.graph_data(graph)
    for chosen in (c for size in (1, 2, 3) for c in combinations(graph.vertices, size)):
        network = relucert.network_of_cover(graph, chosen)
        assert is_robust(data, network) == brute_force.covers(graph.edges, chosen)
        assert relucert.cover_of_network(graph, network) == chosen


def test_of_tied_weights_one_is_decoded_and_zero_neurons_are_skipped():
    edge = Graph([1, 2], [(1, 2)])
    layers = [([[1, 1], [0, 0]], [-1, 0]), ([[1, 1]], [0])]
    network = Network.from_dense(layers, "positive", "01")
    assert is_robust(relucert.graph_data(edge), network)
    assert relucert.cover_of_network(edge, network) == (1,)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Formula(2, [[3]]),
        lambda: Formula(2, [[0]]),
        lambda: Graph([1], [(1, 2)]),
        lambda: relucert.network_of_assignment(Formula(2, []), [1, -1]),
        lambda: relucert.network_of_cover(Graph([1, 2], [(1, 2)]), [3]),
        lambda: relucert.formula_data(Formula(100_000, [])),
    ],
)
def test_bad_instances_are_refused(call):
    with pytest.raises(InputError):
        call()
