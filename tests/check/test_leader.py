"""The step `leader` and its header, by the plain and the fast rules."""

from random import Random

import numpy as np
import pytest

from relucert_check import check
from relucert_check.exact import INF, ONE, ZERO, Q
from relucert_check.fast.leader import LoopTables
from relucert_check.forms import NOTHING, Box, Constraint, from_terms, variable
from relucert_check.graph import Graph
from relucert_check.leader import lag_floors, leads_over, read_loop
from relucert_check.region import Ranges
from support.certificates import ABSOLUTE, constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
LEAD, OPEN = ["leader", 0], "no constraint of case"
EXTREMES = [Q(2**60 + 1, 7), Q(2) ** 45, Q(2) ** -45, *(Q(10) ** k for k in (80, -80, 400, -400))]

# The inputs are the scores. The outputs are the nodes 2 = relu(x₀ − x₁) and 3 = relu(x₁ − x₀).
GAPS = [([[1, -1], [-1, 1]], [0, 0]), ([[1, 0], [0, 1]], [0, 0])]
LOOP = {"scores": [["0", 0, "1"], ["0", 1, "1"]], "states": [], "cuts": []}
AHEAD, CLOSE = ((5, 0), (9, 3)), ((5, 0), (9, 5))


def gaps(folder, cases, steps=(LEAD,), box=AHEAD, **changes):
    header = {key: value for key, value in (LOOP | changes).items() if value is not None}
    entries = [{"steps": [*steps]}]
    return write(folder, network(GAPS), entries, queries=[query(*box, *cases)], **header)


def at_most(bound, strict=False):
    return constraint(-Q(bound), y=[1], strict=strict)


@pytest.mark.parametrize(
    ("cases", "steps", "box", "error"),
    [
        # Score 0 leads by 2 or more.
        ([[at_most(1)]], [LEAD], AHEAD, None),
        ([[at_most(2, True)]], [LEAD], AHEAD, None),
        ([[at_most(2)]], [LEAD], AHEAD, f"{OPEN} 0 is impossible where score 0 leads"),
        ([[at_most(2 - Q(1, 10**30))]], [LEAD], AHEAD, None),
        ([[at_most(2 + Q(1, 10**30), True)]], [LEAD], AHEAD, OPEN),
        # Measured against score 1, it has no lead.
        ([[at_most(1)]], [["leader", 1]], AHEAD, "where score 0 leads"),
        ([[at_most(-1)]], [["leader", 1]], AHEAD, None),
        # A tie makes a leader, under which the second output has no upper end.
        ([[constraint(1, y=[0, -1])]], [LEAD], CLOSE, "where score 1 leads"),
        ([[constraint(1, y=[0, -1])]], [LEAD], ((5, 0), (9, 5 - Q(1, 10**30))), None),
        # Each leader may use its own constraint.
        ([[constraint(1, y=[-1]), constraint(1, y=[0, -1])]], [LEAD], CLOSE, None),
        ([[at_most(1)], [at_most(3)]], [LEAD], AHEAD, f"{OPEN} 1"),
        ([[at_most(1)], []], [LEAD], AHEAD, f"{OPEN} 1"),
        ([[constraint(8, x=[0, -1])], [at_most(1)]], [LEAD], AHEAD, None),
        # Only the open cases count. The lags give x₁ no lower end.
        ([[constraint(1, x=[0, 1])], [at_most(1)]], [LEAD], AHEAD, f"{OPEN} 0"),
        ([[constraint(1, x=[0, 1])], [at_most(1)]], [["case", 0], ["close"], LEAD], AHEAD, None),
        # A goal's drift counts with the range of R.
        ([[constraint(-4, x=[1])]], [LEAD], AHEAD, None),
        ([[constraint(-5, x=[1])]], [LEAD], AHEAD, OPEN),
        ([[at_most(1)]], [LEAD], ((5, None), (None, 3)), None),
        ([[at_most(1)]], [LEAD], ((5, 0), (9, None)), OPEN),
        ([[at_most(1)]], [["split", 0, "7"], LEAD, LEAD], AHEAD, None),
        ([[at_most(3)]], [["split", 1, "1"], LEAD, LEAD], AHEAD, f"step 2 .*{OPEN}"),
        ([[at_most(3)]], [["fix", 2, 1], LEAD], AHEAD, OPEN),
        ([[at_most(1)]], [LEAD, LEAD], AHEAD, "is left over"),
        ([[at_most(1)]], [["case", 0], LEAD], AHEAD, "is not one of the steps"),
        ([[at_most(1)]], [["leader"]], AHEAD, "takes 1 arguments"),
        *(([[at_most(1)]], [["leader", k]], AHEAD, "the score") for k in (2, -1, "0", False)),
    ],
)
def test_uses_and_misuses(tmp_path, cases, steps, box, error):
    verdict(gaps(tmp_path, cases, steps, box), error)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        (dict.fromkeys(LOOP), "the header has no scores"),
        *(({key: None}, "only together") for key in LOOP),
        *(({key: "0"}, "must be a list") for key in LOOP),
        ({"scores": []}, "there is no score"),
        ({"scores": [["1"]]}, "one variable of its own"),
        ({"scores": [["0", 0, "1", 1, "1"]]}, "one variable of its own"),
        ({"scores": [["0", 0, "1"], ["1", 0, "2"]]}, "one variable of its own"),
        ({"scores": [["0", 0, "0"]]}, "must not be 0"),
        ({"scores": [["0", 4, "1"]]}, "the variable 4"),
        ({"scores": [["7", 0, "3"], ["7", 1, "3"]]}, None),
        ({"scores": [["7", 0, "-3"], ["7", 1, "-3"]]}, OPEN),
        ({"cuts": [*map(str, range(15))]}, None),
        ({"cuts": [*map(str, range(16))]}, "more than 15 cuts"),
        ({"cuts": ["1", "1"]}, "the cuts must rise"),
        ({"cuts": ["inf"]}, "no exact number"),
        ({"states": [[2, "0", ["1", "2"]], [3, "5", []]]}, None),
        ({"states": [[2, "0", ["2", "1"]]]}, "the cuts must rise"),
        ({"states": [[2, "0", [*map(str, range(16))]]]}, "more than 15 cuts"),
        ({"states": [[3, "0", []], [2, "0", []]]}, "the states must rise"),
        ({"states": [[2, "0", []], [2, "0", []]]}, "the states must rise"),
        ({"states": [[1, "0", []]]}, "is no node"),
        ({"states": [[-1, "0", []]]}, "the node -1"),
        ({"states": [[2, 0, []]]}, "is no number"),
        ({"states": [[2, "0"]]}, "must have 3 items"),
        ({"scores": [["0", 2, "1"]], "states": [[2, "0", []]]}, "is a score's variable"),
    ],
)
def test_the_header(tmp_path, changes, error):
    verdict(gaps(tmp_path, [[at_most(1)]], **changes), error)


