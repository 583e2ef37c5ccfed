import pytest
from gmpy2 import mpq

from relucert.reports.text import duration, number_style, printable, share_of_limit, short


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (mpq(0), "0"),
        (mpq(100), "100"),
        (mpq(99, 1000), "0.099"),
        (mpq(-1, 3), "-1/3"),
        (mpq(200_000, 300_001), "0.666664…"),
        (1 - mpq(1, 10**300), "0.999999…"),
        (mpq(10) ** 400, "1e400"),
        (mpq(-2, 3 * 10**5000), "-6.66666…e-5001"),
        (mpq(10**20 + 1, 10**13), "1.00000…e7"),
        (1_234_567, "1,234,567"),
    ],
    ids=range(10),
)
def test_numbers_are_exact_or_visibly_cut(value, text):
    assert short(value) == text


def test_a_share_below_the_limit_never_reads_as_all_of_it():
    assert share_of_limit(1 - mpq(1, 10**9), mpq(2)) == "99.9999999% of λ/2"
    assert share_of_limit(1 - mpq(1, 10**40), mpq(2)) == "99.9999…% of λ/2"


def test_invisible_characters_are_spelled_out():
    assert printable("é\x1b[2J\n\x9b\u202e\udcff") == r"é\x1b[2J\n\x9b\u202e\udcff"
    assert printable("abcdef", 4) == "abc…"


def test_labels_show_as_typed():
    typed = "東京\u3000都 a\xa0b می\u200cرود 👩\u200d🔬"
    assert printable(typed) == typed


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (["1/2", "3", "-1/4"], ["0.50", "3.00", "-0.25"]),
        (["1/3", "2", "0"], ["0.333333…", "2.000000", "0.000000"]),
        (["1/300000", "1"], ["0.00000333…", "1.00000000"]),
        (["1e-9", "2.5", "0"], ["1.0e-9", "2.5e0", "0.0e0"]),
        (["2/3", "1e400"], ["6.66666…e-1", "1.00000e400"]),
    ],
)
def test_a_column_has_one_style(values, texts):
    numbers = list(map(mpq, values))
    assert list(map(number_style(numbers), numbers)) == texts


def test_durations_keep_three_digits():
    texts = [duration(seconds) for seconds in (0, 0.0012345, 0.9999, 100, 12345)]
    assert texts == ["0 ms", "1.23 ms", "1 s", "100 s", "12,300 s"]
