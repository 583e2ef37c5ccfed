"""The columns of a page's table, in the form that templates/table.js reads."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypedDict

from relucert.model.dataset import DataSet
from relucert.reports.text import printable

CELL_LENGTH = 300

Kind = Literal["number", "text", "choice", "verdict"]


class Column(TypedDict):
    """Row i shows `texts[codes[i]]`. `texts` are sorted by value, so the page sorts exactly.

    A column of the kind "choice" or "verdict" gets a filter.
    """

    title: str
    kind: Kind
    texts: list[str]
    codes: list[int]


def column(
    title: str, kind: Kind, values: Iterable[Any], show: Callable[[Any], str] = str
) -> Column:
    """A value of None is an empty cell, and sorts last."""
    cells = list(values)
    distinct = sorted(set(cells) - {None})
    codes = {value: code for code, value in enumerate(distinct)}
    texts = [printable(show(value), CELL_LENGTH) for value in distinct]
    return {
        "title": title,
        "kind": kind,
        "texts": [*texts, ""],
        "codes": [codes.get(cell, len(distinct)) for cell in cells],
    }


def label_column(data: DataSet, labels: Iterable[str]) -> Column:
    """Labels sort as the data set orders them, so 10 comes after 9."""
    position = {label: k for k, label in enumerate(data.classes)}
    return column("Label", "choice", map(position.get, labels), data.classes.__getitem__)
