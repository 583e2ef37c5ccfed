"""An example construction for relucert."""

from gmpy2 import mpq

from relucert import Builder, DataSet, Decision, Network, Promise


class Boxes:
    """Two hidden layers: each sample votes for its class inside its own ball.

        vote_i(x) = relu(1 − Σ_j relu(|x_j − x_ij| − μ) / (λ − 2μ))

    The vote is 1 on ball i, and 0 on the balls of other classes. Each output adds up one class's
    votes, so the rule `argmax` has a margin of at least 1.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        gap = data.separation.distance - 2 * radius
        samples = range(len(data))
        net = Builder(data.features)

        offsets = net.inputs.repeat(len(data)) - net.sample(data, samples)
        offsets = offsets.grouped({f"sample {i}": data.features for i in samples})
        net.layer(above=offsets - radius, below=-offsets - radius)
        net.layer(vote=1 - (net["above"] + net["below"]).sum() / gap)

        members = [[i for i in samples if data.label(i) == label] for label in data.classes]
        totals = [net["vote"][indices].sum() for indices in members]
        return net.output(totals, Decision.ARGMAX, data.classes)

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        coordinates = len(data) * data.features
        return Promise(
            margin=mpq(1),
            depth=3,
            width=2 * coordinates,
            parameters=6 * coordinates + 2 * len(data),
        )
