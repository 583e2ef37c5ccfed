"""The same graph, for numbers of any length. Only a row that is new costs a step in Python."""

from functools import lru_cache
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from relucert_check.errors import CheckError, require, within
from relucert_check.exact import Q
from relucert_check.fast.cores import progress
from relucert_check.fast.memory import forecast, require_room
from relucert_check.forms import Box, Form, combine, from_terms, variable
from relucert_check.graph import REWRITES, Graph, Rewrites
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array, index, require_moderate, rule_of

SHORT = 4
MANY_STEPS = 3


class Start(NamedTuple):
    """A layer, the forms before it, and the forms of its first rows."""

    depth: int
    sources: list[Form]
    done: list[Form]


class _Rows(NamedTuple):
    """The first weights of each row of a matrix, padded with −1."""

    starts: list[int]
    lengths: Array
    columns: Array
    codes: Array


def _rows_of(matrix: Matrix) -> _Rows:
    lengths = np.diff(matrix.starts)
    width = lengths[lengths <= SHORT].max(initial=1)
    columns, codes = np.full((2, matrix.height, width), -1, np.int32)
    places = np.arange(len(matrix.rows)) - matrix.starts[matrix.rows]
    first = places < width
    columns[matrix.rows[first], places[first]] = matrix.columns[first]
    codes[matrix.rows[first], places[first]] = matrix.codes[first]
    return _Rows(matrix.starts.tolist(), lengths, columns, codes)


