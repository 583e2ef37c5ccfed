"""The memorizer with the least Lipschitz constant, of Theorem A.8."""

from gmpy2 import mpq

from relucert import Builder, DataSet, Decision, InputError, Network, Promise, absolute, maximum
from relucert_constructions.norm import tree_parameters, tree_rounds
from relucert_constructions.shift import coordinate_shifts

# The running value lies in [−1, 1]. It is carried as value + LIFT, which no ReLU clips.
LIFT = 2


class Lipschitz:
    """Two classes, with the least possible Lipschitz constant 2/λ; one network for every radius.

    For N samples x_i in Rⁿ with labels y_i = ±1, on all of Rⁿ:

        F(x) = y_w · relu(1 − 2/λ · ‖x − x_w‖∞), where x_w is a sample nearest to x

    The rule `sign` has margin 1 − 2μ/λ on the balls of any radius μ < λ/2.

    With e = ⌈log₂ n⌉ and r rounds of the norm's tree that have an odd value out: depth
    N(2e + 5) + 2, width max(3n + 1, n + 4), and 2n + 3 + N(16n + 13 + 2e(n + 1) + 2r) parameters.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        _require_two_classes(data)
        slope = 2 / data.separation.distance
        net = Builder(data.features)
        shift = net.constant(coordinate_shifts(data, reach=data.separation.distance / 2))
        net.layer(value=LIFT, x=net.inputs + shift)
        for i, target in enumerate(data.targets.tolist()):
            sign = 1 if target else -1
            with net.scope(f"sample {i}"), net.carry("value", "x"):
                offset = net["x"] - (net.sample(data, i) + shift)
                net.layer(distance=maximum(net, absolute(net, offset)))
                net.layer(
                    tent=1 - slope * net["distance"],
                    plus=net["value"] - LIFT,
                    minus=LIFT - net["value"],
                )
                # Add the whole tent, then take back the part that is not above |value|.
                net.layer(
                    value=net["value"] + sign * net["tent"],
                    tent=net["tent"],
                    gain=net["tent"] - (net["plus"] + net["minus"]),
                )
                net.layer(value=net["value"] - sign * (net["tent"] - net["gain"]))
        return net.output(net["value"] - LIFT, Decision.SIGN, data.classes)

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        _require_two_classes(data)
        n, samples = data.features, len(data)
        rounds = tree_rounds(n)
        per_sample = 11 * n + 18 + 2 * rounds * (n + 1) + tree_parameters(n, rounds)
        return Promise(
            margin=1 - 2 * radius / data.separation.distance,
            depth=samples * (2 * rounds + 5) + 2,
            width=max(3 * n + 1, n + 4),
            parameters=2 * n + 3 + samples * per_sample,
            lipschitz=2 / data.separation.distance,
        )


def _require_two_classes(data: DataSet) -> None:
    if len(data.classes) > 2:
        raise InputError(
            f"{data.name}: lipschitz takes two classes, not {len(data.classes)}; "
            "set some labels against the rest with --positive LABEL[,LABEL]"
        )
