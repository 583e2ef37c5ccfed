"""The step `curves`, and `each` with picks, by the plain rules and by the fast paths."""

from contextlib import suppress
from itertools import combinations, combinations_with_replacement
from math import inf
from random import Random

import pytest

from relucert_check import CheckError
from relucert_check.curves import Curves
from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, Q
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import FastRegion, Shared
from relucert_check.fast.tables import Unfit
from relucert_check.forms import NOTHING, Box, Constraint, combine, variable
from relucert_check.graph import Graph
from relucert_check.region import Region
from support.certificates import ABSOLUTE, constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
CASE, CLOSE, TINY = ["case", 0], ["close"], Q(1, 10**30)

# relu(3 − |x₀| − |x₁|), which is from 1 to 3 on [−1, 1]². The curves are 2 to 5. The outer ReLU is
# the node 7, and its side has the sum 6.
CAP = [([[1, 0], [-1, 0], [0, 1], [0, -1]], [0] * 4), ([[-1] * 4], [3]), ([[1]], [0])]
NAMED = [(1, [[0, [["name", []]]]])]
BELOW_1 = [constraint(-1, y=[1], strict=True)]
OPEN = "not impossible along the curves"


@pytest.mark.parametrize(
    ("case", "steps", "error"),
    [
        (BELOW_1, [CASE, ["curves", [7]]], None),
        ([constraint("-0.99", y=[1])], [CASE, ["curves", [7]]], None),
        ([constraint(-1, y=[1])], [CASE, ["curves", [7]]], OPEN),
        ([constraint(-1 - TINY, y=[1], strict=True)], [CASE, ["curves", [7]]], OPEN),
        ([constraint(3, y=[-1], strict=True)], [CASE, ["curves", [7]]], None),
        ([constraint(3 - TINY, y=[-1], strict=True)], [CASE, ["curves", [7]]], OPEN),
        (BELOW_1, [CASE, ["curves", []]], OPEN),
        (BELOW_1, [CASE, ["pick", 7, 1], ["curves", []]], None),
        (BELOW_1, [CASE, ["curves", [7]], CLOSE], "left over"),
        (BELOW_1, [["curves", [7]]], "is not one of the steps"),
        (BELOW_1, [CASE, ["curves"]], "takes 1 arguments"),
        (BELOW_1, [CASE, ["curves", 7]], "must be a list"),
        *(
            ([constraint(1, y=[1])], [CASE, ["curves", listed]], error)
            for listed, error in [
                ([7, 7], "must rise"),
                ([6, 7], "6 is a sum, a curve or no node"),
                ([2, 7], "2 is a sum, a curve or no node"),
                ([0, 7], "0 is a sum, a curve or no node"),
                ([8], "the node 8"),
                ([-1], "the node -1"),
                ([True], "the node True"),
                ([[7]], "must have 3 items"),
            ]
        ),
        # A cut lasts for its step alone.
        (BELOW_1, [["split", 0, "0"], CASE, ["curves", [7]], CASE, CLOSE], "step 4"),
        # The goal c − 3δ, where δ is from 0 to 1.
        *(
            (
                [constraint(c, y=[1])],
                [
                    ["unit", 7, "-1", "3", "0", "3"],
                    CASE,
                    ["sum", [["case", 0, "1"], ["a", 7, "2"], ["A", 7, "1"]]],
                    ["curves", [7]],
                ],
                error,
            )
            for c, error in [(3, OPEN), (3 + TINY, None)]
        ),
    ],
)
def test_curves(tmp_path, case, steps, error):
    options = {"queries": [query([-1, -1], [1, 1], case)], "rewrites": NAMED}
    verdict(write(tmp_path, network(CAP), [{"steps": steps}], **options), error)


def test_facts_play_no_part(tmp_path):
    """The unit knows that relu(x₀ + x₁) − x₀ − x₁ is 0, so that the node 3 is 0 too."""
    layers = [([[1, 1], [1, 0], [0, 1]], [0, 5, 5]), ([[1, -1, -1]], [10]), ([[1]], [0])]
    options = {
        "queries": [query([0, 0], [1, 1], [constraint(1, y=[-1])])],
        "hull": [["-1", "-1"], ["1", "1"]],
    }
    for last, error in ((CLOSE, None), (["curves", []], OPEN), (["curves", [3]], OPEN)):
        steps = [["unit", 3, "0", "0", "0", "0"], CASE, last]
        verdict(write(tmp_path, network(layers), [{"steps": steps}], **options), error)


