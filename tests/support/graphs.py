"""The prover's graph against the one that the checker's plain rules build from its rewrites."""

import json

from relucert.formats.proof import spelled_rewrites
from relucert.presolve.flatten import flatten
from relucert_check import forms
from relucert_check.graph import Graph


def parts(form):
    return form.constant, tuple(form.variables), tuple(form.weights)


def assert_the_checker_builds_the_same(network, hull):
    graph = flatten(network, hull)
    rewrites = {
        depth: dict(json.loads(spelled_rewrites(rows))) for depth, rows in graph.rewrites.items()
    }
    own = Graph(forms.Box(hull.lower, hull.upper))
    outputs = [forms.variable(j) for j in range(network.inputs)]
    for depth, layer in enumerate(network.layers):
        sources, outputs, matrix = outputs, [], layer.matrix
        hidden = depth < len(network.layers) - 1
        for row, bias in enumerate(network.values[code] for code in layer.bias):
            span = range(matrix.indptr[row], matrix.indptr[row + 1])
            products = [
                (network.values[matrix.entries[k]], sources[matrix.indices[k]]) for k in span
            ]
            steps = rewrites.get(depth, {}).pop(row, None)
            if hidden and depth and not bias and len(products) == 1 and products[0][0] > 0:
                assert steps is None
                outputs.append(products[0][1].times(products[0][0]))
            else:
                outputs.append(own.neuron(bias, products, steps, hidden))
    assert len(own.nodes) == len(graph.slots)
    assert list(map(parts, outputs)) == list(map(parts, graph.outputs))
    for z in graph.reached[graph.inputs :].tolist():
        told = [parts(form) for form in graph.node(z) if form is not None]
        assert told == list(map(parts, own.nodes[z]))[: len(told)]
        assert graph.range(z) == (own.lower[z], own.upper[z])
    return graph