def test_the_header_is_read_beside_a_witness(tmp_path):
    given = {"queries": [query(*AHEAD, [at_most(9)])], **LOOP, "scores": []}
    verdict(write(tmp_path, network(GAPS), [{"witness": ["5", "0"]}], **given), "no score")


def test_lipschitz_has_no_scores(tmp_path):
    given = {"claim": "lipschitz", "lower": "1", "upper": "2", "pair": [["1"], ["2"]], **LOOP}
    verdict(write(tmp_path, network(ABSOLUTE), [{}], **given), "'scores' does not belong")


# x is from −1 to 1. Node 1 is relu(x + 1), and the nodes 2 and 3 are relu(±(node 1 − 1)). Their sum
# |x| is at most 1, but 2 by intervals. Node 4 is what it has above 1, and node 5 lies above 1/2.
FOLD = [([[1]], [1]), ([[1], [-1]], [-1, 1]), ([[1, 1]], [-1]), ([[1]], ["-1/2"]), ([[1]], [0])]


@pytest.mark.parametrize(
    ("states", "cuts", "error"),
    [
        ([], [], OPEN),
        ([], ["0"], None),
        ([], ["-1", "1"], OPEN),
        ([], ["-9", "-5/6", "-4/5", "-3/4", "-2/3", "0", "9"], None),
        ([], ["-9", "-5/6", "-4/5", "-3/4", "-2/3", "9"], OPEN),
        ([[4, "0", []]], ["0"], None),
        ([[3, "0", []]], ["0"], OPEN),  # R has its whole range again at node 4.
        ([[1, "0", []]], ["0"], OPEN),
        ([[1, "0", ["1"]]], [], None),
        ([[1, "0", ["1"]], [4, "0", []]], [], None),
        ([[1, "0", ["1"]], [3, "0", []]], [], OPEN),
        ([[1, "0", ["1/4"]]], [], OPEN),
        ([[1, "1", ["1"]]], [], OPEN),  # The cut is of the lag, and not of the state.
    ],
)
def test_cuts_and_stages(tmp_path, states, cuts, error):
    given = {"scores": [["0", 0, "1"]], "states": states, "cuts": cuts}
    queries = [query([-1], [1], [constraint("1/8", y=[-1])])]
    verdict(write(tmp_path, network(FOLD), [{"steps": [LEAD]}], queries=queries, **given), error)


@pytest.mark.parametrize(("room", "error"), [("1/1000", None), ("1/1000000000", OPEN)])
def test_rounding_errors_count(tmp_path, room, error):
    hull = [["0"] * 2, ["9"] * 2]
    verdict(gaps(tmp_path, [[at_most(2 - Q(room))]], float32=True, hull=hull), error)


@pytest.mark.parametrize("top", ["9", "inf", str(EXTREMES[0] ** 2)])
def test_floats_alone_confirm_a_step_with_room(tmp_path, monkeypatch, top):
    """The second case needs an exact 0, and the last hull puts the graph in words."""
    monkeypatch.setattr("relucert_check.steps.confirm_leaders", lambda *_: pytest.fail("plain"))
    cases = [[at_most("1.999999999999")], [constraint(y=[0, -(2**45)], strict=True)]]
    assert check(gaps(tmp_path, cases, hull=[["0"] * 2, [top] * 2])).verdict == "proved"


