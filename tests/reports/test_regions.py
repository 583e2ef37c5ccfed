from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from relucert import DataSet
from relucert.model.balls import Space
from relucert.reports import planes
from relucert.reports.regions import TOO_LARGE, TOO_ROUGH, region_pictures
from support.report_runs import proved_run, refuted, threshold_network

AMPLE = 10**6


def pictures(run, budget=AMPLE):
    return region_pictures(run.data, run.network, run.radius, run.space, run.balls, budget)


def test_a_plane_holds_the_pair_and_cuts_the_balls_where_they_are():
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (40, 4))
    feature = planes.upward_feature(points, points[0], points[1])
    window = planes.plane_through(points[0], points[1], feature, room=1.0)
    assert np.allclose(window.origin + window.place(points[:2]) @ window.basis, points[:2])
    places = random.uniform(window.low, window.high, (500, 1, 2))
    inside = np.abs(window.origin + places @ window.basis - points).max(axis=2) <= 0.6
    low, high = window.cuts(points, np.full(4, 0.6), [-np.inf, np.inf])
    assert (inside == ((low <= places) & (places <= high)).all(axis=2)).all()
    assert inside[:, 2:].any()


def test_a_smaller_budget_gives_a_coarser_plane_then_a_line_then_the_balls_alone():
    run = proved_run(features=3)
    fine, coarse, line, bare = (pictures(run, work)[0] for work in (AMPLE, 135_000, 128_000, 0))
    assert [p.view.kind for p in (fine, coarse, line, bare)] == ["plane", "plane", "line", "plane"]
    assert coarse.view.cells < fine.view.cells
    assert line.grid.shape == line.view.cells
    assert bare.grid == TOO_LARGE
    assert [cut.ball for cut in bare.cuts] == [cut.ball for cut in fine.cuts] != []


def test_two_features_show_every_ball_and_witness():
    [picture] = pictures(refuted(proved_run()))
    assert picture.view.kind == "space"
    assert (len(picture.cuts), len(picture.witnesses)) == (4, 1)
    assert list(picture.names.values()) == ["left", "right"]


def test_features_on_unlike_scales_each_fill_their_axis():
    points = np.array([[-4e-3, 0], [-1e-3, 4e5], [1e-3, 5e5], [3e-3, 9e5]])
    data = DataSet.from_points(points, ["left", "left", "right", "right"])
    space, close_up = pictures(replace(proved_run(), data=data, radius=mpq(1, 2000)))
    assert (np.ptp(points, axis=0) > space.view.window.sides / 4).all()
    assert np.isclose(np.divide(*close_up.view.window.sides), planes.ASPECT)


def test_balls_are_drawn_in_their_units_and_cut_by_the_clip():
    space = Space((mpq(-4), mpq(3)), (mpq(1, 2), mpq(10)))
    picture = pictures(replace(proved_run(), space=space, radius=mpq(1, 2)))[0]
    assert [*picture.cuts[0].low, *picture.cuts[0].high] == [-4, -2, -3.75, 3]


def test_a_plane_measures_in_the_units():
    run = replace(proved_run(features=3), space=Space(None, (mpq(1, 4), mpq(9), mpq(9))))
    [picture] = pictures(run)
    assert np.allclose([picture.pair[1], picture.pair[2]], [[0, 0], [8, 0]])
    [cut] = (cut for cut in picture.cuts if cut.ball.index == 2)
    assert np.allclose([cut.low, cut.high], [[7.01, -0.99], [8.99, 0.99]])
    assert (picture.grid[0, 0], picture.grid[-1, 0]) == (0, 1)


def test_regions_that_contradict_the_proof_are_left_out():
    run = proved_run()
    network = threshold_network(run.network.labels, weight=mpq(10) ** 400)
    [picture] = pictures(replace(run, network=network))
    assert picture.grid == TOO_ROUGH


def test_data_that_floats_cannot_hold_has_no_picture():
    assert pictures(proved_run(scale=mpq(10) ** 300)) == []
    assert pictures(proved_run(scale=mpq(10) ** -300)) == []


def test_a_label_spelled_as_another_number_keeps_its_colour():
    [picture] = pictures(replace(proved_run(("1", "2")), network=threshold_network(("1.0", "2.0"))))
    assert [cut.label for cut in picture.cuts] == [0, 0, 1, 1]
    assert picture.names == {0: "1", 1: "2"}
