"""No presolve: every neuron as a unit, with plain interval bounds."""

from collections.abc import Iterator
from functools import partial

from relucert.model.deadline import Deadline
from relucert.model.form import NOTHING, Form
from relucert.model.network import Layer, Network
from relucert.model.query import Query
from relucert.model.rationals import ZERO
from relucert.presolve.graph import conjunction, weighted
from relucert.presolve.slice import Slice, Unit


def whole_network(network: Network, query: Query, deadline: Deadline) -> Slice:
    lower, upper = dict(enumerate(query.box.lower)), dict(enumerate(query.box.upper))
    units = []
    source = 0
    for layer in network.layers[:-1]:
        deadline.check()
        start = len(lower)
        for variable, total in enumerate(_sums(network, layer, source), start):
            low, high = total.interval(lower, upper)
            units.append(Unit(variable, NOTHING, total, low, high))
            lower[variable], upper[variable] = max(low, ZERO), max(high, ZERO)
        source = start
    outputs = list(_sums(network, network.layers[-1], source))
    cases = tuple(conjunction(case, partial(weighted, outputs)) for case in query.cases)
    return Slice(tuple(range(network.inputs)), tuple(units), lower, upper, cases)


def _sums(network: Network, layer: Layer, source: int) -> Iterator[Form]:
    """The layer's rows, over the variables from `source` on."""
    starts, entries = layer.matrix.indptr.tolist(), layer.matrix.entries.tolist()
    variables = (layer.matrix.indices + source).tolist()
    for start, end, bias in zip(starts, starts[1:], layer.bias.tolist(), strict=False):
        weights = map(network.values.__getitem__, entries[start:end])
        terms = dict(zip(variables[start:end], weights, strict=True))
        yield Form.from_terms(network.values[bias], terms)
