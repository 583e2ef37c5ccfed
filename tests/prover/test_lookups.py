"""Large tables in the outputs, and the step `tables` with no list."""

import gc
import math
import random
import weakref
from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from relucert import Box, Network
from relucert.model.form import Form
from relucert.presolve import lookups
from relucert.presolve.exact_ranges import ExactRanges
from relucert.prover.box_prover import box_provers
from support.boxes import checked_steps, prover_for
from support.graphs import assert_the_checker_builds_the_same

pytestmark = pytest.mark.usefixtures("no_pages")
BASES, HINGES, HULL = 3, 12, Box.ball([mpq(0)] * 3, mpq(5))


@pytest.fixture(autouse=True)
def _small_tables_count(monkeypatch):
    monkeypatch.setattr(lookups, "LEAST_HINGES", 12)
    monkeypatch.setattr(lookups, "_LEAST_IN_A_TABLE", 4)


def random_tables(chance, nudge):
    """Two outputs. Some hinges never bend on the hull, and some are a nudge from another."""
    hinges = []
    for base, _ in product(range(BASES), range(HINGES // 2)):
        kink, sign = mpq(chance.randint(-16, 16), 3), chance.choice([1, -1])
        heights = [chance.randint(-3, 3) for _ in range(2)]
        if chance.random() < 0.6:
            steps = [(kink, 1 / nudge), (kink + nudge, -1 / nudge)]
            hinges += [(base, sign, t, [h * slope for h in heights]) for t, slope in steps]
        else:
            hinges += [(base, s * mpq(2, 7), kink + s, heights) for s in (sign, -sign)]
    rows = [[rate * (j == base) for j in range(BASES)] for base, rate, _, _ in hinges]
    shifts, weights = [-rate * t for _, rate, t, _ in hinges], [each[3] for each in hinges]
    return hinges, Network.from_dense([(rows, shifts), (np.transpose(weights), [1, mpq(2, 3)])])


def least(hinges, box, output, sign):
    """The least value of a signed output, from each input's ends and kinks."""
    total = sign * [1, mpq(2, 3)][output]
    for base, (low, high) in enumerate(zip(box.lower, box.upper, strict=True)):
        own = [(rate, t, w[output]) for j, rate, t, w in hinges if j == base]
        points = [low, high, *(t for _, t, _ in own if low < t < high)]
        total += min(sign * sum(w * max(r * (x - t), 0) for r, t, w in own) for x in points)
    return total


@pytest.mark.parametrize("nudge", [mpq(1, 5), mpq(1, 10**30)])
@pytest.mark.parametrize("seed", range(6))
def test_a_sum_has_its_exact_range(seed, nudge):
    chance = random.Random(seed)
    hinges, network = random_tables(chance, nudge)
    prover = prover_for(network, [HULL])
    near = [t + k * nudge / 2 for _, _, t, _ in hinges for k in range(-1, 4) if abs(t) < 4.5]
    sides = [[sorted(chance.choices(near, k=2)) for _ in range(BASES)] for _ in range(24)]
    # Some ranges are points.
    boxes = [Box(*zip(*((a, chance.choice([a, b])) for a, b in own), strict=True)) for own in sides]
    for box, ranges in zip(boxes, prover.ranges(boxes, "queries", puts_off=True), strict=True):
        first, second = prover.graph.outputs
        exact = least(hinges, box, 0, 1) + 2 * least(hinges, box, 1, -1)
        goal = first - second.scaled(mpq(2))
        assert prover.lookups.floor(ranges, goal, -math.inf) <= exact
        assert prover.lookups.floor(ranges, goal, exact) == exact
        assert prover.lookups.floor(ranges, -first, top := least(hinges, box, 0, -1)) == top


def test_an_unbounded_hull_has_clips():
    _, network = random_tables(random.Random(0), mpq(1, 5))
    assert prover_for(network, [Box((-math.inf,) * 3, (math.inf,) * 3)]).lookups is None


def test_many_small_tables_are_no_lookups():
    """Each class has one prototype, so an input has many hinges but a sum reads few of them."""
    rows = [[sign, 0, 0] for _ in range(20) for sign in (1, -1)]
    shifts = [sign * mpq(k, 7) for k in range(20) for sign in (1, -1)]
    network = Network.from_dense([(rows, shifts), (-np.eye(20, dtype=int).repeat(2, 1), [0] * 20)])
    assert prover_for(network, [HULL]).lookups is None


def test_routes_get_the_hinges_of_their_own_box():
    _, network = random_tables(random.Random(1), mpq(1, 5))
    prover = prover_for(network, [HULL])
    for centre in (-3, 3):
        box = Box.ball([mpq(centre)] * BASES, mpq(1, 10))
        (whole,), (early,) = prover.ranges([box], "all"), prover.ranges([box], "few", puts_off=True)
        assert (early.floats.high != whole.floats.high).any()
        (own,) = box_provers(prover, [box])
        assert (own.ranges.floats.high == whole.floats.high).all()
        assert (own.ranges.floats.low == whole.floats.low).all()


def test_a_hinge_or_a_sum_that_others_read_is_not_put_off():
    count = 16
    hinges = ([[1, 0, 0]] * count, [mpq(k, 3) - 2 for k in range(count)])
    bowl, alone = [1] * count, [0] * (count - 1) + [1]
    deep = [hinges, ([bowl, bowl], [0, -20]), (np.eye(2, dtype=int), [0, 0])]
    box = Box.ball([mpq(1)] * BASES, mpq(1, 10))
    for network in map(Network.from_dense, (deep, [hinges, ([bowl, alone], [0, 0])])):
        prover = prover_for(network, [HULL])
        (whole,), (early,) = prover.ranges([box], "all"), prover.ranges([box], "few", puts_off=True)
        assert prover.lookups
        assert early.float_end(other := prover.graph.outputs[1]) == whole.float_end(other) > 0


@pytest.mark.parametrize("others", [1, 3, 20])
def test_other_terms_stay_beside_the_tables(others):
    chance = random.Random(others)
    hinges, _ = random_tables(chance, mpq(1, 5))
    rows = [[rate * (j == base) for j in range(BASES)] for base, rate, _, _ in hinges]
    rows += [[chance.randint(1, 9) for _ in range(BASES)] for _ in range(others)]
    shifts = [-rate * t for _, rate, t, _ in hinges] + [0] * others
    weights = [each[3][0] for each in hinges] + [mpq(chance.randint(-9, 9), 99)] * others
    network = Network.from_dense([(rows, shifts), ([weights], [0])])
    assert_the_checker_builds_the_same(network, HULL)
    prover, point = prover_for(network, [HULL]), (mpq(1, 3), mpq(-2), mpq(7, 5))
    (ranges,) = prover.ranges([Box(point, point)], "queries", puts_off=True)
    (value,), (output,) = network.evaluate(point), prover.graph.outputs
    assert prover.lookups.floor(ranges, output - Form(value)) == 0


def test_keys_too_long_for_doubles_are_looked_up_exactly(tmp_path):
    chance = np.random.default_rng(0)
    # The first features are alike in many samples, and the last ones weigh most in a key.
    rows = np.hstack([chance.integers(0, 40, (12, 2)), chance.integers(0, 40, (2, 60))[[0, 1] * 6]])
    rows[:, :2] = 4 * np.column_stack([np.arange(12), np.arange(12) % 3])
    data = (rows, np.arange(12) // 2 % 3)
    steps = checked_steps(tmp_path, data, construction=construction("kolmogorov"))
    assert {step[0] for step in steps} == {"case", "tables"}
    assert all(len(step) == 1 for step in steps if step[0] == "tables")


def test_exact_ranges_do_not_keep_a_graph_alive():
    count = 40
    hinges = ([[1, 0, 0]] * count, [mpq(k, 9) - 2 for k in range(count)])
    prover = prover_for(Network.from_dense([hinges, ([[1] * count], [0])]), [HULL])
    (ranges,) = prover.ranges([HULL], "queries")
    assert ExactRanges(ranges).interval(prover.graph.outputs[0])[0] == 0
    graph = weakref.ref(prover.graph)
    del prover, ranges
    gc.collect()
    assert graph() is None


def test_a_bound_that_is_no_number_proves_nothing(monkeypatch):
    monkeypatch.setattr("relucert.prover.lookups.Lookups.floor", lambda *_: math.nan)
    hinges = ([[1]] * 16, [mpq(k, 9) - 1 for k in range(16)])
    network = Network.from_dense([hinges, ([[1] * 16], [-1])], "sign", "ab")
    run = relucert.certify(([[1]], ["b"]), network=network, radius=2, jobs=1)
    assert run.verdict == "refuted"


def test_the_checker_is_quick_with_tables_of_fine_weights(tmp_path, monkeypatch):
    """Such a network is not compiled for its own sake, and the plain rule reads every hinge."""
    data = relucert.load_data("digits").subset(range(40))
    relucert.certify(data, construction=construction("line+needle"), jobs=1, out=tmp_path)
    monkeypatch.setattr("relucert_check.fast.engine.WORTHWHILE", 10_000)
    monkeypatch.setattr("relucert_check.fast.graph.SHORT", 1)
    monkeypatch.setattr("relucert_check.fast.graph.MAX_DENOMINATOR", 2)
    monkeypatch.setattr("relucert_check.region.tabled_floor", None)
    assert '["tables"]' in (tmp_path / "proof.jsonl").read_text()
    assert relucert.check(tmp_path).verdict == "refuted"


@pytest.mark.parametrize("name", ["kolmogorov", "line", "staircase", "grid_hash"])
def test_a_needle_beside_tables_is_found(name, tmp_path):
    # With mixed classes, a table has many steps. With ten features, a projection has a name.
    rows, twin = (
        np.random.default_rng(0).permutation(160).reshape(16, 10),
        construction(f"{name}+needle"),
    )
    data = relucert.load_data((rows, np.arange(16) % 3))
    run = relucert.certify(data, construction=twin, jobs=1, out=tmp_path)
    assert [ball.verdict for ball in run.balls].count("proved") == len(data) - 1
    assert run.verdict == relucert.check(tmp_path, plain=True).verdict == "refuted"
    # The steps of `staircase` lie in hidden layers.
    assert ('["tables"]' in (tmp_path / "proof.jsonl").read_text()) == (name != "staircase")
