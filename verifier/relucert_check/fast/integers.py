"""Arrays of Python's integers over one denominator. They add up far faster than rationals."""

from collections.abc import Collection
from math import lcm

import numpy as np

from relucert_check.exact import Q
from relucert_check.fast.packed import PackedNodes
from relucert_check.parsing import Array

MAX_BITS = 512


def whole(values: Collection[Q]) -> tuple[Array, int]:
    """The values times a scale, and the scale. If it would be long, they stay rationals."""
    scale = 1
    for denominator in {x.denominator for x in values}:
        if (scale := lcm(scale, denominator)).bit_length() > MAX_BITS:
            return np.fromiter(values, object), 1
    return np.fromiter([int(x.numerator * (scale // x.denominator)) for x in values], object), scale


def whole_of_pool(nodes: PackedNodes, words: Array, denominators: Array) -> tuple[Array, int]:
    """As `whole`, for numbers of the pool. Each distinct one is read once."""
    distinct, which = np.unique(words, return_inverse=True)
    numerators, scale = whole([nodes.number(word, 1) for word in distinct.tolist()])
    found = numerators[which.reshape(words.shape)]
    if (denominators == 1).all():
        return found, scale
    distinct, which = np.unique(denominators, return_inverse=True)
    multiples, common = whole([Q(1, d) for d in distinct.tolist()])
    return found * multiples[which.reshape(denominators.shape)], scale * common
