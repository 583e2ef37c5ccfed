"""Members that turn a whole ball into one key, and look the label up."""

import math
import random
from bisect import bisect_left

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.lines import Line, ramps
from benchmarks.zoo.member import Array, Member, on_grid
from relucert import Builder, DataSet, InputError, Network


class GridHash(Member):
    """Each feature is quantised at its wide gaps, and a hash of the cell is looked up in a table.

        h(x) = Σ_j a_j · (the number of ramps below x_j),  F(x) = Σ_keys y_key · hat(h(x) − key)

    No ball meets a ramp, so h is its sample's integer key, at which only that key's hat is up.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        return _widest_gap(grid, data.targets) * step / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (grid, step) = Builder(data.features), on_grid(data)
        gap = _widest_gap(grid, data.targets)
        factors, keys = _hash(_cells(grid, gap), data.targets)
        columns = np.sort(grid, axis=0).astype(object)
        places, features = np.nonzero(np.diff(columns, axis=0) >= gap)
        starts = columns[places, features] * step + radius
        ends = columns[places + 1, features] * step - radius
        climbed = (net.inputs[features] - starts) / (ends - starts)
        net.layer(begun=climbed, over=climbed - 1)
        net.layer(key=factors[features] @ (net["begun"] - net["over"]))
        table, first = np.unique(keys, return_index=True)
        miss = net["key"] - table
        net.layer(left=miss + 1, middle=miss, right=miss - 1)
        hats = net["left"] - 2 * net["middle"] + net["right"]
        return net.output((data.targets[first] + 1) @ hats, "nearest", data.classes)


class BitExtraction(Line):
    """The labels along a line, packed into about √N words in base K and read by a saw-tooth map.

        u_0 = word(w·x),  digit_s = ⌊K u_s⌋,  u_(s+1) = K u_s − digit_s
        F(x) = 1 + Σ_s relu(digit_s − K |place(w·x) − s|)

    Word and place are constant on a ball, as it meets no ramp. A word ends in half a digit, which
    keeps K u_s off the steep parts of the floor. So just the digit y_i − 1 passes its gate.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (weights, first, steps) = Builder(data.features), ramps(data, radius)
        starts, ends, climbs = np.array(steps, dtype=object).T
        digits, base = np.cumsum([first - 1, *climbs]).tolist(), len(data.classes)
        length, runs = math.isqrt(len(digits)), np.arange(len(digits))
        sliver = mpq(1, 2 * base**length)
        packed = [
            sliver + sum(mpq(d, base**s) for s, d in enumerate(digits[k : k + length], 1))
            for k in range(0, len(digits), length)
        ]
        words, places = np.array(packed, dtype=object)[runs // length], runs % length
        net.layer(t=weights @ net.inputs - starts[0])
        climbed = (net["t"] - (starts - starts[0])) / (ends - starts)
        net.layer(begun=climbed, over=climbed - 1)
        passed = net["begun"] - net["over"]
        word, place = words[0] + np.diff(words) @ passed, np.diff(places) @ passed
        net.layer(word=word, place=place, value=1, found=0)
        for s in range(length):
            with net.scope(f"digit {s}"), net.carry("word", "place", "value"):
                past, off = (base * net["word"] - np.arange(1, base)) / sliver, net["place"] - s
                value = net["value"] + net["found"]
                net.layer(value=value, begun=past, over=past - 1, late=off, early=-off)
                digit = (net["begun"] - net["over"]).sum()
                found = digit - base * (net["late"] + net["early"])
                net.layer(word=base * net["word"] - digit, found=found)
        return net.output(net["value"] + net["found"], "nearest", data.classes)


def _cells(grid: Array, gap: int) -> Array:
    """For each sample and feature, how many gaps at least this wide lie below it."""
    order, cells = np.argsort(grid, axis=0), np.zeros(grid.shape, dtype=int)
    wide = np.diff(np.take_along_axis(grid, order, axis=0), axis=0) >= gap
    np.put_along_axis(cells, order[1:], wide.cumsum(axis=0), axis=0)
    return cells


def _mixes_classes(keys: Array, targets: Array) -> bool:
    return len(np.unique(keys, axis=0)) < len(np.unique(np.column_stack([keys, targets]), axis=0))


def _widest_gap(grid: Array, targets: Array) -> int:
    """The largest at which no cell holds two classes."""
    gaps = np.unique(np.diff(np.sort(grid, axis=0), axis=0)).tolist()
    mixed = bisect_left(gaps, True, key=lambda gap: _mixes_classes(_cells(grid, gap), targets))
    return int(gaps[mixed - 1])


def _hash(cells: Array, targets: Array) -> tuple[Array, Array]:
    """The first seeded factors under which no two classes collide, and the samples' keys."""
    for seed in range(100):
        factors = np.array(random.Random(seed).choices(range(1, 2**24), k=cells.shape[1]))
        if not _mixes_classes(keys := cells @ factors, targets):
            return factors, keys
    raise InputError("no random hash keeps the classes apart")
