"""The rewriting step `drop`, by the plain and the fast rules."""

from itertools import product
from random import Random

import pytest

from relucert_check import CheckError
from relucert_check.exact import Q
from relucert_check.fast.graph import FastGraph
from relucert_check.forms import Box, variable
from relucert_check.graph import Graph
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from support.certificates import constraint, network, query, verdict, write

pytestmark = pytest.mark.usefixtures("eager")
DROP, HULL = ["drop", 1, 0, "1"], [["-4"], ["4"]]
MISPLACED, POSITIVE, SIGN = "a hidden neuron's own steps", "may be positive", "the sign of"


def ramp(folder, steps, weight=2, bias=-2, hidden=True, hull=HULL, **header):
    """relu(weight·z + bias), where z = relu(x) is the node 1. The claim is that it is below 9."""
    layers = [([[1]], [0]), ([[weight]], [bias]), ([[1]], [0])][: 2 + hidden]
    given = {"queries": [query([-4], [4], [constraint(9, y=[-1])])], "hull": hull, **header}
    entries = [{"steps": [["interval"]]}]
    return write(folder, network(layers), entries, rewrites=[(1, [[0, steps]])], **given)


@pytest.mark.parametrize(
    ("steps", "changes", "error"),
    [
        ([DROP], {}, None),
        ([DROP], {"hull": [["-inf"], ["inf"]]}, None),
        ([DROP, ["name", []]], {}, None),
        ([DROP, ["open", 1]], {}, "step 1: the node 1 is no sum"),
        # The factor need not be the node's weight: 2·(z − z/2) − 4 is at most 0, and just so.
        ([["drop", 1, 0, "1/2"]], {"bias": -4}, None),
        ([["drop", 1, 0, "1/2"]], {"bias": "-3.999"}, POSITIVE),
        ([DROP], {"bias": "1/1000"}, f"layer 1, row 0: step 0: the sum {POSITIVE}"),
        ([["drop", 1, 1, "1"]], {}, POSITIVE),
        ([["drop", 1, 1, "1"]], {"bias": -8}, None),
        ([["drop", 1, 1, "1"]], {"bias": -8, "hull": [["-4"], ["inf"]]}, POSITIVE),
        ([["drop", 1, 0, "0"]], {"bias": -8}, SIGN),
        ([["drop", 1, 0, "-1"]], {"bias": -99}, SIGN),
        ([DROP], {"weight": -2}, SIGN),
        ([["drop", 1, 0, "-1"]], {"weight": -2}, None),
        ([["drop", 0, 0, "1"]], {}, "is no node"),
        ([["drop", 2, 0, "1"]], {}, "the node 2 is not an integer"),
        ([["drop", 1, 2, "1"]], {}, "the side 2"),
        ([["drop", 1, False, "1"]], {}, "the side False"),
        ([["drop", 1, 0, 1]], {}, "is no number"),
        ([["drop", 1, 0]], {}, "takes 3 arguments"),
        ([[*DROP, "1"]], {}, "takes 3 arguments"),
        (["drop"], {}, "is not one of the steps"),
        ([DROP], {"hidden": False}, MISPLACED),
        ([DROP], {"float32": True}, MISPLACED),
        ([], {"float32": True}, None),
        ([DROP, ["keep"]], {}, MISPLACED),
        ([DROP, DROP], {}, f"step 1: the sum {POSITIVE}"),
        ([["recall", ["0"], "1"], DROP], {}, None),
        # The condition is about the form so far, in which z has a name.
        ([["name", []], DROP], {}, POSITIVE),
        ([["lift", 1, ["0"], "1", [DROP], []]], {}, MISPLACED),
        ([DROP], {"weight": 0}, "a constant takes no rewrite"),
        ([DROP], {"bias": 0}, "takes no rewrite"),
    ],
)
def test_uses_and_misuses(tmp_path, steps, changes, error):
    verdict(ramp(tmp_path, steps, **changes), error)


def read(folder, layers):
    return read_network(Folder(write(folder, network(layers), [])))


@pytest.mark.parametrize("kind", [Graph, FastGraph])
@pytest.mark.parametrize("row", range(4))
def test_no_row_shares_a_drop(tmp_path, kind, row):
    """Four rows are z − 1, and the last is z + 1. A layer of them comes before, too."""
    rows, graph = [[1, 0, 0]], kind(Box([Q(-4)], [Q(4)]))
    same = [[int(i == j) for j in range(5)] for i in range(5)]
    layers = [([[1]], [0]), ([[1]] * 3, [0, -1, 1]), (rows * 5, [-1] * 4 + [1]), (same, [0] * 5)]
    rewrites = {1: {2: [["name", []], ["keep"]]}, 2: {row: [DROP]}}
    outputs = graph.flatten(read(tmp_path, layers), rewrites)
    assert outputs.pop() == variable(3, constant=Q(1))
    assert graph.node(*outputs.pop(row).variables).b == variable(0, constant=Q(-1))
    assert {graph.node(*f.variables).b for f in outputs} == {variable(3, constant=Q(-1))}


def accepted_drops(folder, random):
    hull, rewrites = Box([Q(-2)] * 2, [Q(2)] * 2), {}

    def layer(height, width, bias):
        rows = [random.choices((0, 1, 1, 2, -1, -1), k=width) for _ in range(height)]
        return rows, [random.randint(*bias) for _ in rows]

    layers = [
        layer(3, 2, (-1, 1)),
        layer(4, 3, (-2, -1)),
        layer(4, 4, (-2, 0)),
        layer(2, 4, (0, 1)),
    ]
    net, accepted = read(folder, layers), 0
    for _ in range(60):
        step = ["drop", random.randint(2, 5), random.randrange(2), random.choice(["1", "-1", "2"])]
        depth, found = random.randint(1, 3), []
        rows = dict(sorted({**rewrites.get(depth, {}), random.randrange(4): [step]}.items()))
        for graph in (Graph(hull), FastGraph(hull)):
            try:
                found.append((graph.flatten(net, rewrites | {depth: rows}), [*graph.nodes]))
            except CheckError as error:
                found.append(str(error))
        assert found[0] == found[1]
        if isinstance(found[0], str):
            continue
        (outputs, nodes), rewrites[depth], accepted = found[0], rows, accepted + 1
        for x in product(map(Q, (-2, -1, 0, 2)), repeat=2):
            values = [*x]
            for a, b, _ in nodes[2:]:
                values.append(max(a.at(values), b.at(values)))
            assert [f.at(values) for f in outputs] == net.replay(x)
    return accepted


def test_random_drops_keep_the_function(tmp_path):
    assert sum(accepted_drops(tmp_path, Random(seed)) for seed in range(10)) > 10
