"""The step `expand`, by the plain and the fast rules."""

from random import Random

import pytest

from relucert_check import check
from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, Q, is_finite
from relucert_check.expansion import expanded_floor
from relucert_check.fast.expansion import ExpansionTables
from relucert_check.fast.graph import FastGraph
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import FastRegion, Shared
from relucert_check.forms import NOTHING, Box, Constraint, from_terms, variable
from relucert_check.graph import Graph
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from relucert_check.region import Ranges
from relucert_check.steps import follow
from support.certificates import constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
CASE, EXPAND, TINY = ["case", 0], ["expand"], Q(1, 10**30)
LOOSE = "not impossible by the expanded ranges"
EXTREMES = [Q(2**60 + 1, 7), *(Q(10) ** k for k in (25, -25, 29, -55, 400, -400))]

# The scores are the nodes 2 = x₀ + x₁ and 3 = 2x₀ + x₁. The output is the node 4 = relu(x₀ + 1), as
# their difference. On BOX it is from 1 to 2, and intervals give it [0, 7].
DIFFERENCE = [([[1, 1], [2, 1]], [9, 9]), ([[-1, 1]], [1]), ([[1]], [0])]
NAMED = [(0, [[row, [["name", []]]] for row in (0, 1)])]
BOX, HULL = ((0, -2), (1, 2)), [["-2"] * 2, ["2"] * 2]
ABOVE_3 = [constraint(3, y=[-1])]


def difference(folder, case, steps, box=BOX, hull=HULL, **header):
    given = {"queries": [query(*box, case)], "hull": hull, "rewrites": NAMED, **header}
    return write(folder, network(DIFFERENCE), [{"steps": steps}], **given)


