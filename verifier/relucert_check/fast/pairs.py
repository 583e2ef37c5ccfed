"""The search for a near pair, 32 features at a time, with an early exit."""

import numpy as np

from relucert_check.fast.cores import spread
from relucert_check.fast.kernels import near_pair
from relucert_check.metric import Pair
from relucert_check.parsing import Array

ROWS = 256


def find_pair(codes: Array, targets: Array, least: Array, most: Array) -> Pair | None:
    """The codes are unsigned."""
    count, features = codes.shape
    # Features that vary much come first, and neighbours, which say the same, are kept apart.
    order = np.argsort(-codes[:: count // 1000 + 1].std(axis=0), kind="stable")
    np.random.default_rng(0).shuffle(order[: features // 2])

    def blocks(array: Array) -> Array:
        padded = np.pad(array[:, order], ((0, 0), (0, -features % 32)))
        return padded.reshape(count, -1, 32).transpose(1, 0, 2).copy()

    arrays = blocks(codes), targets.astype(np.int64), blocks(least), blocks(most - least)

    def search(i: int) -> Pair | None:
        pair = near_pair(*arrays, np.arange(i * ROWS, min(i * ROWS + ROWS, count)))
        return pair if pair[0] >= 0 else None

    found = spread(search, -(-count // ROWS), "the separation", count > 20_000)
    return next(filter(None, found), None)
