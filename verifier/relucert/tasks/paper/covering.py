"""Can `width` safe neurons cover all targets, each target by a single neuron?

Neurons can be permuted, which would make a solver refute every attempt width! times. Choosing among
the maximal groups has no such symmetry. Where those are too many, targets are assigned to neurons,
and the neurons are numbered in the order of their first targets.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from relucert.tasks.paper.clauses import Clauses
from relucert.tasks.paper.grouping import Group, Grouping
from relucert.tasks.paper.neurons import Neuron

# Up to this width an assignment is decided sooner than the groups are listed.
_NARROW = 3


def cover(grouping: Grouping, width: int) -> list[Neuron] | None:
    """At most `width` neurons. None is a proof that there are none."""
    groups = grouping.maximal_groups() if width > _NARROW else None
    if groups is None:
        return assign_targets(grouping, width)
    return choose_groups(groups, len(grouping.targets), width)


def choose_groups(groups: Mapping[Group, Neuron], targets: int, width: int) -> list[Neuron] | None:
    clauses = Clauses(len(groups))
    for target in range(targets):
        clauses.any_of(number for number, group in enumerate(groups, 1) if target in group)
    clauses.at_most(width, range(1, len(groups) + 1))
    chosen = clauses.solve()
    if chosen is None:
        return None
    return [neuron for number, neuron in enumerate(groups.values(), 1) if number in chosen]


def assign_targets(grouping: Grouping, width: int) -> list[Neuron] | None:
    """Each conflict that an assignment runs into is ruled out for all neurons at once."""
    count = len(grouping.targets)
    takes = [range(1 + i * width, 1 + (i + 1) * width) for i in range(count)]
    clauses = Clauses(2 * count * width)
    for choices in takes:
        clauses.any_of(choices)
        clauses.at_most(1, choices)
    _order_neurons(clauses, [takes[i] for i in _conflicting_first(grouping)], count * width)
    stated = 0
    while True:
        for conflict in grouping.conflicts[stated:]:
            for neuron in range(width):
                clauses.any_of(-takes[i][neuron] for i in conflict)
        stated = len(grouping.conflicts)
        if (chosen := clauses.solve()) is None:
            return None
        groups = [[i for i in range(count) if takes[i][j] in chosen] for j in range(width)]
        neurons = [grouping.fit(group) for group in groups if group]
        if all(neurons):
            return list(filter(None, neurons))


def _order_neurons(clauses: Clauses, takes: list[range], offset: int) -> None:
    """A target may take neuron j + 1 only if an earlier target takes neuron j.

    Variable v + offset says that v's neuron is taken by v's target or by an earlier one.
    """
    for later in takes[0][1:]:
        clauses.any_of([-later])
    for first in takes[0]:
        clauses.any_of([-first - offset, first])
    for before, now in pairwise(takes):
        for earlier, current in zip(before, now, strict=True):
            clauses.any_of([-current - offset, current, earlier + offset])
        for earlier, current in zip(before, now[1:], strict=False):
            clauses.any_of([-current, earlier + offset])


def _conflicting_first(grouping: Grouping) -> list[int]:
    """Targets that exclude each other lead, so that the order of the neurons fixes theirs."""
    conflicts = set(grouping.conflicts)
    counts = Counter(member for conflict in conflicts for member in conflict)
    ranked = sorted(range(len(grouping.targets)), key=lambda member: -counts[member])
    clique: list[int] = []
    for member in ranked:
        if all(frozenset((member, other)) in conflicts for other in clique):
            clique.append(member)
    return list(dict.fromkeys(clique + ranked))
