"""Members with a distance of their own, which reach the label by a code or by a vote."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, offsets, tournament
from relucert import Builder, DataSet, Network, Signal, minimum


class FiniteElements(Member):
    """Courant's hat function of mesh h = 2λ/3 on each sample, and the label in a Gray code.

        φ_i(x) = relu(1 − (max_j relu(x_j − x_ij) + max_j relu(x_ij − x_j)) / h)
        g_k = min(1, Σ { φ_i(x) / (1 − 2μ/h) : the code of y_i − 1 has bit k })

    With μ < λ/3, a ball's own hat is at least 1 − 2μ/h, and a rival's is 0, as λ − μ > h. So g is
    the own code, and b_k = |b_(k+1) − g_k|, an exclusive or, gives the binary digits of y_i − 1.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 3

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, mesh = Builder(data.features), 2 * self.radius_limit(data)

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(second=b, lead=a - b)
            return net["second"] + net["lead"]

        offset = offsets(net, data)
        net.layer(above=offset, below=-offset)
        sides = {f"{name}, {side}": n for side in ("above", "below") for name, n in offset.groups}
        farthest = tournament(net.constant([net["above"], net["below"]]), sides, larger)
        net.layer(hat=1 - (farthest[: len(data)] + farthest[len(data) :]) / mesh)
        targets = data.targets[by_class(data)[0]]
        places = np.arange((len(data.classes) - 1).bit_length())[::-1]
        votes = ((targets ^ targets >> 1) >> places[:, None] & 1) @ net["hat"]
        net.layer(unset=1 - votes / (1 - 2 * radius / mesh))
        code, digit, value = 1 - net["unset"], net.constant(0), net.constant(0)
        for k, place in enumerate(places.tolist()):
            with net.scope(f"digit {place}"):
                net.layer(code=code, value=value, up=digit - code[k], down=code[k] - digit)
            code, digit = net["code"], net["up"] + net["down"]
            value = 2 * net["value"] + digit
        return net.output(value + 1, "nearest", data.classes)


class Duels(Member):
    """Nearest neighbour in ℓp with 2^p > n, and a vote in which every two classes meet.

        D_c(x) = min { Σ_j φ(|x_j − x_ij| / L) : x_i has class c },  L = λ/3 the limit
        F_c(x) = Σ_(k ≠ c) clip(D_k(x) − D_c(x), −1, 1)

    φ is the convex polyline through t^p at t = 0, 1/2, 1, 3/2 and 2, continued straight. On a ball
    the own D is at most n, and every other at least 2^p. So the own class alone wins every duel.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 3

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, (order, classes) = Builder(data.features), data.features, by_class(data)
        knots = np.array([mpq(k, 2) for k in range(5)])
        bends = np.diff([0, *np.diff(knots ** n.bit_length()) / np.diff(knots)])
        # Samples that agree in a feature share its term.
        cells = data.codes[order].astype(int) * n + np.arange(n)
        used, which = np.unique(cells, return_inverse=True)
        z = net.inputs[used % n] - [data.values[code] for code in used // n]
        net.layer(above=z, below=-z)
        t = (net["above"] + net["below"]) / self.radius_limit(data)
        net.layer(**{f"hinge {k}": t - knot for k, knot in enumerate(knots[:-1])})
        powers = sum(bend * net[f"hinge {k}"] for k, bend in enumerate(bends))
        terms = net.constant(powers)[which.ravel()].grouped({f"sample {i}": n for i in order})
        net.layer(distance=terms.sum())
        nearest = minimum(net, net["distance"].grouped(classes))
        first, second = np.triu_indices(len(classes), 1)
        lead, seats = nearest[second] - nearest[first], np.eye(len(classes), dtype=int)
        net.layer(low=lead + 1, high=lead - 1)
        results = (seats[first] - seats[second]).T @ (net["low"] - net["high"] - 1)
        return net.output(results, "argmax", data.classes)
