"""Each rule accepts its use and rejects each misuse, by the plain rules and by the fast paths."""

import pytest

from support.certificates import ABSOLUTE, constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")

# max(x₀, x₁) as x₀ + relu(x₁ − x₀), where x₀ is relu(x₀) on a hull of x ≥ 0. The node is 2.
MAXIMUM = [([[1, 0], [-1, 1]], [0, 0]), ([[1, 1]], [0])]
LIFT = ["lift", 2, ["0", 0, "1"], "1", [], []]  # Makes the node 3, max(x₀, x₁).

NEGATIVE = [constraint(y=[1], strict=True)]
ABOVE_1 = [constraint(1, y=[-1], strict=True)]
ABOVE_3_2 = [constraint("3/2", y=[-1])]
BELOW_X = [constraint(y=[1], x=[-1], strict=True)]
UNITS = [["unit", 1, "-1", "1", "0", "1"], ["unit", 2, "-1", "1", "0", "1"]]
CASE, CLOSE, SETTLE, INTERVAL = ["case", 0], ["close"], ["settle"], ["interval"]
RELAX = ["relax", "1", [[0, ["1"], None]]]


def rows(*names):
    return [[name, i, "1"] for name, i in names]


# The case about |x| on [−1, 1], the steps, and the error, if any.
STEPS = [
    (NEGATIVE, [INTERVAL], None),
    ([constraint(y=[1])], [INTERVAL], "no constraint of case 0 is impossible"),
    ([constraint(y=[1]), *NEGATIVE], [INTERVAL], None),
    ([], [INTERVAL], "no constraint"),
    ([], [CASE, CLOSE], "not impossible"),
    (NEGATIVE, [INTERVAL, INTERVAL], "step 1 .* left over"),
    (NEGATIVE, [], "steps end before"),
    (NEGATIVE, [CLOSE], "is not one of the steps"),
    (NEGATIVE, [["interval", 0]], "takes 0 arguments"),
    (NEGATIVE, [["case", 1], CLOSE], "not open"),
    (NEGATIVE, [["case", False], CLOSE], "not open"),
    (NEGATIVE, [CASE, INTERVAL], "is not one of the steps"),
    (ABOVE_1, [INTERVAL], "no constraint"),
    (ABOVE_1, [["split", 0, "0"], INTERVAL, INTERVAL], None),
    (ABOVE_1, [["split", 0, "0"], INTERVAL], "steps end before"),
    (ABOVE_1, [["split", 0, "1/2"], INTERVAL, INTERVAL], "step 1"),
    (ABOVE_1, [["split", 0, "2"], INTERVAL, INTERVAL], "outside"),
    (ABOVE_1, [["split", 1, "0"], INTERVAL, INTERVAL], "the input 1"),
    (NEGATIVE, [["split", 0, "1"]] * 5001, "5,000 deep"),
    (BELOW_X, [["split", 0, "0"], INTERVAL, CASE, SETTLE, CLOSE], None),
    (BELOW_X, [["split", 0, "0"], INTERVAL, CASE, ["settle", [2]], CLOSE], None),
    (BELOW_X, [["split", 0, "0"], INTERVAL, CASE, ["settle", [1]], CLOSE], "not impossible"),
    (BELOW_X, [CASE, ["settle", [3]], CLOSE], "a node 3"),
    (BELOW_X, [CASE, ["settle", 1], CLOSE], "nodes"),
    (BELOW_X, [CASE, SETTLE, CLOSE], "not impossible"),
    (BELOW_X, [CASE, ["pick", 1, 1], CLOSE], None),
    (BELOW_X, [CASE, ["pick", 1, 0], CLOSE], "not impossible"),
    (BELOW_X, [CASE, ["pick", 1, 2], CLOSE], "the leaf 2"),
    (BELOW_X, [CASE, ["pick", 0, 0], CLOSE], "no node"),
    (ABOVE_1, [CASE, ["pick", 1, 0], CLOSE], "weight is negative"),
    (ABOVE_1, [CASE, ["each", 1, [1]], ["each", 2, []]], None),
    (ABOVE_1, [CASE, ["each", 1, []]], "leaf 1 is not listed"),
    (ABOVE_1, [CASE, ["each", 1, [1, 1]]], "must rise"),
    (ABOVE_1, [CASE, ["each", 1, [1]]], "steps end before"),
    (ABOVE_1, [CASE, ["branch", 1], CLOSE, ["each", 2, []]], None),
    (ABOVE_1, [CASE, ["branch", 1], CLOSE, CLOSE], "step 3"),
    (ABOVE_1, [CASE, ["branch", 1], ["branch", 1]], "has a value already"),
    (BELOW_X, [CASE, *[["each", 1, [0, 1]]] * 5001], "5,000 deep"),
    (BELOW_X, [CASE, ["leaf", rows(("case", 0), ("b", 1), ("a", 2))]], None),
    (BELOW_X, [CASE, ["sum", rows(("case", 0), ("b", 1), ("a", 2))], CLOSE], None),
    (BELOW_X, [CASE, ["sum", [["case", 0, "0"]]], CLOSE], "not impossible"),
    (BELOW_X, [CASE, ["sum", [["case", 0, "-1"]]], CLOSE], "negative"),
    (BELOW_X, [CASE, ["sum", rows(("case", 1))], CLOSE], "the constraint 1"),
    (BELOW_X, [CASE, ["sum", rows(("ab", 1))], CLOSE], "unknown"),
    (BELOW_X, [CASE, ["pick", 1, 1], ["leaf", rows(("case", 0))]], "not impossible"),
    (ABOVE_1, [CASE, ["leaf", rows(("case", 0), ("A", 1))]], "needs a unit or a branch"),
    (ABOVE_1, [CASE, ["branch", 1], ["leaf", rows(("case", 0), ("A", 1))], ["each", 2, []]], None),
    (ABOVE_1, [CASE, ["branch", 1], ["leaf", rows(("case", 0), ("B", 1))]], "needs a unit"),
    (
        ABOVE_1,
        [*UNITS, CASE, ["leaf", [["case", 0, "2"], *rows(("A", 1), ("B", 1), ("A", 2), ("B", 2))]]],
        None,
    ),
    (ABOVE_1, [*UNITS, CASE, ["leaf", rows(("case", 0), ("A", 1), ("A", 2))]], "not impossible"),
    (ABOVE_1, [["unit", 1, "-1", "inf", "0", "1"], CASE, ["leaf", rows(("A", 1))]], "finite gap"),
    (ABOVE_1, [["unit", 1, "-1/2", "1", "0", "1"]], "known gap"),
    (ABOVE_1, [["unit", 1, "-1", "1/2", "0", "1"]], "known gap"),
    (ABOVE_1, [["unit", 1, "-1", "1", "1/9", "1"]], "node's range"),
    (ABOVE_1, [["unit", 1, "-1", "1", "0", "1/2"]], "node's range"),
    (ABOVE_1, [UNITS[0], UNITS[0]], "has a fact already"),
    (ABOVE_1, [["fix", 1, 0]], "may lose"),
    (ABOVE_1, [["fix", 1, 1]], "may lose"),
    (BELOW_X, [["split", 0, "0"], INTERVAL, ["fix", 1, 1], CASE, SETTLE, CLOSE], None),
    (BELOW_X, [["split", 0, "0"], ["fix", 1, 0], INTERVAL, ["fix", 1, 0]], "step 3.*may lose"),
    (ABOVE_3_2, [RELAX], None),
    ([constraint(1, y=[-1])], [RELAX], "no positive bound"),
    (ABOVE_3_2, [["relax", "-1", []]], "θ is negative"),
    (ABOVE_3_2, [["relax", "1", [[0, ["-1"], None]]]], "weight is negative"),
    (ABOVE_3_2, [["relax", "1", [[0, ["0"], None]]]], "no positive bound"),
    (ABOVE_3_2, [["relax", "1", [[0, [], None]]]], "must have 1 items"),
    (ABOVE_3_2, [["relax", "1", [[0, ["1"], None]] * 2]], "not open"),
    (ABOVE_3_2, [["relax", "1", []]], "steps end before"),
    (ABOVE_3_2, [["relax", "1", [[0, ["1"], 255]]]], "text or null"),
    ([constraint("1/9", y=[1], x=[-1])], [["relax", "1", [[0, ["1"], "ff00"]]]], None),
    ([constraint("1/9", y=[1], x=[-1])], [["relax", "1", [[0, ["1"], "00ff"]]]], "no positive"),
    ([constraint("1/9", y=[1], x=[-1])], [["relax", "1", [[0, ["1"], "ff"]]]], "two hexadecimal"),
]


