"""Each step is accepted where the specification allows it, and rejected next door."""

import pytest

from relucert_check import CheckError, check
from support.check_folders import constraint, write_property

# y = relu(x) − x/2 = |x|/2 on [−1, 1]. Variable 0 is x and variable 1 is max(0, x).
VEE = [([[1], [1]], [0, 1]), ([[1, "-1/2"]], ["1/2"])]
SLICE = ["slice", []]


def below(t, strict=False):
    return constraint([1], f"-{t}".replace("--", ""), strict=strict)


def above(t, strict=False):
    return constraint([-1], t, strict=strict)


def total(*rows):
    return ["sum", [list(row) for row in rows]]


CASE = ("case", 0, "1")
NEVER_NEGATIVE = total(CASE, ("a", 1, "1/2"), ("b", 1, "1/2"))
CHORD = total(CASE, ("A", 1, "1/2"), ("B", 1, "1/2"))
LEFT, RIGHT = total(CASE, ("A", 1, "1")), total(CASE, ("B", 1, "1"))
RELAX = ["relax", [[0, ["1"]]]]

ACCEPTED = {
    "no case needs no step": ([], []),
    "interval": ([[above("1.51")]], [["interval"]]),
    "interval by one constraint": ([[below(9), above(2)], [below(-1)]], [["interval"]]),
    "split": ([[above("1.01")]], [["split", 0, "0"], ["interval"], ["interval"]]),
    "split at an end": ([[above(2)]], [["split", 0, "1"], ["interval"], ["interval"]]),
    "relax by the chord": ([[above("0.51")]], [RELAX]),
    "relax by a sum": ([[above("0.3"), below("0.2")]], [["relax", [[0, ["1", "1"]]]]]),
    "relax goes on": ([[above(2)], [above("0.6")]], [["relax", [[1, ["3"]]]], ["interval"]]),
    "sum": ([[below("-1/100")]], [SLICE, NEVER_NEGATIVE]),
    "sum of zero with a strict row": ([[below(0, True)]], [SLICE, NEVER_NEGATIVE]),
    "sum by the chord": ([[above("1/2", True)]], [SLICE, CHORD]),
    "branch": ([[above("1/2", True)]], [SLICE, ["branch", 1], LEFT, RIGHT]),
    "a tree for each case": ([[below(-1)], [above(1)]], [SLICE, NEVER_NEGATIVE, CHORD]),
    "hint": ([[below(-1)]], [["slice", [[1, "-1.001", "1.001"]]], NEVER_NEGATIVE]),
    "a constraint on inputs": ([[constraint([0], 2, inputs=[1])]], [SLICE, total(CASE)]),
}

REJECTED = {
    "no steps": ([[above(2)]], [], "still open"),
    "left over": ([[above(2)]], [["interval"], ["interval"]], "step 1 .*left over"),
    "unknown step": ([[above(2)]], [["trust"]], "entry 0: step 0: .*no known step"),
    "arguments": ([[above(2)]], [["interval", 1]], "takes 0"),
    "interval too weak": ([[above("1.4")]], [["interval"]], "do not close case 0"),
    "interval at a tie": ([[above("3/2")]], [["interval"]], "do not close"),
    "interval misses a case": ([[above(2)], [above(0)]], [["interval"]], "close case 1"),
    "interval on no constraint": ([[]], [["interval"]], "do not close"),
    "split outside": ([[above(2)]], [["split", 0, "2"], ["interval"], ["interval"]], "outside"),
    "split lacks a half": ([[above(2)]], [["split", 0, "0"], ["interval"]], "still open"),
    "split with a bad half": (
        [[above("0.9")]],
        [["split", 0, "0"], ["interval"], ["interval"]],
        "step 2",
    ),
    "split on false": ([[above(2)]], [["split", False, "0"]], "input False"),
    "split on −1": ([[above(2)]], [["split", -1, "0"]], "input -1"),
    "split at a bare number": ([[above(2)]], [["split", 0, 0.5]], "no number in text"),
    "relax at a tie": ([[above("1/2")]], [RELAX], "does not close"),
    "relax with zeros": ([[above(2)]], [["relax", [[0, ["0"]]]]], "does not close"),
    "relax with a negative": ([[above(-9)]], [["relax", [[0, ["-1"]]]]], "negative"),
    "relax lacks a weight": ([[above(2), above(2)]], [RELAX], "2 items"),
    "relax twice": ([[above(2)], [above(0)]], [RELAX, RELAX], "not open"),
    "relax leaves a case": ([[above(2)], [above(0)]], [RELAX], "still open"),
    "relax overflows": ([[above(2)]], [["relax", [[0, ["1e999"]]]]], "range of doubles"),
    "relax underflows": ([[above(2)]], [["relax", [[0, ["1e-999"]]]]], "range of doubles"),
    "sum of zero": ([[below(0)]], [SLICE, NEVER_NEGATIVE], "not always positive"),
    "sum of nothing": ([[below(1, True)]], [SLICE, total()], "not always positive"),
    "strict row times 0": ([[below(1, True)]], [SLICE, total(("case", 0, "0"))], "not always"),
    "sum with a negative": ([[below(9)]], [SLICE, total(("case", 0, "-1"))], "negative"),
    "sum of an unknown row": ([[below(-1)]], [SLICE, total(("c", 1, "1"))], "unknown"),
    "sum of a missing constraint": ([[below(-1)]], [SLICE, total(("case", 1, "1"))], "constraint"),
    "sum of an input's row": ([[below(-1)]], [SLICE, total(("a", 0, "1"))], "no unit"),
    "sum of true's row": ([[below(-1)]], [SLICE, total(("a", True, "1"))], "no unit"),
    "sum without a slice": ([[below(-1)]], [NEVER_NEGATIVE], "follow a slice"),
    "interval in a slice": ([[above(2)]], [SLICE, ["interval"]], "follow a slice"),
    "slice lacks a case": ([[below(-1)], [above(0)]], [SLICE, NEVER_NEGATIVE], "still open"),
    "leaf without its branch": ([[above("1/2", True)]], [SLICE, LEFT], "not always"),
    "branches swapped": ([[above("1/2", True)]], [SLICE, ["branch", 1], RIGHT, LEFT], "step 2"),
    "one leaf twice": ([[above("1/2", True)]], [SLICE, ["branch", 1], LEFT, LEFT], "step 3"),
    "branch twice": ([[above(1)]], [SLICE, ["branch", 1], ["branch", 1]], "fixed already"),
    "false hint": (
        [[below("-1/2", True)]],
        [["slice", [[1, "-2", "0"]]], total(CASE)],
        "does not contain",
    ),
    "narrow hint": ([[below(-1)]], [["slice", [[1, "-0.99", "2"]]], NEVER_NEGATIVE], "contain"),
    "hint on an input": ([[below(-1)]], [["slice", [[0, "-2", "2"]]]], "no node"),
    "two hints": ([[below(-1)]], [["slice", [[1, "-2", "2"]] * 2]], "two hints"),
    "too deep": ([[above(2)]], [["split", 0, "0"]] * 6000, "5,000 steps deep"),
}


