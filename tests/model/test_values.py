"""Exact numbers as text, in a table and on their way to a worker."""

import math
import pickle

import numpy as np
import pytest
from gmpy2 import mpq, mpz

from relucert import InputError
from relucert.model.rationals import parse_rational
from relucert.model.values import Rationals, ValueTable


@pytest.mark.parametrize(
    ("text", "value"),
    [("010/007", mpq(10, 7)), ("+6/4", mpq(3, 2)), ("-08", -8), ("-0/5", 0), ("+1e3", 1000)],
)
def test_signs_and_leading_zeros(text, value):
    assert parse_rational(text) == value


@pytest.mark.parametrize("text", ["+-3/4", "3/-4", "3/00", "0x10", "1_0", "3 /4", "+", "/4"])
def test_other_text_is_no_number(text):
    with pytest.raises(InputError, match="not a finite number"):
        parse_rational(text)


def test_equal_numbers_have_one_code_whatever_their_type():
    table, long = ValueTable(), mpq(3**90, 2**70)
    alike = (
        [mpq(3), 3, mpz(3), 3.0, np.int32(3)],
        [-long, long - 2 * long],
        [math.inf],
        [-math.inf],
        [long],
    )
    assert [set(table.codes(each)) for each in alike] == [{1}, {2}, {3}, {4}, {5}]
    assert table.code(long - long) == table.code(0) == 0


def test_rationals_and_infinite_ends_come_back_from_a_pickle():
    numbers = Rationals([mpq(0), mpq(-1, 3), mpq(3**90, 2**70), math.inf, -math.inf])
    again = pickle.loads(pickle.dumps(numbers))
    assert [(type(x), x) for x in again] == [(type(x), x) for x in numbers]
