"""Scores that are compared two by two, and the step `expand`."""

import json
import random

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from relucert import Box, Network
from relucert.model.form import Form
from relucert.model.work import OutOfWorkError
from relucert.presolve import flatten
from relucert.prover.polarity import Polarity
from support.boxes import prover_for

pytestmark = pytest.mark.usefixtures("no_pages")
INPUTS, SCORES = 12, 6


def duels(chance, scale=1):
    """Sums of ReLUs of the differences of scores, under more ReLUs. Few weights are doubles."""
    first = [[mpq(chance.randint(1, 40), 7) for _ in range(INPUTS)] for _ in range(SCORES)]
    unit = np.eye(SCORES, dtype=int)
    pairs = [scale * (unit[a] - unit[b]).astype(object) for a in range(SCORES) for b in range(a)]
    sums = [[mpq(-chance.randint(1, 9), 3) for _ in pairs] for _ in range(3)]
    shifts = [scale * mpq(chance.randint(-9, 9), 11) for _ in pairs]
    heights = [scale * chance.choice([1, 30, 1000]) for _ in sums]
    return [(first, [1000] * SCORES), (pairs, shifts), (sums, heights), ([[1, -2, 3]], [0])]


def expanded_floor(layers, box):
    """By the rule, on the layers themselves."""
    first, second, third, last = ((np.array(w, object), np.array(b, object)) for w, b in layers)
    ends = np.array([box.lower, box.upper], object)
    for weights, bias in ((second[0] @ first[0], second[0] @ first[1] + second[1]), third, last):
        products = weights * ends[:, None]
        floor = products.min(axis=0).sum(axis=1) + bias
        ends = np.maximum([floor, products.max(axis=0).sum(axis=1) + bias], mpq(0))
    return floor[0]


def closer(layers, box):
    prover = prover_for(Network.from_dense(layers), [box, Box.ball(box.centre, mpq(3))])
    (ranges,) = prover.ranges([box], "queries")
    return ranges, lambda c: prover.expansion.close(ranges, prover.graph.outputs[0] + Form(c))


@pytest.mark.parametrize("scale", [1, mpq(1, 10**30), 10**30, mpq(1, 10**200), 10**200])
def test_the_bound_is_just_below_the_rules(scale):
    closed = 0
    for seed in range(12):
        chance = random.Random(seed)
        box = Box.ball([mpq(chance.randint(-3, 3), 9) for _ in range(INPUTS)], mpq(1, 13))
        layers = duels(chance, scale)
        floor, (_, close) = expanded_floor(layers, box), closer(layers, box)
        assert close(-floor) is None
        closed += close(-floor + scale * mpq(1, 10**4)) is not None
    assert closed == 12 or not 1e-100 < scale < 1e100


def test_a_term_that_is_huge_on_the_whole_hull_has_not_fallen():
    """Its float end on the hull is cut off, far from the exact one. The last ReLU is live."""
    huge, far, unit = mpq(10) ** 137, 10**4, np.eye(SCORES + 1, dtype=int)
    chance, box = random.Random(0), Box.ball([mpq(far), *[mpq(0)] * (INPUTS - 1)], mpq(1, 2))
    scores = [[0, *(chance.randint(1, 40) for _ in range(INPUTS - 1))] for _ in range(SCORES)]
    pairs = [unit[a] - unit[b] for a in range(SCORES) for b in range(SCORES) if a != b]
    layers = [
        ([*scores, [huge] + [1] * (INPUTS - 1)], [1000] * SCORES + [0]),
        ([*pairs, unit[-1]], [0] * (len(pairs) + 1)),
        ([[-1] * len(pairs) + [-1 / huge]], [far + 1]),
        ([[-1]], [mpq(1, 2)]),
    ]
    assert Network.from_dense(layers).evaluate(box.centre) == (mpq(-1, 2),)
    assert closer(layers, box)[1](mpq(0)) is None


def test_work_that_runs_out_is_taken_up_again():
    box = Box.ball([mpq(0)] * INPUTS, mpq(1, 13))
    layers = duels(random.Random(1))
    (ranges, close), floor = closer(layers, box), expanded_floor(layers, box)
    with pytest.raises(OutOfWorkError), ranges.work.at_most(0.2):
        close(1 - floor)
    assert close(-floor) is None
    assert close(1 - floor)[1] == ("expand",)


def test_cells_of_many_prototypes_need_no_slice_and_no_row_by_itself(tmp_path, monkeypatch):
    data = relucert.load_data("digits").subset(range(80))
    in_arrays, served = flatten._Flattener._in_arrays, []

    def counted(*given):
        served.append(len(found := in_arrays(*given)))
        return found

    monkeypatch.setattr(flatten._Flattener, "_in_arrays", counted)
    voronoi = construction("condensed_voronoi")
    run = relucert.certify(data, construction=voronoi, jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    lines = map(json.loads, (tmp_path / "proof.jsonl").read_text().splitlines())
    names = {step[0] for line in lines for step in line.get("steps", [])}
    assert {"case", "expand"} <= names <= {"case", "expand", "interval", "close"}
    assert max(served) > 1000


def test_a_needle_is_suspected_beside_more_terms_than_are_looked_at(monkeypatch):
    monkeypatch.setattr("relucert.prover.polarity._MOST_WAITING_TERMS", 100)
    data, twin = (
        relucert.load_data("digits").subset(range(80)),
        construction("condensed_voronoi+needle"),
    )
    radius = twin.radius_limit(data) * mpq(99, 100)
    index, _ = twin.witness(data, radius)
    box, label = Box.ball(data.point(index), radius), int(data.targets[index])
    prover = prover_for(twin.build(data, radius), [box, data.hull(radius)])
    (ranges,), outputs = prover.ranges([box], "queries"), prover.graph.outputs
    goal = outputs[label] - outputs[(label + 1) % len(outputs)]
    assert Polarity(ranges, prover, None, strict=False).early_pits(goal)


def test_a_needle_beside_such_cells_is_found(tmp_path):
    twin = construction("condensed_voronoi+needle")
    run = relucert.certify("wine", construction=twin, jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "refuted"
