"""What each claim asks of its header and entries, on certificates written from the rules."""

from fractions import Fraction

import pytest

from relucert_check import CheckError, check
from support.certificates import ABSOLUTE, IDENTITY, constraint, network, query, write

pytestmark = pytest.mark.usefixtures("eager")

STEPS = {"steps": [["interval"]]}
TINY = Fraction(1, 10**30)


def expect(folder, error, layers=IDENTITY, rule="sign", entries=(STEPS, STEPS), **parts):
    """About the samples −1 and 1, unless others are given. Returns what is established."""
    parts = {"samples": [[-1], [1]], "targets": [0, 1]} | parts
    write(folder, network(layers, rule), entries, **parts)
    if not error:
        found = check(folder)
        assert found == check(folder, plain=True)
        return found
    for plain in (True, False):
        with pytest.raises(CheckError, match=error):
            check(folder, plain=plain)
    return None


@pytest.mark.parametrize(
    ("header", "error"),
    [
        ({"radius": "0"}, None),
        ({"radius": "0", "open": True}, "ball is empty"),
        ({"radius": "-1/2"}, "ball is empty"),
        ({"radius": "1", "open": True}, None),
        ({"radius": "1"}, "entry 0.*no constraint"),
        ({"radius": str(1 + TINY), "open": True}, "no constraint"),
        ({"radius": "1", "open": 1}, "true or false"),
        ({"radius": "1/2", "hull": [["-3/2"], ["3/2"]]}, None),
        ({"radius": "1/2", "hull": [["-3/2"], ["1"]]}, "entry 1.*not lie in the hull"),
        ({"radius": "1/2", "hull": [["1"], ["0"]]}, "hull is empty"),
        ({"radius": "1/2", "separation": "2"}, None),
        ({"radius": "1/2", "separation": str(2 + TINY)}, "closer than the separation"),
        ({"radius": "1/2", "separation": str(2 - TINY)}, "no two samples"),
        ({"radius": "1/2", "separation": "-2"}, "no two samples"),
        ({"radius": "3", "units": ["1/4"], "separation": "8"}, None),
        ({"radius": "3", "units": ["1/4"], "separation": "2"}, "no two samples"),
        ({"radius": "4", "units": ["1/4"]}, "no constraint"),
        ({"radius": "4", "units": ["0"]}, "must be positive"),
        ({"radius": "4", "units": ["-1"]}, "must be positive"),
        ({"radius": "1/2", "clip": ["0", "inf"]}, "outside the clip"),
        ({"radius": "1/2", "files": {}}, "'data.npz' is missing|'network.json' is missing"),
        ({"radius": "1/2", "files": {"network.json": "", "data.npz": ""}}, "not the file"),
        ({"radius": "1/2", "at": []}, "does not belong"),
    ],
)
def test_the_header_of_balls(tmp_path, header, error):
    expect(tmp_path, error, **header)


def test_every_radius_below_half_the_separation(tmp_path):
    header = {"radius": "1", "open": True, "separation": "2"}
    assert "every radius below" in expect(tmp_path, None, **header).statement
    shifted = [([[1]], [-TINY])]
    expect(tmp_path, "entry 1", shifted, **header)
    found = expect(tmp_path, None, shifted, entries=[STEPS, {"witness": [str(TINY)]}], **header)
    assert (found.verdict, "every radius below" in found.statement) == ("refuted", False)
    expect(tmp_path, "outside its box", shifted, entries=[STEPS, {"witness": ["0"]}], **header)


@pytest.mark.parametrize(
    ("radius", "low", "error"),
    [("1", "0", None), ("2", "0", "no constraint"), ("2", "1/9", None), ("2", "-1", "no constr")],
)
def test_a_face_is_closed_where_the_clip_cuts_inside(tmp_path, radius, low, error):
    one = {"samples": [[1]], "targets": [1], "entries": [STEPS]}
    expect(tmp_path, error, radius=radius, open=True, clip=[low, "inf"], **one)


@pytest.mark.parametrize(("bias", "error"), [(TINY, None), (0, "no constraint")])
def test_a_feature_with_the_unit_0_keeps_its_value(tmp_path, bias, error):
    one = {"samples": [[0]], "targets": [1], "entries": [STEPS]}
    expect(tmp_path, error, [([[1]], [bias])], radius="1", open=True, units=["0"], **one)


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ({"margin": "1/2", **STEPS}, None),
        ({"margin": "1/2", "worst": ["1/2"], **STEPS}, None),
        ({"margin": str(Fraction(1, 2) + TINY), **STEPS}, "no constraint"),
        ({"margin": "0", **STEPS}, "not enough"),
        ({"margin": "1/4", "worst": ["1/2"], **STEPS}, "another margin"),
        ({"margin": "1/4", "worst": ["1/4"], **STEPS}, "outside its ball"),
        ({"worst": ["1/2"], **STEPS}, "do not make an entry"),
        ({"margin": "1/2"}, "do not make an entry"),
        ({"witness": ["1/2"]}, "meets no case"),
        ({"witness": ["0"]}, "outside its box"),
        ({"unknown": "timed out"}, "hole, left unknown: 'timed out'"),
        ({"steps": [["only"]]}, "not one of the steps"),
    ],
)
def test_the_entry_of_a_ball(tmp_path, entry, error):
    expect(tmp_path, error, entries=[STEPS, entry], radius="1/2")


