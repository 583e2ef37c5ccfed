"""The robust memorizer of Theorem A.6."""

from gmpy2 import mpq

from relucert import Builder, DataSet, Decision, Network, Promise
from relucert_constructions.shift import coordinate_shifts


class Robust:
    """Width 3n + 1 and two layers per sample; outputs the label's number on each ball.

    For N samples x_i in Rⁿ, labels numbered y_i = 1, 2, ... and a radius μ < λ/2, on all of Rⁿ:

        F(x) = max(0, E_1(x), ..., E_N(x))
        E_i(x) = y_i − y_i / (λ − 2μ) · Σ_j relu(|x_j − x_ij| − μ)

    E_i is y_i on ball i, at most y_i anywhere, and at most 0 on the balls of other classes. So F is
    exactly y_i on ball i, and the rule `nearest` has margin 1/2. Any number of classes.

    Depth 2N + 1, width 3n + 1, and (8n + 5)N + n − 2 parameters, less any bias that is 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        gap = data.separation.distance - 2 * radius
        net = Builder(data.features)
        shift = net.constant(coordinate_shifts(data, reach=gap + radius))
        for i, target in enumerate(data.targets.tolist()):
            label = target + 1
            with net.scope(f"sample {i}"):
                if i == 0:
                    offset = net.inputs - net.sample(data, i)
                    best, x = net.constant(0), net.inputs + shift
                else:
                    offset = net["x"] - (net.sample(data, i) + shift)
                    best, x = net["best"] + net["gain"], net["x"]
                net.layer(best=best, below=-offset - radius, above=offset - radius, x=x)

                score = label - label / gap * (net["below"] + net["above"]).sum()
                # best + relu(score − best) is the maximum. The first sample has nothing to beat.
                best = net["best"] if i else net.constant(0)
                net.layer(best=best, gain=score - best, x=net["x"])
        return net.output(net["best"] + net["gain"], Decision.NEAREST, data.classes)

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        n, samples = data.features, len(data)
        return Promise(
            margin=mpq(1, 2),
            depth=2 * samples + 1,
            width=3 * n + 1,
            parameters=(8 * n + 5) * samples + n - 2,
        )
