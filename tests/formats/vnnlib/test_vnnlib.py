import gzip
from itertools import count
from math import inf

import pytest
from gmpy2 import mpq

from relucert.formats.vnnlib import Tensor, read_vnnlib, result_text
from relucert.formats.vnnlib.writing import vnnlib_text
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.model.query import Box, Constraint, Query

DECLARED = "(declare-const X_0 Real)\n(declare-const Y_0 Real)\n"
BOUNDED = DECLARED + "(assert (<= 0 X_0 1))\n"
UNIT = Box((0,), (1,))
VERSION_2 = """(vnnlib-version <2.0>)
(declare-network f
  (declare-input A float32 [2, 2]) (declare-input b Real [])
  (declare-output Y float32 [1,2]))
(assert (and (== A[0,0] 0) (== A[0, 1] 1) (== A [1,0] 2) (== A[1,1] 3)))
(assert (<= 4 b 5))
(assert (> Y[0,1] 0.5))
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "p.vnnlib").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_vnnlib(tmp_path / "p.vnnlib")

    return read_text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", "1/10"),
        ("1e-3", "1/1000"),
        ("-2.5E+2", "-250"),
        (".5", "1/2"),
        ("+5.", "5"),
        ("(- 0.1)", "-1/10"),
        ("(/ 1 3)", "1/3"),
        ("(- 1 2 (* 3 4 0.5))", "-7"),
        ("0.499999940395355224609375", "8388607/16777216"),
    ],
)
def test_a_fixed_input_with_no_other_condition(read, text, value):
    point = (mpq(value),)
    queries = read(f"{DECLARED}(assert (= X_0 {text}))").property.queries
    assert queries == (Query(Box(point, point), ((),)),)


def test_leaving_a_band_is_two_cases_of_one_query(read):
    file = read(BOUNDED + "(assert (or (and (>= Y_0 1.0)) (and (<= Y_0 -1.0))))")
    cases = (Constraint({0: -1}, constant=1),), (Constraint({0: 1}, constant=1),)
    assert file.property.queries == (Query(UNIT, cases),)


def test_a_strict_bound_gives_the_closed_box_and_a_constraint(read):
    file = read(DECLARED + "(assert (>= X_0 0)) (assert (< (* -2 (- X_0)) 2))")
    strict = Constraint(inputs={0: 2}, constant=-2, strict=True)
    assert file.property.queries == (Query(UNIT, ((strict,),)),)


def test_equal_boxes_are_grouped_and_empty_ones_dropped(read):
    file = read(
        BOUNDED + "(assert (or (and (<= X_0 0.5) (<= Y_0 1)) (>= X_0 2) (<= Y_0 2)"
        "(and (<= Y_0 3) (>= 1 (* 2 X_0))) (and (<= X_0 7) (<= Y_0 4))))"
    )
    groups = [(q.box.upper, [-c.constant for (c,) in q.cases]) for q in file.property.queries]
    assert groups == [((mpq(1, 2),), [1, 3]), ((1,), [2, 4])]
    assert read(BOUNDED + "(assert (>= X_0 2))").property.queries == ()


@pytest.mark.parametrize(
    ("formula", "ranges"),
    [
        ("(>= X_0 0)", [(0, inf)]),
        ("(<= Y_0 0)", [(-inf, inf)]),
        ("(or (<= 0 X_0 1) (<= X_0 5))", [(0, 1), (-inf, 5)]),
    ],
)
def test_a_side_without_a_bound_is_infinite(read, formula, ranges):
    claim = read(f"{DECLARED}(assert {formula})").property
    assert [(*query.box.lower, *query.box.upper) for query in claim.queries] == ranges
    assert read(vnnlib_text(claim)).property == claim


def test_a_linear_bound_on_inputs_is_a_row_of_every_case(read):
    (query,) = read(
        f"{BOUNDED}(declare-const X_1 Real) (assert (>= (* 2 X_1) 1)) (assert (<= (+ X_0 X_1) 1))"
        "(assert (or (<= Y_0 0) (<= Y_0 1)))"
    ).property.queries
    assert query.box == Box((0, mpq(1, 2)), (1, inf))
    assert [case[0] for case in query.cases] == [Constraint({}, {0: 1, 1: 1}, -1)] * 2


def test_multiplying_out_stops_at_the_deadline(read):
    clock = count()

    class SecondForEachLook(Deadline):
        elapsed = property(lambda _: next(clock))

    with SecondForEachLook(400).in_force(), pytest.raises(UndecidedError, match="timed out"):
        read(BOUNDED + "(assert (distinct Y_0 0))" * 16)


def test_the_way_a_file_is_saved_does_not_matter(read):
    text = BOUNDED + "; (café\n(assert (>= Y_0 1)) ; why\n"
    expected = read(text)
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n\r\n"),
        text.replace("\n", "\r").replace(" ", "\t"),
        text.encode("latin-1"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
        text.upper(),
        text.lower(),
        text.replace("declare-const X_0", "declare-fun X_0 ()"),
        f"(set-logic QF_LRA)\n{text}(check-sat)\n(exit)",
    ):
        assert read(variant) == expected


def test_version_2(read):
    file = read(VERSION_2)
    assert file.version == "2.0"
    assert (file.element_types, read(BOUNDED).element_types) == ({"float32", "real"}, {"real"})
    assert file.inputs == (Tensor("A", "float32", (2, 2)), Tensor("b", "Real", ()))
    above = Constraint({1: -1}, constant=mpq(1, 2), strict=True)
    assert file.property.queries == (Query(Box((0, 1, 2, 3, 4), (0, 1, 2, 3, 5)), ((above,),)),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("; nothing", "it is empty"),
        ("(assert true)", "X_0 is not declared"),
        (DECLARED + "(declare-const X_2 Real)", "X_1 is not declared"),
        (DECLARED + "(declare-const X_00 Real)", "line 3: X_00 is declared twice"),
        (DECLARED + "(declare-const X_1 Int)", "line 3: expected a declaration"),
        (DECLARED + "(declare-const speed Real)", "line 3: name inputs"),
        (BOUNDED + "(assert (<= Y_1 0))", "line 4: 'Y_1' is neither"),
        (BOUNDED + "(assert (<= Y_0 0,5))", "line 4: '0,5' is not a finite number"),
        (BOUNDED + "(assert (<= Y_0 1e999999))", "line 4: the exponent"),
        (BOUNDED + "(assert (<= (* X_0 Y_0) 0))", "line 4: a product"),
        (BOUNDED + "(assert (<= (/ 1 Y_0) 0))", "line 4: a divisor"),
        (BOUNDED + "(assert (<= (/ Y_0 0) 0))", "line 4: a divisor"),
        (BOUNDED + "(assert (<= (abs Y_0) 0))", "line 4: 'abs' is not supported"),
        (BOUNDED + "(assert (xor true true))", "line 4: 'xor' is not supported"),
        (BOUNDED + "(assert (<= Y_0))", "line 4: '<=' needs two"),
        (BOUNDED + "(assert (<= Y_0 0) (<= Y_0 1))", "line 4: assert takes one"),
        (BOUNDED + "(assert\n(<= Y_0 0)", "line 4: .* never closed"),
        (BOUNDED + ")", "line 4: .* outside any command"),
        (BOUNDED + "(push 1)", "line 4: the command 'push'"),
        (BOUNDED + "(check-sat)(assert false)", "line 4: an assertion follows"),
        (BOUNDED + "(" * 10**5, "deeper than the limit"),
        (BOUNDED + "(assert (distinct Y_0 0))" * 40, "passes the limit"),
        (BOUNDED + f"(assert (<= Y_0 (* {'1e999 ' * 99})))", "grows past the limit"),
        (VERSION_2.replace("<2.0>", "<3.0>"), "line 1: version"),
        (VERSION_2.replace("Y[0,1]", "Y[0,2]"), "line 7: .* no element"),
        (VERSION_2.replace("Y[0,1]", "Y[1]"), "line 7: .* no element"),
        (VERSION_2.replace("b Real", "b int32"), "line 3: the element type"),
        (VERSION_2.replace("input b", "hidden b"), "line 3: only declare-input"),
        (VERSION_2.replace("[2, 2]", "[99999, 99999]"), "more than the limit"),
        (VERSION_2 + "(declare-network g)", "line 8: only one network"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=f"p.vnnlib: .*{message}"):
        read(text)


def test_the_deepest_nesting_allowed_is_read(read):
    file = read(BOUNDED + "(assert " + "(and " * 98 + "(= Y_0 0)" + ")" * 99)
    assert len(file.property.queries[0].cases[0]) == 2


def test_result_files(read):
    first, second = read(BOUNDED), read(VERSION_2)
    assert result_text(first, "unsat") == "unsat\n"
    assert result_text(first, "sat", [mpq(1, 2**20)], [mpq(-2, 3)]) == (
        f"sat\n((X_0 0.00000095367431640625)\n (Y_0 -0.{'6' * 40}7))\n"
    )
    assert result_text(second, "sat", [0, 1, 2, 3, mpq(9, 2)], [-1, 7]).splitlines() == [
        *("sat", "A float32 [2,2]", "0.0", "1.0", "2.0", "3.0"),
        *("b Real []", "4.5", "Y float32 [1,2]", "-1.0", "7.0"),
    ]
    for arguments in [("proved",), ("sat",), ("sat", [0, 0], [0])]:
        with pytest.raises(InputError):
            result_text(first, *arguments)
