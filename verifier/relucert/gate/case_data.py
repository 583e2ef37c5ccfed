"""A case's data set: from a name or a file, from rows in the suite, or from a seed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relucert.formats.data.bundled import BUNDLED
from relucert.formats.data.loading import load_data
from relucert.formats.documents import Document, as_integer, as_list
from relucert.gate.random_data import random_data
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

_SOURCES = ("data", "rows", "random")
DATA_KEYS = (*_SOURCES, "label", "labels", "positive", "first")


def case_data(table: Document, name: str, folder: Path) -> DataSet:
    label, positive = table.get("label"), table.get("positive")
    if isinstance(positive, list):
        positive = [as_text(item, "positive") for item in positive]
    elif positive is not None:
        positive = as_text(positive, "positive")
    data = load_data(
        _source(table, name, folder),
        label=label if label is None or type(label) is int else as_text(label, "label"),
        labels=folder / as_text(table["labels"], "labels") if "labels" in table else None,
        positive=positive,
    )
    if "first" not in table:
        return data
    count = as_integer(table["first"], "first", 2, len(data))
    return subset(data, range(count), range(data.features))


def subset(data: DataSet, samples: Sequence[int], features: Sequence[int]) -> DataSet:
    """An InputError if one class is left, or if points of two classes become equal."""
    points = [[data.values[code] for code in data.codes[i, features]] for i in samples]
    return load_data(DataSet.from_points(points, [data.label(i) for i in samples], data.name))


def as_text(value: object, what: str) -> str:
    if value == "":
        raise InputError(f"{what} is empty")
    if type(value) not in (str, int) or "\0" in str(value):
        raise InputError(f"{what} must be text in quotes, not {repr(value)[:40]}")
    return str(value)


def _source(table: Document, name: str, folder: Path) -> Any:
    if sum(key in table for key in _SOURCES) != 1:
        raise InputError("give exactly one of the keys data, rows and random")
    if "random" in table:
        return random_data(table["random"], name)
    if "rows" in table:
        rows = [as_list(row, "each of rows") for row in as_list(table["rows"], "rows")]
        if any(len(row) < 2 for row in rows):
            raise InputError("each of rows needs one or more numbers, then a label")
        return [row[:-1] for row in rows], [as_text(row[-1], "a label") for row in rows]
    text = as_text(table["data"], "data")
    return text if text.lower().replace("_", "-") in BUNDLED else folder / text