class TabledGraph(Graph):
    """A neuron's form is known by its index in `_forms`."""

    def __init__(self, hull: Box) -> None:
        super().__init__(hull)
        self._forms: list[Form] = []
        self._ids: dict[Form, int] = {}
        self._table: dict[bytes, int] = {}  # A short hidden row's form, by sources and codes.
        self._asked: set[Form] = set()  # The T of each row in the table.
        self._tabling = False
        self._kept_variables: set[tuple[int, ...]] = set()
        self._lifts: dict[tuple[int, Form, Q], Form] = {}

    def preactivation(self, total: Form, steps: Any) -> Form:
        """Where nothing can have been kept, T is not made."""
        if steps is not None or self._tabling or self.may_be_kept(total):
            return super().preactivation(total, steps)
        for value in (total.constant, *total.weights[-1:]):
            require_moderate(value)
        return total

    def may_be_kept(self, total: Form) -> bool:
        return total.variables in self._kept_variables

    def kept_for(self, t: Form) -> Form:
        if self._tabling:
            self._asked.add(t)
        return self.kept.get(t, t)

    def keep(self, t: Form, new: Form) -> None:
        if t in self._asked and new != self.kept_for(t):
            self._table, self._asked = {}, set()
        self.kept[t] = new
        self._kept_variables.add(t.variables)

    def lifted(self, z: int, shift: Form, k: Q, nesting: int, first: Any, second: Any) -> Form:
        if first != [] or second != []:
            return super().lifted(z, shift, k, nesting, first, second)
        if (found := self._lifts.get((z, shift, k))) is None:
            found = self._lifts[z, shift, k] = super().lifted(z, shift, k, nesting, [], [])
        return found

    def rewritten(self, f: Form, steps: Any, nesting: int = 1) -> Form:
        """Many steps edit one table of terms. Three of the rules replace a node, whatever f is."""
        if nesting > 1 or type(steps) is not list or len(steps) < MANY_STEPS:
            return super().rewritten(f, steps, nesting)
        constant, terms = f.constant, dict(f.terms())
        for n, step in enumerate(steps):
            with within(f"step {n}"):
                rule = rule_of(step, REWRITES)
                if step[0] not in ("lift", "raise", "open"):
                    f = rule(self, from_terms(constant, terms), nesting, *step[1:])
                    constant, terms = f.constant, dict(f.terms())
                    continue
                z = index(step[1], len(self.nodes), "the node")
                is_open = step[0] == "open" and self.node(z).is_sum
                by = self.node(z).a if is_open else rule(self, variable(z), nesting, *step[1:])
            if c := terms.pop(z, None):
                constant += c * by.constant
                for v, w in by.terms():
                    terms[v] = terms[v] + c * w if v in terms else c * w
        return from_terms(constant, terms)

    def flatten(self, network: Network, rewrites: Rewrites) -> list[Form]:
        return self.go_on(network, rewrites, Start(0, [*map(variable, range(self.inputs))], []))

    def go_on(self, network: Network, rewrites: Rewrites, start: Start) -> list[Form]:
        require(max(rewrites, default=0) < len(network.matrices), "a rewrite is of no layer")
        self._values, rows_of = network.values, lru_cache(maxsize=256)(_rows_of)
        values = np.array([*network.values, 0], object)
        is_zero, is_one, is_positive = values == 0, values == 1, values > 0
        ids = np.array([*map(self._id, start.sources)], np.int32)
        count, left = (
            len(network.matrices) - start.depth,
            islice(network.layers(), start.depth, None),
        )
        layers = progress(forecast(left, count), count, "the graph")
        for depth, (matrix, bias, hidden) in enumerate(layers, start.depth):
            rows, steps = rows_of(matrix), dict(rewrites.get(depth, {}))
            width, first = rows.codes.shape[1], rows.codes[:, 0]
            passes = (rows.lengths == 1) & is_zero[bias] & is_positive[first]
            passes &= hidden and depth > 0
            told = np.zeros(matrix.height, bool)
            for row in steps:
                used = row < matrix.height and not passes[row]
                require(used, f"layer {depth}: row {row} takes no rewrite")
                told[row] = True
            sources = np.append(ids, np.int32(-1))
            ids = sources[rows.columns[:, 0]]
            rest = np.flatnonzero(~(passes & is_one[first]))
            if depth == start.depth:
                ids[: len(start.done)] = [*map(self._id, start.done)]
                rest = rest[rest >= len(start.done)]
            keys = np.empty((len(rest), 2 * width + 2), np.int32)
            keys[:, :width], keys[:, width:-2] = sources[rows.columns[rest]], rows.codes[rest]
            keys[:, -2], keys[:, -1] = bias[rest], passes[rest]
            tabled = (rows.lengths[rest] <= width) & hidden
            tabled &= ~told[rest]
            keys[~tabled, -1] = -1  # No such key is ever stored.
            texts, done = keys.view(f"V{keys.shape[1] * 4}").ravel().tolist(), 0
            while done < len(rest):
                table, begin, done = self._table, done, len(rest)
                found = np.fromiter(map(table.get, texts[begin:], repeat(-1)), np.int32)
                ids[rest[begin:]] = found
                new = begin + np.flatnonzero(found < 0)
                for i, row, key in zip(*(a.tolist() for a in (new, rest[new], keys[new]))):  # noqa: B905
                    self._tabling = key[-1] >= 0
                    try:
                        if self._tabling:
                            form = self._short(key, width)
                        else:
                            part = slice(*rows.starts[row : row + 2])
                            terms = sources[matrix.columns[part]], matrix.codes[part]
                            total = self._total(self._values[bias[row]], *terms)
                            form = self.preactivation(total, steps.get(row))
                            form = self.relu(form) if hidden else form
                    except CheckError as error:
                        raise CheckError(f"layer {depth}, row {row}: {error}") from None
                    ids[row] = known = self._id(form)
                    if self._table is not table:  # The rows that were found may have changed.
                        done = i + 1
                        break
                    if self._tabling:
                        table[texts[i]] = known
        outputs = [self._forms[i] for i in ids.tolist()]
        for spent in (self._forms, self._ids, self._table, self._lifts, self.known, self.kept):
            spent.clear()
        return outputs

    def _id(self, form: Form) -> int:
        known = self._ids.setdefault(form, len(self._forms))
        if known == len(self._forms):
            if known % 2048 == 2047:
                require_room()
            self._forms.append(form)
        return known

    def _short(self, key: list[int], width: int) -> Form:
        """A hidden neuron without a rewrite."""
        values, bias = self._values, self._values[key[-2]]
        pairs = zip(key[:width], key[width:-2], strict=True)
        products = [(values[code], self._forms[i]) for i, code in pairs if i >= 0]
        if key[-1]:
            return products[0][1].times(products[0][0])
        return self.neuron(bias, products, None, True)

    def _total(self, bias: Q, ids: Array, codes: Array) -> Form:
        """The bias plus the weighted sum of the forms with these ids."""
        weights, forms = self._values.__getitem__, self._forms.__getitem__
        return combine(
            bias, zip(map(weights, codes.tolist()), map(forms, ids.tolist()), strict=True)
        )
