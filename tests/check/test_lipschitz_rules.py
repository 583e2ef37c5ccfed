"""Each rule of the claim `lipschitz` accepts its use and rejects each misuse."""

import pytest

from relucert_check import CheckError, Established, check
from relucert_check.exact import Q
from support.certificates import ABSOLUTE, network, write

ALL, NONE = ["slope", None], ["slope", []]
# relu(1 − relu(x) − 5·relu(x − 2)). The steep part lies where the outer neuron is dead.
SHOULDER = [([[1], [1]], [0, -2]), ([[-1, -5]], [1]), ([[1]], [0])]
# relu(relu(x) − 5·relu(−x) − 1)
LATE_RAMP = [([[1], [-1]], [0, 0]), ([[1, -5]], [-1]), ([[1]], [0])]
# relu(1 − relu(x + 2) − relu(2 − x)), which is 0.
NOWHERE = [([[1], [-1]], [2, 2]), ([[-1, -1]], [1]), ([[1]], [0])]


def expect(folder, error, layers, entries, **header):
    header = {"lower": "1", "upper": "1", "pair": [["1"], ["2"]], "caps": []} | header
    write(folder, network(layers), entries, claim="lipschitz", **header)
    for plain in (True, False):
        if error:
            with pytest.raises(CheckError, match=error):
                check(folder, plain=plain)
        else:
            bounds = check(folder, plain=plain).to_json()["lipschitz"]
            assert bounds == [header["lower"], header["upper"]]


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([ALL], None),
        ([["slope", [2, 1]]], None),
        ([["slope", [1]]], "may pass the bound"),
        ([NONE], "may pass the bound"),
        ([["slope", [0]]], "no node"),
        ([], "steps end before"),
        ([ALL, ALL], "left over"),
        ([["interval"]], "not one of the steps"),
        ([["cut", 1], NONE, NONE], None),
        ([["cut", 1], NONE], "steps end before"),
        ([["cut", 1], ["cut", 1]], "fixed already"),
        ([["cut", 1], ["cut", 2], ["empty", ["1", "1"]], NONE, NONE], None),
        ([["cut", 1], ["cut", 2], NONE], "no interior"),
        ([["cut", 1], ["cut", 2], ["cut", 2]], "no interior"),
        ([["cut", 1], ["cut", 2], ["empty", ["1", "2"]]], "no constant"),
        ([["cut", 1], ["cut", 2], ["empty", ["0", "0"]]], "not all 0"),
        ([["cut", 1], ["cut", 2], ["empty", ["1"]]], "must have 2 items"),
        ([["cut", 1], ["cut", 2], ["empty", ["1", "1"]], ["empty", ["1", "-1"]]], "must be ≥ 0"),
        ([["empty", []]], "not all 0"),
    ],
)
def test_steps(tmp_path, steps, error):
    expect(tmp_path, error, ABSOLUTE, [{"steps": steps}])


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([["cut", 3]], "more than inputs"),
        (
            [
                ["cut", 1],
                ["cut", 3],
                NONE,
                ["cut", 2],
                NONE,
                ["cut", 3],
                NONE,
                ["empty", ["0", "6", "5"]],
            ],
            None,
        ),
        ([["cut", 1], NONE, ["cut", 2], ["empty", ["1", "1"]]], "no constant ≤ 0"),
    ],
)
def test_cuts_below_a_second_layer(tmp_path, steps, error):
    expect(tmp_path, error, SHOULDER, [{"steps": steps}], pair=[["0"], ["1"]])


@pytest.mark.parametrize(
    ("header", "entry", "error"),
    [
        ({"upper": "2"}, {}, None),
        ({"upper": "inf"}, {}, None),
        ({"upper": "1.999"}, {}, "product of the layers' norms"),
        ({"upper": "0.999"}, {"steps": [ALL]}, "may pass the bound"),
        ({"upper": "2", "lower": "1/3", "pair": [["-1"], ["2"]]}, {}, None),
        ({"upper": "2", "pair": [["-1"], ["2"]]}, {}, "not the ratio"),
        ({"upper": "2", "pair": [["1"], ["1"]]}, {}, "two different points"),
        ({"hull": [["0"], ["inf"]]}, {"steps": [NONE]}, "all of Rⁿ"),
        ({}, {"unknown": "timed out"}, "hole"),
        ({"radius": "1"}, {}, "does not belong"),
    ],
)
def test_the_header(tmp_path, header, entry, error):
    expect(tmp_path, error, ABSOLUTE, [entry], **header)


def test_bounds_that_always_hold_are_an_empty_claim(tmp_path):
    expect(tmp_path, None, ABSOLUTE, [{}], lower="0", upper="inf", pair=[["-1"], ["1"]])
    found = check(tmp_path)
    assert (found.verdict, "EMPTY" in found.statement) == ("empty", True)


def test_every_output_needs_its_entry(tmp_path):
    expect(tmp_path, "output 1 has no entry", [([[1], [1]], [0, 0])], [{}])


@pytest.mark.parametrize(
    ("layers", "caps", "upper", "error"),
    [
        (SHOULDER, [], "6", None),
        (SHOULDER, [], "5", "may pass"),
        (SHOULDER, [[3, [1], []]], "1", None),
        (SHOULDER, [[3, [1], []]], "0.99", "may pass"),
        (SHOULDER, [[3, [2], []]], "5", "may pass"),
        (SHOULDER, [[3, [], None]], "5", "may pass"),
        (SHOULDER, [[3, [0], []]], "6", "no node"),
        (SHOULDER, [[3, [1], []], [3, [1], []]], "1", "must rise"),
        (LATE_RAMP, [[3, [1], []]], "1", None),
        (LATE_RAMP, [[3, [1], []]], "0.99", "may pass"),
        (LATE_RAMP, [[3, [2], []]], "4", "may pass"),
        (NOWHERE, [[3, [1, 2], []]], "0", None),
        (NOWHERE, [[3, [1], []]], "0", "may pass"),
    ],
)
def test_caps(tmp_path, layers, caps, upper, error):
    header = {"lower": "0", "upper": upper, "pair": [["-2"], ["-1"]], "caps": caps}
    expect(tmp_path, error, layers, [{"steps": [NONE]}], **header)


@pytest.mark.parametrize(("limits", "error"), [([], None), ([1], "a sum has no limits")])
def test_the_cap_of_a_sum(tmp_path, limits, error):
    header = {"rewrites": [(1, [[0, [["name", []]]]])], "caps": [[3, limits, [1, 2]]]}
    expect(tmp_path, error, ABSOLUTE, [{"steps": [NONE]}], **header)


def test_long_bounds_are_rounded_outward_in_words_alone():
    third = Q(10**5000 + 1, 3 * 10**5000)
    for bounds, words in (
        ((third, third), "at least 0.333333333333333 and at most 0.333333333333334."),
        ((Q(1, 3), Q(10**5000 + 1)), "at least 1/3 and at most 1.00000000000001e+5000."),
        ((Q(1, 3), Q(1, 3)), "exactly 1/3."),
    ):
        result = Established("lipschitz", 1, 1, 0, {}, lipschitz=bounds)
        assert words in result.statement
        assert result.to_json()["lipschitz"] == list(map(str, bounds))
