"""Nearest-neighbour networks in every combination of a few spellings of terms and of minima."""

import numpy as np

import relucert
from benchmarks.zoo.member import by_class, least_distance, on_grid, points, tournament

FAR = 10**5

# Each term's multiple of z and its hinges, as weight, direction and kink in units of the cap.
TERMS = {
    "both hinges": (0, [(1, 1, 0), (1, -1, 0)]),
    "rising hinge": (-1, [(2, 1, 0)]),
    "falling hinge": (1, [(2, -1, 0)]),
    "capped": (0, [(1, 1, 0), (1, -1, 0), (-1, 1, 1), (-1, -1, -1)]),
    "capped, all rising": (0, [(-1, 1, -1), (2, 1, 0), (-1, 1, 1)]),
}


def _drop(net, a, b):
    net.layer(b=b, drop=b - a)
    return net["b"] - net["drop"]


def _signed_drop(net, a, b):
    net.layer(plus=b, minus=-b, drop=b - a)
    return net["plus"] - net["minus"] - net["drop"]


def _half_sum(net, a, b):
    net.layer(total=a + b, ab=a - b, ba=b - a)
    return (net["total"] - net["ab"] - net["ba"]) / 2


def _four(net, a, b):
    net.layer(plus=a + b, minus=-a - b, ab=a - b, ba=b - a)
    return (net["plus"] - net["minus"] - net["ab"] - net["ba"]) / 2


def _total_less_most(net, a, b):
    net.layer(a=a, b=b, gain=b - a)
    net.layer(total=net["a"] + net["b"], most=net["a"] + net["gain"])
    return net["total"] - net["most"]


def _complement(net, a, b):
    net.layer(rest=FAR - a, gain=a - b)
    return FAR - net["rest"] - net["gain"]


MINIMA = {
    each.__name__[1:]: each
    for each in (_drop, _signed_drop, _half_sum, _four, _total_less_most, _complement)
}


def nearest(data, term, minimum, *, carries_a_pair=False):
    """The network, and a radius at which it is robust."""
    (order, groups), cap = by_class(data), data.separation.distance
    (slope, hinges), net = TERMS[term], relucert.Builder(data.features)
    samples, x = points(data)[order].ravel(), net.inputs
    z = x.repeat(len(data)) - samples
    carried = {"plus": x, "minus": -x} if carries_a_pair else {"plus": x + FAR}
    net.layer(**carried, **{f"h{k}": s * (z - t * cap) for k, (_, s, t) in enumerate(hinges)})
    x = net["plus"] - (net["minus"] if carries_a_pair else FAR)
    terms = sum(w * net[f"h{k}"] for k, (w, _, _) in enumerate(hinges))
    terms = terms + slope * (x.repeat(len(data)) - samples) + cap * (len(hinges) == 3)
    distances = terms.grouped({f"sample {i}": data.features for i in order}).sum()
    least = tournament(distances, groups, lambda a, b: MINIMA[minimum](net, a, b))
    most = int(cap / on_grid(data)[1]) if len(hinges) > 2 else np.iinfo(np.int64).max
    gap = least_distance(data, lambda z: np.minimum(z, most).sum(axis=1))
    return net.output(-least, "argmax", data.classes), gap * 99 / (200 * data.features)
