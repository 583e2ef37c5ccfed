"""The one order of float32 execution that a certificate's witness is replayed in."""

import numpy as np
from numpy.typing import NDArray

from relucert.model.compiled import compiled
from relucert.model.network import Network
from relucert.model.values import Codes

Singles = NDArray[np.float32]


def execute(network: Network, points: Singles) -> Singles:
    """Inputs × points to outputs × points. Rounded products by column, then the bias."""
    values = np.array([float(value) for value in network.values], dtype=np.float32)
    signals = np.ascontiguousarray(points)
    for depth, layer in enumerate(network.layers, start=1):
        matrix = layer.matrix
        parts = matrix.indptr, matrix.indices, matrix.entries, layer.bias
        signals = _affine(*parts, values, signals)
        # A later ReLU could hide an overflow, so it spoils the point at once.
        signals[:, ~np.isfinite(signals).all(axis=0)] = np.nan
        if depth < len(network.layers):
            np.maximum(signals, 0, out=signals)
    return signals


@compiled
def _affine(
    indptr: Codes, indices: Codes, entries: Codes, bias: Codes, values: Singles, signals: Singles
) -> Singles:
    sums = np.zeros((len(bias), signals.shape[1]), dtype=np.float32)
    for row in range(len(bias)):
        for term in range(indptr[row], indptr[row + 1]):
            weight, source = values[entries[term]], signals[indices[term]]
            for lane in range(len(source)):
                sums[row, lane] += weight * source[lane]
        for lane in range(signals.shape[1]):
            sums[row, lane] += values[bias[row]]
    return sums
