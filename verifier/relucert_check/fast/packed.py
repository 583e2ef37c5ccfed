"""A graph in the arrays of the compiled builder. A node becomes an object when it is read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from math import lcm
from typing import Any

import numpy as np

from relucert_check.exact import INF, End, Q, is_finite
from relucert_check.fast import builder
from relucert_check.fast.builder import (
    DENOMINATOR,
    HEADS,
    HIGH,
    INFINITE,
    LIMIT,
    LOW,
    SCALE,
    SIZE,
    SLOT,
    TERMS,
    TOP,
    VALUE,
)
from relucert_check.fast.coding import Coded
from relucert_check.fast.cores import progress
from relucert_check.fast.graph import Start
from relucert_check.fast.memory import forecast, require_room
from relucert_check.fast.tables import Unfit
from relucert_check.forms import NOTHING, Box, Form, variable
from relucert_check.graph import MAX_NESTING, Graph, Node, Rewrites
from relucert_check.network import Network
from relucert_check.parsing import Array

HELD_TERMS = 2**21  # Of the nodes that stay objects.
_rational = lru_cache(maxsize=2**16)(Q)


def _integers(ends: Sequence[End]) -> list[int]:
    """The numerators, and then their common denominator."""
    scale = lcm(*(x.denominator for x in ends if is_finite(x)))
    if scale >= INFINITE or any(is_finite(x) and abs(x * scale) >= INFINITE for x in ends):
        raise Unfit
    far = {INF: INFINITE, -INF: -INFINITE}
    return [*(int(x * scale) if is_finite(x) else far[x] for x in ends), scale]


def _ratios(values: Sequence[Q]) -> Array:
    parts = [int(part) for x in values for part in (x.numerator, x.denominator)]
    if max(map(abs, parts), default=0) >= INFINITE:
        raise Unfit
    return np.array(parts, np.int64).reshape(-1, 2)


def _record(form: Form) -> list[int]:
    constant, *weights, scale = _integers([form.constant, *form.weights])
    terms = (x for term in zip(form.variables, weights, strict=True) for x in term)
    return [0, 0, len(weights), scale, constant, *terms]


def arrays_of(graph: Graph) -> tuple[Array, Array]:
    """The pool and the nodes, for reading, up to the first variable with too long a number."""
    if isinstance(graph.nodes, _Nodes):
        return graph.nodes.pool, graph.nodes.table
    pool, rows = [0] * builder.NOTHING + _record(NOTHING), []
    places = {NOTHING: builder.NOTHING}

    def place(form: Form) -> int:
        if (found := places.setdefault(form, len(pool))) == len(pool):
            pool.extend(_record(form))
        return found

    with suppress(Unfit):
        for node, *ends in zip(graph.nodes, graph.lower, graph.upper, strict=True):
            hull = _integers(ends)
            rows.append([*(map(place, node) if node else (0, 0, 0)), *hull, 0])
    return np.array(pool, np.int64), np.array(rows, np.int64).reshape(-1, SLOT + 1)


class _Nodes(dict[int, Node | None]):
    """Stands for the list of nodes: those of the table, and then the later ones."""

    def __init__(self, pool: Array, table: Array) -> None:
        self.pool, self.table, self._held = pool, table, 0
        self._later: list[Node | None] = []

    def __len__(self) -> int:
        return len(self.table) + len(self._later)

    def append(self, node: Node | None) -> None:
        self._later.append(node)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __missing__(self, z: int) -> Node | None:
        if z >= len(self.table):
            return self._later[z - len(self.table)]
        if self._held > HELD_TERMS:
            self.clear()
            self._held = 0
        a, b, gap = self.table[z, :LOW].tolist()
        node = None
        if a:
            first = self.form(a)
            second = first if a == b else self.form(b)
            node = Node(first, second, second if gap == b else self.form(gap))
        self[z] = node
        return node

    def form(self, f: int) -> Form:
        if f == builder.NOTHING:
            return NOTHING
        size = self.pool.item(f + SIZE)
        self._held += size + 4
        scale, constant, *terms = self.pool[f + DENOMINATOR : f + TERMS + 2 * size].tolist()
        weights = tuple([_rational(w, scale) for w in terms[1::2]])
        return Form(_rational(constant, scale), tuple(terms[::2]), weights)


class Packed:
    """The compiled builder's part of a graph. It goes as far as its numbers fit."""

    def __init__(self, hull: Box, neurons: int) -> None:
        inputs, chains = len(hull.lower), min(neurons | 1, 2**22 - 3)
        self.nodes = np.zeros((inputs + 1, SLOT + 1), np.int64)
        self.nodes[:inputs, LOW:SLOT] = [_integers(ends) for ends in zip(*hull[:2], strict=True)]
        first = np.array([_record(variable(j)) for j in range(inputs)], np.int64)
        recent = min(chains, 2**15 - 19)
        start = HEADS + chains + 2 * builder.KEY * recent
        self.sources: Array = start + first.shape[1] * np.arange(inputs)
        self.pool = pool = np.concatenate([np.zeros(start, np.int64), first.ravel()])
        pool[builder.NOTHING : HEADS] = _record(NOTHING) + _record(Form(Q(1)))
        pool[[TOP, LIMIT]] = len(pool)
        pool[[builder.CHAINS, builder.RECENT, builder.COUNT]] = chains, recent, inputs
        self.memo = np.zeros((max(2, 1 << chains.bit_length() >> 1), 4), np.int64)

    def build(self, graph: Graph, network: Network, rewrites: Rewrites) -> Start:
        """Gives the graph its nodes. Unfit leaves it as it was."""
        depth, done = self._run(network, rewrites)
        self.nodes.resize((self.pool[builder.COUNT], SLOT + 1), refcheck=False)
        self.pool.resize(self.pool[TOP], refcheck=False)
        self.terms = int(self.pool[self.nodes[graph.inputs :, : builder.GAP] + SIZE].sum())
        self._read, self.memo = _Nodes(self.pool, self.nodes), self.memo[:0].copy()

        @cache
        def end(x: int, scale: int) -> End:
            return Q(x, scale) if abs(x) < INFINITE else INF if x > 0 else -INF

        low, high, scales = self.nodes[:, [LOW, HIGH, SCALE]].T.tolist()
        graph.lower, graph.upper = list(map(end, low, scales)), list(map(end, high, scales))
        graph.nodes = self._read  # type: ignore[assignment]
        form = cache(self._read.form)
        return Start(depth, *([*map(form, part.tolist())] for part in (self.sources, done)))

    def _run(self, network: Network, rewrites: Rewrites) -> tuple[int, Array]:
        """The layer at which it stopped, and the forms of its rows that are done."""
        count, values, none = len(network.matrices), _ratios(network.values), Coded.of({})
        lifts = np.zeros((MAX_NESTING, 4), np.int64)
        layers = progress(forecast(network.layers(), count), count, "the graph")
        for depth, (matrix, bias, hidden) in enumerate(layers):
            forms = np.empty(matrix.height, np.int64)
            layer = (matrix.starts, matrix.columns, matrix.codes), bias.astype(np.int64)
            self.pool[builder.ROW] = self.pool[builder.STEP] = 0
            try:
                code = Coded.of(rewrites.get(depth, none))
                given = *layer, depth, hidden, code.words, self.sources, forms
                self._build_layer(lifts, values, *given)
            except Unfit:
                return depth, forms[: self.pool[builder.ROW]]
            if self.pool[builder.STEP] != len(code.words) - 2:  # A rewrite is of no row.
                return depth, forms
            self.sources = forms
        return count, forms[:0]

    def _build_layer(self, *given: Any) -> None:
        while True:
            try:
                return builder.build_layer(self.pool, self.nodes, self.memo, *given)
            except builder.Full:
                self._grow()

    def _grow(self) -> None:
        """In place, so that no second copy is needed."""
        if self.pool[builder.COUNT] == len(self.nodes):
            require_room(self.nodes.nbytes)
            self.nodes.resize((2 * len(self.nodes), SLOT + 1), refcheck=False)
            return
        size = len(self.pool) + len(self.pool) // 8 + 64
        if size >= 2**31:  # A place must fit the memo's keys.
            raise Unfit
        require_room(8 * (size - len(self.pool)))
        self.pool.resize(size, refcheck=False)
        self.pool[LIMIT] = max(self.pool[LIMIT], size - size // 32)

    def may_hold(self, form: Form) -> bool:
        return not form.variables or form.variables[-1] < len(self.nodes)

    def kept_for(self, t: Form) -> Form | None:
        kept = (found := self._place_of(t)) and self.pool.item(found + VALUE)
        return self._read.form(kept) if kept else None

    def maximum(self, a: Form, b: Form) -> int:
        """The node with these sides, or 0."""
        if not (self.may_hold(a) and self.may_hold(b)):
            return 0
        first, second = sorted(map(self._place_of, (a, b)))
        pair = first and self._find([0, 0, 0, -first, second])
        return pair and int(self.pool[pair + VALUE])

    def _place_of(self, form: Form) -> int:
        with suppress(Unfit):
            return self._find(_record(form)) if self.may_hold(form) else 0
        return 0

    def _find(self, record: list[int]) -> int:
        top = self.pool.item(TOP)
        self.pool.resize(max(len(self.pool), top + len(record)), refcheck=False)
        self.pool[top : top + len(record)] = record
        return builder.find(self.pool, top)
