"""The nodes of a graph while it grows. docs/certificate.md, "The graph", has the rules."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import combinations
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form, Interval, maximum_interval
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes, ValueTable
from relucert.presolve.bulk.arrays import groups
from relucert.presolve.node_view import KeptSum, Node, NodeView, bent_variable, is_deeper

if TYPE_CHECKING:
    from relucert.presolve.bulk.store import Store

T = TypeVar("T")
_FEW_TERMS, _MANY_TERMS = 8, 256
#: A ReLU keeps a long lead. One that is near long may have a multiple that does.
LONG_LEAD, NEAR_LONG = 2**64, 2**32


class _Bend(NamedTuple):
    """A ReLU is size·relu(side). The line is ±side, with a positive lead."""

    size: mpq
    side: Form
    line: Form
    #: The side's upper end.
    high: mpq
    #: That of its lead, if it has several terms.
    length: int


def length_of(lead: mpq) -> int:
    return max(abs(lead.numerator), lead.denominator)  # type: ignore[no-any-return]


def _bend(form: Form, scale: mpq, shift: mpq, ends: Interval) -> _Bend | bool:
    """For relu(scale·form + shift), given the form's ends. If it is stable, whether it is on."""
    low, high = ends if scale > ZERO else ends[::-1]
    if (high := scale * high + shift) <= ZERO or scale * low + shift >= ZERO:
        return bool(high > ZERO)
    lead = scale * form.weights[-1]
    if (size := abs(lead)) == ONE:
        size = ONE
    length = length_of(size) if len(form.weights) > 1 else 1
    if length >= LONG_LEAD:
        size = ONE
    divisor = size if lead > ZERO else -size
    line = form.scaled(scale / divisor, shift / divisor if shift else ZERO)
    return _Bend(size, line if lead > ZERO else -line, line, high / size, length)


@lru_cache(2**13)
def _bend_of_one(constant: mpq, weight: mpq, scale: mpq, shift: mpq, *ends: mpq) -> _Bend | bool:
    """Images have the same few hinges on every pixel. A rational that is kept keeps its hash."""
    form = Form(constant, (0,), (weight,))
    return _bend(form, scale, shift, form.interval(ends[:1], ends[1:]))


def _by_weight(form: Form) -> list[tuple[mpq, Any]]:
    """The variables of each weight, if all weights are a few objects."""
    if len(set(map(id, form.weights[:_MANY_TERMS]))) > _FEW_TERMS:
        return []
    identities = np.fromiter(map(id, form.weights), np.uint64)
    kinds = groups(np.unique(identities, return_inverse=True)[1])
    if len(kinds) * _MANY_TERMS > len(identities):
        return []
    return [(form.weights[own[0]], np.asarray(form.variables)[own]) for own in kinds]


