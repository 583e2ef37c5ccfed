"""A member that multiplies signals."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class
from relucert import Builder, DataSet, Network, Signal, absolute


class TensorSplines(Member):
    """A tensor product of linear B-splines on each sample, multiplied out by quarter squares.

        a ⊗ b = q((a + b)/2) − q(|a − b|/2),  q the polyline through t² at the multiples of 1/4
        F_c(x) = Σ { ⊗_j relu(1 − 2|x_j − x_ij| / λ) : x_i has class c }, in a binary tree

    As q rises strictly, a ⊗ b is 0 if a factor is 0, and positive if both are. On a ball all the
    factors of its own sample are positive, and every rival has one that is 0.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, (order, classes) = Builder(data.features), data.features, by_class(data)
        # factors[i] indexes the neurons that sample i has yet to multiply. Equal ones are shared.
        used, factors = _distinct(data.codes[order].astype(int) * n + np.arange(n))
        offset = net.inputs[used % n] - [data.values[code] for code in used // n]
        net.layer(factor=1 - 2 * absolute(net, offset) / data.separation.distance)
        while factors.shape[1] > 1:
            count, paired = len(net["factor"]), factors.shape[1] // 2 * 2
            pairs, products = _distinct(factors[:, 0:paired:2] * count + factors[:, 1:paired:2])
            waiting, odd_ones = _distinct(factors[:, paired:])
            net.layer(factor=self._multiply(net, pairs // count, pairs % count, waiting))
            factors = np.hstack([products, len(pairs) + odd_ones])
        splines = net["factor"][factors[:, 0]].grouped(classes)
        return net.output(splines.sum(), "argmax", data.classes)

    @staticmethod
    def _multiply(net: Builder, first: Array, second: Array, waiting: Array) -> list[Signal]:
        """The products of these factors from [0, 1], then the waiting ones, in one layer."""
        a, b = net["factor"][first], net["factor"][second]
        # Each argument of q, its sign in a ⊗ b, and the number of knots in its range.
        arguments = {
            "mean": ((a + b) / 2, 1, 4),
            "lead": ((a - b) / 2, -1, 2),
            "lag": ((b - a) / 2, -1, 2),
        }
        hinges, bends = {}, {}
        for name, (argument, sign, knots) in arguments.items():
            for k in range(knots):
                hinges[f"{name} {k}"] = argument - mpq(k, 4)
                bends[f"{name} {k}"] = sign * mpq(1, 2 if k else 4)
        copies = {"waiting": net["factor"][waiting]} if len(waiting) else {}
        net.layer(**hinges, **copies)
        products = net.constant(sum(bend * net[name] for name, bend in bends.items()))
        return [products, *(net[name] for name in copies)]


def _distinct(table: Array) -> tuple[Array, Array]:
    """The distinct entries, and the table with each entry replaced by its index among them."""
    entries, index = np.unique(table, return_inverse=True)
    return entries, index.reshape(table.shape)
