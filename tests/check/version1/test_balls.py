"""Margins, witnesses, worst points, guards and float32, on certificates written from the rules."""

import json
from fractions import Fraction

import pytest

from relucert_check import CheckError, check
from support.check_folders import network, write_balls

LEAF = ["sum", [["case", 0, "1"]]]
LINE = [([[1]], [0])]


def proved(margin, cases=1, **more):
    return {"margin": str(margin), "steps": [["slice", []], *[LEAF] * cases], **more}


def one_ball(folder, rule, centre, label, entry, radius="1/4"):
    layers = [([[1], [-1], [0]], [0, 0, 0])] if rule == "argmax" else LINE
    labels = ["a", "b", "c"] if rule in ("argmax", "nearest") else ["a", "b"]
    net = network(layers, rule, labels)
    return check(write_balls(folder, net, [[centre]], [label], radius, [entry]))


@pytest.mark.parametrize(
    ("rule", "centre", "label", "margin", "cases", "worst"),
    [
        ("sign", -1, "a", "3/4", 1, "-3/4"),
        ("sign", 1, "b", "3/4", 1, "3/4"),
        ("positive", "-1/4", "a", "0", 1, "0"),
        ("nearest", "2.1", "b", "3/20", 2, "2.35"),
        ("nearest", "2.9", "c", "3/20", 2, "2.65"),
        ("argmax", -1, "b", "3/4", 2, "-3/4"),
    ],
)
def test_the_exact_margin_and_no_more(tmp_path, rule, centre, label, margin, cases, worst):
    result = one_ball(tmp_path, rule, centre, label, proved(margin, cases, worst=[worst]))
    assert (result.verdict, str(result.least_margin), result.exact_margins) == ("proved", margin, 1)
    with pytest.raises(CheckError, match="not always positive"):
        one_ball(
            tmp_path, rule, centre, label, proved(Fraction(margin) + Fraction(1, 10**30), cases)
        )
    with pytest.raises(CheckError, match="another margin"):
        one_ball(tmp_path, rule, centre, label, proved(margin, cases, worst=[str(centre)]))
    with pytest.raises(CheckError, match="label at the witness"):
        one_ball(tmp_path, rule, centre, label, {"witness": [worst]})


@pytest.mark.parametrize(
    ("rule", "centre", "label"),
    [("sign", "-1/4", "a"), ("sign", "1/4", "b"), ("positive", "1/4", "b")],
)
def test_a_tie_is_a_refutation(tmp_path, rule, centre, label):
    with pytest.raises(CheckError, match="not enough"):
        one_ball(tmp_path, rule, centre, label, proved(0))
    result = one_ball(tmp_path, rule, centre, label, proved(0, witness=["0"], worst=["0"]))
    assert (result.verdict, result.least_margin, result.exact_margins) == ("refuted", None, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"witness": ["0"]}, "outside"),
        ({"witness": ["1", "1"]}, "1 items"),
        (proved("1/2", worst=["1/2"]), "outside"),
        (proved("1/2", witness=["1"]), "do not make an entry"),
        ({"margin": "1/2"}, "do not make an entry"),
        ({"unknown": "time\x1b[2J"}, r"hole.*time\\x1b"),
    ],
)
def test_bad_entries(tmp_path, entry, message):
    with pytest.raises(CheckError, match=f"proof.jsonl: entry 0: .*{message}"):
        one_ball(tmp_path, "sign", 1, "b", entry)


@pytest.mark.parametrize(
    ("labels", "label", "valid"),
    [(["0", "1"], "1.0", True), (["1", "1.0"], "1.0", True), (["1e0", "1"], "1.0", False)],
)
def test_a_label_matches_by_text_or_else_by_number(tmp_path, labels, label, valid):
    write_balls(tmp_path, network(LINE, "sign", labels), [[1]], [label], 0, [proved(1)])
    if valid:
        assert check(tmp_path).proved == 1
    else:
        with pytest.raises(CheckError, match="not one of the network's labels"):
            check(tmp_path)


