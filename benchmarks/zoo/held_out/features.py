"""Members that first map the input to features of their own, and classify those."""

import random

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class, on_grid
from relucert import Builder, DataSet, InputError, Network, absolute, maximum, minimum

WIDTHS = (32, 128, 512, 1024, 2048)
PRECISIONS = (16, 48)


class Landmarks(Member):
    """Two layers of ℓ∞-distance neurons: the distances to a few landmarks, then to their images.

        z_p(x) = ‖x − x_p‖∞,  F_c(x) = −min { ‖z(x) − z(x_i)‖∞ : x_i has class c }

    z is 1-Lipschitz in ℓ∞, and the images of rivals are at least 2L apart, with L the limit.
    So on a ball the own output is at least −μ, and every other is at most μ − 2L.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return _landmarks(data)[2] / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (chosen, images, _) = Builder(data.features), _landmarks(data)
        order, classes = by_class(data)
        offset = net.inputs.repeat(len(chosen)) - net.sample(data, chosen)
        offset = offset.grouped({f"landmark {p}": data.features for p in chosen})
        net.layer(z=maximum(net, absolute(net, offset)))
        miss = net["z"][:].repeat(len(data)) - images[order].ravel()
        miss = miss.grouped({f"sample {i}": len(chosen) for i in order})
        distances = maximum(net, absolute(net, miss))
        return net.output(-minimum(net, distances.grouped(classes)), "argmax", data.classes)


class RandomFeatures(Member):
    """One dense layer of random units that bend at samples, and a read-out fitted by least squares.

        F(x) = V relu(Wx + b)

    On a ball F_y − F_c moves by at most μ Σ_k |V_yk − V_ck| ‖W_k‖₁. Below the limit, that is less
    than its exact value at the centre. Floats only propose V.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return _fit(data)[3]

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (weights, biases, readout, _) = Builder(data.features), _fit(data)
        net.layer(feature=weights @ net.inputs + biases)
        return net.output(readout @ net["feature"], "argmax", data.classes)


def _coarse(data: DataSet) -> tuple[Array, mpq]:
    """The points as whole numbers of the largest step that allows it, and that step."""
    grid, step = on_grid(data)
    unit = np.gcd.reduce(abs(grid).ravel())
    return grid // unit, step * int(unit)


def _landmarks(data: DataSet) -> tuple[list[int], Array, mpq]:
    """The landmarks, the samples' images, and how far apart those of rivals are: λ/3 or more.

    Each new landmark is one of the two rivals whose images are closest, which parts them by λ.
    """
    grid, step = _coarse(data)
    first, second = np.nonzero(data.targets[:, None] < data.targets)
    gaps, chosen, columns = np.zeros(len(first), dtype=grid.dtype), [], []
    while 3 * int(gaps.min()) * step < data.separation.distance:
        chosen.append(int(first[gaps.argmin()]))
        columns.append(z := abs(grid - grid[chosen[-1]]).max(axis=1))
        gaps = np.maximum(gaps, abs(z[first] - z[second]))
    return chosen, np.array(columns).T.astype(object) * step, int(gaps.min()) * step


def _fit(data: DataSet) -> tuple[Array, Array, Array, mpq]:
    """W, b, V and the limit, for the first width and bits of V that label every sample."""
    (grid, step), generator = _coarse(data), random.Random(0)
    own = np.eye(len(data.classes), dtype=bool)[data.targets]
    ranges = np.ptp(grid, axis=0)
    scales = np.where(ranges > 0, ranges.max() // np.maximum(ranges, 1), 1)
    for width in WIDTHS:
        entries = generator.choices(range(-9, 10), k=width * data.features)
        weights = np.reshape(entries, (width, -1)) * scales
        sums = grid @ weights.T
        biases = -sums[generator.choices(range(len(data)), k=width), np.arange(width)]
        hidden = np.maximum(sums + biases, 0)
        fitted = np.linalg.lstsq(hidden.astype(float), own.astype(float), rcond=None)[0].T
        if ((hidden.astype(float) @ fitted.T).argmax(axis=1) != data.targets).any():
            continue
        for bits in PRECISIONS:
            readout = np.rint(fitted / abs(fitted).max() * 2**bits).astype(np.int64).astype(object)
            outputs = hidden.astype(object) @ readout.T
            leads = outputs[own][:, None] - outputs
            if (leads[~own] > 0).all():
                slopes = abs(readout[:, None] - readout) @ abs(weights).astype(object).sum(axis=1)
                limit = min(map(mpq, leads[~own], slopes[data.targets][~own])) * step
                return weights, biases.astype(object) * step, readout * mpq(1, 2**bits), limit
    raise InputError(f"{data.name}: no fit on random features labels every sample")
