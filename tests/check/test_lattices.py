"""The rewriting step `lattice`, by the plain rules and by the fast paths."""

from itertools import product
from random import Random

import pytest

from relucert_check import CheckError, check
from relucert_check.exact import INF, ONE, ZERO, Q
from relucert_check.fast.graph import FastGraph
from relucert_check.forms import NOTHING, Box, Form, from_terms, variable
from relucert_check.graph import Graph, Node
from relucert_check.lattices import confirm_cells
from support.certificates import constraint, network, query, write

TINY = Q(1, 10**30)
FLAT, X, Y = (0, 0, 0), (0, 1, 0), (0, 0, 1)
ABOVE, BELOW = "a group has no plane that is at most", "no group has all its planes at least"


@pytest.fixture(params=[Graph, FastGraph])
def new_graph(request):
    def make(*ranges):
        ends = ([x if x in (INF, -INF) else Q(x) for x in r] for r in zip(*ranges, strict=True))
        return request.param(Box(*ends))

    return make


def form(constant, *pairs):
    return from_terms(Q(constant), dict(zip(pairs[::2], map(Q, pairs[1::2]), strict=True)))


def maximum(graph, a, b):
    return graph.maximum(a, b, b.plus(a, -ONE))


def step(listed, groups, x=0, y=1):
    return ["lattice", listed, x, y, [[list(map(str, h)) for h in group] for group in groups]]


def values_at(graph, inputs):
    values = list(inputs)
    for node in graph.nodes[len(values) :]:
        values.append(max(node.a.at(values), node.b.at(values)))
    return values


@pytest.fixture
def graph(new_graph):
    """Three inputs, and the nodes 3 = relu(x₀ − x₁) and 4 = relu(x₂)."""
    graph = new_graph((-1, 1), (-1, 1), (-1, 1))
    maximum(graph, NOTHING, form(0, 0, 1, 1, -1))
    maximum(graph, NOTHING, variable(2))
    return graph


LARGER = form(0, 1, 1, 3, 1)  # max(x₀, x₁)


def test_other_terms_and_the_scale_stay(graph):
    f = form(7, 0, 5, 1, -2, 3, -2, 4, 3)
    assert graph.rewritten(f, [step([1, 3], [[X], [Y]])]) == form(7, 0, 5, 4, 3, 5, -2)
    assert graph.nodes[5:] == [Node(variable(0), variable(1), form(0, 0, -1, 1, 1))]


def test_an_earlier_node_is_used_again(graph):
    assert graph.rewritten(variable(3), [step([3], [[(0, 1, -1)], [FLAT]])]) == variable(3)
    assert len(graph.nodes) == 5


def test_the_nodes_of_all_groups_come_first(graph):
    groups = [[X, (2, 0, 0)], [Y], [Y, (3, 0, 0), X]]
    assert graph.rewritten(LARGER, [step([1, 3], groups)]) == variable(9)
    sides = [
        (form(0, 0, -1), form(-2)),
        (form(0, 1, -1), form(-3)),
        (variable(6), form(0, 0, -1)),
        (form(0, 5, -1), variable(1)),
        (variable(8), form(0, 7, -1)),
    ]
    assert graph.nodes[5:] == [Node(a, b, b.plus(a, -ONE)) for a, b in sides]


def test_a_repeated_plane_makes_a_sum(graph):
    assert graph.rewritten(variable(0), [step([0], [[X, X]])]) == form(0, 5, -1)
    assert graph.nodes[5].is_sum


@pytest.mark.parametrize(
    ("a", "b", "plane"),
    [
        (form(1, 0, 2, 1, 3), form(1, 0, 2, 1, 3), (1, 2, 3)),  # A sum.
        (form(1), form(2), (2, 0, 0)),
        (form(1, 0, 1), form(0, 0, 1), (1, 1, 0)),  # The sides never meet.
        (NOTHING, form(3, 0, 1, 1, 1), (3, 1, 1)),  # The line misses the rectangle.
        (NOTHING, form(2, 0, 1, 1, 1), (2, 1, 1)),  # It touches a corner.
        (NOTHING, form(-1, 0, 1), FLAT),  # It runs along an edge.
    ],
)
def test_a_node_that_cuts_nothing(graph, a, b, plane):
    z = maximum(graph, a, b)
    c, u, v = plane
    assert graph.rewritten(variable(z), [step([z], [[plane]])]) == form(c, 0, u, 1, v)
    for shift, error in ((TINY, ABOVE), (-TINY, BELOW)):
        with pytest.raises(CheckError, match=error):
            graph.rewritten(variable(z), [step([z], [[(c + shift, u, v)]])])