def test_ranges_come_from_the_pass(tmp_path):
    for bound, error in ((1, None), (2, OPEN)):
        verdict(gaps(tmp_path, [[at_most(bound)]], scores=[["0", 3, "1"]]), error)


def node(graph, a, b):
    return graph.maximum(a, b, b.plus(a, -ONE))


def fast_floors(ranges, loop, k, goals):
    tables = LoopTables(ranges.graph, loop, goals)
    found = tables.floors(ranges, k, tables.goals([[Constraint(g, False) for g in goals]]))
    return {j: [-INF if x == -np.inf else Q(x) for x in floors.tolist()] for j, floors in found}


def test_errors_do_not_grow_with_a_sum_or_cross_its_ends():
    """Large terms cancel around 2,000 small ones, and each upper end is vast."""
    graph = Graph(box := Box([ZERO] + [Q(1, 3)] * 2000, [ONE] + [Q(2**200)] * 2000))
    large = node(graph, side := variable(0, ONE, Q(-(10**12))), side)
    terms = {0: -ONE, **dict.fromkeys(range(1, 2001), Q(1, 7)), large: ONE}
    goal = variable(node(graph, side := from_terms(Q(10**12), terms), side))
    loop = read_loop(graph, {**LOOP, "scores": [["0", 0, "1"]]})
    (floor,) = fast_floors(Ranges(graph, box), loop, 0, [goal])[0]
    assert 0 < Q(2000, 21) - floor < Q(1, 200)


def random_loop(random, scales):
    """Scores of each kind, nodes that do not move, and sides whose drifts cancel or do not."""

    def number():
        return Q(random.choice((-7, -2, -1, 1, 3, 5)), random.choice((1, 3))) * random.choice(
            scales
        )

    def mix(variables, count):
        return from_terms(number(), {v: number() for v in random.choices(variables, k=count)})

    def cuts():
        return [*map(str, sorted({number() for _ in range(random.choice((0, 1, 3, 9)))}))]

    ends = [sorted((number(), number())) for _ in range(3)]
    graph = Graph(box := Box(*zip(*ends, strict=True)))
    graph.add(None, -Q(1, 8), Q(1, 8))
    for _ in range(5):
        node(graph, random.choice((side := mix(range(len(graph.nodes)), 3), side, NOTHING)), side)
    first = len(graph.nodes)
    scores = [variable(v, number(), number()) for v in random.sample(range(first), 3)]
    for _ in range(10):
        older, (one, two) = range(len(graph.nodes)), random.sample(scores, 2)
        b = random.choice((one.plus(two, -ONE), mix(older, 1), mix(older, 2), mix(older[-7:], 9)))
        node(graph, random.choice((NOTHING, NOTHING, b, one, mix(older, 2))), b)
    states = sorted(random.sample(range(first, len(graph.nodes)), random.randrange(4)))
    header = {
        "scores": [[str(c), v, str(w)] for c, (v,), (w,) in scores],
        "states": [[y, str(random.choice((0, 1, number()))), cuts()] for y in states],
        "cuts": cuts(),
    }
    goals = [variable(z, sign) for z in range(len(graph.nodes)) for sign in (ONE, -ONE)]
    goals = [*random.sample(goals, random.choice((3, len(goals)))), mix(older, 6)]
    return Ranges(graph, box), read_loop(graph, header), goals


def values_at_a_point(random, graph):
    values = []
    for v, sides in enumerate(graph.nodes):
        if sides:
            values.append(max(sides.a.at(values), sides.b.at(values)))
        else:
            share = Q(random.choice((0, 0, 1, 2, 3, 3)), 3)
            values.append(graph.lower[v] + share * (graph.upper[v] - graph.lower[v]))
    return values


@pytest.mark.parametrize("extreme", [None, *EXTREMES], ids=range(len(EXTREMES) + 1))
def test_random_bounds_hold_and_the_fast_ones_are_no_higher(extreme):
    random, bounded = Random(0), 0
    for _ in range(15 if extreme else 80):
        ranges, loop, goals = random_loop(random, [ONE] * 7 + [extreme or ONE])
        leads = leads_over(ranges, loop, k := random.randrange(3))
        plain = {j: lag_floors(ranges, loop, leads, j, goals) for j in range(3) if leads[j] >= 0}
        fast = fast_floors(ranges, loop, k, goals)
        for j, floors in plain.items():
            for exact, rounded in zip(floors, fast[j], strict=True):
                assert rounded <= exact
                assert extreme or exact is -INF or exact - rounded < (1 + abs(exact)) / 10**7
                bounded += rounded is not -INF
        for values in (values_at_a_point(random, ranges.graph) for _ in range(8)):
            leader = max(range(3), key=lambda j: loop.scores[j].at(values))
            assert all(floor <= g.at(values) for floor, g in zip(plain[leader], goals, strict=True))
    assert bounded > 20
