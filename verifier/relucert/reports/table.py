"""The columns of a page's table, in the form that templates/table.js reads."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, Literal, TypedDict

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.reports.text import number_style, printable

CELL_LENGTH = 300

Kind = Literal["number", "text", "choice", "verdict", "witness"]


class Column(TypedDict):
    """Row i shows `texts[codes[i]]`. `texts` are sorted by value, so the page sorts exactly.

    A column of the kind "choice" or "verdict" gets a filter. A cell of the kind "witness"
    that has text opens the sample's witness.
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


def number_column(
    title: str,
    values: Sequence[mpq | None],
    marked: Sequence[bool] = (),
    *,
    places: int = 6,
    mark: str = "≥ ",
) -> Column:
    """All in one style. The `marked` ones get `mark` in front. An infinite float shows as ∞."""
    show = number_style((x for x in values if x is not None and x != math.inf), places)
    cells = zip_longest(values, marked, fillvalue=False)
    return column(
        title,
        "number",
        (None if value is None else (value, is_marked) for value, is_marked in cells),
        lambda cell: "∞" if cell[0] == math.inf else mark * cell[1] + show(cell[0]),
    )


def sample_columns(data: DataSet) -> list[Column]:
    """Labels sort as the data set orders them, so 10 comes after 9."""
    names = data.class_names or data.classes
    return [
        column("Sample", "number", range(len(data))),
        *([column("Row", "number", data.rows)] if data.rows else []),
        column("Label", "choice", data.targets.tolist(), names.__getitem__),
    ]
