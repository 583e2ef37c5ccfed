"""Faults that leave every ball proved, and show only in the Lipschitz constant."""

import inspect
import json
import re
import shlex
from pathlib import Path

import pytest
from gmpy2 import mpq

from relucert import LipschitzBounds, Promise
from relucert.cli.main import main
from relucert.gate import slope
from relucert.testing import assert_certified
from relucert_constructions import lipschitz

# λ = 2, so the promised constant is 1. The first two samples' tents overlap.
SUITE = """
[[case]]
name = "line"
rows = [[0, "a"], [0.5, "a"], [2.5, "b"], [9, "b"]]
construction = "mine.py:Lipschitz"
"""
BASELINE = Path("gate.baseline.json")
PROMISE = "lipschitz=2 / data.separation.distance"
DOUBLED = ("sign = 1 if", "sign = 2 if")
ADDED = ('net["value"] - sign', 'net["value"] + sign')


def edit(right="", wrong=""):
    source = inspect.getsource(lipschitz)
    assert right in source
    Path("mine.py").write_text(source.replace(right, wrong), encoding="utf-8")


@pytest.fixture
def gate(tmp_path, monkeypatch, capsys):
    """Starts from the true construction and its baseline. Gives the exit status and the case."""

    def run(*flags):
        status = main(["gate", "gate.toml", "--json", *flags])
        return status, json.loads(capsys.readouterr().out)["cases"][0]

    monkeypatch.chdir(tmp_path)
    Path("gate.toml").write_text(SUITE)
    edit()
    assert run("--update")[0] == 0
    return run


def test_a_proved_constant_is_recorded(gate):
    assert json.loads(BASELINE.read_text())["cases"]["line"]["promise"]["lipschitz"] == "1"
    status, case = gate()
    assert (status, case["status"]) == (0, "proved")


@pytest.mark.parametrize(("typo", "samples"), [(DOUBLED, 2), (ADDED, 3)])
def test_a_steeper_network_is_red_with_a_small_counterexample(gate, capsys, typo, samples):
    before = BASELINE.read_bytes()
    edit(*typo)
    status, case = gate("--update")
    assert (status, case["status"]) == (1, "broken promise")
    assert "Lipschitz constant of at most 1, but found the slope" in case["failures"][0]
    assert BASELINE.read_bytes() == before

    shrunk, reason, first, second, repeat = case["counterexample"]["lines"]
    assert shrunk.startswith(f"shrunk to {samples} samples")
    assert (first.split()[0], second.split()[0]) == ("from", "to")
    build, bound = map(shlex.split, repeat.removeprefix("repeat it: ").split(" && "))
    assert main(build[1:]) == 0
    capsys.readouterr()
    assert main([*bound[1:], "--json"]) == 0
    promised = mpq(re.search(r"at most (\S+),", reason)[1])
    assert mpq(json.loads(capsys.readouterr().out)["lower"]) > promised


@pytest.mark.parametrize(
    ("promise", "status", "message"),
    [
        (PROMISE + " - mpq(1, 10**30)", "broken promise", "found the slope 1"),
        ("lipschitz='3/2'", "worse", "promised lipschitz went from 1 to 1.5"),
        ("lipschitz=None", "worse", "promised lipschitz went from 1 to none"),
        ("lipschitz='steep'", "error", "steep"),
    ],
)
def test_another_promise_is_red(gate, promise, status, message):
    edit(PROMISE, promise)
    exit_status, case = gate()
    assert (exit_status, case["status"]) == (1, status)
    assert message in case["failures"][0]


def test_bounds_on_both_sides_of_the_promise_are_unknown(gate, monkeypatch):
    apart = LipschitzBounds(mpq(1), mpq(3), ((0,), (1,)), ((0,), (1,)), "timed out")
    monkeypatch.setattr(slope, "lipschitz_bounds", lambda *_, **__: apart)
    status, case = gate("--update")
    assert (status, case["status"]) == (1, "unknown")
    assert "bounds are 1 and 3: timed out" in case["failures"][0]


@pytest.mark.parametrize(
    ("samples", "key", "status"),
    [(16, "", 1), (16, "lipschitz = false", 0), (17, "", 0), (17, "lipschitz = true", 1)],
)
def test_small_cases_are_checked_unless_the_suite_says_otherwise(gate, samples, key, status):
    rows = [[x, "ab"[x % 2]] for x in range(samples)]
    Path("gate.toml").write_text(re.sub("rows = .*", f"rows = {rows}", SUITE) + key)
    edit(*DOUBLED)
    assert gate("--update")[0] == status


def test_shrinking_keeps_to_the_promise_that_was_broken(gate):
    edit(*ADDED)
    source = Path("mine.py").read_text(encoding="utf-8")
    too_shallow = source.replace("+ 5) + 2,", "+ 5) + 2 - (samples < 3),")
    assert too_shallow != source
    Path("mine.py").write_text(too_shallow, encoding="utf-8")
    assert "found the slope" in gate()[1]["counterexample"]["lines"][1]


@pytest.mark.parametrize(("key", "noted"), [("", False), ("lipschitz = false", True)])
def test_a_promise_that_no_case_checks_is_pointed_out(gate, capsys, key, noted):
    Path("gate.toml").write_text(SUITE + key + SUITE.replace("line", "b") + "lipschitz = false")
    assert main(["gate", "gate.toml", "--update"]) == 0
    assert ("No case checks the Lipschitz constant" in capsys.readouterr().out) == noted


def test_assert_certified_holds_a_construction_to_its_constant(gate):
    def certified(samples, **options):
        data = [2 * i for i in range(samples)], ["ab"[i % 2] for i in range(samples)]
        return assert_certified(data, construction="mine.py:Lipschitz", **options)

    assert certified(2).verdict == "proved"
    edit(*DOUBLED)
    assert certified(2, lipschitz=False).verdict == certified(17).verdict == "proved"
    for samples, options in ((2, {}), (17, {"lipschitz": True})):
        with pytest.raises(AssertionError, match="at most 1, but found the slope 2\nfrom"):
            certified(samples, **options)


def test_assert_certified_asks_the_object_that_built_the_network():
    class Remembering(lipschitz.Lipschitz):
        constant = None

        def build(self, data, radius):
            self.constant = 1 / data.separation.distance
            return super().build(data, radius)

        def promise(self, data, radius):
            return Promise(lipschitz=self.constant)

    data = [0, 2], ["a", "b"]
    with pytest.raises(AssertionError, match="but found the slope 1"):
        assert_certified(data, construction=Remembering)
    assert assert_certified(data, construction=Remembering, float32=True).promised_lipschitz is None