def run(folder, cases, steps, layers=VEE, box=([-1], [1])):
    return check(write_property(folder, layers, [(*box, cases)], [{"steps": steps}]))


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepts(tmp_path, name):
    verdict = "empty" if name == "no case needs no step" else "proved"
    assert run(tmp_path, *ACCEPTED[name]).verdict == verdict


@pytest.mark.parametrize("name", REJECTED)
def test_rejects(tmp_path, name):
    cases, steps, message = REJECTED[name]
    with pytest.raises(CheckError, match=f"proof.jsonl.*{message}"):
        run(tmp_path, cases, steps)


def test_a_long_form_is_a_sum_with_rows_but_no_branch(tmp_path):
    layers, box = [([[1] * 9], [0])], ([0] * 9, [1] * 9)
    cases = [[constraint([1], 1, inputs=[-1] + [0] * 8)]]
    leaf = total(CASE, ("a", 9, "1"))
    assert run(tmp_path, cases, [SLICE, leaf], layers, box).verdict == "proved"
    with pytest.raises(CheckError, match="is a sum"):
        run(tmp_path, cases, [SLICE, ["branch", 9], leaf, leaf], layers, box)


def test_a_row_must_name_a_unit_that_the_cases_reach(tmp_path):
    cases = [[constraint([0], 2, inputs=[1])]]
    with pytest.raises(CheckError, match="no unit"):
        run(tmp_path, cases, [SLICE, total(CASE, ("a", 1, "0"))])


def test_rounding_does_not_close_a_tie(tmp_path):
    # In doubles 0.1 + 0.2 − 0.3 is positive.
    layers, box = [([["0.1", "0.2"]], ["-0.3"])], ([1, 1], [2, 2])
    for step in (["interval"], RELAX):
        with pytest.raises(CheckError, match="not close"):
            run(tmp_path, [[below(0)]], [step], layers, box)


def test_a_box_past_the_doubles_is_refused(tmp_path):
    with pytest.raises(CheckError, match="range of doubles"):
        run(tmp_path, [[below(-1)]], [["interval"]], box=(["-1e400"], ["1e400"]))


@pytest.mark.parametrize(
    ("case", "witness", "message"),
    [
        ([above("1/2")], "-1", None),
        ([above("1/2", True)], "-1", "meets no case"),
        ([above("1/2"), constraint([0], 0, inputs=[-1])], "-1", "meets no case"),
        ([above("1/2")], "2", "outside"),
    ],
)
def test_witness(tmp_path, case, witness, message):
    queries = [([0], [0], [[above(1)]]), ([-1], [1], [[above(9)], case])]
    write_property(tmp_path, VEE, queries, [{"index": 1, "witness": [witness]}])
    if message:
        with pytest.raises(CheckError, match=f"entry 1: .*{message}"):
            check(tmp_path)
    else:
        assert "REFUTED" in check(tmp_path).statement


def test_every_query_needs_its_entry(tmp_path):
    queries = [([-1], [1], [[above(2)]]), ([-1], [1], [[above(0)]])]
    with pytest.raises(CheckError, match="query 1 has no entry"):
        check(write_property(tmp_path, VEE, queries, [{"steps": [["interval"]]}]))
