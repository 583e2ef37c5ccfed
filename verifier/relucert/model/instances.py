"""The inputs of the two reductions, and the sparse data sets that they become."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
from gmpy2 import mpq

from relucert.formats.data.loading import save_csv, save_data
from relucert.formats.limits import check_limit
from relucert.model.dataset import DataSet, sorted_labels
from relucert.model.errors import InputError
from relucert.model.rationals import ZERO

MAX_COORDINATES = 20_000_000

#: The nonzero coordinates of a point, and its label: 0 is negative, and 1 is positive.
SparseSample = tuple[Mapping[int, mpq], int]


@dataclass(frozen=True)
class Formula:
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
class Graph:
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


def check_size(samples: int, features: int) -> None:
    check_limit(samples * features, MAX_COORDINATES, "coordinates in the data set")


def sparse_data(name: str, features: int, samples: Sequence[SparseSample]) -> DataSet:
    check_size(len(samples), features)
    values = sorted({ZERO, *(x for point, _ in samples for x in point.values())})
    code = {value: position for position, value in enumerate(values)}
    codes = np.full((len(samples), features), code[ZERO], dtype=np.int32)
    for row, (point, _) in enumerate(samples):
        codes[row, list(point)] = [code[x] for x in point.values()]
    targets = np.array([label for _, label in samples], dtype=np.int32)
    return DataSet(tuple(values), codes, sorted_labels(map(str, targets)), targets, name)


def write_data(data: DataSet, path: str | Path) -> None:
    """Exactly, in the format that the name asks for."""
    writer = {".csv": save_csv, ".npz": save_data}.get(Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: a data set's name must end in .csv or .npz")
    writer(data, path)


def keep_data(data: DataSet, path: str | Path | None, source: object) -> None:
    """Write a reduction's data set if that is asked for, but never over its input."""
    if path is not None:
        if isinstance(source, str | Path) and Path(path).exists() and Path(path).samefile(source):
            raise InputError(f"{path} is the input; give the data set another name")
        write_data(data, path)
