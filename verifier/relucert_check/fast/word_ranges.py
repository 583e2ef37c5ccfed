"""As `on_demand`, but compiled, for a graph whose numbers are words."""

from functools import lru_cache

import numpy as np

from relucert_check.exact import INF, End, Range, is_finite
from relucert_check.fast.arithmetic import (
    INFINITE,
    end_plus,
    end_times,
    free_slots,
    larger,
    product,
    scaled,
)
from relucert_check.fast.builder import (
    CONSTANT,
    GAP,
    HIGH,
    LOW,
    NOTHING,
    SIZE,
    SLOT,
    TERMS,
    A,
    B,
    stop,
)
from relucert_check.fast.kernels import A_ABOVE, B_ABOVE, LOOSE, inner, uncounted
from relucert_check.fast.words import OVER, Words
from relucert_check.forms import Box
from relucert_check.parsing import Array

BLOCK = 32
Pass = tuple[Array, Array, int, Array, Array, Array]  # places, scales, factor, exact, ends, states


@inner
def _bounds(pool: Array, nodes: Array, f: int) -> tuple[int, int]:
    """Added up by blocks. Most are as on the last box, so that their sums are remembered."""
    low = high = pool[f + CONSTANT]
    for first in range(f + TERMS, stop(pool, f), 2 * BLOCK):
        least = most = 0
        for t in range(first, min(first + 2 * BLOCK, stop(pool, f)), 2):
            v, w = pool[t], pool[t + 1]
            is_point = least == most and nodes[v, LOW] == nodes[v, HIGH]
            least = end_plus(pool, least, end_times(pool, nodes[v, LOW + (w < 0)], w))
            most = (
                least
                if is_point
                else end_plus(pool, most, end_times(pool, nodes[v, LOW + (w > 0)], w))
            )
        low, high = end_plus(pool, low, least), end_plus(pool, high, most)
    return low, high


@inner
def _range(pool: Array, nodes: Array, a: int, b: int, gap: int) -> tuple[int, int]:
    """Before the cut by the hull range."""
    low, high = _bounds(pool, nodes, a)
    if a != b:
        (low_b, high_b), (least, most) = _bounds(pool, nodes, b), _bounds(pool, nodes, gap)
        low = larger(pool, low, low_b)
        if most <= 0 <= least:
            return low, -larger(pool, -high, -high_b)
        high = high if most <= 0 else high_b if least >= 0 else larger(pool, high, high_b)
    return low, high


@uncounted
def _find(pool: Array, hull: Array, nodes: Array, waiting: Array, found: Pass, v: int) -> None:
    """A row of `nodes` has its range on the box if its SLOT is that of the inputs."""
    (places, scales, factor, exact, ends, states), mark = found, nodes[0, SLOT]
    waiting[0], count = v, 1
    while count:
        z, before = waiting[count - 1], count
        row = places[z]
        state = states[row] if 0 <= row < len(states) else LOOSE
        if nodes[z, SLOT] == mark:
            count -= 1
        elif state != LOOSE and exact[row]:
            for side in range(2):
                end, scale = ends[row, side], product(pool, scales[z], factor)
                is_far, far = abs(end) == np.inf, (2 * side - 1) * INFINITE
                nodes[z, LOW + side] = far if is_far else scaled(pool, OVER, int(end), scale)
            nodes[z, SLOT] = mark
        else:
            a, b = nodes[z, B if state == B_ABOVE else A], nodes[z, A if state == A_ABOVE else B]
            gap = NOTHING if a == b else nodes[z, GAP]
            for f in (a, b, gap):
                for t in range(f + TERMS, stop(pool, f), 2):
                    waiting[count] = pool[t]
                    count += nodes[pool[t], SLOT] != mark
            if count == before:
                low, high = _range(pool, nodes, a, b, gap)
                if low != high:  # A point is the node's value, which no hull cuts.
                    low, high = (
                        larger(pool, low, hull[z, LOW]),
                        -larger(pool, -high, -hull[z, HIGH]),
                    )
                nodes[z, LOW], nodes[z, HIGH], nodes[z, SLOT] = low, high, mark


@uncounted
def _begin(pool: Array, nodes: Array, inputs: Array) -> None:
    free_slots(pool)
    mark = nodes[0, SLOT] + 1
    for j in range(len(inputs) // 2):
        nodes[j, LOW], nodes[j, HIGH] = inputs[j], inputs[len(inputs) // 2 + j]
        nodes[j, SLOT] = mark


class WordRanges:
    """It remembers the ranges of the last box that it was asked about."""

    def __init__(self, pool: Array, hull: Array, words: Words) -> None:
        self._pool, self._nodes, self._words = pool, hull.copy(), words
        self._nodes[:, SLOT], self._box = 0, Box([], [])
        # A node puts its variables on the stack once, and one side may count twice.
        waiting = np.empty(2 * pool[hull[hull[:, A] > 0, :LOW] + SIZE].sum() + 2, np.int64)
        self._arrays = pool, hull, self._nodes, waiting
        far = {INF: INFINITE, -INF: -INFINITE}
        self._word = lru_cache(2**14)(lambda x: words.word(x) if is_finite(x) else far[x])

    def range_of(self, v: int, box: Box, found: Pass) -> Range:
        """`found` is what a pass found on the box. May raise Unfit."""
        if box is not self._box:
            _begin(self._pool, self._nodes, np.array([*map(self._word, (*box.lower, *box.upper))]))
            self._box = box
        _find(*self._arrays, found, v)
        low, high = map(self._end, self._nodes[v, LOW : HIGH + 1].tolist())
        return (low, low) if low == high else (low, high)

    def _end(self, word: int) -> End:
        return self._words.number(word) if abs(word) < INFINITE else INF if word > 0 else -INF