def test_a_tie_goes_to_the_first_label_only_under_positive(tmp_path):
    entries = [STEPS, {"witness": ["0"]}]
    assert expect(tmp_path, None, rule="positive", entries=entries, radius="1").proved == 1
    expect(tmp_path, "meets no case", rule="positive", entries=entries[1:] * 2, radius="1")
    expect(tmp_path, "entry 0", entries=entries, radius="1")


@pytest.mark.parametrize(("count", "error"), [(1, "sample 1 has no entry"), (3, "to no sample")])
def test_every_sample_has_one_entry(tmp_path, count, error):
    expect(tmp_path, error, entries=[STEPS] * count, radius="0")


@pytest.mark.parametrize(
    ("promise", "kept"),
    [
        ({"margin": "1/2", "depth": 1, "width": 0, "parameters": 1}, True),
        ({"margin": "0.51", "depth": 0, "parameters": 0}, False),
    ],
)
def test_promises(tmp_path, promise, kept):
    entries = [{"margin": "1/2", **STEPS}] * 2
    found = expect(tmp_path, None, entries=entries, radius="1/2", promise=promise)
    assert found.promises == dict.fromkeys(promise, kept)
    assert ("NOT shown" in found.statement) != kept
    assert not expect(tmp_path, None, radius="1/2", promise=promise).promises["margin"]


def test_one_label_is_an_empty_claim(tmp_path):
    net = network(IDENTITY, "argmax", ["a"])
    write(tmp_path, net, [{"steps": []}], samples=[[0]], targets=[0], radius="1")
    assert (check(tmp_path).verdict, check(tmp_path).proved) == ("empty", 0)


# In float32 this is 0 on [−1, 1], and over the reals it is x.
ABSORBING = [([[1]], [2**25]), ([[1]], [-(2**25)])]


@pytest.mark.parametrize(
    ("layers", "sample", "entry", "error"),
    [
        (IDENTITY, 1, STEPS, None),
        (ABSORBING, 1, STEPS, "no constraint"),
        (ABSORBING, 1, {"witness": ["1"]}, None),
        (ABSORBING, 1, {"witness": [str(1 + TINY)]}, "no float32 point"),
        (IDENTITY, 1, {"witness": ["1"]}, "meets no case"),
        (IDENTITY, "1/10", STEPS, "holds no float32 point"),
        (IDENTITY, 1, {"margin": "1/2", "worst": ["1"], **STEPS}, "no worst point"),
        ([([["1/3"]], [0])], 1, STEPS, "is no float32"),
        ([([[2**127]], [0])], 2, STEPS, "may overflow"),
    ],
)
def test_float32(tmp_path, layers, sample, entry, error):
    one = {"samples": [[sample]], "targets": [1], "entries": [entry], "hull": [["0"], ["3"]]}
    expect(tmp_path, error, layers, radius="1e-12", float32=True, **one)


OPEN = {"lower": "1", "steps": [["split", 0, "1"], *[["case", 0], ["settle"], ["close"]] * 2]}
CLOSED = {"lower": "1", "closed": True, **STEPS}
# x − 2·relu(x − 1) + 2·relu(x − 3), for x ≥ −9. It is positive on (0, 2), and again past 4.
WAVE = [([[1], [1], [1]], [9, -1, -3]), ([[1, -2, 2]], [-9])]


@pytest.mark.parametrize(
    ("entries", "error", "exact"),
    [
        ([{}, {}], None, 0),
        ([{}, OPEN | {"witness": ["0"]}], None, 1),
        ([{}, OPEN | {"witness": ["-1"]}], None, 0),
        ([CLOSED | {"witness": ["1"], "nearest": ["0"]}, {}], None, 1),
        ([{}, OPEN | {"closed": True}], "entry 1.*not impossible", 0),
        ([{}, {"lower": "inf", **STEPS}], "no constraint", 0),
        ([{}, {"lower": "0", **STEPS}], "ball is empty", 0),
        ([{}, {"lower": "1"}], "do not make an entry", 0),
        ([{"witness": ["0"]}, {}], "meets no case", 0),
        ([{"nearest": ["0"]}, {}], "do not make an entry", 0),
        ([{"witness": ["1"], "nearest": [str(-TINY)]}, {}], "no piece", 0),
        ([{"witness": ["5"], "nearest": ["0"]}, {}], "changes sign", 0),
    ],
)
def test_radii(tmp_path, entries, error, exact):
    found = expect(
        tmp_path, error, WAVE, "positive", entries, claim="radii", hull=[["-inf"], ["inf"]]
    )
    assert error or found.exact_radii == exact
    assert error or f"leaves {2 - exact} of the radii open" in found.statement
    assert error or (found.verdict == "empty") == (entries == [{}, {}])


