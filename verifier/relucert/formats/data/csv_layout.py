"""Which rows of a CSV file are titles, a header or data.

A row is passed over only when it cannot be a row of data with a slip in it.
"""

import re
from collections import Counter
from collections.abc import Sequence

from relucert.formats.data.csv_numbers import is_number
from relucert.formats.data.table import LABEL_NAMES, Choices, Row, Table, names_it
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

# A number with a slip in it, or a mark for a missing one. But x1 is a name.
_SPOILT_NUMBER = re.compile(
    r"(?![a-z][0-9]+$|')((?![a-z]{2})\D?[-+.,]*[0-9].*|[-?.*]*|n/?a|null|none|#.*[!?A])", re.I
)


def find_layout(
    first_rows: Sequence[Row], choices: Choices
) -> tuple[Sequence[Row], Row | None, range, bool]:
    """The titles, the header, the table's columns, and whether an option names one of them."""
    head = [Row(n, cells[: max(c for c, x in enumerate(cells, 1) if x)]) for n, cells in first_rows]
    numeric = [row for row in head if any(map(is_number, row.cells))]
    if not head[1:] and not numeric:
        raise InputError("there are no rows of data")
    if not numeric and not choices.one_hot:
        raise InputError(f"no cell is a number, as in row {head[-1].number}; see --one-hot")
    lengths = Counter(len(row.cells) for row in numeric or head)
    if (width := max(lengths, key=lambda length: (lengths[length], length))) < 2:
        raise InputError(
            f"row {(numeric or head)[0].number} has one cell, but needs numbers and a label; "
            "separate them with commas, semicolons or tabs"
        )
    top = next(k for k, row in enumerate(head) if len(row.cells) >= width)
    first, wanted = head[top], (choices.label, *choices.drop, *choices.one_hot)
    is_named = any(names_it(column, cell) for column in wanted for cell in first.cells)
    # Among categories, a sample shows itself by values that come again in their columns.
    below = {cell for row in head[top + 1 :] for cell in enumerate(row.cells) if cell[1]}
    recurs = choices.one_hot and 2 * len(below & set(enumerate(first.cells))) > width
    header = first if is_named or not (recurs or any(map(is_number, first.cells))) else None
    for k, row in enumerate(head[:top]):
        if _resembles_data(row, width - 1, is_above_header=header is not None):
            top, header = k, None
            break
    margin = min(next(c for c, cell in enumerate(row.cells) if cell) for row in head[top:])
    span = range(margin, len(header.cells) if header else width)
    if top and not header and len(head[top - 1].cells) == width - 1 > 1:
        raise InputError(
            f"row {head[top - 1].number} has {width - 1} cells, but the rows below have {width}; "
            "name every column, and --drop one that holds row numbers"
        )
    return head[:top], header, span, is_named


def _resembles_data(row: Row, features: int, *, is_above_header: bool) -> bool:
    """By its words, so that a row with a wrong or a lost separator is caught too."""
    numbers = [is_number(word) for word in re.findall(r"[^\s,;|]+", " ".join(row.cells))]
    is_mostly_numbers = 2 * sum(numbers) > len(numbers)
    if not is_above_header:
        return is_mostly_numbers or bool(re.match(r"[-+−.]*[0-9]", row.cells[0]))
    starts_with_number = len(row.cells) > 1 and is_number(row.cells[0])
    return starts_with_number or (is_mostly_numbers and sum(numbers) >= features)


def check_headless(titles: Sequence[Row], table: Table, data: DataSet) -> None:
    """With all the labels known, look again at what was taken for titles and for data."""
    for title in titles:
        if set(title.cells) & set(data.classes):
            raise InputError(
                f"row {title.number} holds a label, but not {len(table.span) - 1} numbers; "
                "correct it, or remove it if it is a title"
            )
    # A header whose names are numbers must not become a sample with a class of its own.
    label, others = data.label(0), set(data.classes) - {data.label(0)}
    is_counting = data.features > 2 and data.point(0) == tuple(range(data.features))
    is_odd = len(others) > 1 and not is_number(label) and all(map(is_number, others))
    is_alone = data.targets[0] not in data.targets[1:]
    if is_alone and (is_counting or is_odd or label.lower() in LABEL_NAMES):
        remedy = "rename its columns" if is_number(label) else f"pass --label {label[:40]!r}"
        raise InputError(
            f"row {data.rows[0]} may be a header or a sample, as no other row has the label "
            f"{label[:40]!r}; if it is a header, {remedy}, and else put a header above it"
        )


def check_header(header: Row, table: Table, data: DataSet, *, is_named: bool) -> None:
    columns = table.numeric + table.one_hot
    names, name = [header.cells[column] for column in columns], header.cells[table.label]
    if "" in names:  # pandas and R write row numbers so. As a feature they inflate λ.
        column = columns[names.index("")]
        raise InputError(
            f"row {header.number}: column {column} (from 0) has no name; pass --drop {column} "
            "if it holds row numbers, and else fill in its first cell"
        )
    spoilt = list(map(_SPOILT_NUMBER.fullmatch, names))
    if name in data.classes:
        is_header = is_named and not any(spoilt) and not any(map(is_number, names))
    else:
        is_header = is_named or not all(spoilt) or name.lower() in LABEL_NAMES
    if not is_header:
        raise InputError(
            f"row {header.number}: {names[0][:40]!r} is not a finite number, and the row looks "
            "like data; correct it, or if it is a header, name its label column with --label"
        )
