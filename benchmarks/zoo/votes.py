"""Wide members in which each sample casts a vote near itself, and sums stand in for maxima."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, least_distance, offsets
from relucert import Builder, DataSet, Network, absolute, minimum


class L1Votes(Member):
    """Two hidden layers of ℓ1 tents, with R half the least ℓ1 distance between classes.

        F_c(x) = Σ { relu(R − ‖x − x_i‖₁) : x_i has class c }

    A ball's points are within nμ < R of its centre, so its own tent is up and no rival's is.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda d: d.sum(axis=1)) / (2 * data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, reach = Builder(data.features), self.radius_limit(data) * data.features
        net.layer(vote=reach - absolute(net, offsets(net, data)).sum())
        return net.output(net["vote"].grouped(by_class(data)[1]).sum(), "argmax", data.classes)


class Pyramids(Member):
    """A pyramid on each sample, as the least of its 2n faces, which take both signs.

        F_c(x) = Σ { relu(min_j min(λ/2 + x_j − x_ij, λ/2 − x_j + x_ij)) : x_i has class c }

    On a ball its own pyramid is at least λ/2 − μ high, and those of other classes are flat.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        offset = offsets(net, data)
        both_ways = offset[np.arange(len(offset)).repeat(2)] * np.tile([1, -1], len(offset))
        faces = data.separation.distance / 2 + both_ways
        net.layer(vote=minimum(net, faces.grouped({name: 2 * n for name, n in offset.groups})))
        return net.output(net["vote"].grouped(by_class(data)[1]).sum(), "argmax", data.classes)


class Trapezoids(Member):
    """Boxes from trapezoids that the samples share, and the label in saturated binary digits.

        T(z) = clip((λ − μ − |z|) / (λ − 2μ), 0, 1), as a signed sum of four ReLUs
        F(x) = 1 + Σ_k 2^k min(1, Σ { relu(Σ_j T(x_j − x_ij) − n + 1) : y_i − 1 has bit k })

    Box i is 1 on ball i and 0 on the balls of other classes, so just the bits of y_i − 1 are set.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, reach = Builder(data.features), data.features, data.separation.distance - radius
        used, which = np.unique(data.codes.astype(int) * n + np.arange(n), return_inverse=True)
        z = net.inputs[used % n] - [data.values[code] for code in used // n]
        net.layer(rise=z + reach, top=z + radius, fall=z - radius, foot=z - reach)
        trapezoids = (net["rise"] - net["top"] - net["fall"] + net["foot"]) / (reach - radius)
        sides = trapezoids[which.ravel()].grouped({f"sample {i}": n for i in range(len(data))})
        net.layer(box=sides.sum() - (n - 1))
        bits = np.arange((len(data.classes) - 1).bit_length())
        votes = (data.targets >> bits[:, None] & 1) @ net["box"]
        net.layer(votes=votes, excess=votes - 1)
        return net.output(1 + 2**bits @ (net["votes"] - net["excess"]), "nearest", data.classes)
