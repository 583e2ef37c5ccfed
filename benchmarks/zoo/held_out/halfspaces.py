"""Members that cut the classes apart with dense hyperplanes."""

import random
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class, least_distance, on_grid
from relucert import Builder, DataSet, Network, minimum

CANDIDATES = 16


class Polytopes(Member):
    """A polytope around each sample, with a face w = x_i − x_k for each rival not yet cut off.

        F_c(x) = −min { Σ_faces relu(w·(x_i − x) − L‖w‖₁) : x_i has class c },  L the limit

    Ball i is inside its polytope, so the own output is 0. Every rival x_k has a face with
    w·(x_i − x_k) ≥ 2L‖w‖₁, which its whole ball violates, so the other outputs are negative.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda d: (d * d).sum(axis=1) // d.sum(axis=1)) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (grid, step), (order, classes) = Builder(data.features), on_grid(data), by_class(data)
        limit = self.radius_limit(data)
        width, faces, levels, groups = int(2 * limit / step), [], [], {}
        for i in order:
            rivals = grid[i] - grid[data.targets != data.targets[i]]
            rivals, before = rivals[np.argsort((rivals * rivals).sum(axis=1))], len(faces)
            while len(rivals):
                w = rivals[0] // np.gcd.reduce(abs(rivals[0]))
                faces.append(w)
                levels.append(int(w @ grid[i]) * step - limit * int(abs(w).sum()))
                rivals = rivals[rivals @ w < width * abs(w).sum()]
            groups[f"sample {i}"] = len(faces) - before
        net.layer(outside=(levels - np.array(faces) @ net.inputs).grouped(groups))
        least = minimum(net, net["outside"].sum().grouped(classes))
        return net.output(-least, "argmax", data.classes)


class Cut(NamedTuple):
    """Of the samples left, none has w·x between `low` and `high`; those above have this class."""

    w: Array
    low: mpq
    high: mpq
    target: int


class ResidualPeeling(Member):
    """A decision list of halfspaces as a residual network, whose state Q(x, s) is in a dense basis.

        s_c ← s_c + relu((w·x − low − r) / (high − low − 2r) − M Σ_k s_k),  r = μ‖w‖₁,  F(x) = s

    On a ball the scores stay 0 until the block that peels its sample off, which adds at least 1
    to the own score. M bounds the first term on all balls, so every later block adds 0.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return min((cut.high - cut.low) / (2 * int(abs(cut.w).sum())) for cut in _peel(data))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n, classes = Builder(data.features), data.features, len(data.classes)
        grid, step = on_grid(data)
        v = np.array(random.Random(0).choices([-3, -2, -1, 1, 2, 3], k=n + classes), dtype=object)

        def reflected(z: Array) -> Array:
            """Qz. A Householder reflection is symmetric and its own inverse."""
            return z - v * (2 * mpq(v @ z) / (v @ v))

        basis = np.array([reflected(unit) for unit in np.eye(n + classes, dtype=object)])
        state = basis[:, :n] @ net.inputs
        for number, (w, low, high, target) in enumerate(_peel(data)):
            reach = radius * int(abs(w).sum())
            most = int((grid @ w).max()) * step - low
            read = reflected(np.array([*w.tolist(), *[-most] * classes], dtype=object))
            with net.scope(f"block {number}"):
                unit = (read @ state - low - reach) / (high - low - 2 * reach)
                net.layer(plus=state, minus=-state, unit=unit)
            state = net["plus"] - net["minus"] + net["unit"] * basis[n + target]
        return net.output(basis[n:] @ state, "argmax", data.classes)


def _peel(data: DataSet) -> list[Cut]:
    """Each w points from the centre of what is left to a far sample. The farthest always has a gap.

    The cut taken has the largest product of its gap and the samples that it peels off.
    """
    whole, step = on_grid(data)
    unit = np.gcd.reduce(abs(whole).ravel())
    grid, step, targets, cuts = whole // unit, step * int(unit), data.targets, []
    while len(np.unique(targets)) > 1:
        spokes = grid - grid.sum(axis=0) // len(grid)
        options = []
        for i in np.argsort(-(spokes * spokes).sum(axis=1), kind="stable")[:CANDIDATES]:
            places = grid @ spokes[i]
            line = np.sort(places[places >= places[targets != targets[i]].max()])
            gaps, length = np.diff(line), int(abs(spokes[i]).sum())
            if gaps.any():
                worth = gaps.astype(float) * np.arange(len(gaps), 0, -1) / length
                k = worth.argmax()
                options.append((worth[k], i, int(line[k]), int(line[k + 1])))
        _, i, low, high = max(options)
        cuts.append(Cut(spokes[i].copy(), low * step, high * step, int(targets[i])))
        left = grid @ spokes[i] <= low
        grid, targets = grid[left], targets[left]
    # The last class takes the rest: a halfspace that starts λ below it.
    high = int(grid[:, 0].min()) * step
    first_axis = np.eye(data.features, dtype=int)[0]
    return [*cuts, Cut(first_axis, high - data.separation.distance, high, int(targets[0]))]