@pytest.mark.parametrize(("case", "steps", "error"), STEPS)
def test_steps(tmp_path, case, steps, error):
    queries = [query([-1], [1], case)]
    verdict(write(tmp_path, network(ABSOLUTE), [{"steps": steps}], queries=queries), error)


def test_relax_needs_a_finite_box(tmp_path):
    queries = [query([None], [1], ABOVE_3_2)]
    verdict(write(tmp_path, network(ABSOLUTE), [{"steps": [RELAX]}], queries=queries), "not finite")


def nested(depth):
    return [["lift", 2, ["0"], "1", nested(depth - 1), []]] if depth else []


@pytest.mark.parametrize(
    ("rewrites", "error"),
    [
        ([(1, [[0, [LIFT]]])], None),
        ([(1, [[0, [LIFT, ["keep"]]]])], None),
        ([(1, [[0, [["lift", 2, ["5", 0, "1"], "3", [], []]]]])], None),
        ([(1, [[0, [LIFT, ["name", []], ["open", 4]]]])], None),
        ([(1, [[0, [*nested(10), LIFT]]])], None),
        ([], "no constraint"),
        ([(1, [[0, nested(11)]])], "nested too deep"),
        ([(1, [[0, [["keep"], LIFT]]])], "is not one of the steps"),
        ([(1, [[0, [["lift", 2, ["0", 0, "1"], "-1", [], []]]]])], "must be positive"),
        ([(1, [[0, [["lift", 2, ["0", 0, "1"], "0", [], []]]]])], "must be positive"),
        ([(1, [[0, [["lift", 1, ["0"], "1", [], []]]]])], "no node"),
        ([(1, [[0, [["lift", 2, ["0", 3, "1"], "1", [], []]]]])], "the variable 3"),
        ([(1, [[0, [["lift", 2, ["0", 1, "1", 0, "1"], "1", [], []]]]])], "must rise"),
        ([(1, [[0, [["lift", 2, ["0", 0, "0"], "1", [], []]]]])], "must not be 0"),
        ([(1, [[0, [["lift", 2, ["0", 0], "1", [], []]]]])], "a constant and then pairs"),
        ([(1, [[0, [LIFT, ["raise", 3, 1, ["0"]]]]])], None),
        ([(1, [[0, [LIFT, ["raise", 3, 1, ["1e-30"]]]]])], "may lie above"),
        ([(1, [[0, [LIFT, ["raise", 3, 0, ["0", 0, "1"]]]]])], "may lie above"),
        ([(1, [[0, [LIFT, ["raise", 3, 2, ["0"]]]]])], "the side 2"),
        ([(1, [[0, [["name", [0, 2]]]]])], "no term is left"),
        ([(1, [[0, [["open", 2]]]])], "no sum"),
        ([(1, [[1, [LIFT]]])], "row 1 takes no rewrite"),
        ([(2, [[0, [LIFT]]])], "no layer"),
        ([(1, [[0, [LIFT]], [0, [LIFT]]])], "rows must rise"),
        ([(1, []), (0, [])], "rise by layer"),
    ],
)
def test_rewrites(tmp_path, rewrites, error):
    """Intervals bound max(x₀, x₁) by 1 only once it is one node."""
    options = {"queries": [query([0, 0], [1, 1], ABOVE_1)], "hull": [["0", "0"], ["9", "9"]]}
    entries = [{"steps": [INTERVAL]}]
    verdict(write(tmp_path, network(MAXIMUM), entries, rewrites=rewrites, **options), error)


