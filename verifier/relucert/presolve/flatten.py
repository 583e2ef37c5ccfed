"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relucert.formats.proof import Pivots
from relucert.model.deadline import check_time
from relucert.model.form import Form
from relucert.model.memory import MemoryWatch, release_free_memory
from relucert.model.network import Layer, Network
from relucert.model.query import Box
from relucert.model.rationals import ONE
from relucert.model.values import Codes, Indices
from relucert.presolve.bases.unmixing import unmixed
from relucert.presolve.by_rows import RowByRow
from relucert.presolve.graph import Graph
from relucert.presolve.nodes import Nodes
from relucert.presolve.rounds import Rounds, UnnamedValuesError
from relucert.presolve.rows import UNKNOWN, RowMemory, as_bytes
from relucert.presolve.scales import Scales
from relucert.presolve.signals import Signals

if TYPE_CHECKING:
    from relucert.presolve.bulk.lines import Lines
    from relucert.presolve.bulk.wide_layers import WideLayers

_ROWS_WORTH_ARRAYS = 1000
# A wider layer is quicker in arrays, where scales cost little.
_MOST_SUMS_TO_UNSCALE = 4000


def flatten(
    network: Network, hull: Box, *, float32: bool = False, tick: Callable[[], object] = lambda: None
) -> Graph:
    """The network on the hull. `tick` is called once after each layer."""
    with collector_paused():
        tick_once = cache(lambda _: tick())
        # Another basis would round differently.
        network, pivots = (network, ()) if float32 else unmixed(network)
        lessons = _Lessons()
        while True:
            try:
                graph = _Flattener(network, hull, float32, lessons).graph(pivots, tick_once)
                break
            except _ScaleMatteredError:
                lessons = lessons._replace(unscales_sums=False)
            except UnnamedValuesError as unnamed:
                lessons = lessons._replace(values_to_name=unnamed.keys)
            gc.collect()
    release_free_memory()
    return graph


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph is millions of objects in no cycle. Scanning them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _ScaleMatteredError(Exception):
    """A ReLU of a sum keeps a long lead, so its row's scale must not be taken out."""


class _Lessons(NamedTuple):
    """What an earlier try has shown."""

    unscales_sums: bool = True
    values_to_name: frozenset[object] | None = None


