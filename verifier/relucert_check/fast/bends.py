"""The nodes of a packed graph whose sides have just one variable, and sums of them as tables."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relucert_check.exact import ONE, ZERO, End, Q, Range, is_finite
from relucert_check.fast.builder import CONSTANT, DENOMINATOR, GAP, SIZE, TERMS, A, B
from relucert_check.fast.integers import whole, whole_of_pool
from relucert_check.fast.packed import PackedNodes
from relucert_check.fast.tables import Unfit
from relucert_check.parsing import Array


class Located(NamedTuple):
    """The stretched ranges of some bases. An end's place counts the kinks up to it."""

    lows: Array
    low_places: Array
    wide: Array  # Those that are no points. The rest is about these alone.
    highs: Array
    high_places: Array


class Bends:
    """With x = stretch·base, a bend is (intercept·stretch + slope·x + jump·relu(x − kink))/unit.

    `bases` and `rows` are by variable, with −1 for any other. `kinks` rise, and `ranks` has the
    position of each row's kink there.
    """

    def __init__(self, nodes: PackedNodes) -> None:
        pool, table = nodes.pool, nodes.table
        sizes = pool[table[:, :GAP] + SIZE]
        read = np.where(sizes == 1, pool.take(table[:, :GAP] + TERMS, mode="clip"), -1)
        bases = np.maximum(read[:, A], read[:, B])
        alone = (sizes == 0) | (read == bases[:, None])
        is_bend = (table[:, A] != table[:, B]) & (bases >= 0) & alone[:, A] & alone[:, B]
        self.bases, self.rows = np.where(is_bend, [bases, is_bend.cumsum() - 1], -1)
        sides = table[is_bend, :GAP].T
        slopes = pool.take(sides + TERMS + 1, mode="clip") * sizes[is_bend].T
        words = np.stack([pool[sides + CONSTANT], slopes])
        lines, self.scale = whole_of_pool(nodes, words, pool[sides + DENOMINATOR])
        (a, b), (slope_a, slope_b) = lines
        rise, lead = slope_b - slope_a, a - b
        rises = [*set(rise)]
        inverses, self.stretch = whole([ONE / d if d else ZERO for d in rises])
        kinks = lead * np.fromiter(map(dict(zip(rises, inverses, strict=True)).get, rise), object)
        a_is_left = np.where(rise == 0, lead, rise) > 0
        self.intercepts, self.slopes = np.where(a_is_left, lines[:, A], lines[:, B])
        self.jumps, self.unit = abs(rise), self.scale * self.stretch
        self.kinks = sorted(set(kinks))
        rank_of = {kink: rank for rank, kink in enumerate(self.kinks)}
        self.ranks = np.fromiter(map(rank_of.get, kinks), np.int64)
        self.kink_of = np.fromiter(self.kinks, object)[self.ranks]

    def _stretched(self, ends: Sequence[End]) -> tuple[Array, Array]:
        if not all(map(is_finite, ends)):
            raise Unfit
        stretched = [end * self.stretch for end in ends]
        xs = [int(x.numerator) if x.denominator == 1 else x for x in stretched]
        return np.fromiter(xs, object), np.array([bisect_right(self.kinks, x) for x in xs], int)

    def locate(self, ranges: Sequence[Range]) -> Located:
        wide = [i for i, (low, high) in enumerate(ranges) if low is not high]
        lows, highs = [low for low, _ in ranges], [ranges[i][1] for i in wide]
        return Located(*self._stretched(lows), np.array(wide, int), *self._stretched(highs))


class Table:
    """A function of each of some bases, in pieces. Each base has one before its first kink."""

    def __init__(
        self, bends: Bends, bases: Array, own: Array, terms: Array, weights: Array
    ) -> None:
        """The sum of own·base and weight·term. The bases rise, and each term is a bend of one."""
        self._offsets = np.arange(len(bases)) * (len(bends.kinks) + 1)
        rows, self._unit = bends.rows[terms], bends.unit
        keys = self._offsets[bases.searchsorted(bends.bases[terms])] + bends.ranks[rows] + 1
        order = (keys := np.append(self._offsets, keys)).argsort()
        self._keys, none = keys[order], np.zeros(len(bases), object)
        firsts = self._keys.searchsorted(self._offsets)

        def by_piece(of_bases: Array, of_terms: Array) -> Array:
            return np.append(of_bases, of_terms)[order]

        def running(left: Array, changes: Array) -> Array:
            """Each base begins with its sum of `left`."""
            changes[firsts] = np.add.reduceat(left, firsts)
            changes[firsts[1:]] -= np.add.reduceat(changes, firsts)[:-1]
            return changes.cumsum()

        kinks = by_piece(none, bends.kink_of[rows])
        jumps = by_piece(none, weights * bends.jumps[rows])
        left = by_piece(none, weights * bends.intercepts[rows]) * bends.stretch
        self._intercepts = running(left, -(jumps * kinks))
        self._slopes = running(by_piece(own * bends.scale, weights * bends.slopes[rows]), jumps)
        self._is_steep = self._slopes.astype(bool)
        self._at_kinks = self._values(np.arange(len(kinks)), kinks).tolist()

    def _values(self, pieces: Array, xs: Array) -> Array:
        values, steep = self._intercepts[pieces], self._is_steep[pieces].nonzero()
        values[steep] += self._slopes[pieces[steep]] * xs[steep]
        return values

    def _at(self, keys: Array, xs: Array) -> tuple[Array, Array]:
        """The pieces that hold these points, and the values."""
        pieces = self._keys.searchsorted(keys, "right") - 1
        return pieces, self._values(pieces, xs)

    def extreme(self, ranges: Located, upper: bool) -> Q:
        """The sum of the functions' exact minima, or maxima."""
        best, wide = max if upper else min, ranges.wide
        firsts, values = self._at(self._offsets + ranges.low_places, ranges.lows)
        lasts, ends = self._at(self._offsets[wide] + ranges.high_places, ranges.highs)
        spans = zip(wide.tolist(), firsts[wide].tolist(), lasts.tolist(), ends, strict=True)
        # What may be no integer comes last, since an integer is slow to meet a rational.
        found = [best([*self._at_kinks[j + 1 : k + 1], values[i], end]) for i, j, k, end in spans]
        values[wide] = 0
        return Q(sum(found, values.sum())) / self._unit
