"""The fast path of the step `tables` with no list, against the plain rule."""

from random import Random

import numpy as np
import pytest

from relucert_check import CheckError, check
from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, Q, is_finite
from relucert_check.fast import builder, packed
from relucert_check.fast.long_sums import LongSums
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import FastRegion, Shared
from relucert_check.fast.shares import shares_of
from relucert_check.fast.tables import Unfit
from relucert_check.forms import NOTHING, Box, Constraint, combine, from_terms, variable
from relucert_check.graph import Graph
from relucert_check.region import Ranges
from relucert_check.tables import UNLISTED, _own_tables, tabled_floor
from support.certificates import constraint, network, query, write

pytestmark = pytest.mark.usefixtures("eager")
TINY = Q(1, 10**90)


def packed_copy(graph, hull, is_long):
    """Nodes of any shape, as the builder would store them."""
    part, records, places = packed.Packed(hull, 1, is_long), [], {NOTHING: builder.NOTHING}

    def place(form):
        if form not in places:
            places[form] = len(part.pool) + len(records)
            numbers = packed._integers([form.constant, *form.weights], part.words)
            records.extend(packed._record(form, numbers))
        return places[form]

    rows = [
        [*(map(place, node) if node else (0, 0, 0)), *packed._integers(ends, part.words), 0]
        for node, *ends in zip(graph.nodes, graph.lower, graph.upper, strict=True)
    ]
    part.nodes, part.pool = np.array(rows), np.append(part.pool, records)
    part.pool[[builder.TOP, builder.COUNT]] = len(part.pool), len(rows)
    part.depth, part.done = 0, part.sources
    part.fill(copy := Graph(hull))
    return copy


class Drawn:
    """Keys on clipped inputs, their bends, and sums of both. Kinks lie near a key's values."""

    def __init__(self, random, hair, far):
        self.random, self.hair = random, hair
        self.hull = Box([Q(-2)] * 2, [Q(2), far])
        self.graph = Graph(self.hull)
        ramps = [variable(j, Q(sign), Q(c, 2)) for j in (0, 1) for sign, c in ((1, 0), (-1, 1))]
        clipped = [0, *(self.node(NOTHING, ramp) for ramp in ramps)]
        sides = [self.mix(clipped, 3).plus(self.mix(clipped, 1), hair) for _ in range(3)]
        keys = [0, *(self.node(side, random.choice((side, side, NOTHING))) for side in sides)]
        self.terms = [*keys, *clipped]
        for _ in range(24):
            self.terms.append(self.bend(random.choice([*keys * 4, *self.terms[-3:]])))
        self.sums = [self.node(side := self.mix(self.terms, 14), side) for _ in range(3)]

    def node(self, a, b):
        return self.graph.maximum(a, b, b.plus(a, -ONE))

    def mix(self, variables, count):
        chosen, weights = self.random.choices(variables, k=count), (-3, -1, 1, 2, Q(1, 3))
        terms = {v: Q(self.random.choice(weights)) for v in chosen}
        return from_terms(Q(self.random.randint(-4, 4), 2), terms)

    def box(self):
        low = [Q(self.random.randint(-4, 2), 2) for _ in "xy"]
        widths = self.random.choices((ZERO, ZERO, Q(1, 2), Q(1, 7), ONE, self.hair), k=2)
        return Box(low, [x + width for x, width in zip(low, widths, strict=True)])

    def bend(self, v):
        random, ranges = self.random, Ranges(self.graph, self.box())
        kink = random.choice((ranges.lower, ranges.upper))[v] + random.randint(-1, 1) * self.hair
        a = random.choice((NOTHING, NOTHING, self.mix([v], 1)))
        slope = Q(random.choice((1, -1, 1, -1, 3, Q(-2, 5), 0)))
        gap = from_terms(-slope * kink if slope else Q(random.choice((-1, 1))), {v: slope})
        return self.node(*random.sample([a, a.plus(gap)], 2))

    def goal(self):
        random = self.random
        rest = self.mix(self.terms, random.choice((0, 0, 2, 9)))
        return rest.plus(self.mix(self.sums, random.randrange(3)))


def floor_by_parts(ranges, f):
    nodes = ranges.graph.nodes
    sums = {z: w for z, w in f.terms() if nodes[z] and nodes[z].is_sum}
    tables = _own_tables(ranges, [f.without(sums), *(nodes[z].a for z in sums)])
    parts = [f.without(sums), *(variable(z, w) for z, w in sums.items())]
    return sum((tabled_floor(ranges, part, tables) for part in parts), f.constant)


