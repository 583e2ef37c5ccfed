"""A ReLU's side is divided by its lead, unless that is a long number and not the only weight."""

import pytest

from relucert_check.exact import ZERO, Q
from relucert_check.fast.engine import FastEngine
from relucert_check.forms import NOTHING, Box, variable
from relucert_check.graph import Graph, Node
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from support.certificates import network, write

BIG = Q(2**64 - 1)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("lead", "t"), [(Q(3), 3), (BIG, BIG), (1 / BIG, 1 / BIG), (BIG + 1, 1), (BIG / (BIG + 1), 1)]
)
def test_the_scale_of_a_relu(tmp_path, sign, lead, t):
    layers = [([[0, sign * lead], [lead, sign * lead]], [lead / 2] * 2), ([[1, 0], [0, 1]], [0, 0])]
    net = read_network(Folder(write(tmp_path, network(layers), [])))
    hull = Box([Q(-1)] * 2, [Q(1)] * 2)
    side = variable(1, sign * lead / t, lead / 2 / t).plus(variable(0, lead / t))
    for graph in (Graph(hull), FastEngine(net).graph(hull)):
        assert graph.flatten(net, {}) == [variable(2, lead), variable(3, Q(t))]
        assert graph.node(3) == Node(NOTHING, side, side)
        assert (graph.lower[3], graph.upper[3]) == (ZERO, 5 * lead / 2 / t)