def test_the_status_at_a_radius(tmp_path):
    entries = [CLOSED | {"witness": ["1"], "nearest": ["0"]}, OPEN, {"witness": ["2"]}]
    parts = {"samples": [[-1], [1], [2]], "targets": [0, 1, 0], "at": ["1/2", "1", "2"]}
    found = expect(tmp_path, None, IDENTITY, "positive", entries, claim="radii", **parts)
    assert [row[1:] for row in found.accuracy] == [(2, 0, 0, 1), (1, 0, 1, 1), (0, 1, 1, 1)]
    expect(tmp_path, "negative", entries=[{}, {}], claim="radii", at=["-1"])


def test_a_radius_counts_only_points_in_the_clip(tmp_path):
    entries = [{"witness": ["2"]}, {}]
    expect(tmp_path, "outside its box", entries=entries, claim="radii", clip=["-1", "1"])
    entries = [{}, {"witness": ["-1"], "nearest": ["-2"]}]
    expect(tmp_path, "outside the clip", entries=entries, claim="radii", clip=["-1", "1"])


NEGATIVE = [constraint(y=[1], strict=True)]


@pytest.mark.parametrize(
    ("queries", "entries", "found"),
    [
        ([query([0], [None], NEGATIVE)], [STEPS], "proved"),
        ([query([0], [1])], [{"steps": []}], "empty"),
        ([query([None], [1], NEGATIVE)], [{"witness": ["-9"]}], "refuted"),
        ([query([0], [1], NEGATIVE)], [{"witness": ["0"]}], "meets no case"),
        ([query([0], [1], NEGATIVE)], [{"witness": ["-1"]}], "outside its box"),
        ([query([0], [1], NEGATIVE)] * 2, [STEPS], "query 1 has no entry"),
        ([query([-1], [1], NEGATIVE)] * 2, [STEPS, {"witness": ["-1"]}], "the only entry"),
        ([query([1], [0], NEGATIVE)], [STEPS], "box is empty"),
        ([], [], "has no query"),
    ],
)
def test_a_property(tmp_path, queries, entries, found):
    write(tmp_path, network(IDENTITY), entries, queries=queries)
    if " " in found:
        with pytest.raises(CheckError, match=found):
            check(tmp_path)
    else:
        assert check(tmp_path).verdict == found


AT_MOST_0 = [constraint(y=[1])]


@pytest.mark.parametrize(
    ("layers", "low", "high", "entry", "found"),
    [
        (IDENTITY, 1, 2, STEPS, "proved"),
        (ABSORBING, 1, 2, STEPS, "no constraint"),
        (ABSORBING, 1, 2, {"witness": ["1"]}, "refuted"),
        (IDENTITY, 1, 2, {"witness": ["1"]}, "meets no case"),
        (IDENTITY, "1/10", "1/10", STEPS, "holds no float32 point"),
        ([([["1/3"]], [0])], 1, 2, STEPS, "is no float32"),
    ],
)
def test_a_property_in_float32(tmp_path, layers, low, high, entry, found):
    parts = {"queries": [query([low], [high], AT_MOST_0)], "hull": [["0"], ["3"]]}
    write(tmp_path, network(layers), [entry], float32=True, **parts)
    if " " in found:
        with pytest.raises(CheckError, match=found):
            check(tmp_path)
        return
    (tmp_path / "report.json").write_text('{"arithmetic": "float32"}')
    result = check(tmp_path)
    assert (result.verdict, result.float32, len(result.unchecked)) == (found, True, 1)
    (tmp_path / "report.json").write_text('{"arithmetic": "real"}')
    with pytest.raises(CheckError, match="arithmetic"):
        check(tmp_path)


@pytest.mark.parametrize(("bias", "error"), [(0, None), (-TINY, "entry 0"), (TINY, "entry 2")])
def test_the_norm(tmp_path, bias, error):
    def leaf(*rows):
        return ["leaf", [[name, i, "1"] for name, i in rows]]

    above = [["case", 0], ["branch", 1], ["branch", 2]]
    above += [leaf(("case", 0), ("A", 1), ("A", 2), ("case", 1), ("A", 1), ("A", 2))]
    above += [leaf(("case", 1), ("A", 1), ("B", 2)), ["branch", 2]]
    above += [leaf(("case", 0), ("B", 1), ("A", 2))]
    above += [leaf(("case", 0), ("B", 1), ("B", 2), ("case", 1), ("B", 1), ("B", 2))]
    entries = [{"steps": [["case", 0], ["pick", z, 1], ["close"]]} for z in (1, 2)]
    layers = [ABSOLUTE[0], ([[1, 1]], [bias])]
    write(tmp_path, network(layers), [*entries, {"steps": above}], claim="norm")
    if error:
        with pytest.raises(CheckError, match=error):
            check(tmp_path)
    else:
        assert "l-inf norm at every point of R^1" in check(tmp_path).statement
