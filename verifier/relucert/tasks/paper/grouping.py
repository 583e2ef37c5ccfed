"""Which sets of targets one neuron can cover, learnt as the search asks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from relucert.tasks.paper.clauses import Clauses
from relucert.tasks.paper.neurons import Neuron, Target
from relucert.tasks.paper.separator import Separator

Group = frozenset[int]


class Grouping:
    """Targets go by their position. A conflict is a group that no safe neuron covers."""

    def __init__(
        self, separator: Separator, targets: Iterable[Target], givens: Sequence[Target] = ()
    ) -> None:
        self.separator = separator
        self.targets = list(targets)
        self.givens = givens
        self.conflicts: list[Group] = []
        self._conflicts_with: defaultdict[int, list[Group]] = defaultdict(list)
        self._maximal: dict[Group, Neuron] | None = None
        self._are_too_many = False

    def add(self, targets: Iterable[Target]) -> None:
        self.targets += targets
        self._maximal = None

    def learn(self, conflict: Group) -> None:
        self.conflicts.append(conflict)
        for member in conflict:
            self._conflicts_with[member].append(conflict)

    def fit(self, group: Iterable[int]) -> Neuron | None:
        """A neuron that covers the group. If there is none, the last of `conflicts` says why."""
        places = {self.targets[member]: member for member in sorted(group)}
        found = self.separator.fit(list(places), self.givens)
        if isinstance(found, Neuron):
            return found
        self.learn(frozenset(places[target] for target in found.targets if target in places))
        return None

    def covered(self, neuron: Neuron) -> Group:
        return frozenset(i for i, target in enumerate(self.targets) if neuron.covers(target))

    def grown(self, neuron: Neuron, candidates: Sequence[int]) -> tuple[Group, Neuron]:
        """A group with the candidates that the neuron covers, which no other candidate can join."""
        group = self.covered(neuron).intersection(candidates)
        for candidate in candidates:
            wider = group | {candidate}
            if candidate in group or self._is_ruled_out(wider, candidate):
                continue
            if better := self.fit(wider):
                group, neuron = self.covered(better).intersection(candidates), better
        return group, neuron

    def _is_ruled_out(self, group: Group, member: int) -> bool:
        return any(conflict <= group for conflict in self._conflicts_with[member])

    def maximal_groups(self) -> dict[Group, Neuron] | None:
        """All groups that cannot grow, with their neurons. None if they are too many to list."""
        if self._maximal is None and not self._are_too_many:
            self._maximal = self._list_maximal(limit=2 * len(self.targets))
            self._are_too_many = self._maximal is None
        return self._maximal

    def _list_maximal(self, limit: int) -> dict[Group, Neuron] | None:
        """The list is whole once every set lies inside a listed group or holds a conflict."""
        members = range(len(self.targets))
        groups: dict[Group, Neuron] = {}
        unexplored = Clauses(len(members))

        def explore(seed: Group) -> None:
            if neuron := self.fit(seed):
                group, neuron = self.grown(neuron, members)
                groups[group] = neuron
                unexplored.any_of(member + 1 for member in members if member not in group)

        # Most conflicts are pairs, and those are found sooner without a solver.
        for seed in map(frozenset, (*combinations(members, 1), *combinations(members, 2))):
            if not any(map(seed.issubset, groups)) and not self._is_ruled_out(seed, min(seed)):
                explore(seed)
            if len(groups) > limit:
                return None
        stated = 0
        while len(groups) <= limit:
            for conflict in self.conflicts[stated:]:
                unexplored.any_of(-member - 1 for member in conflict)
            stated = len(self.conflicts)
            if (chosen := unexplored.solve()) is None:
                return groups
            explore(frozenset(variable - 1 for variable in chosen))
        return None