class Nodes(NodeView):
    """Variables are numbered as they are made."""

    def __init__(self, hull: Box) -> None:
        super().__init__(len(hull.lower))
        self.lower, self.upper = list(hull.lower), list(hull.upper)
        #: A node that a wide layer made is in the store, and here only once it has been read.
        self.store: Store | None = None
        self.nodes: list[Node | None] = [None] * self.inputs
        #: The same ends as codes in `table`, the lower and the upper one by turns.
        self.table = ValueTable((ZERO, ONE))
        pairs = zip(hull.lower, hull.upper, strict=True)
        self.codes = array("i", [self.table.code(end) for pair in pairs for end in pair])
        #: The number of nodes on each variable's longest path from an input.
        self.depths = array("i", [0] * self.inputs)
        #: The same without the sums, which only name a form.
        self.bends = array("i", self.depths)
        #: The layer and row that are being flattened, and those at which each variable was made.
        self.neuron = (0, 0)
        self.origins = array("i", self.neuron * self.inputs)
        self._is_sum = bytearray(self.inputs)
        #: The variable of each hinge, and else −1.
        self._bent = array("i", [-1] * self.inputs)
        #: Whether a ReLU has kept its lead, so that its node depends on its neuron's scale.
        self.has_long_lead = False
        self._long_lines: dict[object, Form] = {}
        self._numbers: dict[object, int] = {}
        #: relu(−Q) and relu(Q), by the key of Q, whose lead is positive.
        self._hinges: tuple[dict[object, int], dict[object, int]] = {}, {}
        self._weights: dict[tuple[mpq, ...], tuple[mpq, ...]] = {}
        #: By the name, and by the key of the terms.
        self.spellings: dict[object, KeptSum] = {}
        self._latest: tuple[object, Interval] = NOTHING.key, (ZERO, ZERO)

    def __getitem__(self, variable: int) -> Node:
        if (node := self.nodes[variable]) is None:
            assert self.store is not None
            node = self.nodes[variable] = self.store.node(variable)
        return node

    def is_node(self, variable: int) -> bool:
        return self.depths[variable] > 0

    def layer(self, variable: int) -> int:
        return self.origins[2 * variable]

    def inherit(self, node: int, other: int) -> None:
        origins, own = self.origins, slice(2 * node, 2 * node + 2)
        origins[own] = min(origins[own], origins[2 * other : 2 * other + 2])

    def kin(self, variables: Sequence[int]) -> list[tuple[int, int]]:
        alike = defaultdict[Sequence[int], list[int]](list)
        for variable in variables:
            if self.depths[variable] and not self._is_sum[variable]:
                alike[self[variable][2].variables].append(variable)
        few = (own for own in alike.values() if 1 < len(own) <= _FEW_TERMS)
        return [pair for own in few for pair in combinations(own, 2)]

    def of_ranges(self, function: Callable[..., T], *variables: int) -> T:
        return function(*((self.lower[v], self.upper[v]) for v in variables))

    def interval(self, form: Form) -> Interval:
        """Naming a sum and taking its ReLU ask about the same terms in turn."""
        if len(form.weights) <= _FEW_TERMS:
            return form.interval(self.lower, self.upper)
        if form.key != self._latest[0]:
            self._latest = form.key, self._long_interval(form)
        return self._latest[1]

    def _long_interval(self, form: Form) -> Interval:
        """In a long form with few weights, terms with equal ends are counted, not added."""
        if len(form.weights) <= _MANY_TERMS or not (runs := form.few_runs() or _by_weight(form)):
            return form.interval(self.lower, self.upper)
        low = high = form.constant
        for weight, part in runs:
            codes = np.frombuffer(self.codes, np.int32).reshape(-1, 2).take(part, axis=0)
            ends = [weight * self._total(side) for side in codes.T]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _total(self, codes: Codes) -> mpq:
        if len(codes) == 1:
            return self.table.values[codes.item()]
        if codes.max() > 8 * len(codes):
            distinct, counts = (part.tolist() for part in np.unique(codes, return_counts=True))
        else:
            places = np.flatnonzero(tally := np.bincount(codes))
            distinct, counts = places.tolist(), tally[places].tolist()
        values = map(self.table.values.__getitem__, distinct)
        return sum(values if len(distinct) == len(codes) else map(mul, values, counts), ZERO)

    def spelling(self, name: int) -> KeptSum | None:
        return self.spellings.get(name)

    def spelled_as(self, terms: Form) -> KeptSum | None:
        return self.spellings.get(terms.key)

    def name_of(self, terms: Form) -> int | None:
        return self._numbers.get(terms.key)

    def add_spelling(self, spelling: KeptSum, neuron: Form) -> None:
        """Its name knows it. So does its ReLU, unless the name is all that the ReLU reads."""
        self.spellings[spelling.terms.key] = spelling
        if spelling.name is not None:
            self.spellings.setdefault(spelling.name, spelling)
        is_relu = len(neuron.weights) == 1 and neuron.variables[0] not in spelling.kept.variables
        if is_relu and (spelling.name is None or len(spelling.kept.weights) > 1):
            self.spellings.setdefault(neuron.variables[0], spelling)

    def is_affine(self, variable: int) -> bool:
        return not self.bends[variable]

    def deeper_terms(self, form: Form) -> list[int]:
        return np.flatnonzero(is_deeper(self._bends_in(form))).tolist()

    def _bends_in(self, form: Form) -> Codes:
        return np.frombuffer(self.bends, np.int32).take(form.variables)

    def sums_in(self, form: Form) -> list[int]:
        variables = np.asarray(form.variables, np.int32)
        return variables[np.frombuffer(self._is_sum, bool).take(variables)].tolist()  # type: ignore[no-any-return]

    def hinges_among(self, variables: Collection[int]) -> tuple[list[int], list[int]]:
        own = np.fromiter(variables, np.int64, len(variables))
        bent = np.frombuffer(self._bent, np.int32).take(own)
        return own[bent >= 0].tolist(), bent[bent >= 0].tolist()

    def are_apart(self, variables: Sequence[int]) -> bool:
        return self.store is not None and self.store.are_apart(np.asarray(variables))

    def wide_relus(self, form: Form) -> list[int]:
        """Those whose sides have several variables, or a name for them."""
        variables = np.asarray(form.variables)
        bent = np.frombuffer(self._bent, np.int32).take(variables)
        others = variables[(bent < 0) | np.frombuffer(self._is_sum, bool).take(bent)].tolist()
        return list(filter(self.relus.__contains__, others))

    def reserve(
        self, ends: Codes, depths: Codes, bends: Codes, origins: Codes, is_sum: Any, bent: Codes
    ) -> None:
        """The next numbers, for nodes of the store."""
        self.nodes += [None] * len(ends)
        for own, codes in zip((self.lower, self.upper), ends.T.tolist(), strict=True):
            own += map(self.table.values.__getitem__, codes)
        self.codes.frombytes(ends.tobytes())
        self.depths.frombytes(depths.tobytes())
        self.bends.frombytes(bends.tobytes())
        self.origins.frombytes(origins.tobytes())
        self._is_sum += is_sum.tobytes()
        self._bent.frombytes(bent.tobytes())

    def free_variable(self, radius: mpq) -> Form:
        return Form.of(self._append(None, -radius, radius))

    def relu(self, form: Form, scale: mpq = ONE, shift: mpq = ZERO) -> Form:
        """relu(scale·form + shift), with no pass over the form that can be spared."""
        variables = form.variables
        if len(variables) == 1:
            low, high = self.lower[variables[0]], self.upper[variables[0]]
            bend = _bend_of_one(form.constant, form.weights[0], scale, shift, low, high)
        else:
            bend = _bend(form, scale, shift, self.interval(form))
        if isinstance(bend, bool):
            return form.scaled(scale, shift) if bend else NOTHING
        size, side, line, high, length = bend
        self.has_long_lead |= length >= LONG_LEAD
        weights, rises = self._shared(line.weights), side is line
        side = Form(side.constant, variables, weights if rises else self._shared(side.weights))
        number = self._hinge((line.constant, variables, weights), rises, side)
        if number == len(self.nodes):
            self._append((NOTHING, side, side), ZERO, high)
            if len(variables) == 2:
                self.planar.add(number)
            if length >= NEAR_LONG:
                self.find_factor(number)
        return Form.of(number, size)

    def find_factor(self, node: int) -> None:
        """For a neuron's ReLU whose lead is near long."""
        side = self.side(node)
        line = side if side.weights[-1] > ZERO else -side
        lead = line.weights[-1]
        key = line.variables, line.weights[0] / lead, line.constant / lead
        older = self._long_lines.setdefault(key, line)
        if line.scaled(older.weights[-1] / lead).key != older.key:
            older = self._long_lines.setdefault((key, line.scaled(ONE / lead).key), line)
        if (factor := older.weights[-1] / lead) != ONE:
            self.factors[node] = factor

    def sum(self, form: Form) -> int:
        form = Form(form.constant, form.variables, self._shared(form.weights))
        number = self._number(self._numbers, form.key, form, form)
        if number == len(self.nodes):
            self.sums.add(number)
            self._append((form, form, NOTHING), *self.interval(form))
        return number

    def maximum(self, first: Form, second: Form, gap: Form) -> int:
        if len(keys := frozenset((first.key, second.key))) == 1:
            return self.sum(second)
        bent = None
        if not (first.weights and second.weights):
            bent = second if first.is_zero else first if second.is_zero else None
        if bent is None:
            number = self._number(self._numbers, keys, first, second)
        else:
            rises = (bent.weights or (bent.constant,))[-1] > ZERO
            number = self._hinge((bent if rises else -bent).key, rises, bent)
        if number == len(self.nodes):
            if bent is None and first.variables == second.variables:
                self.kinked.add(number)
            ranges = self.interval(first), self.interval(second)
            low, high = maximum_interval(first, second, ranges, self.lower, self.upper)
            self._append((first, second, gap), low, high)
        return number

    def _shared(self, weights: tuple[mpq, ...]) -> tuple[mpq, ...]:
        """Long lists of weights recur, and are held once."""
        return self._weights.setdefault(weights, weights) if len(weights) > _FEW_TERMS else weights

    def _number(self, numbers: dict[object, int], key: object, first: Form, second: Form) -> int:
        """If it is the next, the caller must make the node."""
        number = numbers.setdefault(key, len(self.nodes))
        if self.store and number == len(self.nodes):
            number = numbers[key] = self.store.find(first, second) or number
        return number

    def _hinge(self, key: object, rises: bool, side: Form) -> int:
        """The number of relu(side), where the side is ±Q, by Q's key."""
        number = self._number(self._hinges[rises], key, NOTHING, side)
        if number == len(self.nodes):
            self.kinked.add(number)
            self.relus.add(number)
            twin = self._hinges[not rises].get(key)
            if twin is None and self.store and self.store.may_have_read(side):
                twin = self.store.find(NOTHING, -side)
            if twin is not None:
                self.twins[number], self.twins[twin] = twin, number
        return number

    def _append(self, node: Node | None, low: mpq, high: mpq) -> int:
        depth = bent = 0
        depths, bends = self.depths, self.bends
        if node is not None:
            first, second, _ = node
            for side in (second,) if first is second else (first, second):
                if len(side.weights) > _MANY_TERMS // 4:
                    deep = np.frombuffer(depths, np.int32).take(side.variables).max().item()
                    depth, bent = max(depth, deep), max(bent, self._bends_in(side).max().item())
                    continue
                for variable in side.variables:
                    if depths[variable] > depth:
                        depth = depths[variable]
                    if bends[variable] > bent:
                        bent = bends[variable]
            depth, bent = depth + 1, bent + (first is not second)
        table = self.table
        low_code, high_code = table.code(low) if low else 0, table.code(high)
        self.nodes.append(node)
        self._is_sum.append(node is not None and node[0] is node[1])
        self._bent.append(-1 if node is None else bent_variable(node))
        self.codes.append(low_code)
        self.codes.append(high_code)
        self.lower.append(table.values[low_code])
        self.upper.append(table.values[high_code])
        depths.append(depth)
        bends.append(bent)
        self.origins.extend(self.neuron)
        return len(self.nodes) - 1
