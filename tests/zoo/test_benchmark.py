from argparse import ArgumentTypeError, Namespace
from pathlib import Path

import pytest

from benchmarks.zoo.__main__ import NAMES, Benchmark, Result, _matching
from benchmarks.zoo.assorted import ASSORTED
from benchmarks.zoo.everyday import EVERYDAY
from benchmarks.zoo.textbook import TEXTBOOK
from benchmarks.zoo.unseen import UNSEEN
from benchmarks.zoo.unstudied import UNSTUDIED
from relucert.gate.suite import read_suite

PAPER = Result("proved", 1000, 1.5, 0.5, 100)


@pytest.mark.parametrize(
    ("name", "result", "met"),
    [
        ("line", Result("proved", 10, 5, 1, 100), True),
        ("line", Result("proved", 10, 5, 1.1, 100), False),
        ("line", Result("proved", 2000, 11, 1, 100), True),
        ("line", Result("proved", 10, 1, 1, 4001), False),
        ("line", Result("refuted", 10, 1, 1, 100), False),
        ("line", Result("timed out", 10, 1), False),
        ("line+needle", Result("refuted", 10, 1, 1, 100), True),
        ("line+needle", Result("proved", 10, 1, 1, 100), False),
    ],
)
def test_a_row_needs_its_verdict_its_time_and_its_memory(tmp_path, capsys, name, result, met):
    benchmark = Benchmark(tmp_path, Namespace(data=["wine"], members=[name]))
    benchmark.run = lambda data, name="robust": PAPER if name == "robust" else result
    benchmark.members()
    assert benchmark.missed == ([] if met else [f"wine, {name}"])
    assert ("MISSED" not in capsys.readouterr().out) == met


def test_members_are_chosen_by_pattern():
    assert _matching("tree*,tree") == ["tree", "tree+needle"]
    with pytest.raises(ArgumentTypeError, match="lion matches none"):
        _matching("line,lion")


def test_the_suite_has_every_member_and_rewrite():
    cases = read_suite(Path(__file__).parents[2] / "reports/gate-zoo.toml")
    studied = {"clamped_register", "shared_hinge_manhattan", "slew_limited_scan", "veto_by_tents"}
    studied |= {"knockout_with_labels", "nudged_regrets", "product_codebooks", "top_two_neighbour"}
    studied |= {"condensed_voronoi", "hamming_maxnet", "sawtooth_spheres", "sparsemax"}
    studied |= {"finite_elements"}
    unstudied = {*UNSEEN, *UNSTUDIED, *TEXTBOOK, *ASSORTED, *EVERYDAY} - studied
    sound = {name for name in NAMES if not name.endswith("+needle")} - unstudied
    assert {case.title.rpartition(":")[2] for case in cases} == sound
