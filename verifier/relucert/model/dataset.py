"""Labelled points with exact coordinates."""

import copy
import hashlib
import json
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from gmpy2 import mpq

from relucert.model.display import Brief
from relucert.model.errors import InputError
from relucert.model.float_mode import default_float_mode
from relucert.model.query import Box, Point
from relucert.model.rationals import exact, parse_rational
from relucert.model.separation import EqualPointsError, Separation, find_separation
from relucert.model.values import Codes


def sorted_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels in order: as numbers when all are numbers, else as text."""
    distinct = sorted(set(labels))
    try:
        return tuple(sorted(distinct, key=parse_rational))
    except InputError:
        return tuple(distinct)


@dataclass(frozen=True)
class LeftOut(Brief):
    """Rows of the source, by number, or its columns, by name, that are not in the data set."""

    reason: str
    rows: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class DataSet(Brief):
    """Sample i is the point `values[codes[i]]` with the label `classes[targets[i]]`.

    `values` rise strictly, so codes compare as their numbers do. `classes` are in the order of
    `sorted_labels`, and each one occurs. The fields after `targets` only describe the data, and
    are no part of its digest.
    """

    values: tuple[mpq, ...]
    codes: Codes
    classes: tuple[str, ...]
    targets: Codes
    name: str = "data"
    feature_names: tuple[str, ...] = ()
    image_shape: tuple[int, int] | None = None
    #: Each sample's row in the source: a text file's line from 1, or else a position from 0.
    #: Empty if sample i is simply the source's sample i.
    rows: tuple[int, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    #: What to show for each of `classes`. Empty if the labels are their own names.
    class_names: tuple[str, ...] = ()
    #: SHA-256 of the source file as it is stored.
    source_sha256: str | None = None

    def __post_init__(self) -> None:
        """The hull and the guards compare codes, so a proof rests on their order."""
        object.__setattr__(self, "values", tuple(map(exact, self.values)))
        if not all(map(operator.lt, self.values, self.values[1:])):
            raise InputError("a data set's values must rise strictly")
        if len(set(self.classes)) != len(self.classes):
            raise InputError("a data set's classes must all differ")
        if self.codes.ndim != 2 or not self.codes.size or self.targets.shape != (len(self),):
            raise InputError("a data set needs one or more points, and one label for each")
        for codes, table in ((self.codes, self.values), (self.targets, self.classes)):
            if codes.min() < 0 or codes.max() >= len(table):
                raise InputError("a data set's codes must be positions in its values and classes")

    @classmethod
    @default_float_mode()
    def from_points(
        cls, points: Sequence[Sequence[object]], labels: Sequence[object], name: str = "data"
    ) -> "DataSet":
        """From rows of exact numbers or text, and one label for each row."""
        rows = [[exact(x) for x in point] for point in points]
        if len(set(map(len, rows))) > 1:
            raise InputError("the points differ in length")
        values = sorted({x for row in rows for x in row})
        code = {value: position for position, value in enumerate(values)}
        codes = np.array([[code[x] for x in row] for row in rows], dtype=np.int32)
        texts = [str(label) for label in labels]
        classes = sorted_labels(texts)
        targets = np.array([classes.index(text) for text in texts], dtype=np.int32)
        return cls(tuple(values), codes, classes, targets, name)

    def _facts(self) -> dict[str, object]:
        shape = {"samples": len(self), "features": self.features}
        return {"name": self.name, **shape, "classes": self.classes}

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def features(self) -> int:
        return int(self.codes.shape[1])

    def point(self, index: int) -> Point:
        return tuple(map(self.values.__getitem__, self.codes[index].tolist()))

    def label(self, index: int) -> str:
        return self.classes[int(self.targets[index])]

    def class_name(self, label: str) -> str:
        """What to show for a label. One that only a network has stays as it is."""
        is_named = self.class_names and label in self.classes
        return self.class_names[self.classes.index(label)] if is_named else label

    def row_name(self, index: int) -> str:
        return f"row {self.rows[index]}" if self.rows else f"sample {index}"

    def copy(self) -> "DataSet":
        """For a construction, which must not be able to change the data that it is judged on."""
        return copy.deepcopy(self, {id(self.values): self.values})

    def subset(self, samples: Sequence[int], features: Sequence[int] | None = None) -> "DataSet":
        """These samples and features, which keep their rows and names."""
        columns = range(self.features) if features is None else features
        part, targets = self.codes[np.ix_(samples, columns)], self.targets[list(samples)]
        used = np.flatnonzero(np.bincount(part.ravel()))
        classes = sorted_labels(self.classes[target] for target in np.unique(targets))
        rows = tuple(self.rows[i] if self.rows else i for i in samples)
        position = {label: k for k, label in enumerate(classes)}
        return replace(
            self,
            values=tuple(self.values[code] for code in used),
            codes=np.searchsorted(used, part).astype(np.int32),
            classes=classes,
            targets=np.array([position[self.classes[t]] for t in targets], dtype=np.int32),
            feature_names=self.feature_names and tuple(self.feature_names[c] for c in columns),
            image_shape=self.image_shape if len(columns) == self.features else None,
            rows=() if rows == tuple(range(len(rows))) else rows,
            class_names=self.class_names and tuple(map(self.class_name, classes)),
        )

    def without_conflicts(self) -> "DataSet":
        """Every sample goes whose point also occurs with another label."""
        points = [hashlib.sha256(codes.tobytes()).digest() for codes in self.codes]
        labels = Counter(point for point, _ in set(zip(points, self.targets, strict=True)))
        kept = [i for i, point in enumerate(points) if labels[point] == 1]
        if len(kept) == len(self):
            return self
        if not kept:
            raise InputError("every point occurs with two labels, so --skip-conflicts leaves none")
        rows = zip(self.rows or range(len(self)), points, strict=True)
        gone = tuple(row for row, point in rows if labels[point] > 1)
        left_out = (*self.left_out, LeftOut("equal points have different labels", gone))
        return replace(self.subset(kept), left_out=left_out)

    @lru_cache(maxsize=1)  # noqa: B019
    def in_units(self, units: Point) -> "DataSet":
        """Each feature divided by its unit, or 0 where that is 0. The last one is kept, with λ."""
        columns = [np.unique(column, return_inverse=True) for column in self.codes.T]
        scaled = [
            [unit and self.values[code] / unit for code in used]
            for (used, _), unit in zip(columns, units, strict=True)
        ]
        code = {value: k for k, value in enumerate(sorted(set().union(*scaled)))}
        codes = [
            np.array([code[value] for value in values], dtype=np.int32)[places]
            for (_, places), values in zip(columns, scaled, strict=True)
        ]
        return replace(self, values=tuple(code), codes=np.stack(codes, axis=1))

    def hull(self, radius: mpq) -> Box:
        """The least box that holds every sample's ball."""
        return Box(
            tuple(self.values[code] - radius for code in self.codes.min(axis=0)),
            tuple(self.values[code] + radius for code in self.codes.max(axis=0)),
        )

    @cached_property
    def separation(self) -> Separation:
        """λ and the closest pair. One class only, or λ = 0, is an InputError."""
        if len(self.classes) == 1:
            raise InputError(
                f"{self.name}: there is one class only, {self.class_name(self.classes[0])!r}, and "
                "λ needs two or more; check that the labels are the right ones"
            )
        try:
            return find_separation(self.values, self.codes, self.targets)
        except EqualPointsError as error:
            rows = " and ".join(map(self.row_name, error.pair))
            labels = " and ".join(repr(self.class_name(self.label(i))) for i in error.pair)
            error.args = (
                f"{self.name}: {rows} are equal points with different labels, {labels}; "
                "remove or relabel one, or pass --skip-conflicts",
            )
            raise

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the points and their labels."""
        header = [self.codes.shape, self.classes, list(map(str, self.values))]
        content = hashlib.sha256(json.dumps(header).encode())
        for part in (self.codes, self.targets):
            content.update(part.astype("<i4").tobytes())
        return content.hexdigest()