# y = relu(2x + 2·x') − relu(x + x') − 1 has one node, 2, and it is a guard.
@pytest.mark.parametrize(("centre", "valid"), [("-1", True), ("-99/100", False)])
def test_a_guard_closes_only_where_its_side_cannot_be_positive(tmp_path, centre, valid):
    net = network([([[2, 2], [1, 1]], [0, 0]), ([[1, -1]], [-1])], "sign", ["a", "b"])
    entries = [proved(1), proved(1), {"witness": ["1", "0"]}]
    points = [[-3, 0], [centre, 0], [1, 0]]
    write_balls(tmp_path, net, points, ["a"] * 3, "1/2", entries, guards=[2])
    if valid:
        assert check(tmp_path).proved == 2
    else:
        with pytest.raises(CheckError, match="entry 1: step 1"):
            check(tmp_path)


@pytest.mark.parametrize(
    ("guards", "message"), [([0], "no node"), ([7], "no node"), ([1, 1], "rise"), ([True], "True")]
)
def test_bad_guards(tmp_path, guards, message):
    write_balls(
        tmp_path, network(LINE, "sign", ["a", "b"]), [[1]], ["b"], 0, [proved(1)], guards=guards
    )
    with pytest.raises(CheckError, match=message):
        check(tmp_path)


def in_float32(folder, row, bias, centre, entry):
    net = network([([row], [bias])], "sign", ["a", "b"])
    return check(write_balls(folder, net, [centre], ["b"], 0, [entry], float32=True))


@pytest.mark.parametrize(
    ("row", "bias", "margin"),
    [
        ([1, 0], 0, 1),
        ([1, 1], 0, 2 - Fraction(1, 2**22)),  # 2u + η, rounded up
        ([3, 0], 0, 3 - Fraction(1, 2**22)),  # just over 3u
        ([1, 1], 1, 3 - Fraction(1, 2**20)),  # just over 9u
    ],
)
def test_float32_takes_just_the_stated_error(tmp_path, row, bias, margin):
    assert "float32" in in_float32(tmp_path, row, bias, [1, 1], proved(margin)).statement
    with pytest.raises(CheckError, match="not always positive"):
        in_float32(tmp_path, row, bias, [1, 1], proved(margin + Fraction(1, 2**99)))


def test_a_float32_witness_is_added_in_order_of_column(tmp_path):
    lost, kept = [2**24, 1, -(2**24)], [2**24, -(2**24), 1]
    assert in_float32(tmp_path, lost, 0, [1] * 3, {"witness": ["1"] * 3}).verdict == "refuted"
    with pytest.raises(CheckError, match="label at the witness"):
        in_float32(tmp_path, kept, 0, [1] * 3, {"witness": ["1"] * 3})


@pytest.mark.parametrize(
    ("weight", "centre", "entry", "message"),
    [
        ("1/10", 1, proved("1/20"), "no float32"),
        (2**127, 1, proved(1), "overflow"),
        (-1, "1/10", {"witness": ["1/10"]}, "no float32 point"),
        (-(2**127), 4, {"witness": ["4"]}, "overflows"),
        (1, 1, proved(1, worst=["1"]), "no worst"),
    ],
)
def test_float32_refusals(tmp_path, weight, centre, entry, message):
    with pytest.raises(CheckError, match=message):
        in_float32(tmp_path, [weight], 0, [centre], entry)


@pytest.mark.parametrize(
    "change",
    [
        {"verdict": "refuted"},
        {"radius": "1/2"},
        {"covers": "float32"},
        {"balls": [{"worst_point": ["3/4"]}]},
        {"margin": "1"},
        {"margin_is_exact": True},
        {"counts": {"proved": 2, "refuted": 0, "unknown": 0}},
        {"status": "sat"},
        {"balls": []},
        {"balls": [{"verdict": "unknown"}]},
        {"balls": [{"margin": "1"}]},
        {"balls": [{"witness": ["1"]}]},
    ],
)
def test_the_report_must_agree(tmp_path, change):
    report = {"verdict": "proved", "radius": "0.25", "balls": [{"margin": "3/4", "witness": None}]}
    (tmp_path / "report.json").write_text(json.dumps(report))
    assert "report.json" in one_ball(tmp_path, "sign", 1, "b", proved("3/4")).sha256
    (tmp_path / "report.json").write_text(json.dumps(report | change))
    with pytest.raises(CheckError, match=r"report\.json"):
        check(tmp_path)
