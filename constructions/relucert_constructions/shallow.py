"""A nearest-neighbour classifier of logarithmic depth."""

import numpy as np
from gmpy2 import mpq

from relucert import (
    Builder,
    DataSet,
    Decision,
    InputError,
    Network,
    Promise,
    absolute,
    maximum,
    minimum,
)
from relucert_constructions.norm import tree_parameters, tree_rounds

MAX_COORDINATES = 10_000_000


class Shallow:
    """Nearest neighbour in logarithmic depth; any number of classes, one network for every radius.

    For N samples x_i in Rⁿ there is one output for each class c. On all of Rⁿ:

        F_c(x) = −min { ‖x − x_i‖∞ : x_i has class c }

    On a ball of radius μ < λ/2 the own output is at least −μ and every other at most μ − λ. So the
    rule `argmax` has margin λ − 2μ.

    With M samples in the largest class: depth 2⌈log₂ n⌉ + 2⌈log₂ M⌉ + 2, width 2nN, and about 11nN
    parameters. All samples stand side by side, so nN may be at most 10 million.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        if data.codes.size > MAX_COORDINATES:
            raise InputError(
                f"{data.name}: {len(data)}×{data.features} is past shallow's limit of "
                f"{MAX_COORDINATES:,} coordinates; use the construction robust"
            )
        by_class = np.argsort(data.targets, kind="stable").tolist()
        samples = {f"sample {i}": data.features for i in by_class}
        classes = dict(zip((f"class {c}" for c in data.classes), _class_sizes(data), strict=True))

        net = Builder(data.features)
        offsets = net.inputs.repeat(len(data)) - net.sample(data, by_class)
        distances = maximum(net, absolute(net, offsets.grouped(samples)))
        nearest = minimum(net, distances.grouped(classes))
        return net.output(-nearest, Decision.ARGMAX, data.classes)

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        n, samples, sizes = data.features, len(data), _class_sizes(data)
        max_rounds, min_rounds = tree_rounds(n), tree_rounds(max(sizes))
        return Promise(
            margin=data.separation.distance - 2 * radius,
            depth=2 * (max_rounds + min_rounds) + 2,
            width=2 * n * samples,
            parameters=samples * (6 * n + tree_parameters(n, max_rounds))
            + sum(tree_parameters(size, min_rounds) for size in sizes),
        )


def _class_sizes(data: DataSet) -> list[int]:
    return [int(size) for size in np.bincount(data.targets)]
