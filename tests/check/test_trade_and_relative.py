"""The steps `trade` and `relative`, and long sums that settle, by the plain and the fast rules."""

from contextlib import suppress
from random import Random

import pytest

from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, Q, is_finite
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import MANY_TERMS, FastRegion, Shared
from relucert_check.fast.tables import Unfit
from relucert_check.forms import NOTHING, Box, Constraint, combine, from_terms, variable
from relucert_check.graph import Graph
from relucert_check.region import Region, Unit
from relucert_check.relative import relative_floor
from support.certificates import ABSOLUTE, constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
CASE, CLOSE, SETTLE, TINY = ["case", 0], ["close"], ["settle"], Q(1, 10**30)
EXTREMES = [ONE, Q(2**60 + 1, 7), Q(10) ** 25, Q(10) ** -50, Q(10) ** 400, Q(10) ** -400]


# relu(x) − relu(−x) − x is 0. The ReLUs are the nodes 1 and 2, and their gaps have the ratio −1.
SPLIT = [([[1], [-1]], [0, 0]), ([[1, -1]], [0])]
BELOW_0 = [constraint(y=[1], x=[-1], strict=True)]
TRADE, RATIO, ORDER = ["trade", 2, 1, "-1"], "another ratio", "older one, and the factor not 0"
OPEN = "the goal is not impossible"


@pytest.mark.parametrize("reach", [1, None])
@pytest.mark.parametrize(
    ("case", "steps", "error"),
    [
        (BELOW_0, [CASE, TRADE, CLOSE], None),
        (BELOW_0, [CASE, TRADE, TRADE, CLOSE], None),
        ([constraint(TINY, y=[-1], x=[1])], [CASE, TRADE, CLOSE], None),
        (BELOW_0, [CASE, SETTLE, CLOSE], OPEN),
        ([constraint(y=[1], x=[-1])], [CASE, TRADE, CLOSE], OPEN),
        ([constraint(-TINY, y=[1], x=[-1], strict=True)], [CASE, TRADE, CLOSE], OPEN),
        (BELOW_0, [CASE, TRADE], "the steps end"),
        (BELOW_0, [TRADE, CASE, CLOSE], "is not one of the steps"),
        *(
            (BELOW_0, [CASE, ["trade", *arguments], CLOSE], error)
            for arguments, error in [
                ([2, 1, "1"], RATIO),
                ([2, 1, str(-1 - TINY)], RATIO),
                ([2, 1, str(-1 + TINY)], RATIO),
                ([2, 1, "0"], ORDER),
                ([1, 2, "-1"], ORDER),
                ([2, 2, "1"], ORDER),
                ([2, 0, "-1"], "0 is no node"),
                ([0, 1, "-1"], "0 is no node"),
                ([3, 1, "-1"], "the node 3"),
                ([2, -1, "-1"], "the node -1"),
                ([2, True, "-1"], "the node True"),
                ([2, 1, "-inf"], "step 1"),
                ([2, 1, None], "step 1"),
                ([2, 1], "takes 3 arguments"),
            ]
        ),
    ],
)
def test_trade(tmp_path, reach, case, steps, error):
    queries = [query([reach and -reach], [reach], case)]
    verdict(write(tmp_path, network(SPLIT), [{"steps": steps}], queries=queries), error)


