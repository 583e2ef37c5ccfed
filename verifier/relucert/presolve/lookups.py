"""Finds the outputs' *lookup sums*, which add up large tables of hinges on few variables.

Such a table is not worth a clip for each step, nor a pass over its hinges for each box.
prover/lookups.py bounds it by a search among its kinks.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relucert.model.form import Form
from relucert.model.values import Codes, Indices
from relucert.presolve.bulk.arrays import spans
from relucert.presolve.nodes import Nodes

if TYPE_CHECKING:
    from relucert.presolve.graph import Graph

#: Fewer cost little as clips, which serve every route.
LEAST_HINGES = 1024
# A lookup takes as long as a pass over many hinges.
_LEAST_IN_A_TABLE = 32


class LookupTerms(NamedTuple):
    """The terms of all lookup sums, one sum after the other."""

    #: The sums' variables, and for each term its sum's place among them.
    sums: Codes
    owners: Indices
    weights: Codes
    #: The form Q of a term relu(Q), and Q's variable. Any other term has −1, and is its own base.
    sides: Codes
    bases: Codes
    #: The slots that nothing reads but lookups.
    private: Indices


def _bases(sources: Sequence[Codes]) -> Indices:
    """Given the variables of each sum's hinges, those whose tables are large on average."""
    counts = np.bincount(np.concatenate(sources))
    tables = np.bincount(np.concatenate(list(map(np.unique, sources))))
    bases = np.flatnonzero(counts >= _LEAST_IN_A_TABLE * tables.clip(1))
    return bases if counts[bases].sum() >= LEAST_HINGES else bases[:0]


def tabled_variables(nodes: Nodes, outputs: Sequence[Form]) -> Indices:
    """Before the outputs are rewritten, the hinges and the bases that belong in lookup sums.

    An unbounded hull is for radii and slopes. Their bounds must be tight, which clips do better.
    """
    is_bounded = all(nodes.upper[j] - nodes.lower[j] < math.inf for j in range(nodes.inputs))
    if not is_bounded or sum(len(form.weights) for form in outputs) < LEAST_HINGES:
        return np.zeros(0, np.int64)
    relus = (list(filter(nodes.relus.__contains__, form.variables)) for form in outputs)
    each = [np.array(nodes.hinges_among(own), np.int32) for own in relus]
    (hinges, sources), bases = np.hstack(each), _bases([own[1] for own in each])
    return np.append(hinges[np.isin(sources, bases)], bases)


def lookup_terms(graph: "Graph") -> LookupTerms | None:
    (first, second, _), lengths = graph.forms.T, np.diff(graph.starts)
    read = np.unique(graph.slots[[v for form in graph.outputs for v in form.variables]])
    sums = read[(first[read] == second[read]) & (first[read] > 0)]
    if lengths[first[sums]].sum() < LEAST_HINGES:
        return None
    hinge_sides, sources = _hinges(graph)

    def terms_of(chosen: Codes) -> tuple[Indices, Codes]:
        forms = first[chosen]
        variables = graph.variables[spans(graph.starts[forms], lengths[forms])]
        return np.repeat(np.arange(len(chosen)), lengths[forms]), graph.slots[variables]

    owners, slots = terms_of(sums)
    each = np.split(slots, np.cumsum(lengths[first[sums]])[:-1])
    bases = _bases([sources[own[hinge_sides[own] >= 0]] for own in each])
    if not len(sums := np.delete(sums, owners[~np.isin(sources[slots], bases)])):
        return None
    owners, slots = terms_of(sums)
    weights = graph.weights[spans(graph.weight_starts[first[sums]], lengths[first[sums]])]
    reads = np.bincount(graph.slots[graph.variables], minlength=len(first))
    is_last = reads[sums] == 0
    reads -= np.bincount(slots[is_last[owners]], minlength=len(first))
    reads[read] += 1
    private = np.append(sums[is_last], np.flatnonzero((reads == 0) & (hinge_sides >= 0)))
    found = owners, weights, hinge_sides[slots], sources[slots], private
    return LookupTerms(graph.reached[sums], *found)


def _hinges(graph: "Graph") -> tuple[Codes, Codes]:
    """By slot, as `sides` and `bases`. A hinge that is bent again is a base to a checker."""
    pairs, lengths = graph.forms[:, :2], np.diff(graph.starts)
    sides = pairs.max(axis=1)
    is_hinge = (pairs.min(axis=1) == 0) & (lengths[sides] == 1)
    maxima = pairs[pairs[:, 0] != pairs[:, 1]].ravel()
    is_hinge[graph.slots[graph.variables[graph.starts[maxima[lengths[maxima] == 1]]]]] = False
    sources = graph.reached.copy()
    sources[is_hinge] = graph.variables[graph.starts[sides[is_hinge]]]
    return np.where(is_hinge, sides, -1), sources