def test_a_node_is_a_free_coordinate(graph):
    """y = relu(x), but the rectangle also has the points where it is not."""
    assert graph.rewritten(variable(4), [step([4], [[Y]], 2, 4)]) == variable(4)
    with pytest.raises(CheckError, match=ABOVE):
        graph.rewritten(variable(4), [step([4], [[FLAT], [X]], 2, 4)])
    z = maximum(graph, variable(3), variable(4))
    assert graph.rewritten(variable(z), [step([z], [[X], [Y]], 3, 4)]) == variable(z)


def test_cells_follow_the_sides_and_not_the_gap(graph):
    z = graph.maximum(variable(0), variable(1), form(0, 0, -1, 1, 1, 3, 1, 4, 1))
    assert graph.rewritten(variable(z), [step([z], [[X], [Y]])]) == variable(z)


@pytest.mark.parametrize(
    ("told", "error"),
    [
        (step([1, 3], [[X], [Y], [(-1 + TINY, 0, 0)]]), ABOVE),
        (step([1, 3], [[X], [Y, (1 - TINY, 0, 0)]]), BELOW),
        (step([1, 3], [[X]]), BELOW),
        (step([1, 3], [[X, Y]]), BELOW),
        (step([3], [[X], [Y]]), ABOVE),
        (step([0, 1, 3], [[X], [Y]]), "not in the form"),
        (step([1, 3, 3], [[X], [Y]]), "listed twice"),
        (step([3, 1, 3], [[X], [Y]]), "listed twice"),
        (step([], [[FLAT]]), "from 1 to 64"),
        (step([1] * 65, [[Y]]), "from 1 to 64"),
        (step([2], [[FLAT]]), "2 is no node"),
        (step([4], [[FLAT]]), "node 4 has a variable other than x and y"),
        (step([3], [[FLAT]], 0, 2), "node 3 has a variable other than x and y"),
        (step([1], [[X]], 1, 0), "lower variable"),
        (step([1], [[X]], 1, 1), "lower variable"),
        (step([1], []), "must be a group"),
        (step([1], [[Y], []]), "a plane in each"),
        (step([1], [[Y]] * 1025), "more than 1,024 planes"),
        (step([1], [[Y] * 512, [Y] * 513]), "more than 1,024 planes"),
        (step([1], [[(0, 0)]]), "must have 3 items"),
        (step([1], [[(0, 0, "inf")]]), "no exact number"),
        (step(1, [[Y]]), "the variables must be a list"),
        *((step([v], [[Y]]), "not an integer") for v in (-1, 5, True, "1", [1], None)),
        *((step([1], [[Y]], 0, v), "not an integer") for v in (-1, 5, True, "1", [1], None)),
        (step([1], [[Y]], False, 1), "not an integer"),
        (["lattice", [1], 0, 1, None], "the groups must be a list"),
        (["lattice", [1], 0, 1, ["001"]], "a group must be a list"),
        (["lattice", [1], 0, 1, [["001"]]], "a plane must be a list"),
        (["lattice", [1], 0, 1, [[[0, 0, 1]]]], "no number in text"),
        (["lattice", [1], 0, 1], "takes 4 arguments"),
    ],
)
def test_a_wrong_step_is_refused(graph, told, error):
    with pytest.raises(CheckError, match=error):
        graph.rewritten(LARGER.plus(form(0, 2, 1, 4, 1)), [told])
    assert len(graph.nodes) == 5


@pytest.mark.parametrize("ends", [(1, 1), (-INF, 0), (0, INF), (-INF, INF)])
def test_the_rectangle_is_finite_and_has_an_interior(new_graph, ends):
    for graph in (new_graph(ends, (0, 1)), new_graph((0, 1), ends)):
        with pytest.raises(CheckError, match="finite and wider than a point"):
            graph.rewritten(variable(0), [step([0], [[X]])])


def test_the_limits_can_be_reached(graph):
    listed = [maximum(graph, NOTHING, form(k, 0, 1)) for k in range(1, 65)]
    f = Form(ZERO, tuple(listed), (ONE,) * 64)
    new = graph.rewritten(f, [step(listed, [[(2080, 64, 0)] * 1024])])
    assert new.at(values_at(graph, [ONE] * 3)) == 2144
    assert graph.rewritten(variable(0), [step([0], [[X]])], nesting=9) == variable(0)
    with pytest.raises(CheckError, match="nested too deep"):
        graph.rewritten(variable(0), [step([0], [[X]])], nesting=10)


