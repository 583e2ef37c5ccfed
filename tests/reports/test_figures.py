import matplotlib
import pytest
from gmpy2 import mpq
from matplotlib.figure import Figure

from relucert.model.radii import AccuracyCurve
from relucert.reports import figures
from relucert.reports.canvas import Scale
from support.report_runs import proved_run, radius_run, with_ball


def lines(chart):
    axes = Figure().add_subplot()
    chart.draw(axes)
    return [line.get_xydata().tolist() for line in axes.lines if len(line.get_xydata())]


def curves(*bounds):
    return [("run", AccuracyCurve.of_radii(radius_run(*bounds).balls))]


@pytest.mark.parametrize(
    ("low", "high", "ends", "title"),
    [
        (mpq(-3), mpq(11), (-3, 11), "x"),
        (mpq(0), mpq(7, 10**900), (0, 7), "x, in units of 1e-900"),
        (1 + mpq(1, 10**30), 1 + mpq(4, 10**30), (1, 4), "x − 1, in units of 1e-30"),
    ],
)
def test_a_scale_tells_its_numbers_apart(low, high, ends, title):
    scale = Scale(low, high)
    assert ((scale(low), scale(high)), scale.title("x")) == (ends, title)


def test_dots_stand_at_their_margins_and_times():
    groups = figures.by_verdict(with_ball(proved_run(), 3, seconds=0.01).balls)
    dots, _, promised = lines(figures.margins(groups, promised=mpq(1)))
    assert dots == [[0, 3.01], [1, 0.01], [2, 0.01], [3, 2.01]]
    assert promised[0][1] == 1
    assert lines(figures.times(groups))[0][3] == [3, -2]


def test_accuracy_falls_at_each_radius_and_a_lower_bound_counts_against_it():
    possible, proved, limit = lines(figures.accuracy(curves(4, 1, (2, 3), None), mpq(1)))
    assert dict(proved) == {0: 100, 1: 75, 2: 50, 3: 50, 4: 25, 4.4: 25}
    assert dict(possible) == {0: 100, 1: 75, 2: 75, 3: 50, 4: 25, 4.4: 25}
    assert limit[0][0] == 1


def test_steps_that_crowd_together_get_a_close_up():
    crowded = curves("0.991", "0.992", "0.993", "0.995")
    assert figures.is_steep(crowded, mpq(1))
    assert not figures.is_steep(curves(1, 2, 3, 4), mpq(1))
    [steps] = lines(figures.close_up(crowded, mpq(1)))
    assert (steps[0], steps[-1]) == ([0.9908, 100], [0.9952, 0])


def test_a_figure_repeats_whatever_the_user_s_settings_are():
    chart = figures.accuracy(curves(1, 2, 3, 4), mpq(1))
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        drawn = chart.file("svg")
        assert matplotlib.rcParams["text.usetex"]
    assert drawn == chart.file("svg")
