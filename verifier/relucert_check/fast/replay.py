"""The exact replay in 64-bit ratios. Only a neuron with a longer number costs a step in Python.

A ratio is a numerator and a positive denominator. With the denominator 0, it is the place of a
rational in a list.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from relucert_check.exact import ZERO, Q
from relucert_check.fast.arithmetic import gcd
from relucert_check.fast.kernels import inlined, uncounted
from relucert_check.network import Network
from relucert_check.parsing import MAX_BITS, Array

ROOM = 2**61
LONG_ROW_COST = 16  # In weights of the plain replay.


@inlined
def _plus(n: int, d: int, weight: Array, top: int, bottom: int) -> tuple[int, int]:
    """n/d + weight·top/bottom. The denominator is 0 if a number is or would be too long."""
    if max(abs(float(weight[0]) * top), float(weight[1]) * bottom) >= ROOM:
        return 0, 0
    top, bottom = weight[0] * top, weight[1] * bottom
    if not (d and bottom):
        return 0, 0
    if d == bottom or not n:
        return n + top, bottom if abs(n + top) < ROOM else 0
    common = gcd(d, bottom)
    k, other = bottom // common, d // common
    if max(abs(float(n) * k) + abs(float(top) * other), float(d) * k) >= ROOM:
        return 0, 0
    return n * k + top * other, d * k


@uncounted
def _advance(
    layers: Array,
    matrices: tuple[Array, Array, Array],
    values: Array,
    bias: Array,
    signals: Array,
    depth: int,
    first: int,
) -> tuple[int, int]:
    """From this layer and row on, to the next neuron that is too long, or past the last layer.

    A layer is its height, its first row in `matrices` and its first bias. It reads
    `signals[depth % 2]` and writes the other.
    """
    starts, columns, codes = matrices
    while depth < len(layers):
        height, rows, neurons = layers[depth, 0], layers[depth, 1], layers[depth, 2]
        x, y, hidden = signals[depth & 1], signals[~depth & 1], depth + 1 < len(layers)
        for row in range(first, height):
            code, start, stop = bias[neurons + row], starts[rows + row], starts[rows + row + 1]
            n, d = values[code, 0], values[code, 1]
            is_single = stop == start + 1 and depth > 0 and n == 0 and d == 1
            if is_single and values[codes[start], 0] == values[codes[start], 1] == 1:
                y[row, 0], y[row, 1] = x[columns[start], 0], x[columns[start], 1]
                continue
            for t in range(start, stop):
                top, bottom = x[columns[t], 0], x[columns[t], 1]
                if top or not bottom:
                    n, d = _plus(n, d, values[codes[t]], top, bottom)
            if not d:
                return depth, row
            if n == 0 or (hidden and n < 0):
                n, d = 0, 1
            elif d >> 20:
                common = gcd(n, d)
                n, d = n // common, d // common
            y[row, 0], y[row, 1] = n, d
        depth, first = depth + 1, 0
    return depth, 0


def _ratio(x: Q, long: list[Q]) -> tuple[int, int]:
    n, d = int(x.numerator), int(x.denominator)
    if -ROOM < n < ROOM > d:
        return n, d
    long.append(x)
    return len(long) - 1, 0


def _rationals(ratios: Array, long: list[Q]) -> list[Q]:
    return [Q(n, d) if d else long[n] for n, d in ratios.tolist()]


class IntegerReplay:
    def __init__(self, network: Network) -> None:
        self.network, distinct = network, list(dict.fromkeys(network.matrices))
        rows = accumulate((m.height for m in distinct), initial=0)
        first_row = dict(zip(distinct, rows, strict=False))
        heights = np.array([m.height for m in network.matrices])
        firsts = [first_row[m] for m in network.matrices]
        self.layers = np.column_stack([heights, firsts, heights.cumsum() - heights])
        matrices = (
            np.concatenate([[0], *(np.diff(m.starts) for m in distinct)]).cumsum(),
            np.concatenate([m.columns for m in distinct], dtype=np.uint32, casting="unsafe"),
            np.concatenate([m.codes for m in distinct], dtype=np.uint32, casting="unsafe"),
        )
        values = np.array([_ratio(x, []) for x in network.values])
        bias = network.bias.astype(network.bias.dtype.newbyteorder("="), copy=False)
        self.arrays = self.layers, matrices, values, bias
        self.budgets = np.cumsum([len(m.codes) for m in network.matrices]) + 64 * LONG_ROW_COST
        self.signals = np.empty((2, max(network.inputs, heights.max()), 2), np.int64)

    def at(self, point: Sequence[Q]) -> list[Q] | None:
        """None if the plain replay is as quick, or may refuse a number."""
        network, signals, values = self.network, self.signals, self.network.values
        long: list[Q] = []
        signals[0, : len(point)] = [_ratio(x, long) for x in point]
        depth, row = _advance(*self.arrays, signals, 0, 0)
        spent = 0
        while depth < len(self.layers):
            matrix, total = (
                network.matrices[depth],
                values[network.bias[self.layers[depth, 2] + row]],
            )
            part = slice(*matrix.starts[row : row + 2])
            sources = _rationals(signals[depth % 2, matrix.columns[part]], long)
            for code, x in zip(matrix.codes[part].tolist(), sources, strict=True):
                total += values[code] * x
            bits = total.numerator.bit_length() + total.denominator.bit_length()
            spent += LONG_ROW_COST + len(sources) + bits // 256  # `long` keeps every number.
            if spent > self.budgets[depth] or bits > MAX_BITS:
                return None
            total = max(total, ZERO) if depth + 1 < len(self.layers) else total
            signals[~depth % 2, row] = _ratio(total, long)
            depth, row = _advance(*self.arrays, signals, depth, row + 1)
        return _rationals(signals[depth % 2, : network.outputs], long)
