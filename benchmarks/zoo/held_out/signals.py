"""Members from signal processing: a converter, an elastic matcher and a bank of small codecs."""

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array

from benchmarks.zoo.member import Array, Member, by_class, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum, minimum


class TernaryMemory(Member):
    """A folding analogue-to-digital converter, and a content-addressable memory with wildcards.

        u_0 = x_j − the middle of the range,  u_(k+1) = |u_k| − h · 2^(B − k − 2),  h = λ/2
        bit_k = clip(u_k / δ, −1, 1),  δ = λ/4 − μ,  F_c(x) = Σ relu(1 − mismatches), c's words

    The B bits are the Gray code of a cell of width h, so the two cells at a wall differ in one bit.
    A sample's word is that of its nearest wall, with this bit left out. With μ < λ/4 its ball stays
    δ inside the two cells, and matches. In some feature a rival's ball stays δ outside, and fails.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, samples, cell = Builder(data.features), points(data), data.separation.distance / 2
        middle = (samples.min(axis=0) + samples.max(axis=0)) / 2
        walls = np.frompyfunc(int, 1, 1)(((samples - middle) / cell + mpq(1, 2)) // 1)
        depth, ramp = int(abs(walls).max() + 2).bit_length() + 1, cell / 2 - radius
        folded, stages, digits = net.inputs - middle, [], []
        for k in range(depth):
            # A wall folds to 0 at the bit that changes there, which makes that bit a wildcard.
            digits.append(np.sign(walls).astype(int))
            with net.scope(f"fold {k}"), net.carry(*stages):
                stages.append(f"bit {k}")
                bit = {stages[-1]: [folded / ramp + 1, folded / ramp - 1]}
                net.layer(above=folded, below=-folded, **bit)
            shift = mpq(2) ** (depth - k - 2)
            folded, walls = net["above"] + net["below"] - cell * shift, abs(walls) - shift
        n = data.features
        net.layer(high=[(net[name][:n] - net[name][n:]) / 2 for name in stages])
        order, classes = by_class(data)
        words = np.hstack(digits)[order]
        net.layer(match=csr_array(words) @ net["high"] + 1 - (words > 0).sum(axis=1))
        return net.output(net["match"].grouped(classes).sum(), "argmax", data.classes)


class Warping(Member):
    """Templates matched by dynamic time warping, with a bottleneck cost and a feature a step.

        D_j(s) = max(|x_j − p_(j+s)| + |s| λ/2, min { D_(j−1)(t) : |s − t| ≤ 1 }),  s = −1, 0, 1
        F_c(x) = Σ { relu(r_p − λ/8 − D_n(0)) : template p has class c }

    r_p ≥ λ/2 is the least cost of a rival, and each sample costs at most r_p − λ/4 for some p of
    its class. The cost is 1-Lipschitz in ℓ∞. So with μ < λ/8 just the own output is positive.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 8

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, penalty = Builder(data.features), data.features, data.separation.distance / 2
        partners = np.clip(np.arange(n)[:, None] + [-1, 0, 1], 0, n - 1)
        templates, reaches = self._templates(data, partners, penalty)
        net.layer(plus=net.inputs, minus=-net.inputs)
        costs = [net.constant([0] * len(templates))] * 3
        for j in range(n):
            used, which = np.unique(data.codes[templates][:, partners[j]], return_inverse=True)
            which = which.reshape(-1, 3)
            with net.scope(f"step {j}"), net.carry("plus", "minus"):
                offset = net["plus"][j] - net["minus"][j] - [data.values[code] for code in used]
                back, ahead = costs[1] - costs[0], costs[1] - costs[2]
                net.layer(level=costs[1], back=back, ahead=ahead, above=offset, below=-offset)
                net.layer(
                    left=net["level"] - net["back"],
                    right=net["level"] - net["ahead"],
                    gain=net["ahead"] - net["back"],
                    gap=net["above"] + net["below"],
                )
                best = net.constant([net["left"], net["left"] - net["gain"], net["right"]])
                gap = net["gap"]
                here = net.constant([gap[which[:, s]] + abs(s - 1) * penalty for s in range(3)])
                net.layer(best=best, rise=here - best)
            total = net["best"] + net["rise"]
            costs = [total[rows] for rows in np.arange(len(total)).reshape(3, -1)]
        net.layer(fit=reaches - self.radius_limit(data) - costs[1])
        seats = np.eye(len(data.classes), dtype=int)[:, data.targets[templates]]
        return net.output(seats @ net["fit"], "argmax", data.classes)

    def _templates(self, data: DataSet, partners: Array, penalty: mpq) -> tuple[list[int], Array]:
        """Each sample that no earlier template covers, and its r_p."""
        grid, step = on_grid(data)
        toll, covered = int(penalty / step), np.zeros(len(data), dtype=bool)
        templates, reaches = [], []
        for i, template in enumerate(grid):
            if covered[i]:
                continue
            costs = np.zeros((3, len(data)), dtype=grid.dtype)
            for column, nearby in zip(grid.T, template[partners], strict=True):
                here = abs(column - nearby[:, None]) + np.array([[toll], [0], [toll]])
                best = [costs[:2].min(axis=0), costs.min(axis=0), costs[1:].min(axis=0)]
                costs = np.maximum(here, best)
            own = data.targets == data.targets[i]
            reach = costs[1, ~own].min()
            covered |= costs[1] <= reach - toll // 2
            templates.append(i)
            reaches.append(int(reach) * step)
        return templates, np.array(reaches, dtype=object)


