"""What the prover is asked: is there a point in this box that meets one of these cases?"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.deadline import check_time, watched
from relucert.model.display import Brief
from relucert.model.errors import InputError
from relucert.model.rationals import ZERO, doubles, exact
from relucert.model.values import Codes, Floats

Point = tuple[mpq, ...]


@dataclass(frozen=True)
class Box(Brief):
    """The closed box lower ≤ x ≤ upper. A side without a bound is -math.inf or math.inf."""

    lower: Point
    upper: Point
    #: The faces that do not belong to the box after all: (input, whether it is the upper one).
    open_faces: frozenset[tuple[int, bool]] = field(default=frozenset(), repr=False)

    @classmethod
    def ball(cls, centre: Sequence[mpq], radius: mpq) -> "Box":
        return cls(tuple([c - radius for c in centre]), tuple([c + radius for c in centre]))

    @classmethod
    def everywhere(cls, inputs: int) -> "Box":
        return cls((-math.inf,) * inputs, (math.inf,) * inputs)

    @classmethod
    def hull(cls, boxes: Sequence["Box"]) -> "Box":
        return cls(
            tuple(map(min, zip(*(box.lower for box in boxes), strict=True))),
            tuple(map(max, zip(*(box.upper for box in boxes), strict=True))),
        )

    @cached_property
    def arrays(self) -> tuple[NDArray[np.object_], Floats]:
        """The lower and the upper ends as two rows: exactly, and as the nearest doubles."""
        ends = (*self.lower, *self.upper)
        return np.fromiter(ends, object, len(ends)).reshape(2, -1), doubles(ends).reshape(2, -1)

    def taken(self, sides: Codes) -> "Box":
        """The closed box of these sides. It converts no number again."""
        exact, near = (ends.take(sides, axis=1) for ends in self.arrays)
        box = Box(tuple(exact[0].tolist()), tuple(exact[1].tolist()))
        vars(box)["arrays"] = exact, near
        return box

    @property
    def is_bounded(self) -> bool:
        return -math.inf not in self.lower and math.inf not in self.upper

    @cached_property
    def centre(self) -> Point:
        """Where a side has no bound, the point nearest to zero stands in."""
        return tuple(
            min(max(ZERO, low), high) if low == -math.inf or high == math.inf else (low + high) / 2
            for low, high in zip(self.lower, self.upper, strict=True)
        )

    def __contains__(self, point: Sequence[mpq]) -> bool:
        ranges = zip(self.lower, point, self.upper, strict=True)
        return all(low <= x <= high for low, x, high in ranges) and all(
            point[j] != (self.lower, self.upper)[top][j] for j, top in self.open_faces
        )

    def clamp(self, point: Sequence[mpq]) -> Point:
        ranges = zip(self.lower, point, self.upper, strict=True)
        return tuple(min(max(x, low), high) for low, x, high in ranges)


@dataclass(frozen=True)
class Constraint(Brief):
    """constant + Σ outputs[k]·y_k + Σ inputs[j]·x_j ≤ 0, or < 0 when strict."""

    outputs: Mapping[int, mpq] = field(default_factory=dict)
    inputs: Mapping[int, mpq] = field(default_factory=dict)
    constant: mpq = ZERO
    strict: bool = False

    def value(self, x: Sequence[mpq], y: Sequence[mpq]) -> mpq:
        return (
            self.constant
            + sum(weight * y[k] for k, weight in self.outputs.items())
            + sum(weight * x[j] for j, weight in self.inputs.items())
        )

    def holds(self, x: Sequence[mpq], y: Sequence[mpq]) -> bool:
        value = self.value(x, y)
        return bool(value < 0 if self.strict else value <= 0)


Case = tuple[Constraint, ...]


@dataclass(frozen=True)
class Query(Brief):
    """Proved when no point of the box meets all constraints of any one case."""

    box: Box
    cases: tuple[Case, ...]

    def is_met(self, x: Sequence[mpq], y: Sequence[mpq]) -> bool:
        return x in self.box and any(all(c.holds(x, y) for c in case) for case in self.cases)

    def below(self, level: mpq) -> "Query":
        """The query whether, in some case, every constraint's value is less than the level."""
        cases = (
            tuple(Constraint(c.outputs, c.inputs, c.constant - level, strict=True) for c in case)
            for case in self.cases
        )
        return Query(self.box, tuple(cases))


@dataclass(frozen=True)
class Property(Brief):
    """Queries on one network. The property holds when every one of them is proved.

    Its numbers are made exact here: arithmetic on a rational and a float would round silently.
    """

    inputs: int
    outputs: int
    queries: tuple[Query, ...]

    def __post_init__(self) -> None:
        queries = []
        for number, query in enumerate(watched(self.queries)):
            check_time()
            try:
                cases = tuple(tuple(map(self._constraint, case)) for case in watched(query.cases))
                queries.append(Query(self._box(query.box), cases))
            except InputError as error:
                raise InputError(f"query {number}: {error}") from None
        object.__setattr__(self, "queries", tuple(queries))

    @property
    def digest(self) -> str:
        """SHA-256 of every number. A run's folder knows its property by it."""
        return hashlib.sha256(_in_full(self).encode()).hexdigest()

    def _box(self, box: Box) -> Box:
        if not len(box.lower) == len(box.upper) == self.inputs:
            raise InputError(f"the box must have a lower and an upper end for {self.inputs} inputs")
        if box.open_faces:
            raise InputError(
                "a property's box is closed; state an open face as a strict constraint"
            )
        box = Box(_exact_ends(box.lower, -math.inf), _exact_ends(box.upper, math.inf))
        for index, (low, high) in enumerate(zip(box.lower, box.upper, strict=True)):
            if low > high:
                raise InputError(f"the lower bound of input {index} is above its upper bound")
        return box

    def _constraint(self, constraint: Constraint) -> Constraint:
        return Constraint(
            _exact_weights(constraint.outputs, self.outputs, "output"),
            _exact_weights(constraint.inputs, self.inputs, "input"),
            exact(constraint.constant),
            bool(constraint.strict),
        )


def _in_full(value: object) -> str:
    """The `repr` that a dataclass has by default. Ours leave out most of a large value."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_in_full, value))}{',' * (len(value) == 1)})"
    if not is_dataclass(value):
        return repr(value)
    names = (part.name for part in fields(value) if part.repr)
    parts = (f"{name}={_in_full(getattr(value, name))}" for name in names)
    return f"{type(value).__name__}({', '.join(parts)})"


def _exact_ends(ends: Point, unbounded: float) -> Point:
    return tuple(
        end if isinstance(end, mpq) else unbounded if end == unbounded else exact(end)
        for end in ends
    )


def _exact_weights(weights: Mapping[int, mpq], count: int, kind: str) -> dict[int, mpq]:
    for index in weights:
        if index not in range(count):
            raise InputError(f"there is no {kind} {index!r}: they run from 0 to {count - 1}")
    return {int(index): exact(weight) for index, weight in weights.items()}
