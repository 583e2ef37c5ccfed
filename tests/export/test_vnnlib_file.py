import pytest
from gmpy2 import mpq

from relucert.formats.vnnlib.writing import vnnlib_text
from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.query import Box, Property, Query


def ball(radius, decision, label, classes, outputs):
    cases = tuple((failure,) for failure in decision.failures(label, classes))
    return Property(1, outputs, (Query(Box.ball([mpq(0)], radius), cases),))


def test_the_conventional_layout():
    assert vnnlib_text(ball(mpq(1, 10**7), Decision.NEAREST, 1, 3, 1)) == (
        "(declare-const X_0 Real)\n\n(declare-const Y_0 Real)\n\n"
        "(assert (<= X_0 0.0000001))\n(assert (>= X_0 -0.0000001))\n\n"
        "(assert (or\n    (and (<= Y_0 1.5))\n    (and (>= Y_0 2.5))\n))\n"
    )


def test_two_outputs_are_compared_directly():
    assert vnnlib_text(ball(mpq(1), Decision.ARGMAX, 1, 2, 2)).endswith("(assert (<= Y_1 Y_0))\n")


def test_a_number_without_a_finite_decimal_is_refused():
    with pytest.raises(InputError, match="1/3 has no finite decimal"):
        vnnlib_text(ball(mpq(1, 3), Decision.SIGN, 0, 2, 1))
