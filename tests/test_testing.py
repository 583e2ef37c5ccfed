from dataclasses import replace

import pytest
from gmpy2 import mpq

from relucert import Network
from relucert.testing import assert_certified
from relucert_constructions.robust import Robust

PAIR = ([[-1], [1]], ["a", "b"])
IDENTITY = Network.from_dense([([[1]], [0])], "sign", "ab")


def test_a_proved_run_is_returned():
    assert assert_certified(PAIR, construction="robust", margin="1/2").margin == mpq(1, 2)


def test_a_refutation_shows_its_witness():
    with pytest.raises(AssertionError, match=r"(?s)refuted.*witness \(0\).*first neuron"):
        assert_certified(PAIR, network=IDENTITY, radius=1)


def test_a_margin_below_the_demand_fails():
    with pytest.raises(AssertionError, match=r"margin 0.25 is below 0.3"):
        assert_certified(PAIR, network=IDENTITY, radius="3/4", margin="0.3", exact_margin=True)


def test_a_broken_promise_fails():
    class Boastful(Robust):
        def promise(self, data, radius):
            return replace(super().promise(data, radius), depth=4)

    with pytest.raises(AssertionError, match="promised depth ≤ 4, but found 5"):
        assert_certified(PAIR, construction=Boastful())