def test_a_curve_needs_a_finite_range(tmp_path):
    options = {"queries": [query([0], [None], [constraint(1, y=[1])])]}
    entries = [{"steps": [CASE, ["curves", []]]}]
    verdict(write(tmp_path, network(ABSOLUTE), entries, **options), "variable 0 is not finite")


@pytest.mark.parametrize(("folds", "error"), [(12, None), (13, "over 4,096 pieces")])
def test_the_pieces_of_a_curve_are_limited(folds, error):
    graph, tooth = Graph(box := Box([ZERO], [ONE])), variable(0)
    for _ in range(folds):
        side = tooth.times(Q(2)).shifted(-ONE)
        tooth = variable(graph.maximum(side, side.times(-ONE), side.times(Q(-2))))
    if error:
        with pytest.raises(CheckError, match=error):
            Curves(graph).least(tooth, box, None)
    else:
        assert Curves(graph).least(tooth.times(-ONE), box, None) == -1


# relu(x + 1) − relu(x), as the nodes 1 and 2.
STAIR = [([[1], [1]], [1, 0]), ([[1, -1]], [0])]


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([["each", 2, [0], [[1, 1]]], CLOSE], None),
        ([["each", 2, [], [[1, 1]]]], "leaf 0 is not listed"),
        ([["each", 2, [0], []], CLOSE], "leaf 1 is not listed"),
        ([["each", 2, [0], [[1, 0]]], CLOSE], "leaf 1 is not listed"),
        ([["each", 2, [0], [[1, 0], [1, 1]]], CLOSE], "leaf 1 is not listed"),
        ([["each", 2, [0], [[1, 1], [1, 0]]], CLOSE], None),
        ([["each", 2, [1], [[1, 0]]], ["pick", 1, 1], CLOSE], None),
        ([["each", 1, [0, 1], [[2, 0]]]], "weight is negative"),
        ([["each", 1, [0, 1], [[1, 0]]]], "the node itself"),
        ([["each", 2, [0], [[1, 2]]], CLOSE], "the leaf 2"),
        ([["each", 2, [0], [[0, 0]]], CLOSE], "no node"),
        ([["each", 2, [0], [[1]]], CLOSE], "must have 2 items"),
        ([["each", 2, [0], [1, 1]], CLOSE], "must be a list"),
        ([["each", 2, [0], None], CLOSE], "must be a list"),
        ([["each", 2, [0], [[1, 1]], []], CLOSE], "arguments"),
    ],
)
def test_each_with_picks(tmp_path, steps, error):
    queries = [query([-2], [2], [constraint(y=[1], strict=True)])]
    entries = [{"steps": [CASE, *steps]}]
    verdict(write(tmp_path, network(STAIR), entries, queries=queries), error)


