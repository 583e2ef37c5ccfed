"""The prover's graph against the one that the checker's plain rules build from its rewrites."""

import json

import numpy as np

from relucert.formats.proof import spelled_rewrites
from relucert.model.deadline import Deadline
from relucert.model.work import Work
from relucert.presolve.enclosures import Encloser
from relucert.presolve.flatten import flatten
from relucert.presolve.ranges import Ranges
from relucert_check import forms
from relucert_check.graph import Graph
from relucert_check.network import Matrix, Network
from relucert_check.pivots import pivoted


def interval(graph, box):
    encloser = Encloser(graph)
    (floats,) = encloser.run([box], encloser.buffers())
    ranges = Ranges(encloser, box, floats, Work(Deadline()))
    return [ranges.end(graph.outputs[0], top) for top in (False, True)]


def parts(form):
    return form.constant, tuple(form.variables), tuple(form.weights)


def as_the_checker_reads(network):
    matrices = [
        Matrix(m.rows, m.columns, np.repeat(range(m.rows), np.diff(m.indptr)), m.indices, m.entries)
        for m in (layer.matrix for layer in network.layers)
    ]
    bias = np.concatenate([layer.bias for layer in network.layers])
    return Network(network.inputs, list(network.values), matrices, bias, None, [])


def assert_the_checker_builds_the_same(network, hull):
    graph = flatten(network, hull)
    rewrites = {
        depth: dict(json.loads(spelled_rewrites(rows))) for depth, rows in graph.rewrites.items()
    }
    own = Graph(forms.Box(hull.lower, hull.upper))
    layers = pivoted(as_the_checker_reads(network), json.loads(json.dumps(graph.pivots)))
    outputs = own.flatten(layers, rewrites)
    assert len(own.nodes) == len(graph.slots)
    assert list(map(parts, outputs)) == list(map(parts, graph.outputs))
    for z in graph.reached[graph.inputs :].tolist():
        told = [parts(form) for form in graph.node(z) if form is not None]
        assert told == list(map(parts, own.nodes[z]))[: len(told)]
        assert graph.range(z) == (own.lower[z], own.upper[z])
    return graph
