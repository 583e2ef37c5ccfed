"""The step `tables`, by the plain and the fast rules."""

from itertools import product
from random import Random

import pytest

from relucert_check import CheckError
from relucert_check.exact import ONE, ZERO, Q
from relucert_check.forms import NOTHING, Box, Constraint, combine, from_terms, variable
from relucert_check.graph import Graph
from relucert_check.region import Ranges, Region, Unit
from relucert_check.steps import follow
from relucert_check.tables import UNLISTED, tabled_floor
from support.certificates import IDENTITY, constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
CASE, TINY, LOOSE = ["case", 0], Q(1, 10**30), "not impossible by the tables"
# The key is the node 2 = relu(x₀ + x₁), up to 4. The nodes 3 to 5 are relu(key − t), t = 1, 2, 3.
# The output is a tent of height 1 on them, and intervals give it the range [−4, 4].
TENT = [([[1, 1]], [0]), ([[1]] * 3, [-1, -2, -3]), ([[1, -2, 1]], [0])]
TABLE, BARE = ["tables", [[2, [3, 4, 5]]]], ["tables"]
NAMED = [(2, [[0, [["name", []]]]])]


def tent(folder, case, steps, rewrites=(), lower=(-2, -2), upper=(2, 2)):
    queries, entries = [query(lower, upper, case)], [{"steps": steps}]
    hull = [["-2"] * 2, ["2" if end else "inf" for end in upper]]
    return write(folder, network(TENT), entries, queries=queries, hull=hull, rewrites=rewrites)


@pytest.mark.parametrize("step", [TABLE, BARE])
@pytest.mark.parametrize("rewrites", [(), NAMED])
@pytest.mark.parametrize(("sign", "least"), [(1, 0), (-3, -3)])
@pytest.mark.parametrize(
    ("room", "strict", "error"),
    [(TINY, False, None), (ZERO, True, None), (ZERO, False, LOOSE), (-TINY, True, LOOSE)],
)
def test_the_bound_is_exact(tmp_path, step, rewrites, sign, least, room, strict, error):
    case = [constraint(room - least, y=[sign], strict=strict)]
    verdict(tent(tmp_path, case, [CASE, step], rewrites), error)


@pytest.mark.parametrize("step", [TABLE, BARE])
@pytest.mark.parametrize(("low", "error"), [(Q(3, 2), None), (Q(3, 2) - TINY, LOOSE)])
def test_a_table_is_read_on_its_bases_range(tmp_path, step, low, error):
    case = [constraint("-1/2", y=[1], strict=True)]
    folder = tent(tmp_path, case, [CASE, step], lower=(low - 1, 1), upper=(1, Q(3, 2)))
    verdict(folder, error)


@pytest.mark.parametrize("rewrites", [(), NAMED])
@pytest.mark.parametrize(
    ("tables", "error"),
    [
        ([[2, [5, 3, 4, 3]]], None),
        ([[2, [3, 4, 5]], [0, [0]]], None),
        ([], LOOSE),
        ([[2, [3, 5]]], LOOSE),
        ([[2, [3, 5]], [4, [4]]], LOOSE),
        ([[2, [3, 4, 5]], [2, [4]]], "in two tables"),
        ([[0, [3, 4, 5]]], "no curve of 0"),
        ([[1, [3, 4, 5]]], "no curve of 1"),
        ([[3, [3, 4, 5]]], "no curve of 3"),
        ([[2, [1, 3, 4, 5]]], "no curve of 2"),
        ([[9, []]], "the base 9"),
        ([[-1, []]], "the base -1"),
        ([[2, [True]]], "the variable True"),
        ([[2, [9]]], "the variable 9"),
        ([[2]], "must have 2 items"),
        ([[2, 3]], "must be a list"),
        (None, "must be a list"),
    ],
)
def test_misuses(tmp_path, rewrites, tables, error):
    case = [constraint("1/2", y=[1])]
    verdict(tent(tmp_path, case, [CASE, ["tables", tables]], rewrites), error)


def test_a_base_needs_a_finite_range(tmp_path):
    folder = tent(tmp_path, [constraint(1, y=[1])], [CASE, TABLE], upper=(2, None))
    verdict(folder, "not finite")


@pytest.mark.parametrize(("sign", "error"), [(1, None), (-1, LOOSE)])
def test_without_a_list_an_infinite_base_has_no_table(tmp_path, sign, error):
    """The output is relu(x − 1) + relu(2 − x). A table would show that it is at least 1."""
    net = network([([[1], [-1]], [-1, 2]), ([[1, 1]], [0])])
    queries = [query([0], [None], [constraint(sign * TINY, y=[1])])]
    verdict(write(tmp_path, net, [{"steps": [CASE, BARE]}], queries=queries), error)


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([BARE], "is not one of the steps"),
        ([CASE, BARE, BARE], "is left over"),
        ([CASE, ["tables", [], []]], "takes 1 arguments"),
    ],
)
def test_misplaced(tmp_path, steps, error):
    verdict(tent(tmp_path, [constraint(1, y=[1])], steps), error)


