"""The nodes of a graph while it grows. docs/certificate.md, "The graph", has the rules."""

from array import array
from functools import lru_cache
from itertools import islice
from operator import mul

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form, Interval, maximum_interval
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes, ValueTable

#: A node's two sides, and a form that equals their difference. A sum has one form on both sides.
Node = tuple[Form, Form, Form]
_MANY_TERMS = 256
_FEW_RUNS = 4
# The same few kinks recur, and a rational that is kept keeps its hash.
_negated = lru_cache(4096)(mpq.__neg__)


class Nodes:
    """Variables are numbered as they are made. Inputs and rounding errors are no nodes."""

    def __init__(self, hull: Box) -> None:
        self.inputs = len(hull.lower)
        self.lower, self.upper = list(hull.lower), list(hull.upper)
        self.nodes: list[Node | None] = [None] * self.inputs
        #: The same ends as codes in `table`, the lower and the upper one by turns.
        self.table = ValueTable()
        pairs = zip(hull.lower, hull.upper, strict=True)
        self.codes = array("i", [self.table.code(end) for pair in pairs for end in pair])
        #: The number of nodes on each variable's longest path from an input.
        self.depths = array("i", [0] * self.inputs)
        #: The same without the sums, which only name a form.
        self.bends = array("i", self.depths)
        #: The layer and row that are being flattened, and those at which each variable was made.
        self.neuron = (0, 0)
        self.origins = [self.neuron] * self.inputs
        self.sums: dict[int, Form] = {}
        #: For relu(Q), the form Q, and the node relu(−Q) where that exists.
        self.relus: dict[int, Form] = {}
        self.twins: dict[int, int] = {}
        self._numbers: dict[object, int] = {}
        self._weights: dict[tuple[mpq, ...], tuple[mpq, ...]] = {}
        #: Naming a sum and taking its ReLU ask about the same terms in turn.
        self._latest: tuple[object, Interval] = NOTHING.key, (ZERO, ZERO)

    def __getitem__(self, variable: int) -> Node:
        node = self.nodes[variable]
        assert node is not None
        return node

    def interval(self, form: Form) -> Interval:
        """In a long form with few weights, terms with equal ends are counted, not added."""
        runs = list(islice(form.runs(), _FEW_RUNS + 1)) if len(form.weights) > _MANY_TERMS else []
        if not 0 < len(runs) <= _FEW_RUNS:
            return form.interval(self.lower, self.upper)
        low = high = form.constant
        for weight, part in runs:
            codes = np.frombuffer(self.codes, np.int32).reshape(-1, 2)[part]
            ends = [weight * self._total(side) for side in codes.T]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def scaled_interval(self, form: Form, scale: mpq, shift: mpq) -> Interval:
        if form.key != self._latest[0]:
            self._latest = form.key, self.interval(form)
        low, high = sorted(scale * end + shift for end in self._latest[1])
        return low, high

    def _total(self, codes: Codes) -> mpq:
        distinct, counts = np.unique(codes, return_counts=True)
        values = map(self.table.values.__getitem__, distinct.tolist())
        return sum(map(mul, values, counts.tolist()), ZERO)

    def bends_in(self, form: Form) -> Codes:
        return np.frombuffer(self.bends, np.int32).take(form.variables)

    def free_variable(self, radius: mpq) -> Form:
        return Form.of(self._append(None, (-radius, radius), 0, 0))

    def relu(self, form: Form) -> Form:
        low, high = self.interval(form)
        if high <= ZERO:
            return NOTHING
        if low >= ZERO:
            return form
        if (scale := abs(form.weights[-1])) == ONE:
            return Form.of(self._relu(form, high))
        return Form.of(self._relu(form.scaled(ONE / scale), high / scale)).scaled(scale)

    def scaled_relu(self, form: Form, scale: mpq, shift: mpq) -> Form:
        """relu(scale·form + shift), with no pass over a long form that can be spared."""
        low, high = self.scaled_interval(form, scale, shift)
        if high <= ZERO:
            return NOTHING
        if low >= ZERO:
            return form.scaled(scale, shift)
        lead = abs(scale * form.weights[-1])
        node = self._relu(form.scaled(scale / lead, shift / lead), high / lead)
        return Form.of(node).scaled(lead)

    def _relu(self, side: Form, high: mpq) -> int:
        """`maximum`, cut short for one variable: images make such nodes by the 100,000."""
        if len(side.weights) > 1:
            return self.maximum(NOTHING, side, side, (ZERO, high))
        number = self._numbers.setdefault((*side.key, "relu"), len(self.nodes))
        if number == len(self.nodes):
            self._note_relu(number, side)
            depth, bends = self.depths[side.variables[0]], self.bends[side.variables[0]]
            self._append((NOTHING, side, side), (ZERO, high), depth + 1, bends + 1)
        return number

    def sum(self, form: Form) -> int:
        return self.maximum(form, form, NOTHING)

    def maximum(self, first: Form, second: Form, gap: Form, known: Interval | None = None) -> int:
        """Equal nodes are made once. `known` is the node's interval, if the caller has it."""
        is_sum = first is second or first.key == second.key
        if second.is_long:
            weights = self._weights.setdefault(second.weights, second.weights)
            shared = Form(second.constant, second.variables, weights)
            gap, second = shared if gap is second else gap, shared
        bent = None if is_sum else second if first.is_zero else first if second.is_zero else None
        if bent is not None:
            key: object = (*bent.key, "relu")
        else:
            key = second.key if is_sum else frozenset((first.key, second.key))
        number = self._numbers.setdefault(key, len(self.nodes))
        if number < len(self.nodes):
            return number
        if is_sum:
            first, gap, known = second, NOTHING, self.scaled_interval(second, ONE, ZERO)
            self.sums[number] = second
        elif bent is not None:
            self._note_relu(number, bent)
        if known is None:
            ranges = self.interval(first), self.interval(second)
            known = maximum_interval(first, second, ranges, self.lower, self.upper)
        sides = (second,) if is_sum else (first, second)
        depth, bends = (_most(counts, sides) for counts in (self.depths, self.bends))
        return self._append((first, second, gap), known, depth + 1, bends + (not is_sum))

    def _note_relu(self, number: int, side: Form) -> None:
        self.relus[number] = side
        weights = (_negated(side.weights[0]),) if len(side.weights) == 1 else (-side).weights
        twin = self._numbers.get((_negated(side.constant), side.variables, weights, "relu"))
        if twin is not None:
            self.twins[number], self.twins[twin] = twin, number

    def _append(self, node: Node | None, interval: Interval, depth: int, bends: int) -> int:
        self.nodes.append(node)
        low, high = map(self.table.code, interval)
        self.codes.extend((low, high))
        self.lower.append(self.table.values[low])
        self.upper.append(self.table.values[high])
        self.depths.append(depth)
        self.bends.append(bends)
        self.origins.append(self.neuron)
        return len(self.nodes) - 1


def _most(counts: "array[int]", forms: tuple[Form, ...]) -> int:
    most = 0
    for form in forms:
        if form.is_long:
            most = max(most, int(np.frombuffer(counts, np.int32).take(form.variables).max()))
        else:
            for variable in form.variables:
                most = counts[variable] if counts[variable] > most else most
    return most
