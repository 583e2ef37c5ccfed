import numpy as np
import pytest
from gmpy2 import mpq

from relucert.model.errors import InputError
from relucert.model.float_weights import (
    float32_above,
    float32_below,
    holds_a_float32_point,
    nearest_float32,
    nearest_of_type,
    round_weights,
    square_root,
)
from relucert.model.network import Network
from relucert.model.query import Box

TWO = mpq(2)
LARGEST = TWO**128 - TWO**104


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_rounding_between_neighbouring_floats(bits):
    dtype, least_normal = f"float{bits}", 2 ** np.finfo(f"float{bits}").nmant
    infinity = int(np.array(np.inf, dtype).view(f"int{bits}"))
    patterns = [0, 1, least_normal - 1, least_normal, 2 * least_normal - 1, infinity - 2]
    for pattern in patterns + np.random.default_rng(0).integers(0, infinity - 1, 300).tolist():
        pair = np.array([pattern, pattern + 1], f"int{bits}").view(dtype).tolist()
        for sign in (1, -1):
            low, high = (sign * mpq(value) for value in pair)
            # The nudge is lost in a double, so rounding twice would get these wrong.
            middle, nudge = (low + high) / 2, (high - low) / 10**30
            points = low, middle - nudge, middle, middle + nudge
            expected = [low, low, (low, high)[pattern % 2], high]
            assert [nearest_of_type(point, dtype) for point in points] == expected
            if bits == 32:
                assert float32_below(low) == low == float32_above(low)
                for point in (low + nudge, high - nudge):
                    assert [float32_below(point), float32_above(point)] == sorted([low, high])


def test_the_ends_of_the_range():
    assert nearest_float32(LARGEST + TWO**103 - 1) == LARGEST
    assert (float32_below(TWO**200), float32_above(-(TWO**200))) == (LARGEST, -LARGEST)
    for rounding, value in [
        (nearest_float32, LARGEST + TWO**103),
        (float32_above, LARGEST + 1),
        (float32_below, -LARGEST - 1),
    ]:
        with pytest.raises(InputError, match="too large for float32"):
            rounding(value)


def test_vanishing_weights_go_and_equal_matrices_are_shared():
    layers = [
        ([["1e-50", 1], [0, "1e-46"]], ["1e-50", 0]),
        ([[0, 1 + TWO**-30], [0, 0]], ["0.1", 0]),
    ]
    rounded = round_weights(Network.from_dense(layers, "argmax", "ab"), "float32")
    assert rounded.values == (0, mpq(13421773, 2**27), 1)
    assert rounded.layers[0].matrix is rounded.layers[1].matrix
    assert rounded.layers[0].matrix.indptr.tolist() == [0, 1, 1]
    assert (rounded.size.parameters, rounded.labels) == (3, ("a", "b"))


def test_overflow_depends_on_the_type():
    network = Network.from_dense([([[TWO**130]], [0])])
    assert round_weights(network, "float64").evaluate([1]) == (TWO**130,)
    with pytest.raises(InputError, match="too large"):
        round_weights(network, "float32")


def test_square_roots_are_exact_or_correctly_rounded():
    assert square_root(mpq(4, 9)) == mpq(2, 3)
    for number in np.exp(np.random.default_rng(0).uniform(-700, 700, 200)).tolist():
        assert square_root(mpq(number)) == mpq(np.sqrt(number))


def test_a_side_without_a_bound_stays_so():
    assert (float32_below(-np.inf), float32_above(np.inf)) == (-np.inf, np.inf)
    box = Box((-np.inf, mpq(1), -np.inf), (np.inf, np.inf, mpq(-1, 3)))
    assert holds_a_float32_point(box)
    assert box.centre == (0, 1, mpq(-1, 3))