@pytest.mark.parametrize(("constant", "error"), [(TINY, None), (ZERO, LOOSE)])
def test_a_graph_with_no_bend(tmp_path, constant, error):
    queries = [query([0], [1], [constraint(constant, y=[1])])]
    verdict(write(tmp_path, network(IDENTITY), [{"steps": [CASE, BARE]}], queries=queries), error)


def test_the_list_that_is_taken_from_the_parts():
    graph = Graph(box := Box([Q(-2)] * 2, [Q(2)] * 2))
    x, y = variable(0), variable(1)
    up, down, both = (graph.relu(f) for f in (x, x.times(-ONE), x.plus(y)))
    higher = graph.relu(up.shifted(-ONE))
    twice = variable(graph.maximum(side := x.times(Q(2)), side, NOTHING))
    nested = variable(graph.maximum(side := twice.plus(down), side, NOTHING))

    def floor(*parts):
        f = combine(ZERO, [(Q(w), form) for w, form in parts])
        return tabled_floor(Ranges(graph, box), f, UNLISTED)

    assert floor((1, up), (-1, down), (-1, x)) == 0
    assert floor((1, both), (-1, x)) == -2  # It has two variables, so it is no bend.
    assert floor((1, up), (-1, higher)) == 0  # A base is in its own table.
    assert floor((1, up), (-1, higher), (-1, x)) == -2  # It is in no other.
    assert floor((1, twice), (-2, up)) == -4  # The shares of two parts add up.
    assert floor((1, nested), (-2, x)) == -8  # A sum in a part is no bend.


def test_a_narrower_told_range_is_not_counted_beside_the_gain():
    """It would raise the floor by 2, and the table's gain would make up for the same 2 again."""
    graph = Graph(box := Box([ZERO], [Q(4)]))
    hinges = [graph.relu(variable(0, ONE, Q(-t))) for t in (1, 2, 3)]
    below_1 = combine(-ONE, zip(map(Q, (1, -2, 1)), hinges, strict=True))
    region = Region(graph, box, [[Constraint(below_1, True)]])
    narrowed = region.but(units={2: Unit((Q(-2), Q(2)), (ZERO, ONE))})
    assert narrowed.floor(below_1) == region.floor(below_1) + 2
    with pytest.raises(CheckError, match=LOOSE):
        follow(narrowed, [CASE, ["tables", [[0, [1, 2, 3]]]]])


@pytest.mark.parametrize("step", [TABLE, BARE])
def test_facts_play_no_part(tmp_path, step):
    unit, case = ["unit", 4, "-2", "2", "0", "2"], [constraint(-TINY, y=[1], strict=True)]
    verdict(tent(tmp_path, case, [CASE, unit, step]), LOOSE)
    rows = ["sum", [["case", 0, "1"], ["A", 4, str(TINY)]]]
    verdict(tent(tmp_path, [constraint(9, y=[1])], [CASE, unit, rows, step]), "the goal has a δ")


def test_the_floor_of_random_tables_holds_at_every_point():
    random, gained = Random(0), 0

    def mix(variables, count):
        terms = {v: Q(random.randint(-3, 3)) for v in random.choices(variables, k=count)}
        return from_terms(Q(random.randint(-4, 4), 2), terms)

    def node(a, b):
        return graph.maximum(a, b, b.plus(a, -ONE))

    for _ in range(150):
        graph = Graph(Box([Q(-2)] * 2, [Q(2)] * 2))
        key = from_terms(ZERO, {0: ONE, 1: Q(random.choice((-2, 1)))})
        curves = [base := node(random.choice((key, NOTHING)), key)]
        for _ in range(6):
            curves.append(node(mix(curves, 1), variable(base).plus(mix(curves, 1), Q(1, 2))))
        sums = [node(side := mix([0, 1, *curves], 6), side) for _ in range(2)]
        f = combine(ZERO, [(ONE, mix([0, *curves], 2)), (ONE, mix(sums, 3))])
        low = [Q(random.randint(-4, 0), 2) for _ in "xy"]
        ranges = Ranges(graph, Box(low, [x + 2 for x in low]))
        floor = tabled_floor(ranges, f, [[base, random.sample(curves, 6)]])
        gained += floor > ranges.of(f)[0]
        for steps in product(range(9), repeat=2):
            values = [x + Q(k, 4) for x, k in zip(low, steps, strict=True)]
            for a, b, _ in graph.nodes[2:]:
                values.append(max(a.at(values), b.at(values)))
            assert floor <= f.at(values)
    assert gained > 50
