"""A graph in the arrays of the compiled builder. A node becomes an object when it is read."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain, islice
from math import lcm, ulp
from typing import Any, Self

import numpy as np

from relucert_check.errors import CheckError
from relucert_check.exact import INF, End, Q, is_finite
from relucert_check.fast import builder, scaling, words
from relucert_check.fast.arithmetic import INFINITE, RESULTS, TooLong
from relucert_check.fast.builder import (
    CONSTANT,
    DENOMINATOR,
    HIGH,
    LIMIT,
    LOW,
    SCALE,
    SIZE,
    SLOT,
    TERMS,
    TOP,
    UNIT,
    VALUE,
)
from relucert_check.fast.coding import Coded
from relucert_check.fast.cores import progress
from relucert_check.fast.kernels import LONG
from relucert_check.fast.memory import forecast, require_room
from relucert_check.fast.tables import Unfit, nearest
from relucert_check.fast.word_ranges import WordRanges
from relucert_check.fast.words import Words
from relucert_check.forms import NOTHING, Box, Form, variable
from relucert_check.graph import MAX_NESTING, Graph, Node, Rewrites
from relucert_check.lattices import confirm_cells
from relucert_check.network import Network
from relucert_check.parsing import Array

HELD_TERMS = 2**21  # Of the nodes that stay objects.
MANY_NODES = 2**14  # Up to here the hull ranges are lists, which are quicker to read.
_rational = lru_cache(maxsize=2**16)(Q)


def _integers(ends: Sequence[End], words: Words | None) -> list[int]:
    """The numerators, and then their common denominator."""
    scale, far = 1, {INF: INFINITE, -INF: -INFINITE}
    if words:
        return [*(words.word(x) if is_finite(x) else far[x] for x in ends), 1]
    for x in filter(is_finite, ends):
        if (scale := lcm(scale, x.denominator)) >= LONG:
            raise TooLong
    if any(is_finite(x) and abs(x * scale) >= LONG for x in ends):
        raise TooLong
    return [*(int(x * scale) if is_finite(x) else far[x] for x in ends), scale]


def _record(form: Form, numbers: list[int]) -> list[int]:
    constant, *weights, scale = numbers
    terms = chain.from_iterable(zip(form.variables, weights, strict=True))
    return [0, 0, len(weights), scale, constant, *terms]


def _short(ends: Sequence[End]) -> list[int]:
    """As `scaling.shorten` writes them."""
    with suppress(TooLong):
        return _integers(ends, None)
    floats = [nearest(x) or ulp(0) * ((x > 0) - (x < 0)) for x in ends]
    return [*np.array(floats, float).view(np.int64).tolist(), 0]


def arrays_of(graph: Graph) -> tuple[Array, Array]:
    """The pool and the nodes, as `scaling` reads them."""
    pool = np.array([0] * builder.NOTHING + _record(NOTHING, [0, 1]))
    table = np.zeros((0, SLOT + 1), np.int64)
    if isinstance(nodes := graph.nodes, PackedNodes):
        pool, table = nodes.pool, nodes.table
        if nodes.words:
            pool, table = pool.copy(), table.copy()
            scaling.shorten(nodes.pool, nodes.table, *nodes.words.tables(), pool, table)
    later: list[int] = []
    rows, places = [], {NOTHING: builder.NOTHING}

    def place(form: Form) -> int:
        if (found := places.setdefault(form, len(pool) + len(later))) == len(pool) + len(later):
            later.extend(_record(form, _short([form.constant, *form.weights])))
        return found

    for z in range(len(table), len(nodes)):
        hull = _short([graph.lower[z], graph.upper[z]])
        rows.append([*(map(place, node) if (node := nodes[z]) else (0, 0, 0)), *hull, 0])
    if not rows:
        return pool, table
    return np.append(pool, np.array(later, np.int64)), np.vstack([table, rows])


def word_ranges(graph: Graph) -> WordRanges | None:
    """If all of the graph is in words."""
    nodes = graph.nodes
    if isinstance(nodes, PackedNodes) and nodes.words and len(nodes) == len(nodes.table):
        return WordRanges(nodes.pool, nodes.table, nodes.words)
    return None


class PackedNodes(dict[int, Node | None]):
    """Stands for the list of nodes: those of the table, and then the later ones."""

    def __init__(self, pool: Array, table: Array, words: Words | None) -> None:
        self.pool, self.table, self.words, self._held = pool, table, words, 0
        self.number = (lambda word, _: words.number(word)) if words else _rational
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
        weights = tuple([self.number(w, scale) for w in terms[1::2]])
        return Form(self.number(constant, scale), tuple(terms[::2]), weights)


class _HullEnds:
    """Stands for a list of hull ends. An end becomes a rational when it is read."""

    def __init__(self, nodes: PackedNodes, column: int) -> None:
        self._item, self._number, self._column = nodes.table.item, nodes.number, column
        self._ends: list[End | None] = [None] * len(nodes.table)
        self.append = self._ends.append

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, v: Any) -> Any:
        if (end := self._ends[v]) is None:
            v %= len(self._ends)
            x, scale = self._item(v, self._column), self._item(v, SCALE)
            end = self._number(x, scale) if abs(x) < INFINITE else INF if x > 0 else -INF
            self._ends[v] = end
        elif type(v) is slice:
            return [
                self[i] if x is None else x for i, x in zip(range(len(self))[v], end, strict=True)
            ]
        return end


def pack(hull: Box, network: Network, rewrites: Rewrites) -> "Packed | None":
    """In integers if they all fit, and else in words."""
    coded = [rows for rows in rewrites.values() if type(rows) is Coded]
    size = len(network.bias) + sum(len(rows.words) for rows in coded) // 2
    with suppress(Unfit):
        with suppress(TooLong):
            if not any(rows.has_long_text() for rows in coded):
                return Packed(hull, size, False).run(network, rewrites)
        longest = max(np.diff(matrix.starts).max(initial=0) for matrix in set(network.matrices))
        return Packed(hull, size, True, longest).run(network, rewrites)
    return None


class Packed:
    """The compiled builder's part of a graph."""

    def __init__(self, hull: Box, size: int, is_long: bool, longest_row: int = 0) -> None:
        """`size` is about how many forms there will be."""
        inputs, chains = len(hull.lower), min(size | 1, 2**22 - 3)
        numbers = self.words = Words(longest_row) if is_long else None
        self._items: list[Any] = numbers.items if numbers else [None] * words.OPERATIONS
        # The reference is weak, since the collector of cycles is off.
        self._items[words.CONFIRM] = partial(Packed._confirm_cells, weakref.proxy(self))
        self.nodes = np.zeros((inputs + 1, SLOT + 1), np.int64)
        ranges = zip(*hull[:2], strict=True)
        self.nodes[:inputs, LOW:SLOT] = [_integers(ends, numbers) for ends in ranges]
        first = np.array([_record(variable(j), [0, 1, 1]) for j in range(inputs)], np.int64)
        recent, passing = min(chains, 2**15 - 19), numbers.passing if numbers else 0
        heads = RESULTS + 4 * passing
        start = heads + chains + 2 * builder.KEY * recent
        self.sources: Array = start + first.shape[1] * np.arange(inputs)
        self.pool = pool = np.concatenate([np.zeros(start, np.int64), first.ravel()])
        pool[[builder.NOTHING + DENOMINATOR, UNIT + DENOMINATOR, UNIT + CONSTANT]] = 1
        pool[[TOP, LIMIT]] = len(pool)
        pool[builder.HEADS : builder.EPOCH] = heads, chains, recent, inputs
        pool[:TOP] = id(self._items), passing, words.OPERATIONS * is_long
        self.memo = np.zeros((max(2, 1 << chains.bit_length() >> 1), 4), np.int64)

    def fill(self, graph: Graph) -> tuple[int, list[Form], list[Form]]:
        """Gives the graph its nodes. Returns the layer that is next, its sources and its rows."""
        self.nodes.resize((self.pool[builder.COUNT], SLOT + 1), refcheck=False)
        self.pool.resize(self.pool[TOP], refcheck=False)
        self.terms = int(self.pool[self.nodes[graph.inputs :, : builder.GAP] + SIZE].sum())
        self._read, self.memo = PackedNodes(self.pool, self.nodes, self.words), self.memo[:0].copy()
        ends: list[Any] = [_HullEnds(self._read, column) for column in (LOW, HIGH)]
        graph.lower, graph.upper = ends if len(self.nodes) > MANY_NODES else [e[:] for e in ends]
        graph.nodes = self._read  # type: ignore[assignment]
        form = cache(self._read.form)
        return self.depth, [*map(form, self.sources.tolist())], [*map(form, self.done.tolist())]

    def run(self, network: Network, rewrites: Rewrites) -> Self:
        """Up to the first neuron that it refuses."""
        count, none = len(network.matrices), Coded.of({})
        values = np.array([*map(self._ratio, network.values)], np.int64)
        lifts = np.zeros((MAX_NESTING, 4), np.int64)
        layers = progress(forecast(network.layers(), count), count, "the graph")
        for self.depth, (matrix, bias, hidden) in enumerate(layers):
            self.done = forms = np.empty(matrix.height, np.int64)
            layer = (matrix.starts, matrix.columns, matrix.codes), bias.astype(np.int64)
            self.pool[builder.ROW] = self.pool[builder.STEP] = 0
            try:
                code = Coded.of(rewrites.get(self.depth, none)).completed(self._ratio)
                given = *layer, self.depth, hidden, code, self.sources, forms
                self._build_layer(lifts, values, *given)
            except Unfit:
                self.done = forms[: self.pool[builder.ROW]]
                return self
            if self.pool[builder.STEP] != len(code) - 2:  # A rewrite is of no row.
                return self
            self.sources = forms
        self.depth, self.done = count, forms[:0]
        return self

    def _ratio(self, x: Q) -> list[int]:
        if self.words:
            return [self.words.word(x), 1]
        if max(abs(x.numerator), x.denominator) >= LONG:
            raise TooLong
        return [int(x.numerator), int(x.denominator)]

    def _confirm_cells(self, record: int, _: int) -> int:
        """As `builder._confirm_cells` wrote them."""
        pairs = self.pool[record + TERMS :][: 2 * self.pool[record + SIZE]].reshape(-1, 2).tolist()
        numbers = (self.words.number(n) / d if self.words else _rational(n, d) for d, n in pairs)

        def take(count: int = 3) -> Any:
            return tuple(islice(numbers, count))

        ranges = take(2), take(2)
        terms = tuple((next(numbers), take(), take()) for _ in range(self.pool[record + CONSTANT]))
        groups = tuple(tuple(take() for _ in range(int(size))) for size in numbers)
        try:
            confirm_cells(*ranges, terms, groups)
        except CheckError:
            raise Unfit from None
        return 1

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
        if size >= 2**builder.PLACE_BITS:  # A place must fit the memo's keys and a chain's head.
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
        with suppress(Unfit, TooLong):
            if self.may_hold(form):
                numbers = _integers([form.constant, *form.weights], self.words)
                return self._find(_record(form, numbers))
        return 0

    def _find(self, record: list[int]) -> int:
        top = self.pool.item(TOP)
        self.pool.resize(max(len(self.pool), top + len(record)), refcheck=False)
        self.pool[top : top + len(record)] = record
        return builder.find(self.pool, top)
