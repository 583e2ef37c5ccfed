"""A network's labels in doubles, for pictures only. No verdict rests on them."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.decision import Decision
from relucert.model.network import Network
from relucert.model.rationals import nearest_float

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

NO_LABEL = -1

# Work is counted in multiply-adds, not timed, so that a run always gets the same picture.
LAYER_WORK = 12_000
MATRIX_WORK = 50_000
VALUE_WORK = 1_000
#: The most numbers that one layer holds for a batch of points.
BATCH_NUMBERS = 1 << 20


def doubles(values: Sequence[mpq]) -> Floats:
    return np.fromiter(map(nearest_float, values), dtype=np.float64, count=len(values))


def _batch(network: Network) -> int:
    return max(1, BATCH_NUMBERS // max(network.inputs, network.size.width))


def affordable_points(network: Network, budget: int) -> int:
    """How many points `float_labels` can label within this much work."""
    matrices = len({id(layer.matrix) for layer in network.layers})
    passes = LAYER_WORK * len(network.layers)
    setup = MATRIX_WORK * matrices + VALUE_WORK * len(network.values) + passes
    each = network.size.parameters + 2 * (network.relus + network.inputs)
    return max(0, budget - setup) // (each + passes // _batch(network))


def float_labels(network: Network, origin: Floats, basis: Floats, places: Floats) -> Positions:
    """The label's position, or NO_LABEL, at `origin + place @ basis` for each row of `places`."""
    from scipy.sparse import csr_array

    values = doubles(network.values)
    matrices = {
        m: csr_array((values[m.entries], m.indices, m.indptr), shape=(m.rows, m.columns))
        for m in {layer.matrix for layer in network.layers}
    }
    last = len(network.layers) - 1
    batch = _batch(network)
    labels = []
    with np.errstate(all="ignore"):
        for start in range(0, len(places), batch):
            signal = origin[:, None] + basis.T @ places[start : start + batch].T
            for depth, layer in enumerate(network.layers):
                signal = matrices[layer.matrix] @ signal
                if np.count_nonzero(layer.bias):
                    signal += values[layer.bias][:, None]
                if depth < last:
                    np.maximum(signal, 0.0, out=signal)
            labels.append(_decide(network, signal))
    return np.concatenate(labels)


def _decide(network: Network, outputs: Floats) -> Positions:
    first = outputs[0]
    if network.decision is Decision.ARGMAX:
        label = outputs.argmax(axis=0)
        clear = (outputs == outputs.max(axis=0)).sum(axis=0) == 1
    elif network.decision is Decision.NEAREST:
        label = np.rint(first) - 1
        clear = (np.abs(first - label - 1) < 0.5) & (label >= 0) & (label < len(network.labels))
    else:
        label = first > 0
        clear = (first != 0) | (network.decision is Decision.POSITIVE)
    return np.where(clear & np.isfinite(outputs).all(axis=0), label, NO_LABEL).astype(np.intp)
