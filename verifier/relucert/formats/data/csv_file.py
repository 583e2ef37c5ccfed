"""Data sets to and from CSV files."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from relucert.formats.data.csv_cells import Row, read_rows
from relucert.formats.data.csv_layout import Layout, check_top, find_layout
from relucert.formats.data.csv_numbers import is_number, parse_numbers
from relucert.formats.data.labels import code_labels
from relucert.formats.data.samples import Samples, rising
from relucert.formats.documents import number_text
from relucert.formats.files import writing
from relucert.formats.limits import (
    MAX_DISTINCT,
    MAX_SAMPLES,
    MAX_TEXT_BYTES,
    check_limit,
    check_table,
)
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import MAX_DIGITS, readable
from relucert.model.values import Codes

_HEAD_ROWS = 100
# What a spreadsheet would run as a formula or turn into a number or a date. An apostrophe in
# front keeps it text. Text that already has one there gets another, so reading can undo it.
_ACTIVE = re.compile(r"'*(?:[-=+@].*|[0-9.][-+0-9.,/:eE ]*)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f]")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class _Body:
    """`cells` are the distinct feature cells, in the order in which they first occur."""

    cells: list[str]
    codes: Codes
    labels: list[str]
    row_numbers: list[int]

    def row_name(self, index: int) -> str:
        return f"row {self.row_numbers[index]}"


def read_csv(path: Path, label: str | int | None) -> Samples:
    separator, rows = read_rows(path)
    head = list(islice(rows, _HEAD_ROWS))
    layout = find_layout(head, label)
    body = _read_body(chain(head[layout.start :], rows), layout)

    def place(code: int) -> str:
        index, feature = divmod(int((body.codes == code).argmax()), body.codes.shape[1])
        return f"{body.row_name(index)}, {layout.column_name(layout.features[feature])}"

    values, codes = rising(parse_numbers(body.cells, separator, place), body.codes)
    check_top(layout, head[layout.start], body.labels)
    classes, targets = code_labels(list(map(_unguarded, body.labels)), body.row_name)
    names = [layout.header.cells[column] for column in layout.features] if layout.header else []
    data = DataSet(values, codes, classes, targets, path.stem, tuple(map(_unguarded, names)))
    return Samples(replace(data, rows=tuple(body.row_numbers)), body.row_name)


def _read_body(rows: Iterable[Row], layout: Layout) -> _Body:
    seen: dict[str, int] = defaultdict(count().__next__)
    codes = array("i")
    labels, numbers = [], []
    for row in rows:
        _check_row(row, layout)
        features = row.cells[layout.margin : layout.label] + row.cells[layout.label + 1 :]
        codes.extend(map(seen.__getitem__, features))
        labels.append(row.cells[layout.label])
        numbers.append(row.number)
        check_limit(len(labels), MAX_SAMPLES, "samples")
        check_limit(len(seen), MAX_DISTINCT, "distinct numbers")
    check_table(len(labels), len(layout.features))
    return _Body(list(seen), np.array(codes, np.int32).reshape(len(labels), -1), labels, numbers)


def _check_row(row: Row, layout: Layout) -> None:
    if len(row.cells) != layout.width or any(row.cells[: layout.margin]):
        cause = "empty or missing cell" if len(row.cells) < layout.width else "extra cell"
        raise InputError(
            f"row {row.number} has {len(row.cells)} cell{'s' * (len(row.cells) > 1)}, but the "
            f"table has {layout.width} columns; look for an {cause}, or a wrong separator"
        )
    if _CONTROL.search(label := row.cells[layout.label]):
        raise InputError(
            f"row {row.number}: the label {label[:40]!r} holds a line break or a control "
            "character; remove that, and check the row's quotes"
        )


def save_csv(data: DataSet, path: str | Path) -> None:
    """Write the points exactly, under a header, with the label last."""
    names = data.feature_names or tuple(f"x{feature}" for feature in range(data.features))
    taken = {*data.classes, *names}
    last = next(name for k in count() if (name := "label" + "_" * k) not in taken)
    with writing(Path(path)) as stream:
        header = [_quoted(name, is_name=True) for name in (*names, last)]
        labels = [_quoted(label, is_name=False) for label in data.classes]
        texts = [
            text if len(text := readable(value)) <= MAX_DIGITS else number_text(value)
            for value in data.values
        ]
        stream.write(f"{','.join(header)}\n".encode())
        for codes, target in zip(data.codes, data.targets, strict=True):
            point = ",".join(map(texts.__getitem__, codes.tolist()))
            stream.write(f"{point},{labels[target]}\n".encode())
            check_limit(stream.tell(), MAX_TEXT_BYTES, "bytes of CSV")


def _quoted(text: str, *, is_name: bool) -> str:
    if text != text.strip() or len(text.splitlines()) != 1 or _CONTROL.search(text):
        raise InputError(f"a CSV cannot keep the blank space of {text[:40]!r}; rename it")
    # A label may be a plain integer. As a column's name, one would make the header a sample.
    is_safe = not _ACTIVE.fullmatch(text) or (_PLAIN_INTEGER.fullmatch(text) and not is_name)
    if is_name and is_safe and is_number(text):
        raise InputError(f"the column name {text[:40]!r} would be read as a number; rename it")
    return '"{}{}"'.format("" if is_safe else "'", text.replace('"', '""'))


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _ACTIVE.fullmatch(cell) else cell