AGAIN = ["sum", [["case", 0, "1"]]]
UNIT = ["unit", 2, "-1", "1", "0", "1"]


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([TRADE, AGAIN, SETTLE, CLOSE], None),
        ([TRADE, AGAIN, CLOSE], OPEN),
        ([TRADE, AGAIN, ["settle", [2]], CLOSE], OPEN),
        ([UNIT, TRADE, AGAIN, SETTLE, CLOSE], None),
        ([["unit", 1, "-1", "1", "0", "1"], TRADE, AGAIN, SETTLE, CLOSE], None),
        ([UNIT, ["sum", [["A", 2, "1"]]], TRADE, AGAIN, SETTLE, CLOSE], None),
        ([UNIT, TRADE, ["sum", [["A", 2, "1"]]]], "needs a unit or a branch"),
        ([TRADE, UNIT], "has a fact already"),
        ([TRADE, ["fix", 2, 0]], "has a fact already"),
        ([TRADE, ["branch", 1], *[AGAIN, SETTLE, CLOSE] * 2], None),
        # The fact ends with its branch.
        ([["branch", 1], AGAIN, TRADE, CLOSE, AGAIN, SETTLE, CLOSE], "step 7"),
    ],
)
def test_the_fact_of_a_trade(tmp_path, steps, error):
    entries, queries = [{"steps": [CASE, *steps]}], [query([-1], [1], BELOW_0)]
    verdict(write(tmp_path, network(SPLIT), entries, queries=queries), error)


@pytest.mark.parametrize(("second", "error"), [(TRADE, None), (SETTLE, "step 5")])
def test_a_trade_ends_with_its_case(tmp_path, second, error):
    entries = [{"steps": [CASE, TRADE, CLOSE, ["case", 1], second, CLOSE]}]
    queries = [query([-1], [1], BELOW_0, BELOW_0)]
    verdict(write(tmp_path, network(SPLIT), entries, queries=queries), error)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("low", "high", "error"),
    [(0, 0, None), (0, TINY, RATIO), (-TINY, 0, RATIO), (TINY, TINY, RATIO), (0, None, RATIO)],
)
def test_both_ends_of_the_excess_are_0(tmp_path, sign, low, high, error):
    """The nodes 2 and 3 are relu(x₁) and relu(±x₁ + x₀)."""
    layers = [([[0, 1], [1, sign]], [0, 0]), ([[-1, 1]], [0])]
    case = [constraint(y=[1], x=[0, int(sign < 0)], strict=True)]
    entries = [{"steps": [CASE, ["trade", 3, 2, str(sign)], CLOSE]}]
    queries = [query([low, -1], [high, 1], case)]
    verdict(write(tmp_path, network(layers), entries, queries=queries), error)


