"""Values that a program makes itself are held to what the readers guarantee."""

from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Constraint, DataSet, InputError, Network, Property, Query

THREE_TIMES = Network.from_dense([([[3]], [0])])
AT_LEAST_ONE = (Constraint({0: -1}, constant=1),)


def claim(box, *cases):
    return Property(1, 1, (Query(box, cases),))


def test_floats_in_a_property_count_at_their_exact_values(tmp_path):
    # In doubles 3 * (1/3) is 1, but the double 1/3 is less than a third.
    below = claim(Box((0.0,), (1 / 3,)), AT_LEAST_ONE)
    assert relucert.verify(THREE_TIMES, below, out=tmp_path / "run").status == "unsat"
    assert relucert.check(tmp_path / "run").verdict == "proved"
    reached = relucert.verify(THREE_TIMES, claim(Box(("0",), ("1/3",)), AT_LEAST_ONE))
    assert reached.witness == (mpq(1, 3),)


@pytest.mark.parametrize(
    ("box", "case", "cause"),
    [
        (Box((1,), (0,)), AT_LEAST_ONE, "query 0: the lower bound of input 0 is above"),
        (Box((0, 0), (1, 1)), AT_LEAST_ONE, "for 1 inputs"),
        (Box((0,), (np.nan,)), AT_LEAST_ONE, "not a finite number"),
        (Box((np.inf,), (np.inf,)), AT_LEAST_ONE, "not a finite number"),
        (Box((0,), (1,)), (Constraint({1: 1}),), "no output 1"),
        (Box((0,), (1,)), (Constraint(inputs={-1: 1}),), "no input -1"),
    ],
)
def test_a_malformed_property_is_refused(box, case, cause):
    with pytest.raises(InputError, match=cause):
        claim(box, case)


def test_a_property_without_a_case_is_called_vacuous():
    assert relucert.verify(THREE_TIMES, claim(Box((0,), (1,)))).vacuous
    assert not relucert.verify(THREE_TIMES, claim(Box((0,), (0,)), AT_LEAST_ONE)).vacuous


def test_floats_and_text_in_a_network_are_made_exact():
    network = replace(THREE_TIMES, values=(0.0, 0.1), decision="sign", labels=("a", "b"))
    assert network.evaluate(["1/3"]) == (mpq(0.1) / 3,)
    assert network.classify([1]) == "b"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"values": (2, 1)}, "rise strictly"),
        ({"classes": ("a", "a")}, "must all differ"),
        ({"codes": np.array([[0], [-1]])}, "positions"),
        ({"targets": np.array([0, 2])}, "positions"),
        ({"targets": np.array([0])}, "one label for each"),
    ],
)
def test_a_malformed_data_set_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(DataSet.from_points([[1], [2]], "ab"), **change)


def test_a_layer_without_neurons_is_refused():
    with pytest.raises(InputError, match="layer 0 has no neurons"):
        Network.from_dense([(np.empty((0, 1)), []), (np.empty((1, 0)), [1])])


def test_a_promised_margin_is_made_exact():
    assert relucert.Promise(margin="0.1").margin == mpq(1, 10)
    assert isinstance(relucert.Promise(margin=0.1).margin, mpq)
