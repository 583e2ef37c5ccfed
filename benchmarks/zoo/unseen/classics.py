"""Members after Baum's slabs, morphological memories and hierarchical interpolation."""

import random

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum, minimum


class Slabs(Member):
    """Baum's memorizer: one hidden layer, with a thin slab through up to n classmates at a time.

        F_c(x) = Σ { relu(t + 1) − 2 relu(t) + relu(t − 1) : the slab has class c }

    The affine t is 0 at the slab's samples and at least 2 in size at every rival. Below the limit,
    the least 1/‖∇t‖₁, it moves by less than 1 on a ball. So just the own output is positive.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return min(1 / abs(normal).sum() for normal, _, _ in self._slabs(data))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        normals, levels, targets = map(np.array, zip(*self._slabs(data), strict=True))
        t = normals @ net.inputs - levels
        net.layer(foot=t + 1, peak=t, end=t - 1)
        hats = net["foot"] - 2 * net["peak"] + net["end"]
        seats = np.eye(len(data.classes), dtype=int)[:, targets]
        return net.output(seats @ hats, "argmax", data.classes)

    def _slabs(self, data: DataSet) -> list[tuple[Array, mpq, int]]:
        """Normal, level and class. A group whose hyperplane meets a rival is halved."""
        samples, n, chance, slabs = points(data), data.features, random.Random(0), []
        for target in range(len(data.classes)):
            own, rivals = samples[data.targets == target], samples[data.targets != target]
            groups = [own[start : start + n] for start in range(0, len(own), n)]
            while groups:
                group = groups.pop()
                normal = self._orthogonal(group[1:] - group[0], chance)
                level = group[0] @ normal
                gap = abs(rivals @ normal - level).min()
                if gap:
                    slabs.append((2 * normal / gap, 2 * level / gap, target))
                else:
                    groups += [half for half in np.array_split(group, 2) if len(half)]
        return slabs

    def _orthogonal(self, rows: Array, chance: random.Random) -> Array:
        """A random solution of rows · w = 0, by Gaussian elimination."""
        normal = np.array([mpq(chance.randint(-(10**6), 10**6)) for _ in range(rows.shape[1])])
        pivots = []
        while len(rows):
            row, rows = rows[0], rows[1:]
            j = abs(row).argmax()
            if row[j]:
                pivots.append((j, row / row[j]))
                rows = rows - np.outer(rows[:, j], row / row[j])
        for j, row in reversed(pivots):
            normal[j] -= row @ normal
        return normal


class Morphological(Member):
    """Banded max-plus associative memories, each of which recalls a cluster of one class unchanged.

        W_jk = min over the cluster of x_ij − x_ik,  recall_j = max_k (W_jk + x_k),  with x_0 = 0
        F_c(x) = −min { Σ_j relu(recall_j − x_j − 2μ) : the memory has class c }

    A feature is linked to x_0 and to the two features on each side. Recall raises no entry of a
    stored sample, and clusters are halved until it raises some entry of each rival by λ. On a ball
    that moves by at most 2μ. With μ < λ/4, the own output is 0 and every other at most 4μ − λ < 0.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, size = Builder(data.features), data.features + 1
        j, k = np.indices((size, size))
        links = (j != k) & ((abs(j - k) <= 2) | (j == 0) | (k == 0))
        memories = self._memories(data, j[links], k[links])
        weights = np.array([memory for of_class in memories for memory in of_class])
        x, count = net.constant([0, net.inputs]), len(weights)
        net.layer(plus=x, minus=-x)
        terms = (net["plus"] - net["minus"])[k[links]].repeat(count) + weights.ravel()
        fan_in = links.sum(axis=1)
        rows = {f"memory {m}, entry {e}": fan_in[e] for m in range(count) for e in range(size)}
        with net.carry("plus", "minus"):
            recall = maximum(net, terms.grouped(rows))
        raised = recall - (net["plus"] - net["minus"]).repeat(count) - 2 * radius
        net.layer(raised=raised.grouped({f"memory {m}": size for m in range(count)}))
        classes = {f"class {c}": len(own) for c, own in zip(data.classes, memories, strict=True)}
        least = minimum(net, net["raised"].sum().grouped(classes))
        return net.output(-least, "argmax", data.classes)

    def _memories(self, data: DataSet, j: Array, k: Array) -> list[list[Array]]:
        """For each class, its memories' weights on the links from k to j."""
        grid, step = on_grid(data)
        padded = np.hstack([np.zeros_like(grid[:, :1]), grid])
        differences, memories = padded[:, j] - padded[:, k], []
        for target in range(len(data.classes)):
            clusters, found = [np.flatnonzero(data.targets == target)], []
            rivals = differences[data.targets != target]
            while clusters:
                cluster = clusters.pop()
                weights = differences[cluster].min(axis=0)
                if int((weights - rivals).max(axis=1).min()) * step >= data.separation.distance:
                    found.append(weights.astype(object) * step)
                else:
                    values = grid[cluster, np.ptp(grid[cluster], axis=0).argmax()]
                    low = 2 * values <= values.min() + values.max()
                    clusters += [cluster[low], cluster[~low]]
            memories.append(found)
        return memories


class Surpluses(Member):
    """Hierarchical interpolation: ever narrower tents, whose signed heights correct the wider ones.

        F(x) = Σ_p a_p · relu(1 − ‖x − x_p‖∞ / r_p),  the samples taken farthest first

    r_p is the distance to the earlier samples, so a tent leaves their values alone. The vector a_p
    brings F(x_p) within 1/4 of the one-hot label, which then leads by 1/2. On a ball a lead moves
    by at most μ Σ (max a_p − min a_p) / r_p over the tents in reach: less than 1/2 below the limit.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        half, slopes = data.separation.distance / 2, np.full(len(data), mpq(0))
        for p, width, heights in self._tents(data):
            in_reach = abs(grid - grid[p]).max(axis=1) < int((width + half) / step)
            slopes[in_reach] += (heights.max() - heights.min()) / width
        return min(half, 1 / (2 * slopes.max()))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        centres, widths, heights = map(np.array, zip(*self._tents(data), strict=True))
        offset = net.inputs.repeat(len(centres)) - net.sample(data, centres)
        offset = offset.grouped({f"sample {p}": data.features for p in centres})
        net.layer(tent=1 - maximum(net, absolute(net, offset)) / widths)
        return net.output(heights.T @ net["tent"], "argmax", data.classes)

    def _tents(self, data: DataSet) -> list[tuple[int, mpq, Array]]:
        """Centre, r_p and a_p in sixteenths. A sample that is already within 1/4 gets no tent."""
        grid, step = on_grid(data)
        errors = np.eye(len(data.classes), dtype=object)[data.targets] * mpq(1)
        gaps, tents = np.full(len(data), 2 * np.ptp(grid, axis=0).max(), dtype=grid.dtype), []
        while gaps.max() > 0:
            p = int(gaps.argmax())
            width, distances = int(gaps[p]), abs(grid - grid[p]).max(axis=1)
            if abs(errors[p]).max() > mpq(1, 4):
                heights = np.array([mpq(round(16 * error), 16) for error in errors[p]])
                under = distances < width
                errors[under] -= np.outer(1 - distances[under].astype(object) / mpq(width), heights)
                tents.append((p, width * step, heights))
            gaps = np.minimum(gaps, distances)
        return tents
