from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq

from relucert import Network
from relucert.reports import float_labels as evaluation
from relucert.reports import planes
from relucert.reports.regions import TOO_LARGE, TOO_ROUGH, region_pictures
from support.report_runs import proved_run, refuted, threshold_network

AMPLE = 10**6


@pytest.mark.parametrize(
    ("rule", "outputs", "labels"),
    [("nearest", 1, "abc"), ("sign", 1, "ab"), ("positive", 1, "ab"), ("argmax", 3, "abc")],
)
def test_float_labels_agree_with_exact_ones_ties_included(rule, outputs, labels, monkeypatch):
    monkeypatch.setattr(evaluation, "BATCH_NUMBERS", 100)
    random = np.random.default_rng(3)
    shapes = [(6, 2), (5, 6), (outputs, 5)]
    layers = [(random.integers(-2, 3, s) / 2, random.integers(-1, 2, s[0]) / 2) for s in shapes]
    network = Network.from_dense(layers, rule, labels)
    places = random.integers(-8, 9, (400, 2)) / 2
    found = evaluation.float_labels(network, np.zeros(2), np.eye(2), places)
    expected = [network.classify(place) for place in places]
    assert [None if k < 0 else labels[k] for k in found] == expected
    assert len(set(expected)) > 1


def test_a_plane_holds_the_pair_and_cuts_the_balls_where_they_are():
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (40, 4))
    feature = planes.upward_feature(points, points[0], points[1])
    window = planes.plane_through(points[0], points[1], feature, room=1.0)
    assert np.allclose(window.origin + window.place(points[:2]) @ window.basis, points[:2])
    places = random.uniform(window.low, window.high, (500, 1, 2))
    inside = np.abs(window.origin + places @ window.basis - points).max(axis=2) <= 0.6
    low, high = window.cuts(points, 0.6)
    assert (inside == ((low <= places) & (places <= high)).all(axis=2)).all()
    assert inside[:, 2:].any()


def test_a_smaller_budget_gives_a_coarser_plane_then_a_line_then_the_balls_alone():
    run = proved_run(features=3)
    fine, coarse, line, bare = (
        region_pictures(run, budget)[0] for budget in (AMPLE, 135_000, 128_000, 0)
    )
    assert [p.view.kind for p in (fine, coarse, line, bare)] == ["plane", "plane", "line", "plane"]
    assert coarse.view.cells < fine.view.cells
    assert line.image is not None
    assert (bare.image, bare.missing) == (None, TOO_LARGE)
    assert bare.balls == fine.balls != {}


def test_two_features_show_every_ball_and_witness():
    [picture] = region_pictures(refuted(proved_run()), AMPLE)
    assert picture.view.kind == "space"
    assert "".join(picture.balls.values()).count("M") == 4
    assert len(picture.witnesses) == 1
    assert [label for label, _ in picture.legend] == ["left", "right"]


def test_regions_that_contradict_the_proof_are_left_out():
    run = proved_run()
    network = threshold_network(run.network.labels, weight=mpq(10) ** 400)
    [picture] = region_pictures(replace(run, network=network), AMPLE)
    assert (picture.image, picture.missing) == (None, TOO_ROUGH)


def test_data_that_floats_cannot_hold_has_no_picture():
    assert region_pictures(proved_run(scale=mpq(10) ** 300), AMPLE) == []
    assert region_pictures(proved_run(scale=mpq(10) ** -300), AMPLE) == []


def test_a_label_spelled_as_another_number_keeps_its_colour():
    run = replace(proved_run(("1", "2")), network=threshold_network(("1.0", "2.0")))
    [picture] = region_pictures(run, AMPLE)
    assert picture.image is not None
    assert [ink for ink, _ in picture.balls] == [ink for _, ink in picture.legend]