@pytest.mark.parametrize("seed", range(24))
def test_each_share_has_its_exact_minimum(seed, monkeypatch):
    if seed % 5 == 0:
        monkeypatch.setattr("relucert_check.fast.integers.MAX_BITS", 2)
        monkeypatch.setattr("relucert_check.fast.shares.HELD_TERMS", 20)
    hair = [Q(1, 8), Q(1, 2**95), Q(1, 3**70)][seed % 3]
    drawn = Drawn(Random(seed), hair, INF if seed % 4 == 0 else Q(2))
    graph = packed_copy(drawn.graph, drawn.hull, seed % 6 > 0)
    flat = Flat(graph, drawn.hull, [*map(variable, drawn.sums[:2])])
    shared = Shared(Passes(flat), [], {})
    shared.shares = shares = shares_of(flat)
    boxes = [drawn.box() for _ in range(8)] + [drawn.hull]
    shares.prepare([box for box in boxes[:6] if seed % 2 == 0 or box.lower == box.upper])
    for box in boxes:
        ranges, region = Ranges(drawn.graph, box), FastRegion(shared, box)
        for f in [drawn.goal() for _ in range(3)]:
            floor = tabled_floor(ranges, f, UNLISTED)
            try:
                assert shares.floor(box, f) == floor_by_parts(ranges, f) <= floor
            except Unfit:
                assert box.upper[1] is INF
            tight = f.shifted(-floor if is_finite(floor) else Q(10) ** 20)
            for room, strict in ((ZERO, True), (ZERO, False), (-TINY, True)):
                closed = region.is_impossible_by_tables(
                    Constraint(tight.shifted(room), strict), UNLISTED
                )
                assert closed == (is_finite(floor) and strict and not room)


@pytest.mark.parametrize("bits", [0, 23, 24, 47, 48, 95, 600])
def test_long_sums_are_exact_or_left_out(bits):
    """The ends of the terms lie on both sides of what the limbs allow, and of 2⁵³."""
    random, told = Random(bits), set()
    hull = Box([-INF] * 3, [INF] * 3)
    graph = Graph(hull)
    terms = [*map(variable, range(3)), *(graph.relu(variable(j, ONE, Q(1, 3))) for j in range(3))]
    terms.append(graph.relu(variable(0, ONE, Q(1, 3**50))))

    def weight():
        return Q(random.choice((1, -1)) * (2**bits - random.randrange(2)) or 1, 7)

    sides = [combine(weight(), [(weight(), f) for f in random.sample(terms, 4)]) for _ in range(6)]
    sums = [graph.maximum(side, side, NOTHING) for side in sides]
    passes = Passes(Flat(packed_copy(graph, hull, True), hull, [*map(variable, sums)]))
    long_sums = LongSums(passes.program, range(len(graph.nodes)))
    for size in (4, 2**30, 2**33, 2**35, 2**38, 2**41, 2**54):
        low = [Q(random.randint(-size, size), random.choice((1, 2))) for _ in range(3)]
        for box in (Box(low, low), Box(low, [x + size for x in low]), Box(low, [*low[:2], INF])):
            (fast,), plain = passes.run([box]), Ranges(graph, box)
            long_sums.tell(fast)
            assert fast.known == {z: (plain.lower[z], plain.upper[z]) for z in fast.known}
            told.add(bool(fast.known))
    assert told == {False, bits < 600}


@pytest.mark.parametrize("room", [ZERO, -TINY])
@pytest.mark.parametrize("scale", [1, 2**95])
def test_a_run_needs_neither_the_plain_rule_nor_all_ranges(tmp_path, monkeypatch, scale, room):
    """A tent on the key scale·relu(x₀) + relu(x₁), on more boxes than one pass takes."""
    hinges = [[scale, 1]] * 3, [-scale, -2 * scale, -3 * scale]
    net = network([([[1, 0], [0, 1]], [0, 0]), hinges, ([[1, -2, 1]], [0])])
    rewrites = [(1, [[row, [["name", []]]] for row in range(3)]), (2, [[0, [["name", []]]]])]
    queries = []
    for k in range(20):
        top = min(scale * Q(k, 10) + 1, 2 * scale)
        case = [constraint(max(top - scale, 0) + room * (k == 19), y=[-1], strict=True)]
        queries.append(query([-1, 0], [Q(k, 10), 1], case))
    closing = [["case", 0], ["tables"]]
    entries = [
        {"steps": [["split", 0, "0"], *closing * 2] if k % 7 else closing} for k in range(20)
    ]
    write(tmp_path, net, entries, queries=queries, rewrites=rewrites)
    if room:
        with pytest.raises(CheckError, match=r"entry 19: .* not impossible by the tables"):
            check(tmp_path)
    else:
        monkeypatch.setattr(FastRegion, "new_ranges", lambda _: pytest.fail("all ranges"))
        assert check(tmp_path).verdict == "proved"