class Drawn:
    """A graph with two inputs, a rounding error, curves of each input, and then any nodes."""

    def __init__(self, random, extreme):
        self.random = random
        self.scales = [ONE] * 6 + [Q(1, 3), extreme]
        self.graph = Graph(Box([Q(-4), -INF], [Q(4), Q(4)]))
        self.graph.add(None, -Q(1, 8), Q(1, 8))
        groups = [[0], [1]]
        for group in groups * 3:
            group.append(self.node(group))
        curves = groups[0] + groups[1]
        sums = [self.node(curves, share=1, terms=4) for _ in range(2)]
        self.node([], share=0.2)
        for _ in range(5):
            self.node(random.choice([curves + sums * 3, range(len(self.graph.nodes))]))

    def form(self, variables, terms=2):
        def number():
            return self.random.randint(-3, 3) * self.random.choice(self.scales)

        count = self.random.randint(terms // 3, terms) if variables else 0
        parts = [(number(), variable(self.random.choice(variables))) for _ in range(count)]
        return combine(number(), parts)

    def node(self, variables, share=0.15, terms=2):
        a = self.form(variables, terms)
        b = a if self.random.random() < share else self.form(variables, terms)
        return self.graph.maximum(a, b, b.plus(a, -ONE))

    def box(self):
        lower = [Q(self.random.randint(-9, 3), 3) for _ in range(2)]
        upper = [x + self.random.choice([ZERO, TINY, ONE, Q(3), Q(3)]) for x in lower]
        return Box([lower[0], -INF if self.random.random() < 0.1 else lower[1]], upper)


class BruteForce:
    """The specification, with each curve known by its values at points."""

    def __init__(self, graph, box):
        self.graph, self.box, ranges = graph, box, Region(graph, box, []).ranges
        self.lower, self.upper = list(ranges.lower), list(ranges.upper)

    def inputs(self, v):
        """That v depends on. None stands for anything that makes it no curve."""
        node = self.graph.nodes[v]
        if not node:
            return {v if v < 2 else None}
        return set().union(*map(self.inputs, node.a.variables + node.b.variables)) or {None}

    def is_curve(self, v):
        return self.inputs(v) in ({0}, {1})

    def at(self, point):
        values = list(point)
        for a, b, _ in self.graph.nodes[3:]:
            values.append(max(a.at(values), b.at(values)))
        return values

    def corners(self, j):
        """The values wherever the sides of a curve of j cross."""
        found = {x: self.at([x, x, ZERO]) for x in (self.box.lower[j], self.box.upper[j])}
        for z, node in enumerate(self.graph.nodes):
            if node and self.inputs(z) == {j}:
                gaps = [(x, node.gap.at(values)) for x, values in found.items()]
                for (x, g), (y, h) in combinations(gaps, 2):
                    if g * h < 0 and not any(min(x, y) < t < max(x, y) for t, _ in gaps):
                        t = (x * h - y * g) / (h - g)
                        found[t] = self.at([t, t, ZERO])
        return found.values()

    def least(self, f):
        """None if a range that it needs is infinite."""
        for z, node in reversed(list(enumerate(self.graph.nodes))):
            if node and node.is_sum and not self.is_curve(z):
                f = f.replaced(z, node.a)
        total = f.without(list(filter(self.is_curve, f.variables))).lo(self.lower, self.upper)
        for j in (0, 1):
            part = f.without([v for v in f.variables if self.inputs(v) != {j}])
            if part != NOTHING:
                if self.box.lower[j] is -INF:
                    return None
                total += min(map(part.at, self.corners(j)))
        return total + f.constant

    def items(self, random, share):
        """Some nodes that may be listed, mostly with a winner that they read, if there is one."""
        nodes = [(z, node) for z, node in enumerate(self.graph.nodes) if node]
        winners = [
            [y, side]
            for y, (a, b, gap) in nodes
            for side, (mine, other, lead) in enumerate([(a, b, gap.times(-ONE)), (b, a, gap)])
            if lead.lo(self.lower, self.upper) >= 0
            or other.hi(self.lower, self.upper) <= mine.lo(self.lower, self.upper)
        ]
        listed = []
        for z, node in nodes:
            if not (node.is_sum or self.is_curve(z)) and random.random() < share:
                read = [[z, *w] for w in winners if w[0] in self.graph.reached(node[:2])]
                fit = [item for item in read if not self.is_curve(item[1])]
                listed.append(random.choice([z, *read[:1], *fit * 3]))
        return listed

    def least_after(self, listed, f):
        for item in listed:
            z, *swap = item if isinstance(item, list) else [item]
            sides = self.graph.node(z)[:2]
            if swap:
                sides = [s.replaced(swap[0], self.graph.node(swap[0])[swap[1]]) for s in sides]
            ends = [self.least(side.times(sign)) for sign in (ONE, -ONE) for side in sides]
            if any(end is None for end in ends):
                return None
            self.lower[z] = max(self.lower[z], *ends[:2])
            self.upper[z] = min(self.upper[z], -min(ends[2:]))
        return self.least(f)


def closes(region, f, strict, listed):
    return region.curves.of(region.graph).closes(region, Constraint(f, strict), listed)


@pytest.mark.parametrize("seed", range(24))
def test_least_is_what_brute_force_finds(seed, monkeypatch):
    monkeypatch.setattr("relucert_check.fast.curves.MANY_READERS", 1 + seed % 3)
    if seed % 5 == 0:
        monkeypatch.setattr("relucert_check.fast.curves.REMEMBERED", 0)
    random = Random(seed)
    drawn = Drawn(random, [ONE, Q(2**60 + 1, 7), Q(10) ** 400, Q(10) ** -400][seed % 4])
    graph, everything = drawn.graph, range(len(drawn.graph.nodes))
    outputs = [variable(v) for v in everything if random.random() < 0.8]
    shared = Shared(Passes(Flat(graph, Box(graph.lower[:2], graph.upper[:2]), outputs)), [], {})
    for box in [drawn.box() for _ in range(4)]:
        regions = Region(graph, box, []), FastRegion(shared, box)
        for share in (0, 0.6, 1):
            brute, f = BruteForce(graph, box), drawn.form(everything, 6)
            listed = brute.items(random, share)
            least = brute.least_after(listed, f)
            for region in regions:
                if least is None:
                    with pytest.raises(CheckError, match="not finite"):
                        closes(region, f, True, listed)
                elif least is -INF:
                    assert not closes(region, f.shifted(Q(10) ** 20), True, listed)
                else:
                    tight = f.shifted(-least)
                    assert closes(region, tight, True, listed)
                    assert not closes(region, tight, False, listed)
                    assert closes(region, tight.shifted(TINY), False, listed)
                    assert not closes(region, tight.shifted(-TINY), True, listed)
            if least is not None and box.lower[1] is not -INF:
                point = [x + (y - x) * Q(random.randint(0, 4), 4) for x, y in zip(*box[:2])]  # noqa: B905
                assert least <= f.at(brute.at([*point, Q(random.randint(-1, 1), 8)]))


@pytest.mark.parametrize("seed", range(40))
def test_the_floats_stay_below(seed, monkeypatch):
    """Without winners they also come close."""
    monkeypatch.setattr("relucert_check.fast.curves.MANY_READERS", 1 + seed % 2)
    drawn = Drawn(Random(seed), Q(1, 7))
    graph, everything = drawn.graph, range(len(drawn.graph.nodes))
    flat = Flat(graph, Box(graph.lower[:2], graph.upper[:2]), list(map(variable, everything)))
    box = Box([Q(-1, 3), Q(1, 3)], [Q(5, 3), Q(2)])
    region, curves = FastRegion(Shared(Passes(flat), [], {}), box), FastRegion.curves(graph)
    items = BruteForce(graph, box).items(drawn.random, 1)
    bare = [item[0] if isinstance(item, list) else item for item in items]
    for f in [variable(v, sign) for v in everything[-3:] for sign in (ONE, -ONE)] if bare else []:
        least = BruteForce(graph, box).least_after(bare, f)
        assert least - Q(1, 10**6) < Q(curves._float_least(region, f, bare)) <= least
        with suppress(Unfit):
            found = curves._float_least(region, f, items)
            assert found == -inf or Q(found) <= BruteForce(graph, box).least_after(items, f)


@pytest.mark.parametrize("limit", [7, 2**19])
@pytest.mark.parametrize("seed", range(4))
def test_sides_that_have_the_same_terms_on_an_input(seed, limit, monkeypatch):
    """They are ±(a sum of curves) + a·x₀ + b·x₁ + c·curve, with few distinct weights."""
    monkeypatch.setattr("relucert_check.fast.curves.MANY_READERS", 2)
    monkeypatch.setattr("relucert_check.fast.curves.MAX_SLICES", limit)
    random, hull = Random(seed), Box([Q(-2)] * 2, [Q(2)] * 2)
    graph = Graph(hull)
    graph.add(None, ZERO, ZERO)  # The rounding error that BruteForce expects.
    ramps = [graph.relu(variable(j, Q(k), Q(1, 3))) for j in (0, 1) for k in (-1, 2)]
    bowl = combine(Q(1, 7), zip(map(Q, (2, 1, 3, -1)), ramps, strict=True))
    terms = [variable(graph.maximum(bowl, bowl, NOTHING)), variable(0), variable(1), ramps[0]]
    listed = []
    for k in range(12):
        weights = [random.choice((ONE, -ONE, ZERO)), *random.choices((ONE, Q(-2, 3)), k=3)]
        side = combine(Q(k, 5), zip(weights, terms, strict=True))
        listed.append(graph.maximum(NOTHING, side, side))
    shared = Shared(Passes(Flat(graph, hull, [*map(variable, listed)])), [], {})
    for low in (Q(-2), Q(-1, 2), Q(1, 3)):
        box = Box([low, -low - 1], [low + 1, -low])
        for signs in ([ONE] * 12, [-ONE] * 12):
            f = combine(ZERO, zip(signs, map(variable, listed), strict=True))
            least = BruteForce(graph, box).least_after(listed, f)
            found = FastRegion.curves.of(graph)._float_least(FastRegion(shared, box), f, listed)
            assert least - Q(1, 10**8) < Q(found) <= least


def test_a_winners_curves_are_added_to_those_of_the_side():
    """z = relu(y − x₀ + 1), where y = max(3·x₀ + x₁, −5) has the winner A."""
    graph = Graph(hull := Box([Q(-2)] * 2, [Q(2)] * 2))
    a, b = variable(0, Q(3)).plus(variable(1)), NOTHING.shifted(Q(-5))
    y = graph.maximum(a, b, b.plus(a, -ONE))
    f = graph.relu(variable(y).plus(variable(0, -ONE, ONE)))
    shared = Shared(Passes(Flat(graph, hull, [f])), [], {})
    region, listed = FastRegion(shared, Box([ZERO] * 2, [ONE] * 2)), [[y + 1, y, 0]]
    for sign, least in ((ONE, 1), (-ONE, -4)):
        found = FastRegion.curves(graph)._float_least(region, f.times(sign), listed)
        assert least - 1e-9 < found <= least


@pytest.mark.parametrize("reach", [Q(2), Q(10) ** 6, Q(10) ** 40, INF])
def test_samples_that_are_cut_from_those_of_the_hull(reach):
    """The boxes end at bends, between them, and at the hull's ends."""
    hull = Box([Q(-2), -reach], [reach, Q(2)])
    graph = Graph(hull)
    graph.add(None, ZERO, ZERO)  # The rounding error that BruteForce expects.
    ramps = [variable(j, Q(3, 7), Q(k, 7)) for j in (0, 1) for k in (-3, 0, 1)]
    curves = [variable(graph.maximum(NOTHING, ramp, ramp)) for ramp in ramps]
    side = combine(Q(1, 3), zip(map(Q, (2, -3, 1, -1, 5, -2)), curves, strict=True))
    z = graph.maximum(side, variable(0), variable(0).plus(side, -ONE))
    shared, fast = (
        Shared(Passes(Flat(graph, hull, [variable(z)])), [], {}),
        FastRegion.curves(graph),
    )
    for low, high in combinations_with_replacement([Q(k, 6) for k in (-12, -2, -1, 0, 6, 12)], 2):
        box = Box([low] * 2, [high] * 2)
        for f in (variable(z), variable(z, -ONE)):
            least = BruteForce(graph, box).least_after([z], f)
            found = fast._float_least(FastRegion(shared, box), f, [z])
            assert least - Q(1, 10**4) < Q(found) <= least


@pytest.mark.parametrize("folds", [3, 9])
def test_floats_come_close_on_a_sawtooth_that_is_cut_from_the_hull(folds):
    """Its bends add up to far more than its height."""
    hull = Box([ZERO, ZERO], [ONE, ONE])
    graph, tooth = Graph(hull), variable(0)
    for _ in range(folds):
        up = tooth.times(Q(2)).shifted(-ONE)
        tooth = variable(graph.maximum(up, up.times(-ONE), up.times(Q(-2))))
    side = tooth.plus(variable(1), Q(1, 7)).plus(variable(0), Q(1, 3))
    z = graph.maximum(NOTHING, side, side)
    shared = Shared(Passes(Flat(graph, hull, [variable(z)])), [], {})
    for low, high in [(Q(1, 3), Q(2, 3)), (Q(998, 999), ONE), (Q(5, 7), Q(5, 7) + TINY)]:
        box = Box([low, low], [high, high])
        for f in (variable(z), variable(z, -ONE)):
            found = Q(FastRegion.curves(graph)._float_least(FastRegion(shared, box), f, [z]))
            assert closes(Region(graph, box, []), f.shifted(-found), True, [z])
            assert not closes(Region(graph, box, []), f.shifted(-found - Q(1, 10**8)), True, [z])


# relu(u − relu(x₀) − relu(x₁) + 1), where u = relu(x₀ + x₁) is the node 4.
READER = [([[1, 0], [0, 1], [1, 1]], [0] * 3), ([[-1, -1, 1]], [1]), ([[1]], [0])]


@pytest.mark.parametrize("readers", [1, 16])
@pytest.mark.parametrize(
    ("lower", "upper", "item", "error"),
    [
        (0, 1, [5, 4, 1], None),
        (0, 0, [5, 4, 0], None),
        (0, 0, [5, 4, 1], None),
        (0, 1, 5, OPEN),
        (0, 1, [5, 2, 1], OPEN),
        (0, 1, [5, 4, 0], "may lose"),
        (-TINY, 1, [5, 4, 1], "may lose"),
        (0, 0, [5, 5, 0], "may lose"),
        (0, 0, [5, 4, 2], "the side 2"),
        (0, 0, [5, 4, True], "the side True"),
        (0, 0, [5, 0, 0], "no node"),
        (0, 0, [5, -1, 0], "the node -1"),
        (0, 0, [5, 2**70, 0], "is not an integer"),
        (0, 0, [2, 4, 1], "a sum, a curve or no node"),
        (0, 0, [5, 4], "must have 3 items"),
    ],
)
def test_an_item_with_a_winner(tmp_path, monkeypatch, readers, lower, upper, item, error):
    monkeypatch.setattr("relucert_check.fast.curves.MANY_READERS", readers)
    queries = [query([lower] * 2, [upper] * 2, [constraint("-0.9", y=[1])])]
    entries = [{"steps": [CASE, ["curves", [item]]]}]
    verdict(write(tmp_path, network(READER), entries, queries=queries), error)


def test_a_winner_is_not_put_into_a_sum(tmp_path):
    """The node 6 reads u through the sum 5."""
    options = {"queries": [query([0, 0], [1, 1], [constraint("-0.9", y=[1])])]}
    entries = [{"steps": [CASE, ["curves", [[6, 4, 1]]]]}]
    verdict(write(tmp_path, network(READER), entries, rewrites=NAMED, **options), OPEN)


def test_a_rounding_error_is_no_curve(tmp_path):
    """In float32, relu(3x) − 3x may be a little below 0."""
    layers = [([[3]], [0]), ([[1]], [0])]
    for slack, is_float32, error in (("0", False, None), ("0", True, OPEN), ("1e-5", True, None)):
        case = [constraint(slack, y=[1], x=[-3], strict=True)]
        options = {"queries": [query([-1], [1], case)], "hull": [["-1"], ["1"]]}
        steps = [CASE, ["pick", 1 + is_float32, 1], ["curves", []]]
        folder = write(tmp_path, network(layers), [{"steps": steps}], float32=is_float32, **options)
        verdict(folder, error)


@pytest.mark.parametrize("readers", [1, 16])
@pytest.mark.parametrize(("bound", "error"), [("2.49", None), ("2.51", OPEN)])
def test_a_winner_takes_its_nodes_weight(tmp_path, monkeypatch, readers, bound, error):
    """(x₀ + x₁ + 1)/2 − x₀ − x₁ + 3 is at least 5/2."""
    monkeypatch.setattr("relucert_check.fast.curves.MANY_READERS", readers)
    layers = [([[1, 1], [1, 0], [0, 1]], [1, 0, 0]), ([["1/2", -1, -1]], [3]), READER[2]]
    queries = [query([0, 0], [1, 1], [constraint(f"-{bound}", y=[1])])]
    entries = [{"steps": [CASE, ["curves", [[5, 2, 1]]]]}]
    verdict(write(tmp_path, network(layers), entries, queries=queries), error)
