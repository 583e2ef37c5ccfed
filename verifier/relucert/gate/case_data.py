"""A case's data set: from a name or a file, from rows in the suite, or from a seed."""

from pathlib import Path
from typing import Any

from relucert.formats.data.bundled import BUNDLED
from relucert.formats.data.loading import DATA_OPTIONS, load_data
from relucert.formats.documents import Document, as_integer, as_list
from relucert.gate.random_data import random_data
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.tasks.space import checked_space

_SOURCES = ("data", "rows", "random")
DATA_KEYS = (*_SOURCES, *DATA_OPTIONS, "first")
SPACE_KEYS = ("clip", "scale")


def case_data(table: Document, name: str, folder: Path) -> DataSet:
    options = {key: _option(table, key, folder) for key in DATA_OPTIONS if key in table}
    data = load_data(_source(table, name, folder), **options)
    if "first" in table:
        data = data.subset(range(as_integer(table["first"], "first", 2, len(data))))
    return data


def case_space(table: Document, data: DataSet) -> Space:
    clip, scale = (_numbers(table[key], key) if key in table else None for key in SPACE_KEYS)
    return checked_space(data, clip, scale)


def _numbers(value: object, key: str) -> Any:
    return (
        [as_text(item, key) for item in value] if isinstance(value, list) else as_text(value, key)
    )


def _option(table: Document, key: str, folder: Path) -> Any:
    value = table[key]
    if key.startswith("skip_"):
        return switch(table, key, default=False)
    if key == "labels":
        return folder / as_text(value, key)
    items = value if isinstance(value, list) and key != "label" else [value]
    checked = [item if type(item) is int else as_text(item, key) for item in items]
    return checked if items is value else checked[0]


def switch(table: Document, key: str, default: bool) -> bool:
    value = table.get(key, default)
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false")
    return value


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
