"""Members made of the layers of a deep-learning library."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import (
    Array,
    Member,
    by_class,
    least_distance,
    on_grid,
    points,
    tournament,
)
from relucert import Builder, DataSet, Network, Signal


class LogSoftmax(Member):
    """A Gaussian mixture on rescaled features: Linear, LogSumExp for each class, and LogSoftmax.

        s_i = Σ_j w_j (2 x_ij x_j − x_ij²),  a ⊕ b = a + softplus(b − a)
        G_c = ⊕ { s_i : x_i has class c }, in a tree of R rounds,  F_c(x) = G_c − ⊕_k G_k

    softplus has three hinges, and is at most τ above relu. The limit L is at most Σ w d² / 2Σ w |d|
    for each difference d of rivals, so on ball i, s_i leads theirs by 2λ(L − μ) or more. G exceeds
    the maximum by at most Rτ, and τ is chosen to make that less than half the lead.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        weights = self._precisions(data)
        return least_distance(data, lambda d: (d * d) @ weights // (2 * (d @ weights)))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (order, classes) = Builder(data.features), by_class(data)
        rounds = (max(classes.values()) - 1).bit_length()
        tau = data.separation.distance * (self.radius_limit(data) - radius) / (rounds + 1)

        def logaddexp(a: Signal, b: Signal) -> Signal:
            z = b - a
            net.layer(above=a, below=-a, early=z + 4 * tau, middle=z, late=z - 4 * tau)
            softplus = (net["early"] + 2 * net["middle"] + net["late"]) / 4
            return net["above"] - net["below"] + softplus

        means = points(data)[order]
        pulls = means * self._precisions(data).astype(object)
        scores = (2 * pulls) @ net.inputs - (pulls * means).sum(axis=1)
        logits = tournament(scores, classes, logaddexp)
        net.layer(gain=logits, loss=-logits)
        with net.carry("gain", "loss"):
            total = tournament(net["gain"] - net["loss"], {"all": len(classes)}, logaddexp)
        return net.output(net["gain"] - net["loss"] - total, "argmax", data.classes)

    @staticmethod
    def _precisions(data: DataSet) -> Array:
        """Whole numbers w_j that go as 1 / (the feature's range + λ)², and do not overflow."""
        grid, step = on_grid(data)
        margin = int(data.separation.distance / step)
        squares = [(int(span) + margin) ** 2 for span in np.ptp(grid, axis=0)]
        fits = 2 * max(squares) * data.features < 2**63
        return np.array([max(squares) // s for s in squares], dtype=np.int64 if fits else object)


class InvertibleResnet(Member):
    """Two residual blocks of random 1-D convolutions, and a head with a channel for each sample.

        z ← z + Conv(relu(Conv(z) − its mean on the data)),  4 channels, kernels of 3, from z = x
        F_c(x) = Σ { relu6(8 − 8 Σ_j |softshrink(z_j − z_j(x_i), r)| / (s − 2r)) : x_i in class c }

    Each branch is normalised to be 1/4-Lipschitz in ℓ∞. So a ball's image is within r = (5/4)² μ of
    its centre's, and rivals stay s = (3/4)² λ apart. With μ < 9λ/50, s > 2r. A ball's own channel
    is 6, and those of rivals are 0.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance * 9 / 50

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (order, classes) = Builder(data.features), by_class(data)
        random = np.random.default_rng(0)
        z, images = net.inputs, points(data)[order]
        for block in range(2):
            first, second = random.choice([-3, -2, -1, 1, 2, 3], (2, 4, 3))
            scale = mpq(1, 4 * int(abs(first).sum(axis=1) @ abs(second).sum(axis=1)))
            channels, change = {}, np.zeros_like(images)
            for k in range(4):
                hidden = self._convolved(images, first[k])
                mean = hidden.sum() / hidden.size
                channels[f"channel {k}"] = self._matrix(first[k], len(z)) @ z - mean
                change += self._convolved(np.maximum(hidden - mean, 0), second[k])
            with net.scope(f"block {block}"):
                net.layer(above=z, below=-z, **channels)
            z, images = net["above"] - net["below"], images + scale * change
            for kernel, name in zip(second, channels, strict=True):
                z = z + scale * (self._matrix(kernel, len(z)) @ net[name])
        reach, apart = radius * 25 / 16, data.separation.distance * 9 / 16
        net.layer(above=z, below=-z)
        offset = (net["above"] - net["below"]).repeat(len(data)) - images.ravel()
        offset = offset.grouped({f"sample {i}": data.features for i in order})
        net.layer(over=offset - reach, under=-offset - reach)
        match = 8 - 8 * (net["over"] + net["under"]).sum() / (apart - 2 * reach)
        net.layer(on=match, full=match - 6)
        return net.output((net["on"] - net["full"]).grouped(classes).sum(), "argmax", data.classes)

    @staticmethod
    def _convolved(rows: Array, kernel: Array) -> Array:
        padded = np.zeros((len(rows), rows.shape[1] + 2), dtype=object)
        padded[:, 1:-1] = rows
        left, centre, right = kernel.tolist()
        result: Array = left * padded[:, :-2] + centre * rows + right * padded[:, 2:]
        return result

    @classmethod
    def _matrix(cls, kernel: Array, size: int) -> Array:
        return cls._convolved(np.eye(size, dtype=object), kernel).T
