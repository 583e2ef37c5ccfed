"""Which rows of a table are titles, a header or data, and which column holds the labels.

A row is passed over only when it cannot be a row of data with a slip in it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from relucert.formats.data.csv_cells import Row
from relucert.formats.data.csv_numbers import is_number
from relucert.formats.data.labels import listed
from relucert.model.errors import InputError

_WORD = re.compile(r"[^\s,;|]+")
_SPOILT_NUMBER = re.compile(
    r"(?![A-Za-z]{2})\D?[-+.,]*[0-9].*|[-?.*]*|n/?a|null|none|#.*[!?A]", re.I
)
_NAME_WITH_DIGITS = re.compile(r"[A-Za-z][0-9]+|'.*")
_LABEL_NAMES = frozenset({"label", "labels", "class", "target", "category", "species"})


@dataclass(frozen=True)
class Layout:
    """The table fills the columns from `margin` up to `width`. Its data starts at row `start`."""

    titles: Sequence[Row]
    header: Row | None
    start: int
    margin: int
    width: int
    label: int
    is_label_named: bool

    @property
    def features(self) -> list[int]:
        return [column for column in range(self.margin, self.width) if column != self.label]

    def column_name(self, column: int) -> str:
        if self.header:
            return f"column {self.header.cells[column][:40]!r}"
        return f"column {column} (from 0)"


def find_layout(head: Sequence[Row], label: str | int | None) -> Layout:
    """`head` is the file's first rows."""
    numeric = [row for row in head if any(map(is_number, row.cells))]
    if not numeric:
        found = f": no cell is a number, as in row {head[-1].number}" if len(head) > 1 else ""
        raise InputError(f"there are no rows of data{found}")
    width = max(Counter(len(row.cells) for row in numeric).items(), key=lambda p: p[::-1])[0]
    if width < 2:
        raise InputError(
            f"row {numeric[0].number} has one cell, but needs numbers and a label; "
            "separate them with commas, semicolons or tabs"
        )
    top = next(k for k, row in enumerate(head) if len(row.cells) >= width)
    first = head[top]
    is_named = _is_name(label) and any(_same(cell, str(label)) for cell in first.cells)
    header = first if is_named or not any(map(is_number, first.cells)) else None
    for k, row in enumerate(head[:top]):
        if _resembles_data(row, width - 1, is_above_header=header is not None):
            top, header = k, None
            break
    if header:
        width = len(header.cells)
    start = top + (header is not None)
    margin = min(next(c for c, cell in enumerate(row.cells) if cell) for row in head[top:])
    column = _label_column(label, header, margin, width)
    layout = Layout(head[:top], header, start, margin, width, column, is_named)
    _check_names(layout)
    return layout


def _is_name(label: str | int | None) -> bool:
    return isinstance(label, str) and not re.fullmatch(r"-?[0-9]{1,9}", label.strip())


def _same(cell: str, name: str) -> bool:
    return cell.casefold() == name.strip().casefold()


def _resembles_data(row: Row, features: int, *, is_above_header: bool) -> bool:
    """By its words, so that a row with a wrong or a lost separator is caught too."""
    numbers = [is_number(word) for word in _WORD.findall(" ".join(row.cells))]
    is_mostly_numbers = 2 * sum(numbers) > len(numbers)
    if not is_above_header:
        return is_mostly_numbers or bool(re.match(r"[-+−.]*[0-9]", row.cells[0]))
    starts_with_number = len(row.cells) > 1 and is_number(row.cells[0])
    return starts_with_number or (is_mostly_numbers and sum(numbers) >= features)


def _label_column(label: str | int | None, header: Row | None, margin: int, width: int) -> int:
    if label is None:
        return width - 1
    names = header.cells if header else []
    if isinstance(label, str):
        exact = [column for column, name in enumerate(names) if name == label]
        matches = exact or [column for column, name in enumerate(names) if _same(name, label)]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {label!r}; give --label a number")
        if matches:
            return matches[0]
    if _is_name(label):
        found = f"the columns are {listed(names)}" if names else "there is no header; give a number"
        raise InputError(f"--label names the column {label!r}, but {found}")
    column = int(label) + (width if int(label) < 0 else 0)
    if not margin <= column < width:
        raise InputError(
            f"--label is {label}, but the columns are numbered {margin} to {width - 1}"
        )
    return column


def _check_names(layout: Layout) -> None:
    """pandas and R write row numbers in a column without a name. As a feature they inflate λ."""
    if layout.header:
        for column in layout.features:
            if not layout.header.cells[column]:
                raise InputError(
                    f"row {layout.header.number}: column {column} (from 0) has no name; "
                    "remove it if it holds row numbers, and else fill in its first cell"
                )
    elif layout.titles and len(layout.titles[-1].cells) == layout.width - 1 > 1:
        raise InputError(
            f"row {layout.titles[-1].number} has {layout.width - 1} cells, but the rows below have "
            f"{layout.width}; name every column, and remove one that holds row numbers"
        )


def check_top(layout: Layout, first: Row, labels: Sequence[str]) -> None:
    """With all the labels known, look again at what was taken for titles, header and data."""
    if layout.header:
        _check_header(layout, layout.header, set(labels))
        return
    for title in layout.titles:
        if set(title.cells) & set(labels):
            raise InputError(
                f"row {title.number} holds a label, but not {layout.width - 1} numbers; "
                "correct it, or remove it if it is a title"
            )
    _check_first_sample(layout, first, labels)


def _check_header(layout: Layout, header: Row, labels: set[str]) -> None:
    names = [header.cells[column] for column in layout.features]
    name = header.cells[layout.label]
    spoilt = [_SPOILT_NUMBER.fullmatch(n) and not _NAME_WITH_DIGITS.fullmatch(n) for n in names]
    if name in labels:
        is_header = layout.is_label_named and not any(spoilt) and not any(map(is_number, names))
    else:
        is_header = layout.is_label_named or not all(spoilt) or name.lower() in _LABEL_NAMES
    if not is_header:
        raise InputError(
            f"row {header.number}: {names[0][:40]!r} is not a finite number, and the row looks "
            "like data; correct it, or if it is a header, name its label column with --label"
        )


def _check_first_sample(layout: Layout, first: Row, labels: Sequence[str]) -> None:
    """A header whose names are numbers must not become a sample with a class of its own."""
    label, others = labels[0], set(labels[1:])
    if label in others:
        return
    names = [first.cells[column] for column in layout.features]
    is_counting = len(names) > 2 and names == [str(k) for k in range(len(names))]
    is_odd = len(others) > 1 and not is_number(label) and all(map(is_number, others))
    if is_counting or is_odd or label.lower() in _LABEL_NAMES:
        remedy = "rename its columns" if is_number(label) else f"pass --label {label[:40]!r}"
        raise InputError(
            f"row {first.number} may be a header or a sample, as no other row has the label "
            f"{label[:40]!r}; if it is a header, {remedy}, and else put a header above it"
        )
