"""The exact replay in 64-bit integers, over one common denominator."""

from collections.abc import Sequence
from itertools import accumulate
from math import lcm

import numpy as np

from relucert_check.exact import Q
from relucert_check.fast.kernels import replay_integers
from relucert_check.network import Network


class IntegerReplay:
    """No sum overflows while the signal and its denominator stay within `room`."""

    def __init__(self, network: Network) -> None:
        self.unit, self.room = 1, 0
        for value in network.values:
            self.unit = lcm(self.unit, value.denominator)
            if self.unit >= 2**53 or abs(value) >= 2**53:
                return
        scaled = [int(value * self.unit) for value in network.values]
        if max(map(abs, scaled)) >= 2**53:
            return
        values, matrices = np.array(scaled), list(dict.fromkeys(network.matrices))
        sums = (np.bincount(m.rows, np.abs(values[m.codes]), 1).max() for m in matrices)
        self.room = 2**62 // (int(max(sums)) + max(map(abs, scaled)) + self.unit)
        start = dict(
            zip(matrices, accumulate((len(m.codes) for m in matrices), initial=0), strict=False)
        )
        self.arrays = (
            np.array([(m.height, start[m], start[m] + len(m.codes)) for m in network.matrices]),
            np.concatenate([m.rows for m in matrices]).astype(np.uint32),
            np.concatenate([m.columns for m in matrices]).astype(np.uint32),
            values[np.concatenate([m.codes for m in matrices])],
            values,
            network.bias.astype(network.bias.dtype.newbyteorder("="), copy=False),
        )

    def at(self, point: Sequence[Q]) -> list[Q] | None:
        denominator = lcm(*{x.denominator for x in point})
        signal = [int(x * denominator) for x in point]
        if max(denominator, *map(abs, signal)) > self.room:
            return None
        y, d = replay_integers(*self.arrays, self.unit, self.room, np.array(signal), denominator)
        return [Q(value, int(d)) for value in y.tolist()] if d else None