class _Flattener:
    """Most neurons copy another or repeat an earlier row. The others go by arrays or by rows."""

    def __init__(self, network: Network, hull: Box, float32: bool, lessons: _Lessons) -> None:
        self._network, self._last = network, len(network.layers) - 1
        self._is_exact, self._unscales_sums = not float32, lessons.unscales_sums
        self._is_bounded, self._nodes = hull.is_bounded, Nodes(hull)
        self._signals = Signals([ONE if value == ONE else value for value in network.values])
        self._memory, self._rows = MemoryWatch("flattening this network"), RowMemory()
        rounds = Rounds(self._nodes, lessons.values_to_name)
        self._by_rows = RowByRow(
            self._nodes, self._signals, self._last, float32, self._look, rounds
        )
        self._scales = Scales(self._signals)

    def graph(self, pivots: Pivots, tick: Callable[[int], object]) -> Graph:
        layers, nodes = self._network.layers, self._nodes
        signals = np.array([self._signals.number(Form.of(v)) for v in range(nodes.inputs)])
        # Layers may narrow, as in a tournament, so their count says little of what is left to do.
        rows = list(accumulate(layer.matrix.rows for layer in layers))
        for depth, layer in enumerate(layers):
            signals = self._layer(depth, layer, signals)
            self._look(rows[depth] / max(rows[-1], 1))
            tick(depth)
        outputs = [self._signals.forms[signal] for signal in signals]
        rewrites = self._by_rows.rewrites
        # These refer to each other, and the collector is off.
        vars(self._signals).clear()
        vars(self).clear()
        graph, nodes.store = Graph.of(nodes, outputs, rewrites, pivots), None
        return graph

    def _look(self, share: float = 0) -> None:
        check_time()
        self._memory.look(share)

    def _layer(self, depth: int, layer: Layer, signals: Codes) -> Codes:
        pattern = self._by_rows.pattern(layer.matrix)
        if depth == self._last:
            self._rows = RowMemory()
        results: Codes = signals.take(pattern.columns[0])
        rows = np.flatnonzero(~pattern.is_copy | (layer.bias != 0) | (depth in (0, self._last)))
        keys, sizes, takes_sums = pattern.keys(rows, signals, layer.bias), list[int](), False
        if pattern.has_scales and self._is_exact and depth < self._last:
            takes_sums = len(rows) <= _MOST_SUMS_TO_UNSCALE and self._is_scale_free
            has_one_term = np.frombuffer(self._signals.has_one_term, np.bool_).take(keys[0])
            chosen = keys[-1] >= 0 if takes_sums else pattern.is_single[rows] & has_one_term
            sizes, keys[:, chosen] = self._scales.removed(keys[:, chosen])
        found = self._rows.recall(keys)
        if len(new := np.flatnonzero(found == UNKNOWN)):
            found[new] = self._new_rows(depth, layer, signals, rows[new], keys.take(new, axis=1))
        if sizes:
            found[chosen] = self._scales.restored(found[chosen], sizes)
        if takes_sums and not self._is_scale_free:
            raise _ScaleMatteredError
        results[rows] = found
        return results

    @property
    def _is_scale_free(self) -> bool:
        return self._unscales_sums and not (self._nodes.has_long_lead or self._scales.has_long_lead)

    def _new_rows(
        self, depth: int, layer: Layer, signals: Codes, rows: Indices, keys: Codes
    ) -> list[int]:
        texts, known = as_bytes(keys), self._rows.signals
        # In float32, equal rows may round differently.
        if not self._is_exact:
            return self._by_rows.signals_of(depth, layer, signals, rows, keys, texts, known)
        firsts = dict(zip(reversed(texts), reversed(range(len(texts))), strict=True))
        new = sorted(firsts.values())
        copies = ((rows.item(k), rows.item(firsts[text])) for k, text in enumerate(texts))
        chosen, keys, own = rows[new], keys[:, new], list(map(texts.__getitem__, new))
        made: list[int] = []
        is_a_round = partial(self._by_rows.is_a_round, layer, signals, chosen, keys)
        for run, lines in self._runs(depth, keys, is_a_round):
            if lines and (found := self._in_arrays(depth, layer, chosen[run], lines)):
                known.update(zip(own[run], found, strict=True))
            else:
                # Steps that arrays have told are one text, with no place for a copy's own.
                self._by_rows.may_tell_again = lines is None
                given = chosen[run], keys[:, run], own[run], known
                found = self._by_rows.signals_of(depth, layer, signals, *given)
            made += found
        if len(own) == len(texts):
            return made
        self._by_rows.tell_again(depth, (pair for pair in copies if pair[0] != pair[1]))
        return list(map(dict(zip(own, made, strict=True)).__getitem__, texts))

    def _runs(
        self, depth: int, keys: Codes, is_a_round: Callable[[], bool]
    ) -> Iterator[tuple[slice, "Lines | None"]]:
        """Nodes are numbered row by row, so a long row parts the short ones around it."""
        lines, count = None, keys.shape[1]
        if count >= _ROWS_WORTH_ARRAYS and depth < self._last and self._is_bounded:
            is_short = keys[-1] >= 0
            ends = [0, *(np.flatnonzero(np.diff(is_short)) + 1).tolist(), count]
            is_wide = is_short.sum() >= _ROWS_WORTH_ARRAYS * max(is_short[ends[:-1]].sum(), 1)
            if is_wide and not (self._by_rows.rewriter.knows_dense_basis or is_a_round()):
                lines = self._wide.lines(keys[:, is_short])
        if lines is None:
            yield slice(None), None
            return
        for start, end in pairwise(ends):
            before = int(is_short[:start].sum())
            own = lines.at(slice(before, before + end - start)) if is_short[start] else None
            yield slice(start, end), own

    def _in_arrays(self, depth: int, layer: Layer, rows: Indices, lines: "Lines") -> list[int]:
        """Empty unless a few kinds of step serve all rows."""
        pattern = self._by_rows.pattern(layer.matrix)
        signals, told = self._wide.signals(depth, pattern, rows, lines) or ([], "")
        if told:
            self._by_rows.rewrites[depth].append(told)
        return signals

    @cached_property
    def _wide(self) -> "WideLayers":
        from relucert.presolve.bulk.wide_layers import WideLayers

        wide = WideLayers(self._nodes, self._signals, self._by_rows.kept, self._look)
        self._by_rows.kept_elsewhere = wide.kept
        return wide