def forbid(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(f"relucert_check.{name}", lambda *_, name=name: pytest.fail(name))


@pytest.mark.parametrize(("sign", "least"), [(1, 1), (-3, -6)])
@pytest.mark.parametrize(
    ("room", "strict", "error"),
    [(TINY, False, None), (ZERO, True, None), (ZERO, False, LOOSE), (-TINY, True, LOOSE)],
)
def test_the_bound_is_exact(tmp_path, sign, least, room, strict, error):
    case = [constraint(room - least, y=[sign], strict=strict)]
    verdict(difference(tmp_path, case, [CASE, EXPAND]), error)


UNIT = ["unit", 4, "-9", "9", "0", "9"]
NEAR_1 = [constraint("7/4", y=[-1])]


@pytest.mark.parametrize(
    ("case", "steps", "error"),
    [
        (ABOVE_3, [CASE, EXPAND], None),
        (ABOVE_3, [CASE, ["close"]], "the goal is not impossible"),
        (ABOVE_3, [EXPAND], "is not one of the steps"),
        (ABOVE_3, [CASE, ["expand", 4]], "takes 0 arguments"),
        (ABOVE_3, [CASE, EXPAND, EXPAND], "left over"),
        ([], [CASE, EXPAND], LOOSE),
        (ABOVE_3, [CASE, UNIT, ["sum", [["case", 0, "1"], ["A", 4, "1"]]], EXPAND], "has a δ"),
        # What was found on the first half does not hold on the second.
        (NEAR_1, [["split", 0, "1/2"], CASE, EXPAND, CASE, EXPAND], f"step 4 .*{LOOSE}"),
        # The goal itself is not expanded.
        (ABOVE_3, [CASE, ["each", 4, [1]], EXPAND], LOOSE),
    ],
)
def test_uses_and_misuses(tmp_path, case, steps, error):
    verdict(difference(tmp_path, case, steps), error)


def test_facts_play_no_part(tmp_path):
    """relu(relu(x) − relu(x − 1)) is 1 on the box, and only the facts show it."""
    layers = [([[1], [1]], [0, -1]), ([[1, -1]], [0]), ([[1]], [0])]
    facts = [["fix", 1, 1], ["fix", 2, 1], ["unit", 3, "1", "1", "1", "1"]]
    given = {"queries": [query([1], [4], [constraint(2, y=[-1])])], "hull": [["-4"], ["4"]]}
    for last, error in ((["close"], None), (EXPAND, LOOSE)):
        verdict(write(tmp_path, network(layers), [{"steps": [CASE, *facts, last]}], **given), error)


def test_the_cut_is_for_this_step_only(tmp_path):
    steps = [{"steps": [CASE, EXPAND, ["case", 1], ["close"]]}]
    for gap, error in ((1, "step 3"), (0, "step 3"), (6, None)):
        cases = [constraint(2 + gap, y=[-1], strict=True)]
        given = {"queries": [query(*BOX, cases, cases)], "hull": HULL, "rewrites": NAMED}
        verdict(write(tmp_path, network(DIFFERENCE), steps, **given), error)


def test_an_infinite_input_may_cancel(tmp_path):
    box, hull = ((0, 0), (1, None)), [["-2"] * 2, ["inf"] * 2]
    verdict(difference(tmp_path, ABOVE_3, [CASE, EXPAND], box, hull), None)
    verdict(difference(tmp_path, ABOVE_3, [CASE, EXPAND], ((0, 0), (None, 1)), hull), LOOSE)


@pytest.mark.parametrize(("room", "error"), [("1/1000", None), ("1/1000000000", LOOSE)])
def test_rounding_errors_count(tmp_path, room, error):
    case = [constraint(2 + Q(room), y=[-1])]
    verdict(difference(tmp_path, case, [CASE, EXPAND], float32=True), error)


@pytest.mark.parametrize("top", ["2", "inf", str(EXTREMES[0] ** 2)])
def test_floats_alone_confirm_a_step_with_room(tmp_path, monkeypatch, top):
    """The last hull puts the graph in words."""
    forbid(monkeypatch, "region.expanded_floor", "fast.ranges.Program")
    folder = difference(tmp_path, ABOVE_3, [CASE, EXPAND], hull=[["-2"] * 2, [top] * 2])
    assert check(folder).verdict == "proved"


def node(graph, a, b):
    return graph.maximum(a, b, b.plus(a, -ONE))


def test_the_ranges_on_the_box_are_a_second_cut(monkeypatch):
    """The side B is x₀ + relu(x₁) − relu(x₁ + 1) ≤ x₀, but only a gap that is told shows it."""
    graph = Graph(hull := Box([Q(-9), Q(-9)], [Q(9), Q(9)]))
    ramps = [graph.relu(variable(1, ONE, shift)) for shift in (ZERO, ONE)]
    b = variable(0).plus(ramps[0]).plus(ramps[1], -ONE)
    fall = graph.maximum(NOTHING, side := ramps[1].plus(ramps[0], -ONE), side)
    f = variable(graph.maximum(variable(0), b, variable(fall, -ONE)), -ONE, Q(2))
    box = Box([ZERO, ZERO], [ONE, Q(5)])
    assert ExpansionTables(graph).floor(box, f) < 0 < expanded_floor(Ranges(graph, box), f)
    forbid(monkeypatch, "region.expanded_floor")
    shared = Shared(Passes(Flat(graph, hull, [f])), [[Constraint(f, False)]], LeafTables(graph))
    follow(FastRegion(shared, box), [CASE, EXPAND])


def test_a_deep_graph():
    graph = Graph(box := Box([ZERO], [ONE]))
    f = variable(0)
    for _ in range(20_000):
        f = variable(node(graph, NOTHING, f.times(-ONE).shifted(ONE)))
    assert -Q(1, 10**6) < ExpansionTables(graph).floor(Box([ZERO], [ONE]), f) <= 0
    assert expanded_floor(Ranges(graph, box), f.times(-ONE)) == -1


def test_hull_ends_that_are_read_on_demand(tmp_path, monkeypatch):
    monkeypatch.setattr("relucert_check.fast.packed.MANY_NODES", 0)
    net = read_network(Folder(difference(tmp_path, ABOVE_3, [CASE, EXPAND])))
    hull = Box([Q(-1, 3), Q(-2)], [INF, Q(2)])
    fast, plain = FastGraph(hull), Graph(hull)
    for graph in (fast, plain):
        graph.flatten(net, {layer: dict(rows) for layer, rows in NAMED})
        graph.relu(variable(1))
    assert not isinstance(fast.lower, list)
    assert (fast.lower[-2], fast.lower[1:], [*fast.upper]) == (
        plain.lower[-2],
        plain.lower[1:],
        plain.upper,
    )
    verdict(tmp_path, None)


def random_graph(random, scales):
    """With scores, variables that are no nodes, and perhaps no bounds on the hull."""

    def number():
        return Q(random.randint(-9, 9), random.choice((1, 3, 7))) * random.choice(scales)

    def mix(variables, count):
        return from_terms(number(), {v: number() for v in random.choices(variables, k=count)})

    inputs = range(random.randint(1, 4))
    ends = [sorted(number() for _ in range(4)) for _ in inputs]
    box = Box([e[1] for e in ends], [e[2] for e in ends])
    hull = Box(
        *([random.choice((e[k], e[k], far)) for e in ends] for k, far in ((0, -INF), (3, INF)))
    )
    graph = Graph(hull)
    common = mix(inputs, 4)
    for _ in range(4):
        node(graph, side := common.plus(mix(inputs, 1)), side)
    graph.add(None, -Q(1, 8), Q(1, 8))
    for _ in range(10):
        older, (u, v) = (
            range(len(graph.nodes)),
            random.choices(range(len(inputs), len(inputs) + 2), k=2),
        )
        b = mix(older, random.randint(0, 5)).plus(variable(u).plus(variable(v), -ONE))
        node(graph, random.choice((NOTHING, NOTHING, b, mix(older, 2))), b)
    goals = [variable(z, sign) for z in range(len(graph.nodes)) for sign in (ONE, -ONE)]
    return Flat(graph, hull, [*goals, mix(range(len(graph.nodes)), 4)]), box


def values_at_a_point(random, graph, box):
    values = []
    for v, sides in enumerate(graph.nodes):
        if sides:
            values.append(max(sides.a.at(values), sides.b.at(values)))
        else:
            source = box if v < graph.inputs else graph
            share = Q(random.choice((0, 0, 1, 2, 3, 3)), 3)
            values.append(source.lower[v] + share * (source.upper[v] - source.lower[v]))
    return values


@pytest.mark.parametrize("extreme", [None, *EXTREMES], ids=range(len(EXTREMES) + 1))
def test_random_bounds_hold_and_the_fast_ones_are_no_higher(extreme):
    random, gained, bounded = Random(0), 0, 0
    for _ in range(15 if extreme else 60):
        flat, box = random_graph(random, [ONE] * 5 + [extreme or ONE])
        graph, tables = flat.graph, ExpansionTables(flat.graph)
        ranges, (passed,) = Ranges(graph, box), Passes(flat).run([box])
        points = [values_at_a_point(random, graph, box) for _ in range(6)]
        goals = random.sample(flat.outputs, len(flat.outputs))
        by_hull = [tables.floor(box, f) for f in goals]
        for f, first in zip(goals, by_hull, strict=True):
            plain, fast = expanded_floor(ranges, f), tables.floor(box, f, passed)
            assert max(first, fast) <= plain <= min(map(f.at, points))
            assert plain == expanded_floor(passed, f)
            assert extreme or plain - fast < (1 + abs(plain)) / 10**7
            gained, bounded = gained + (plain > ranges.of(f)[0]), bounded + is_finite(first)
    assert min(gained, bounded) > 20