@pytest.mark.parametrize("k", [3, -3])
@pytest.mark.parametrize(
    ("low", "slack", "facts", "error"),
    [
        (0, 0, [], None),
        (0, -TINY, [], OPEN),
        (-TINY, 0, [], RATIO),
        (0, 0, [["unit", 1, "0", "9", "0", "9"]], RATIO),
        (0, 0, [["fix", 1, 1]], None),
    ],
)
def test_the_gaps_are_compared_once_settled(tmp_path, k, low, slack, facts, error):
    """With u = relu(x) as the node 1, the nodes 2 and 3 are relu(x − 1) and relu(±(u − 1))."""
    layers = [([[1], [1]], [0, -1]), ([[0, 1], [k, 0]], [0, -k]), ([[-3, 1]], [0])]
    case = [constraint(slack + min(k, 0), y=[1], x=[-min(k, 0)], strict=True)]
    entries = [{"steps": [*facts, CASE, ["trade", 3, 2, str(k // 3)], CLOSE]}]
    verdict(write(tmp_path, network(layers), entries, queries=[query([low], [2], case)]), error)


# a = max(x₀, x₁) and b = max(x₀, x₁ + 1). The rewrites make them the nodes 4 and 5.
POOLS = [([[-1, 1], [-1, 1]], [0, 1]), ([[1, 0], [0, 1]], [0, 0])]
TILTS, LOOSE = ["0", 4, "1", 5, "1"], "not impossible by the relative ranges"


def lifts(factor="1"):
    rows = [[row, [["lift", 2 + row, ["0", 0, "1"], factor, [], []]]] for row in (0, 1)]
    return [(1, rows)]


def pools(folder, case, steps, lower=(0, 3), upper=(1, 9), factor="1", tilts=TILTS):
    options = {"queries": [query(lower, upper, case)], "rewrites": lifts(factor)}
    header = {} if tilts is None else {"tilts": tilts}
    return write(folder, network(POOLS), [{"steps": steps}], **options, **header)


def lead(constant, sign=1, strict=False):
    """On b − a, which is 1 where x₁ ≥ x₀."""
    return [constraint(constant, y=[-sign, sign], strict=strict)]


RELATIVE = [CASE, ["relative", 4, 1]]


@pytest.mark.parametrize("upper", [9, 10**40, None])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("room", "strict", "error"),
    [
        (ONE, False, None),
        (TINY, False, None),
        (ZERO, True, None),
        (ZERO, False, LOOSE),
        (-TINY, True, LOOSE),
    ],
)
def test_the_relative_bound_is_exact(tmp_path, upper, sign, room, strict, error):
    verdict(pools(tmp_path, lead(room - sign, sign, strict), RELATIVE, upper=(1, upper)), error)


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([CASE, ["relative", 5, 1]], None),
        ([CASE, CLOSE], OPEN),
        ([CASE, ["relative", 4, 0]], LOOSE),
        ([*RELATIVE, CLOSE], "left over"),
        (RELATIVE[1:], "is not one of the steps"),
        ([CASE, ["relative", 2, 1]], "the node 2 has no tilt"),
        ([CASE, ["relative", 1, 1]], "1 is no node"),
        ([CASE, ["relative", 6, 1]], "the node 6"),
        ([CASE, ["relative", -1, 1]], "the node -1"),
        ([CASE, ["relative", 4, 2]], "the side 2"),
        ([CASE, ["relative", 4, -1]], "the side -1"),
        ([CASE, ["relative", 4, True]], "the side True"),
        ([CASE, ["relative", 4]], "takes 2 arguments"),
        (
            [
                CASE,
                ["unit", 4, "0", "9", "0", "9"],
                ["sum", [["case", 0, "1"], ["A", 4, str(TINY)]]],
                RELATIVE[1],
            ],
            "the goal has a δ",
        ),
        # Facts play no part.
        ([CASE, ["fix", 4, 1], ["fix", 5, 1], ["relative", 4, 0]], LOOSE),
        ([CASE, ["fix", 4, 1], ["unit", 5, "0", "10", "0", "10"], RELATIVE[1]], None),
    ],
)
def test_relative(tmp_path, steps, error):
    verdict(pools(tmp_path, lead("-1/2"), steps), error)


@pytest.mark.parametrize(
    ("factor", "tilts", "error"),
    [
        ("1", ["0", 4, "-3", 5, "-3"], None),
        ("1", ["0", 4, str(TINY**9), 5, str(TINY**9)], None),
        ("1", ["0", 2, "7", 4, "1", 5, "1"], None),
        ("5/3", TILTS, None),
        ("1", ["0", 4, "1", 5, str(1 + TINY)], LOOSE),
        ("1", ["0", 4, "1", 5, "-1"], LOOSE),
        ("1", ["0", 4, "1"], LOOSE),
        ("1", ["0", 5, "1"], "has no tilt"),
        ("1", ["0"], "has no tilt"),
        ("1", None, "has no tilt"),
        ("1", [str(TINY), 4, "1", 5, "1"], "nodes alone"),
        ("1", ["0", 0, "1", 4, "1", 5, "1"], "nodes alone"),
        ("1", ["0", 5, "1", 4, "1"], "must rise"),
        ("1", ["0", 4, "1", 4, "1"], "must rise"),
        ("1", ["0", 4, "1", 5, "0"], "must not be 0"),
        ("1", ["0", 4, "1", 6, "1"], "the variable 6"),
        ("1", ["0", 4, "inf"], "tilts"),
        ("1", ["0", 4], "a constant and then pairs"),
        ("1", {}, "must be a list"),
    ],
)
def test_tilts(tmp_path, factor, tilts, error):
    verdict(pools(tmp_path, lead(-1, strict=True), RELATIVE, factor=factor, tilts=tilts), error)


@pytest.mark.parametrize(("low", "error"), [(1, None), (1 - TINY, LOOSE)])
def test_relative_ranges_follow_the_box(tmp_path, low, error):
    """A reference that served one query, or one half of a box, is bounded anew on the next."""
    case, halves = lead(-1, strict=True), [["split", 0, "1/2"], *RELATIVE, *RELATIVE]
    options = {"queries": [query([0, 3], [1, 9], case), query([0, low], [1, 9], case)]}
    entries = [{"steps": RELATIVE}, {"steps": halves}]
    folder = write(tmp_path, network(POOLS), entries, rewrites=lifts(), tilts=TILTS, **options)
    verdict(folder, error)


@pytest.mark.parametrize(("tilted", "error"), [(1, "nodes alone"), (2, None)])
def test_a_rounding_error_has_no_tilt(tmp_path, tilted, error):
    layers = [([[3]], [0]), ([[1]], [0])]
    options = {"queries": [query([-1], [1], [constraint(1, y=[1])])], "hull": [["-1"], ["1"]]}
    entries, tilts = [{"steps": [CASE, ["relative", tilted, 0]]}], ["0", tilted, "1"]
    verdict(write(tmp_path, network(layers), entries, float32=True, tilts=tilts, **options), error)


def test_tilts_are_read_beside_a_witness(tmp_path):
    options = {"queries": [query([-1], [1], [constraint(y=[1])])], "tilts": ["0", 0, "1"]}
    verdict(write(tmp_path, network(ABSOLUTE), [{"witness": ["0"]}], **options), "nodes alone")


def regions(graph, outputs, box):
    hull = Box(graph.lower[: graph.inputs], graph.upper[: graph.inputs])
    shared = Shared(Passes(Flat(graph, hull, outputs)), [], LeafTables(graph))
    return Region(graph, box, []), FastRegion(shared, box)


def node(graph, a, b):
    return graph.maximum(a, b, b.plus(a, -ONE))


def values_in(random, graph, box):
    """Of all variables, at a point of the box. The last variable before the nodes is an error."""
    values = []
    for low, high in zip(*box[:2], strict=True):
        low = low if is_finite(low) else high - 1000
        values.append(low + (high - low) * Q(random.choice([0, 7, random.randint(0, 7)]), 7))
    values.append(Q(random.randint(-1, 1), 8))
    for a, b, _ in graph.nodes[len(values) :]:
        values.append(max(a.at(values), b.at(values)))
    return values


def drawn_graph():
    graph = Graph(Box([Q(-4), -INF], [Q(4), Q(4)]))
    graph.add(None, -Q(1, 8), Q(1, 8))
    return graph


def drawn_box(random):
    lower = [Q(random.randint(-9, 3), 3) for _ in range(2)]
    upper = [x + random.choice([ZERO, TINY, ONE, Q(3)]) for x in lower]
    return Box([lower[0], -INF if random.random() < 0.1 else lower[1]], upper)


@pytest.mark.parametrize("seed", range(24))
def test_the_floats_enclose_the_relative_ranges_and_those_hold_the_values(seed):
    random, graph = Random(seed), drawn_graph()
    scales = [ONE] * 6 + [Q(1, 3), EXTREMES[seed % len(EXTREMES)]]

    def number():
        return random.choice([-3, -2, -1, 1, 2, 3]) * random.choice(scales)

    def form():
        chosen = random.choices(range(len(graph.nodes)), k=random.randint(0, 3))
        return combine(number(), [(number(), variable(v)) for v in chosen])

    for _ in range(10):
        a = form()
        node(graph, a, a if random.random() < 0.25 else form())
    nodes = range(3, len(graph.nodes))
    graph.tilts = from_terms(ZERO, {z: number() for z in random.sample(nodes, 6)})
    outputs = [variable(z) for z in nodes if seed % 4 or random.random() < 0.5]
    for box in [drawn_box(random) for _ in range(3)]:
        plain, fast = regions(graph, outputs, box)
        points = [values_in(random, graph, box) for _ in range(4)]
        for z, t in random.sample(list(graph.tilts.terms()), 2):
            reference = random.choice(graph.node(z)[:2]).times(1 / t)
            own = [variable(y).plus(reference, -s) for y, s in graph.tilts.terms()]
            for f in [g.times(sign) for g in (*own, form()) for sign in (ONE, -ONE)]:
                floor = relative_floor(plain.ranges, f, reference)
                assert all(floor <= f.at(values) for values in points)
                with suppress(Unfit):
                    assert fast.shared.leaves.relative.floor(fast.ranges, f, reference) <= floor
                if is_finite(floor):
                    for room, strict in ((ZERO, True), (ZERO, False), (TINY, False), (-TINY, True)):
                        goal = Constraint(f.shifted(room - floor), strict)
                        closes = room > 0 or (strict and not room)
                        assert fast.is_relatively_impossible(goal, reference) == closes


@pytest.mark.parametrize(("room", "closes"), [(Q(1, 10**9), True), (ZERO, False)])
def test_the_floats_close_a_goal_that_has_room(room, closes):
    graph, x, y = drawn_graph(), variable(0), variable(1)
    a, b = node(graph, x, y), node(graph, x, y.shifted(ONE))
    graph.tilts = from_terms(ZERO, {a: ONE, b: ONE})
    f = from_terms(room - 1, {a: -ONE, b: ONE})
    _, fast = regions(graph, [f], Box([Q(-1, 3), ONE], [ZERO, Q(4)]))
    assert (fast.shared.leaves.relative.floor(fast.ranges, f, y) > 0) == closes


@pytest.mark.parametrize("seed", range(24))
def test_long_sums_settle_alike(seed):
    """Most terms settle to 0, some through other nodes. A fact or a listed node may stop that."""
    random, graph = Random(seed), drawn_graph()
    scales = [ONE] * 6 + [Q(1, 3), EXTREMES[seed % len(EXTREMES)]]

    def number():
        return random.choice([-2, -1, 1, 2]) * random.choice(scales)

    def total(variables, count):
        terms = {v: number() for v in random.sample(variables, count)}
        return from_terms(random.choice([ZERO, ZERO, ZERO, number()]), terms)

    def ramp():
        weight = random.choice([ONE, -ONE])
        return variable(random.choice([0, 0, 0, 1, 2]), weight, Q(random.randint(-18, 3), 3))

    made = list({node(graph, NOTHING, ramp()) for _ in range(3 * MANY_TERMS)})
    ramps, long = made[:], []
    for _ in range(3):
        for _ in range(6):
            side = total(made, random.randint(1, 2))
            others = [side, NOTHING, side.shifted(-ONE), ramp(), NOTHING.shifted(scales[-1])]
            made.append(node(graph, *random.sample([side, random.choice(others)], 2)))
        for variables in (ramps, sorted(set(made))):
            side = total(variables, MANY_TERMS + 3)
            long.append(node(graph, side, random.choice([side, side, side.shifted(-ONE)])))
        made += long[-2:]
    outputs = [variable(z) for z in long[-1 - seed % 3 * 2 :]]
    for box in [drawn_box(random) for _ in range(3)]:
        both, values = regions(graph, outputs, box), values_in(random, graph, box)
        for count in (0, 2, 6, 0):
            chosen = random.sample(sorted(set(made)), 3 * count)
            units = dict.fromkeys(chosen[:count], Unit((-INF, INF), (-INF, INF)))
            # A trade may tell any form in older variables. This one is true at the point.
            told = {z: total(range(z), min(z, MANY_TERMS + 1)) for z in chosen[count : 2 * count]}
            fixed = {z: g.shifted(values[z] - g.at(values)) for z, g in told.items()}
            facts = {"units": units, "fixed": fixed, "left": sorted(chosen[2 * count :])}
            for f in map(variable, long):
                plain, fast = (region.but(**facts).settled(f) for region in both)
                assert plain == fast
                assert plain.at(values) == f.at(values)
