"""The hint names only neurons that take the margin down."""

import pytest
from gmpy2 import mpq

import relucert
from relucert import Builder, DataSet
from relucert.gate.witness import driving_neurons, witness_lines


def test_the_first_neuron_is_found_past_those_that_agree():
    network = relucert.build(DataSet.from_points([[0, 0], [4, 4]], "ab"), radius=1)
    first = driving_neurons(network, (mpq(0), mpq(0)), (mpq(0), mpq(3)), 0)[0]
    assert (first.name, first.at_centre, first.at_witness) == ("sample 0: above[1]", 0, 2)


def test_far_samples_play_no_part():
    data = DataSet.from_points([[-50], [90], [0], [4]], "baab")
    neurons = driving_neurons(relucert.build(data, radius=1), (mpq(0),), (mpq(3),), 0)
    named = {neuron.name for neuron in neurons if not neuron.name.endswith(": x")}
    assert named == {"sample 3: below", "sample 3: gain", "output"}


def hint(centre):
    net = Builder(1)
    x = net.inputs
    net.layer(unread=x, blocked=x, cancelled=x, helpful=x, copy=x + 9)
    net.layer(
        dead=net["blocked"] - 100,
        plus=net["cancelled"] + 1,
        minus=net["cancelled"] + 1,
        helpful=net["helpful"],
        fault=net["copy"] - 9,
    )
    output = 1 + net["dead"] + net["plus"] - net["minus"] + net["helpful"] - 5 * net["fault"]
    network = net.output(-output, "sign", "ab")
    data = DataSet.from_points([[centre], [50]], "ab")
    return network, witness_lines(relucert.certify(data, network=network, radius=1))


def test_unread_blocked_cancelled_and_helpful_neurons_are_not_named():
    network, lines = hint(0)
    neurons = driving_neurons(network, (mpq(0),), (mpq(1),), 0)
    assert [neuron.name for neuron in neurons] == ["copy", "minus", "fault", "output"]
    assert lines[3].startswith("first neuron that lowers the margin: 'fault' in layer 1 is 0 at")


@pytest.mark.parametrize("centre", [1, 5])
def test_no_neuron_is_blamed_when_the_centre_fails(centre):
    assert not any("in layer" in line for line in hint(centre)[1])
