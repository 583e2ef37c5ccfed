"""Networks on which intervals are loose because two terms depend on one value."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from relucert import Box, Builder, DataSet, Form
from relucert.model.form import Inequality
from relucert.prover.polarity import Polarity
from relucert.prover.routes import Routes
from relucert.prover.tables import by_tables
from support.boxes import checked_steps, prover_for
from support.certificates import constraint, network, query, write


def names_of(data, name, folder):
    return Counter(s[0] for s in checked_steps(folder, data, construction=construction(name)))


def in_bands(seed, rows, features, spread):
    """Three classes that the first feature tells apart. Balls of one class overlap."""
    cells = np.random.default_rng(seed).integers(0, spread, (rows, features))
    labels = np.arange(rows) % 3
    cells[:, 0] = 9 * labels
    return DataSet.from_points(cells.tolist(), labels.tolist())


def first_digits(count):
    digits = relucert.load_data("digits")
    return DataSet.from_points(
        *([f(i) for i in range(count)] for f in (digits.point, digits.label))
    )


def without(monkeypatch, *routes):
    for route in routes:
        monkeypatch.setattr(Routes, f"_by_{route}", lambda *_: None)


@pytest.mark.parametrize("name", ["log_softmax", "log_softmax+rescale", "log_softmax+split"])
@pytest.mark.parametrize("seed", [1, 2])
def test_soft_maxima_are_bounded_from_the_best_score(name, seed, tmp_path):
    names = names_of(in_bands(seed, 12, 6, 4), name, tmp_path)
    assert names["relative"]
    assert names.keys() <= {"relative", "case", "close", "interval"}


def test_a_needle_among_soft_maxima_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(Routes, "_by_units", lambda *_: pytest.fail("it branched"))
    twin = construction("log_softmax+needle")
    run = relucert.certify(in_bands(1, 12, 6, 4), construction=twin, jobs=1, out=tmp_path)
    assert Counter(ball.verdict for ball in run.balls)["refuted"] >= 1
    assert relucert.check(tmp_path).verdict == "refuted"
    assert "relative" in (tmp_path / "proof.jsonl").read_text()


def steps_of_a_split_mass(folder):
    """A mass of at least 1 is split three times by gates that the ball leaves open."""
    net = Builder(8)
    net.layer(mass=net.inputs[0] + 2, gate=net.inputs[1:] + 1)
    mass, gates = net["mass"], net["gate"]
    for _ in range(3):
        net.layer(high=mass - gates[: len(mass)], mass=mass, gate=gates)
        net.layer(low=net["mass"] - net["high"], high=net["high"], gate=net["gate"])
        mass, gates = net.constant([net["low"], net["high"]]), net["gate"][len(mass) - 1 :]
    split = net.output(mass.sum() - "1/2", "sign", "ab")
    data = [[0] * 8, [-9] + [0] * 7], ["b", "a"]
    return Counter(step[0] for step in checked_steps(folder, data, network=split, radius=1))


def test_a_mass_that_is_split_adds_up_without_a_fork(tmp_path, monkeypatch):
    monkeypatch.setattr(Polarity, "_fork", lambda *_: pytest.fail("it forked"))
    assert steps_of_a_split_mass(tmp_path)["trade"]


def test_a_slice_has_one_unit_for_each_kink(tmp_path, monkeypatch):
    without(monkeypatch, "polarity", "frontiers", "relaxation", "halving")
    monkeypatch.setattr("relucert.prover.routes.FEW_UNITS", 0)
    names = steps_of_a_split_mass(tmp_path)
    assert names["trade"]
    assert not names["branch"]


def test_a_trade_may_change_the_weight_of_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("relucert.presolve.flatten.unmixed", lambda network: (network, ()))
    layers = [
        ([[1, -1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 1]], [0, 0, 2]),
        ([[1, 0, 0], [0, 1, 0], [0, 1, 1], [1, 0, 0], [0, 1, 1]], [0] * 5),
        ([[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], [0] * 4),
    ]
    asked = query([-1] * 4, [1] * 4, [constraint(9, y=[1, 2, -2, -1], strict=True)])
    write(tmp_path, network(layers), [], queries=[asked])
    out = tmp_path / "out"
    relucert.verify(tmp_path / "network.json", tmp_path / "property.json", jobs=1, out=out)
    assert (out / "proof.jsonl").read_text().count("trade") > 1
    assert relucert.check(out).verdict == "proved"


def test_a_frontier_leaves_the_distances_free(tmp_path, monkeypatch):
    without(monkeypatch, "polarity", "attack", "relaxation", "halving")
    monkeypatch.setattr(Routes, "_by_units", lambda *_: pytest.fail("no frontier closed it"))
    monkeypatch.setattr("relucert.prover.routes._FIRST_BUDGET", 10**6)
    data, retrieval = in_bands(0, 42, 8, 7), construction("retrieval")
    steps = checked_steps(tmp_path, data, construction=retrieval)
    assert any(step[0] == "unit" and step[2:4] == ["-inf", "inf"] for step in steps)


def test_a_minimum_of_three_from_two_layers_needs_only_intervals(tmp_path):
    assert names_of(first_digits(8), "warping", tmp_path).keys() == {"interval"}


def votes(heights, drift=0):
    """Two keys, each a sum of ReLUs of two inputs, look up a height between 0 and 1 in a table."""
    net = Builder(4)
    net.layer(part=net.inputs)
    keys = net["part"].grouped({"left": 2, "right": 2}).sum() - mpq(1, 7)
    net.layer(key=keys, other=net["part"][1])
    knots = np.arange(len(heights)) * mpq(1, 10)
    hinges = {f"bend {k}": net["key"][k] - net.constant(knots) for k in range(2)}
    net.layer(**hinges, other=net["other"])
    bends = np.diff(np.diff([heights[0], *heights, heights[-1]])) * 10
    total = sum((net[f"bend {k}"] * bends).sum() for k in range(2)) + drift * net["other"]
    return net.output(total + 2 * heights[0] + mpq(1, 100), "sign", "ab")


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_a_hidden_value_stays_within_its_entries(seed, tmp_path):
    heights = [mpq(int(k), 4) for k in np.random.default_rng(seed).integers(0, 5, 40)]
    data, options = ([[1, 0, 0, 1]], ["b"]), {"radius": 1}
    steps = checked_steps(tmp_path, data, network=votes(heights), **options)
    assert Counter(step[0] for step in steps) == {"case": 1, "tables": 1}
    heights[17] = mpq(-2)
    assert relucert.certify(data, network=votes(heights), jobs=1, **options).verdict == "refuted"


@pytest.mark.parametrize(("sign", "drift"), list(product((1, -1), (30, -30))))
def test_terms_beside_a_table_count_with_their_worse_end(sign, drift):
    network = votes([mpq(k % 3, 2) for k in range(40)], drift)
    prover = prover_for(network, [box := Box.ball([mpq(0)] * 4, mpq(1))])
    (ranges,) = prover.ranges([box], "queries")
    goal = Inequality(prover.graph.outputs[0].scaled(mpq(sign)) + Form(mpq(100)))
    bound, _ = by_tables(ranges, prover.shapes.curves, goal)
    least = min(sign * network.evaluate(corner)[0] for corner in product((-1, 1), repeat=4))
    assert least - 2 <= bound - 100 <= least