class Autoencoders(Member):
    """An autoencoder with one latent unit for each pair a, b of classmates; the least error wins.

        t = clip((x_j − a_j) / (b_j − a_j), 0, 1),  j the feature in which a and b differ most
        F_c(x) = −min { ‖x − a − t (b − a)‖∞ : the pair has class c }

    On the balls of a and b the decoded point is within μ of the centre, so the error is at most 2μ.
    A pair's segment stays λ from every rival, where the error is thus at least λ − μ. That is more,
    as μ < λ/3. A sample with no such partner is paired with itself.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 3

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, samples = Builder(data.features), data.features, points(data)
        first, second = self._pairs(data).T
        starts, spans = samples[first], samples[second] - samples[first]
        rows, widest = np.arange(len(first)), abs(spans).argmax(axis=1)
        slopes = [1 / span if span else 0 for span in spans[rows, widest]]
        latent = (net.inputs[widest] - starts[rows, widest]) * slopes
        net.layer(plus=net.inputs, minus=-net.inputs, start=latent, end=latent - 1)
        with net.carry("plus", "minus"):
            net.layer(code=net["start"] - net["end"])
        decoded = net["code"][rows.repeat(n)] * spans.ravel() + starts.ravel()
        residuals = (net["plus"] - net["minus"]).repeat(len(rows)) - decoded
        pairs = {f"samples {a} and {b}": n for a, b in zip(first, second, strict=True)}
        errors = maximum(net, absolute(net, residuals.grouped(pairs)))
        classes = dict(zip(by_class(data)[1], np.bincount(data.targets[first]), strict=True))
        return net.output(-minimum(net, errors.grouped(classes)), "argmax", data.classes)

    def _pairs(self, data: DataSet) -> Array:
        """Sorted by class. A sample takes its nearest free classmate, if their box is clear."""
        grid, step = on_grid(data)
        clearance, pairs = int(data.separation.distance / step), []
        for target in range(len(data.classes)):
            free = np.flatnonzero(data.targets == target).tolist()
            rivals = grid[data.targets != target]
            while free:
                a = b = free.pop()
                if free:
                    near = free[abs(grid[free] - grid[a]).max(axis=1).argmin()]
                    low, high = np.sort(grid[[a, near]], axis=0)
                    if np.maximum(low - rivals, rivals - high).max(axis=1).min() >= clearance:
                        b = near
                        free.remove(b)
                pairs.append((a, b))
        return np.array(pairs)
