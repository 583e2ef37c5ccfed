"""The step `tables` with no list: each part's shares are bounded by themselves, and exactly.

The result is never above the plain floor, which takes the minimum of the shares' sum.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from relucert_check.engine import Flat
from relucert_check.exact import ONE, ZERO, End, Q
from relucert_check.fast.bends import Bends, Located, Table
from relucert_check.fast.builder import CONSTANT, DENOMINATOR, TERMS, A, B, stop
from relucert_check.fast.integers import whole, whole_of_pool
from relucert_check.fast.long_sums import LongSums
from relucert_check.fast.memory import require_room
from relucert_check.fast.packed import PackedNodes
from relucert_check.fast.ranges import Passes, PassRanges
from relucert_check.forms import Box, Form, variable
from relucert_check.parsing import Array

HELD_TERMS = 2**22
BYTES = 256  # About what a bend takes, and a term of a table.
Source = int | Form  # Of a part: a sum, or the goal's other terms.
Numbers = tuple[Q, Array, int]  # A part's constant, its weights times a scale, and the scale.


class _Part:
    """Its form is `plain` + `table`/`scale`."""

    def __init__(self, bends: Bends, variables: Array, numbers: Numbers, bases: Array) -> None:
        """`bases` are those of the whole goal."""
        constant, weights, self.scale = numbers
        is_tabled = (bends.bases[variables] >= 0) & ~np.isin(variables, bases)
        own = np.unique(bends.bases[variables[is_tabled]])
        is_own, linear = np.isin(variables, own), np.zeros(len(own), object)
        linear[own.searchsorted(variables[is_own])] = weights[is_own]
        tabled = variables[is_tabled], weights[is_tabled]
        self.table = Table(bends, own, linear, *tabled) if len(own) else None
        self.bases: tuple[int, ...] = tuple(own.tolist())
        is_plain = ~(is_tabled | is_own)
        factors = tuple(Q(w) / self.scale for w in weights[is_plain])
        self.plain = Form(constant, tuple(variables[is_plain].tolist()), factors)


class _OnBox:
    """What the cases on one box share."""

    def __init__(self, bends: Bends, ranges: PassRanges) -> None:
        self._bends, self.ranges = bends, ranges
        self._located: dict[tuple[int, ...], Located] = {}
        self._ends: dict[tuple[_Part, bool], End] = {}

    def end(self, part: _Part, upper: bool) -> End:
        if (part, upper) not in self._ends:
            end = self.ranges.of(part.plain)[upper]
            if part.table:
                end += part.table.extreme(self._locate(part.bases), upper) / part.scale
            self._ends[part, upper] = end
        return self._ends[part, upper]

    def _locate(self, bases: tuple[int, ...]) -> Located:
        if bases not in self._located:
            known, range_of = self.ranges.known, self.ranges.range_of
            self._located[bases] = self._bends.locate([known.get(v) or range_of(v) for v in bases])
        return self._located[bases]


class Shares:
    """It has its own pass for ranges, of just what the outputs' tables need."""

    def __init__(self, flat: Flat, nodes: PackedNodes) -> None:
        require_room(BYTES * len(nodes))
        self._nodes, self._bends, self._held = nodes, Bends(nodes), 0
        self._parts: dict[tuple[Source, bytes], _Part] = {}
        self._weighted = lru_cache(maxsize=1024)(self._weighted_parts)  # Constants often differ.
        self._bases = lru_cache(maxsize=1024)(self._bases_of)
        parts = [part for f in flat.outputs for _, part in self._weighted(*f[1:])]
        needed = sorted({v for part in parts for v in (*part.bases, *part.plain.variables)})
        self._passes = Passes(flat._replace(outputs=[*map(variable, needed)]))
        self._sums = LongSums(self._passes.program, needed)
        self._ready: dict[int, PassRanges] = {}  # By the identity of the box, which they hold.
        self._last: _OnBox | None = None

    def _numbers(self, source: Source) -> Numbers:
        if isinstance(source, Form):
            return ZERO, *whole(source.weights)
        pool, f = self._nodes.pool, self._nodes.table.item(source, A)
        words, denominator = pool[f + TERMS + 1 : stop(pool, f) : 2], pool.item(f + DENOMINATOR)
        constant = self._nodes.number(pool.item(f + CONSTANT), denominator)
        return constant, *whole_of_pool(self._nodes, words, np.array([denominator]))

    def _variables(self, source: Source) -> Array:
        if isinstance(source, Form):
            return np.array(source.variables, int)
        pool, f = self._nodes.pool, self._nodes.table.item(source, A)
        return pool[f + TERMS : stop(pool, f) : 2]

    def _bases_of(self, source: Source) -> Array:
        bases = np.unique(self._bends.bases[self._variables(source)])
        return bases[bases >= 0]

    def _part(self, source: Source, bases: Array) -> _Part:
        """Of the goal's bases, only those that are bends in this part make a difference."""
        variables = self._variables(source)
        bent = bases[self._bends.bases[bases] >= 0]
        is_here = variables.searchsorted(bent) < variables.searchsorted(bent, "right")
        if (key := (source, bent[is_here].tobytes())) not in self._parts:
            require_room(BYTES * len(variables))
            self._parts[key] = _Part(self._bends, variables, self._numbers(source), bases)
            self._held += len(variables)
        return self._parts[key]

    def _weighted_parts(
        self, variables: tuple[int, ...], weights: tuple[Q, ...]
    ) -> list[tuple[Q, _Part]]:
        if self._held > HELD_TERMS:
            self._parts, self._held = {}, 0
            self._weighted.cache_clear()
        f, side = Form(ZERO, variables, weights), self._nodes.table.item
        sums = {z: w for z, w in f.terms() if side(z, A) == side(z, B) != 0}
        sources: list[tuple[Source, Q]] = [(f.without(sums), ONE), *sums.items()]
        bases = np.unique(np.concatenate([self._bases(source) for source, _ in sources]))
        return [(w, self._part(source, bases)) for source, w in sources]

    def prepare(self, boxes: Sequence[Box]) -> None:
        """One pass serves them all, until the next call."""
        self._ready = {id(ranges.box): ranges for ranges in self._passes.run(boxes, "boxes")}
        self._last = None

    def floor(self, box: Box, f: Form) -> End:
        """Raises Unfit if the range of a table's base is not finite."""
        if not self._last or self._last.ranges.box is not box:
            ranges = self._ready.get(id(box)) or self._passes.run([box])[0]
            self._sums.tell(ranges)
            self._last = _OnBox(self._bends, ranges)
        end = self._last.end
        return sum((w * end(part, w < 0) for w, part in self._weighted(*f[1:])), f.constant)


def shares_of(flat: Flat) -> Shares | None:
    """If all of the graph is packed."""
    nodes = flat.graph.nodes
    is_packed = isinstance(nodes, PackedNodes) and len(nodes) == len(nodes.table)
    return Shares(flat, nodes) if is_packed else None  # type: ignore[arg-type]
