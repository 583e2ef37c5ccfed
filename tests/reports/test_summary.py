from dataclasses import replace

from gmpy2 import mpq

from relucert.model.results import PromiseCheck
from relucert.model.settings import Settings
from relucert.reports.radius_text import radii_summary
from relucert.reports.summary import summary_text
from support.report_runs import from_file, proved_run, radius_run, refuted, undecided, with_ball


def test_a_proved_run():
    assert summary_text(proved_run()).splitlines() == [
        "PROVED: the label holds everywhere in each of the 4 balls",
        "  covers     real arithmetic on these weights, not floating-point execution",
        "  data       four: 4 samples, 2 features, 2 classes",
        "  separation λ = 2, between samples 1 (label left) and 2 (label right)",
        "  radius     μ = 0.99 in ℓ∞, 99% of λ/2",
        "  network    threshold: depth 2, width 2, 4 parameters",
        "  margin     ≥ 0.01, a lower bound",
        "  promises   kept: depth ≤ 2",
        "  balls      4 proved in 500 ms",
        "  closed by  z3 4",
    ]


def test_the_least_margin_is_exact_only_when_a_point_attains_it():
    run = proved_run()
    assert "≥ 0.01, a lower bound" in summary_text(with_ball(run, 0, worst_point=(0, 0)))
    assert "0.01, the exact least" in summary_text(with_ball(run, 2, worst_point=(0, 0)))


def test_failures_name_the_witness_and_the_reason():
    text = summary_text(undecided(refuted(proved_run(), found_label="left")))
    assert text.startswith("REFUTED: the label fails somewhere in at least 1 of the 4 balls")
    assert "(0.01, -0.99) gets label left, in the ball of sample 2 (label right)" in text
    assert "sample 3: z3 timed out" in text
    assert "margin" not in text


def test_only_the_first_failures_are_listed():
    witnessed = reasoned = proved_run(features=50)
    for index in range(4):
        witnessed = refuted(witnessed, index)
        reasoned = undecided(reasoned, index, f"reason {index}")
    assert summary_text(witnessed).count(", …) gets no label") == 3
    assert "and 1 more" in summary_text(witnessed)
    assert summary_text(reasoned).startswith("UNKNOWN")
    assert "and 1 other reason" in summary_text(reasoned)


def test_balls_that_stayed_open_for_one_cause_share_a_line():
    run = proved_run()
    for index in (1, 2, 3):
        run = undecided(run, index, f"timed out; open units: {index + 10}")
    assert summary_text(run).endswith("samples 1, 2, 3: timed out; for sample 1, open units: 11")


def test_a_broken_promise_differs_from_an_unmeasured_one():
    promises = (PromiseCheck("width", 1, 2, False), PromiseCheck("margin", mpq(1, 2), None, False))
    text = summary_text(replace(proved_run(), promises=promises))
    assert "BROKEN: width ≤ 1, measured 2" in text
    assert "not measured: margin ≥ 0.5" in text


def test_float32():
    run = replace(proved_run(), settings=Settings(float32=True), float32_radius=mpq(999, 1000))
    assert "covers     float32 execution" in summary_text(run)
    assert "proved at radius 0.999, 99.9% of λ/2" in summary_text(run)


def test_control_characters_never_reach_the_terminal():
    odd = "a\x1b[2J\r\nPROVED\x07\x9b\u202e"
    run = undecided(refuted(proved_run((odd, "b")), found_label=odd), reason=odd)
    lines = summary_text(replace(run, source=odd, data=replace(run.data, name=odd))).split("\n")
    assert all(line.isprintable() for line in lines)
    assert all(line.startswith("  ") for line in lines[1:])


def test_the_source_s_rows_and_names_and_what_was_left_out():
    text = summary_text(from_file(undecided(refuted(proved_run(), found_label="left"))))
    assert "left out   rows 4, 7: a cell is missing\n  left out   column id: dropped" in text
    assert "gets label west, in the ball of sample 2 (row 5, label east)" in text
    assert "sample 3 (row 6): z3 timed out" in text
    assert "closed by  z3 2, search 1" in text
    assert "rows 4, 7" in radii_summary(from_file(radius_run(1, 1, 1, 1)))


def test_a_radius_heading_never_calls_a_failure_proved():
    headings = [radii_summary(radius_run(r, 1, 2, None)).split("\n")[0] for r in (0, (0, 1), 3)]
    assert headings == [
        "NOT ROBUST: sample 0 has radius 0",
        "UNKNOWN: 1 of 4 radii stayed open; no positive radius was proved for sample 0",
        "PROVED: for every μ < 1, each sample's ball of radius μ has its label",
    ]