def test_a_condition_is_remembered_by_all_that_it_depends_on(new_graph):
    def rewrite(x=0, xs=(0, 1), ys=(0, 1), a=0, b=0, weight=1, plane=(0, 2, 1)):
        graph = new_graph(*[(0, 1)] * x, xs, ys)
        z = maximum(graph, form(a), form(b, x, 1, x + 1, 1))
        graph.rewritten(form(0, x, weight, z, 1), [step([x, z], [[plane]], x, x + 1)])

    confirm_cells.cache_clear()
    rewrite()
    rewrite(x=3)
    assert confirm_cells.cache_info().hits == 1
    changes = {"xs": (-1, 1), "ys": (-1, 1), "a": 1, "b": 1, "weight": 2, "plane": (0, 1, 2)}
    for name, value in [*changes.items()] * 2:
        with pytest.raises(CheckError, match="on some cell"):
            rewrite(**{name: value})


def test_an_accepted_step_keeps_the_value(new_graph):
    random, accepted, refused = Random(0), 0, 0
    grid = [Q(k, 2) for k in range(-2, 3)]

    def plane():
        return tuple(Q(random.randint(-2, 2)) for _ in range(3))

    def total(weights, planes):
        pairs = list(zip(weights, planes, strict=True))
        return tuple(sum((w * h[i] for w, h in pairs), ZERO) for i in range(3))

    for _ in range(150):
        graph = new_graph((-1, 1), (-1, 1))
        x, y = random.choice([(0, 1), (0, 2), (1, 2), (2, 3)])
        maximum(graph, NOTHING, variable(0))
        maximum(graph, form(0, 0, 1, 1, 1), form(0, 1, -1))
        sides = {x: [X], y: [Y]} if random.random() < 0.5 else {}
        for _ in range(random.randint(1, 3)):
            pair = [plane(), plane()]
            z = maximum(graph, *(form(c, x, a, y, b) for c, a, b in pair))
            sides[z] = pair
        listed = random.sample(sorted(sides), len(sides))
        weights = {v: Q(random.choice([-3, -1, 1, 2])) for v in (0, 1, 2, 3, *listed)}
        scaled = [weights[v] / weights[listed[-1]] for v in listed]
        # N is a sum of maxima and minima: a group for each choice in the maxima.
        choices = [
            [[h] for h in sides[v]] if w > 0 else [sides[v]]
            for v, w in zip(listed, scaled, strict=True)
        ]
        groups = [[total(scaled, hs) for hs in product(*choice)] for choice in product(*choices)]
        if is_damaged := random.random() < 0.6:
            group = random.choice(groups)
            i = random.randrange(len(group))
            group[i] = total([ONE, Q(1, 8)], [group[i], plane()])
        f = from_terms(ONE, weights)
        try:
            new = graph.rewritten(f, [step(listed, groups, x, y)])
        except CheckError:
            assert is_damaged
            refused += 1
            continue
        accepted += 1
        scattered = [[Q(random.randint(-97, 97), 97) for _ in "xy"] for _ in range(25)]
        for inputs in [*product(grid, grid), *scattered]:
            values = values_at(graph, inputs)
            assert new.at(values) == f.at(values)
    assert min(accepted, refused) > 30


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("plain", [True, False])
def test_a_proof_that_needs_the_step(tmp_path, plain):
    """relu(x₀ − x₁) + x₁ is at most 1 on [0, 1]², though its terms' ranges add up to 2."""

    def folder(steps):
        return write(
            tmp_path,
            network([([[1, -1], [0, 1]], [0, 0]), ([[1, 1]], [0])]),
            [{"steps": [["interval"]]}],
            queries=[query([0, 0], [1, 1], [constraint(1, y=[-1], strict=True)])],
            rewrites=[(1, [[0, steps]])],
            hull=[["0", "0"], ["1", "1"]],
        )

    assert check(folder([step([1, 2], [[X], [Y]]), ["keep"]]), plain=plain).verdict == "proved"
    with pytest.raises(CheckError, match="impossible"):
        check(folder([]), plain=plain)
    with pytest.raises(CheckError, match=f"layer 1, row 0: step 0: on some cell, {BELOW}"):
        check(folder([step([1, 2], [[X]])]), plain=plain)
