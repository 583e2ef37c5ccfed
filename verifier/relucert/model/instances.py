"""The inputs of the two reductions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from relucert.model.display import Brief
from relucert.model.errors import InputError


@dataclass(frozen=True)
class Formula(Brief):
    """Clauses of DIMACS literals: v or −v, for the variables v = 1, ..., `variables`."""

    variables: int
    clauses: Sequence[Sequence[int]]

    def __post_init__(self) -> None:
        if not isinstance(self.variables, Integral) or self.variables < 0:
            raise InputError(f"{self.variables!r} is not a number of variables")
        object.__setattr__(self, "clauses", tuple(map(tuple, self.clauses)))
        for literal in (literal for clause in self.clauses for literal in clause):
            if not isinstance(literal, Integral) or not 0 < abs(literal) <= self.variables:
                raise InputError(f"{literal!r} is not a literal of {self.variables} variables")

    def is_nae_satisfied(self, assignment: Iterable[int]) -> bool:
        """Whether, with these literals true, every clause has a true and a false literal."""
        true = set(assignment)
        return all(len({literal in true for literal in clause}) == 2 for clause in self.clauses)


@dataclass(frozen=True)
class Graph(Brief):
    """Vertices are any whole numbers. An edge may repeat, or join a vertex to itself."""

    vertices: Sequence[int]
    edges: Sequence[tuple[int, int]]

    def __post_init__(self) -> None:
        known = set(self.vertices)
        for edge in self.edges:
            if len(edge) != 2 or not known.issuperset(edge):
                raise InputError(f"the edge {edge!r} is not a pair of the graph's vertices")
        object.__setattr__(self, "vertices", tuple(sorted(known)))
        object.__setattr__(self, "edges", tuple(sorted({(min(e), max(e)) for e in self.edges})))

    def is_covered(self, cover: Iterable[int]) -> bool:
        chosen = set(cover)
        return not any(map(chosen.isdisjoint, self.edges))
