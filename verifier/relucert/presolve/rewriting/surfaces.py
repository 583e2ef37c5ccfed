"""The rewrite `lattice`: finds the hinges of a form that make a surface over two variables."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial, reduce

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, ratios
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.lattices import Lattice, Plane, monotone_lattice

#: Fewer hinges spell a maximum, which a lift finds.
LEAST_HINGES = 5
_MOST_HINGES = 32
_scaled = lru_cache(1024)(Lattice)

Pair = tuple[int, ...]


def surfaces(nodes: NodeView, terms: dict[int, mpq]) -> Iterator[tuple[Step, int, Form]]:
    """Each step, a variable, and a form that equals it. Change `terms` before taking the next."""
    members = defaultdict[Pair, list[int]](list)
    for node in sorted(nodes.planar.intersection(terms)):
        members[tuple(nodes.side(node).variables)].append(node)
    pairs = [pair for pair, own in members.items() if len(own) > 1]
    if not pairs:
        return
    # A term of one variable goes with that variable's pair, if it has just one.
    counts = Counter(variable for pair in pairs for variable in pair)
    owners = {variable: pair for pair in pairs for variable in pair if counts[variable] == 1}
    for variable in terms:
        is_bend = variable in nodes.relus and variable not in counts
        read = nodes.side(variable).variables if is_bend else (variable,)
        if len(read) == 1 and read[0] in owners:
            members[owners[read[0]]].append(variable)
    for pair in pairs:
        listed = sorted(terms.keys() & members[pair])
        if not LEAST_HINGES <= len(listed) <= _MOST_HINGES:
            continue
        # The last sets the new node's scale and sign, which a shuffle must not change.
        unit = max((v for v in listed if v not in pair), key=lambda v: _plane(nodes, v, pair))
        listed.sort(key=unit.__eq__)
        shares = dict(zip(listed, ratios(tuple(map(terms.__getitem__, listed))), strict=True))
        if lattice := _lattice_of(nodes, pair, shares):
            del shares[listed[-1]]
            new = _made(nodes, pair, lattice) - Form.from_terms(ZERO, shares)
            yield ("lattice", listed, *pair, lattice.spelled), listed[-1], new


def _plane(nodes: NodeView, hinge: int, pair: Pair) -> Plane:
    side = nodes.side(hinge)
    return Plane(side.constant, *map(side.weight, pair))


def _lattice_of(nodes: NodeView, pair: Pair, terms: dict[int, mpq]) -> Lattice | None:
    # In one order and at one scale, so that a shuffled network's lattices are found again.
    size = max(map(abs, terms.values()))
    line = Plane(ZERO, *(terms.get(variable, ZERO) / size for variable in pair))
    bent = ((w / size, _plane(nodes, v, pair)) for v, w in terms.items() if v not in pair)
    hinges = tuple(sorted(bent))
    # Trained hinges are never parallel, and are monotone together only by chance.
    is_designed = len({side[1:] for _, side in hinges}) < len(hinges)
    groups = is_designed and nodes.of_ranges(partial(monotone_lattice, line, hinges), *pair)
    return _scaled(groups, size) if groups else None


def _made(nodes: NodeView, pair: Pair, lattice: Lattice) -> Form:
    def larger(first: Form, second: Form) -> Form:
        return Form.of(nodes.maximum(first, second, second - first))

    def on_pair(form: Form) -> Form:
        variables = pair if len(form.weights) == 2 else tuple(pair[k] for k in form.variables)
        return Form(form.constant, variables, form.weights)

    return reduce(larger, [-reduce(larger, map(on_pair, group)) for group in lattice.negated])
