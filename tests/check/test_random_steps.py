"""No step that the checker accepts loses a point that meets the case, whatever the step.

The case is made to hold, with nothing to spare, at one point. Steps are then drawn at random.
"""

from contextlib import suppress
from fractions import Fraction
from random import Random

import pytest

from relucert_check import CheckError, steps
from relucert_check.engine import Flat
from relucert_check.exact import INF, ONE, ZERO, Q
from relucert_check.fast.graph import FastGraph
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import FastRegion, Shared
from relucert_check.forms import Box, Constraint, combine, variable
from relucert_check.graph import Graph
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from relucert_check.region import Region, delta
from support.certificates import network, write
from support.plane_oracle import random_layers

pytestmark = pytest.mark.usefixtures("eager")
TINY = Q(1, 10**30)


def rewrite(random, size, nested=True):
    z, v = random.randrange(2, size), random.randrange(size)
    form = [str(random.randint(-9, 2)), v, random.choice(["1", "-1", "1/2"])][
        : random.choice((1, 3))
    ]
    inner = [
        [rewrite(random, size, False)] if nested and random.random() < 0.2 else [] for _ in "ab"
    ]
    lift = ["lift", z, form, random.choice(["1", "3/2"]), *inner]
    return random.choice(
        [lift, lift, ["raise", z, random.randrange(2), form], ["name", [v]], ["open", z]]
    )


def spelled(form):
    terms = zip(form.variables, map(str, form.weights), strict=True)
    return [str(form.constant), *(part for term in terms for part in term)]


def flattened(random, net, hull):
    """With as many random rewrites as are accepted. Both builders make the same graph."""
    rewrites, kept = {}, []
    for _ in range(12):
        layer, row = random.choice([(1, 0), (1, 1), (1, 2), (2, 0)])
        rows = rewrites.get(layer, {})
        step = rewrite(random, 9)
        if kept and random.random() < 0.4:
            step = ["recall", random.choice(kept), random.choice(["1", "-1", "2/3"])]
        more = [*rows.get(row, []), step, *[["keep"]] * (random.random() < 0.4)]
        trial = {**rewrites, layer: dict(sorted({**rows, row: more}.items()))}
        with suppress(CheckError):
            (graph := Graph(hull)).flatten(net, trial)
            rewrites, kept = trial, list(map(spelled, graph.kept))
    plain, fast = Graph(hull), FastGraph(hull)
    outputs = fast.flatten(net, rewrites)
    assert outputs == plain.flatten(net, rewrites)
    assert ([*fast.nodes], fast.lower, fast.upper) == (plain.nodes, plain.lower, plain.upper)
    return Flat(plain, hull, outputs)


def values_at(graph, point):
    values = dict(enumerate(point))
    for z, (a, b, gap) in enumerate(graph.nodes[2:], 2):
        values[z] = max(a.at(values), b.at(values))
        assert gap.at(values) == b.at(values) - a.at(values)
        assert graph.lower[z] <= values[z] <= graph.upper[z]
    return values


def keeps(task, values):
    region, values = task.region, dict(values)
    for z, node in enumerate(region.graph.nodes[2:], 2):
        values[delta(z)] = side = region.taken.get(z, int(node.gap.at(values) > 0))
        if node[side].at(values) != values[z]:
            return False
    if not region.box.holds([values[0], values[1]]):
        return False
    for z, side in region.fixed.items():
        assert side.at(values) == values[z]
    for z, (gap, _) in region.units.items():
        assert gap[0] <= region.graph.node(z).gap.at(values) <= gap[1]
    for v in range(len(region.graph.nodes)):
        assert region.end(v, False) <= values[v] <= region.end(v, True)
    return isinstance(task, steps.Cases) or task.goal.holds(values)


def step_for(random, task, values):
    graph = task.region.graph
    z, j = random.randrange(2, len(graph.nodes)), random.randrange(2)

    def near(x):
        return str(x + random.choice((0, 0, TINY, -TINY, 1, -1)))

    ends = [*task.region.known_gap(z), task.region.end(z, False), task.region.end(z, True)]
    facts = [["fix", z, j], ["unit", z, *map(near, ends)]]
    if isinstance(task, steps.Cases):
        count = sum(not graph.node(y).is_sum for y in graph.reached([task.region.cases[0][0].form]))
        slopes = random.choice([None, random.randbytes(count).hex()])
        relaxations = [["relax", "1", listed] for listed in ([], [[0, ["1"], slopes]])]
        split = ["split", j, near(values[j])]
        return random.choice([*facts, *relaxations, split, split, ["interval"], ["case", 0]])
    y = random.choice([v for v in task.goal.form.variables if v >= 2] or [z])
    rows = [["case", 0, "1"], *([random.choice("abAB"), v, near(ONE)] for v in (y, z)[: j + 1])]
    listed = [i for i in range(len(graph.leaves(y))) if random.random() < 0.6]
    moves = [["pick", y, random.randrange(3)], ["each", y, listed], ["branch", y], ["settle"]]
    moves.append(["settle", [y]])
    return random.choice([*facts, *moves, ["sum", rows], ["leaf", rows], ["close"]])


@pytest.mark.parametrize("seed", range(30))
def test_the_point_survives(tmp_path, seed):
    random = Random(seed)
    layers = random_layers(random, [4, 3, 1], integers=seed % 3 > 0)
    layers[0][0][0][0], layers[0][1][0] = Fraction(1), Fraction(0)
    net = read_network(Folder(write(tmp_path, network(layers), [])))
    hull = Box([Q(-3)] * 2, [Q(3) if seed % 5 else INF] * 2)
    flat, accepted = flattened(random, net, hull), 0
    for attempt in range(12):
        point = [Q(random.randint(-6, 6), 3) for _ in range(2)]
        values, (y,) = values_at(flat.graph, point), net.replay(point)
        assert flat.outputs[0].at(values) == y
        reach = [[random.choice((ZERO, TINY, Q(1, 3), ONE)) for _ in point] for _ in range(2)]
        lower, upper = (
            [x + s * r for x, r in zip(point, rs, strict=True)]
            for s, rs in zip((-1, 1), reach, strict=True)
        )
        box = Box(lower, upper, *(frozenset(j for j in (0, 1) if rs[j]) for rs in reach))
        sign, strict = random.choice((ONE, -ONE)), random.random() < 0.5
        tight = combine(-sign * y - TINY * strict, [(sign, variable(2))])
        cases = flat.cases([[Constraint(tight, strict)]])
        fast = FastRegion(Shared(Passes(flat), cases, LeafTables(flat.graph)), box)
        task = steps.Cases(fast if attempt % 2 else Region(flat.graph, box, cases), frozenset([0]))
        for _ in range(25):
            step = step_for(random, task, values)
            with suppress(CheckError):
                left = [each for each in steps._apply(task, step) if keeps(each, values)]
                assert left, step
                task, accepted = random.choice(left), accepted + 1
    assert accepted > 50
