"""A network's layers in doubles. Each row of an array belongs to one point."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.decision import Decision
from relucert.model.rationals import doubles
from relucert.model.values import Floats, Indices

if TYPE_CHECKING:
    from relucert.model.network import Matrix, Network

NO_LABEL = -1
#: The most numbers that one layer holds for a batch of points.
BATCH_NUMBERS = 1 << 20
# From this share of nonzero entries on, a dense product is the faster one.
_DENSE = 0.1
_EPSILON = 2.0**-52
# Magnitudes and errors are kept above this, so that their products never underflow.
_TINY = 2.0**-400
# Some libraries make a process read anything smaller as 0 when it widens a float32.
_LEAST_FLOAT32 = 2.0**-126


def batch_size(network: "Network") -> int:
    return max(1, BATCH_NUMBERS // max(network.inputs, network.size.width))


class FloatNetwork:
    """Only `sure_labels` is rigorous. Overflow gives infinities or NaN, and no warning."""

    def __init__(self, network: "Network") -> None:
        self._network = network
        self._values = doubles(network.values)
        self._layers = self._layers_with(self._values)

    def outputs(self, points: Floats) -> Floats:
        return np.concatenate([self._forward(batch) for batch in self._batches(points)])

    def linearize(self, points: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The outputs y, and a function from rows c to each point's gradient of c · y.

        It keeps a byte for each ReLU and point. A ReLU at exactly 0 has slope 0.
        """
        active: list[NDArray[np.bool_]] = []
        outputs = self._forward(points, active)

        @np.errstate(all="ignore")
        def gradients(weights: Floats) -> Floats:
            slopes: Floats = np.broadcast_to(weights, outputs.shape).T
            for (matrix, _), mask in zip(self._layers[:0:-1], active[::-1], strict=True):
                slopes = (matrix.T @ slopes) * mask
            return np.asarray(self._layers[0][0].T @ slopes).T

        return outputs, gradients

    def labels(self, points: Floats) -> Indices:
        """The position of each point's label, or NO_LABEL, as doubles see it."""
        return self._decide(self.outputs(points), 0.0)

    def sure_labels(self, points: Floats) -> Indices:
        """The exact network's label at any point that rounds to this one. NO_LABEL if in doubt."""
        return np.concatenate([self._decide(*self._enclose(b)) for b in self._batches(points)])

    def _layers_with(self, values: Floats) -> list[tuple[Any, Floats]]:
        layers = self._network.layers
        matrices = {m: _matrix(m, values) for m in {layer.matrix for layer in layers}}
        return [(matrices[layer.matrix], values[layer.bias][:, None]) for layer in layers]

    @cached_property
    def _magnitudes(self) -> list[tuple[Any, Floats]]:
        return self._layers_with(np.maximum(np.abs(self._values), _TINY))

    def _batches(self, points: Floats) -> Iterator[Floats]:
        size = batch_size(self._network)
        return (points[start : start + size] for start in range(0, len(points) or 1, size))

    @np.errstate(all="ignore")
    def _forward(self, points: Floats, active: list[NDArray[np.bool_]] | None = None) -> Floats:
        signal = points.T
        for depth, (matrix, bias) in enumerate(self._layers, start=1):
            signal = matrix @ signal
            signal += bias
            if depth < len(self._layers):
                np.maximum(signal, 0.0, out=signal)
                if active is not None:
                    active.append(signal > 0)
        return signal.T

    @np.errstate(all="ignore")
    def _enclose(self, points: Floats) -> tuple[Floats, Floats]:
        """The outputs, and a bound on their distance from the exact ones."""
        signal, error = points.T, _EPSILON * np.abs(points.T) + _LEAST_FLOAT32
        layers = zip(self._layers, self._magnitudes, strict=True)
        for depth, ((matrix, bias), (sizes, bias_sizes)) in enumerate(layers, start=1):
            # In any order, a sum of n products of rounded weights errs by at most about
            # (n + 2)·2⁻⁵³ of its terms' magnitudes. Twice that covers this bound's own rounding.
            slack = (len(signal) + 8) * _EPSILON
            error = (1 + slack) * (sizes @ (error + slack * np.abs(signal)) + slack * bias_sizes)
            signal = matrix @ signal + bias
            error[~np.isfinite(signal)] = np.inf
            if depth < len(self._layers):
                error[signal < -error] = 0.0
                np.maximum(signal, 0.0, out=signal)
            error += _TINY
        return signal.T, error.T

    @np.errstate(all="ignore")
    def _decide(self, outputs: Floats, error: Floats | float) -> Indices:
        """The label that holds within the error. Rounding cannot make a strict comparison true."""
        low, high, rule = outputs - error, outputs + error, self._network.decision
        if rule is Decision.ARGMAX:
            label = low.argmax(axis=1)
            clear = (high >= low.max(axis=1, keepdims=True)).sum(axis=1) == 1
        elif rule is Decision.NEAREST:
            label = np.rint(outputs[:, 0]).clip(1, len(self._network.labels)) - 1
            clear = (low[:, 0] > label + 0.5) & (high[:, 0] < label + 1.5)
        else:
            label = low[:, 0] > 0
            clear = label | (high[:, 0] <= 0 if rule is Decision.POSITIVE else high[:, 0] < 0)
        return np.where(clear & np.isfinite(high).all(axis=1), label, NO_LABEL).astype(np.int64)


def _matrix(matrix: "Matrix", values: Floats) -> Any:
    shape = matrix.rows, matrix.columns
    if len(matrix.entries) < _DENSE * shape[0] * shape[1]:
        from scipy.sparse import csr_array

        return csr_array((values[matrix.entries], matrix.indices, matrix.indptr), shape)
    dense = np.zeros(shape)
    rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
    dense[rows, matrix.indices] = values[matrix.entries]
    return dense
