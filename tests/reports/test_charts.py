import pytest
from gmpy2 import mpq

from relucert.reports.charts import Axis, accuracy_chart, margin_chart, time_chart
from support.report_runs import proved_run, with_ball


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        ([-3, 11], ["-5", "0", "5", "10", "15"]),
        ([mpq(7, 10**900)], ["0", "2e-900", "4e-900", "6e-900", "8e-900"]),
    ],
)
def test_axes_have_round_ticks(values, ticks):
    assert [text for _, text in Axis.around(map(mpq, values)).ticks()] == ticks


def test_dots_stand_at_their_margins_and_times():
    run = with_ball(proved_run(), 3, seconds=0.01)
    margins = margin_chart(run.balls, promised=1)
    assert margins.paths == {"dots proved": "M0 37h0M120 150h0M240 150h0M360 75h0"}
    assert margins.y_mark == (0.25, "promised")
    times = time_chart(run.balls)
    assert [text for _, text in times.y_ticks] == ["1 ms", "10 ms", "100 ms"]
    assert times.paths["dots proved"].endswith("M360 75h0")


def test_accuracy_falls_at_each_radius_and_a_lower_bound_counts_against_it():
    chart = accuracy_chart([mpq(4), mpq(1)], bounds=[mpq(2)], samples=4, separation=mpq(2))
    assert chart.paths == {
        "curve": "M0 0H170V55H340V110H680V165H680",
        "curve possible": "M0 0H170V55H680V110H680",
    }
    assert chart.x_mark == (0.25, "λ/2")