# Two equal outputs, of which the first is rewritten and kept. The claim is about the second.
TWICE = [MAXIMUM[0], ([[1, 1], [1, 1]], [0, 0])]
SPELLED = ["0", 0, "1", 2, "1"]


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ([LIFT, ["keep"]], [["recall", SPELLED, "1"]], None),
        ([LIFT, ["keep"]], [["recall", SPELLED, "2"], ["recall", SPELLED, "-1"]], None),
        ([LIFT, ["keep"]], [LIFT, ["recall", SPELLED, "-1"]], "no constraint"),
        ([LIFT, ["keep"]], [["recall", SPELLED, "1/2"]], "no constraint"),
        ([LIFT, ["keep"]], [["recall", ["1", *SPELLED[1:]], "1"]], "no constraint"),
        ([LIFT], [["recall", SPELLED, "1"]], "no constraint"),
        ([LIFT, ["keep"]], [["recall", ["0", 9, "1"], "1"]], "the variable 9"),
        ([LIFT, ["keep"]], [["recall", SPELLED, 1]], "text"),
        ([LIFT, ["keep"]], [["recall", SPELLED]], "takes 2 arguments"),
    ],
)
def test_recall(tmp_path, first, second, error):
    case = [constraint(1, y=[0, -1], strict=True)]
    options = {"queries": [query([0, 0], [1, 1], case)], "hull": [["0", "0"], ["9", "9"]]}
    rewrites, entries = [(1, [[0, first], [1, second]])], [{"steps": [INTERVAL]}]
    verdict(write(tmp_path, network(TWICE), entries, rewrites=rewrites, **options), error)
