"""A point with a steep gradient, sought in floats on the layers. It is only a candidate."""

from typing import Any

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from relucert.model.deadline import Deadline
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import nearest_float
from relucert.model.values import Floats, Indices

_POINTS = 256
_SURVIVORS = 16
_ROUNDS = 400
_MOST_STALE_ROUNDS = 40


def steep_candidate(network: Network, budget: Deadline) -> tuple[int, Point]:
    """An output and a point. The steepest points of each round are shaken to make the next."""
    layers, random = _float_layers(network), np.random.default_rng(0)
    shape = network.inputs, _POINTS
    points = random.normal(size=shape) * 10 ** random.uniform(-3, 4, _POINTS)
    outputs = random.integers(network.outputs, size=_POINTS)
    best, stale = 0.0, 0
    with np.errstate(all="ignore"):
        for _ in range(_ROUNDS):
            slopes = _slopes(layers, points, outputs)
            # Of equal slopes the shaken ones come first, so that the search drifts on a plateau.
            parents = np.resize(np.argsort(slopes, kind="stable")[::-1][:_SURVIVORS], _POINTS)
            best, stale = slopes.max(), stale + 1 if slopes.max() <= best else 0
            points, outputs = points[:, parents], outputs[parents]
            if stale > _MOST_STALE_ROUNDS or budget.elapsed > budget.seconds:
                break
            sizes = np.abs(points).mean(axis=0) * 10 ** random.uniform(-3, 0.5, _POINTS)
            points[:, _SURVIVORS:] += (random.normal(size=shape) * sizes)[:, _SURVIVORS:]
    return int(outputs[0]), tuple(map(mpq, np.nan_to_num(points[:, 0]).tolist()))


def _float_layers(network: Network) -> list[tuple[Any, Floats]]:
    values = np.array(list(map(nearest_float, network.values)))
    matrices = {
        m: sparse.csr_array((values[m.entries], m.indices, m.indptr), (m.rows, m.columns))
        for m in {layer.matrix for layer in network.layers}
    }
    return [(matrices[layer.matrix], values[layer.bias][:, None]) for layer in network.layers]


def _slopes(layers: list[tuple[Any, Floats]], points: Floats, outputs: Indices) -> Floats:
    active = []
    for weights, bias in layers[:-1]:
        points = np.maximum(weights @ points + bias, 0)
        active.append(points > 0)
    gradient = layers[-1][0][outputs].toarray().T
    for (weights, _), mask in zip(reversed(layers[:-1]), reversed(active), strict=True):
        gradient = weights.T @ (gradient * mask)
    return np.nan_to_num(np.abs(gradient).sum(axis=0))  # type: ignore[no-any-return]
