"""Data sets to and from CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

from relucert.formats.data.csv_layout import check_header, check_headless, find_layout
from relucert.formats.data.csv_numbers import is_number, number_reader
from relucert.formats.data.table import Choices, Row, Table
from relucert.formats.documents import number_text
from relucert.formats.files import writing
from relucert.formats.limits import MAX_FEATURES, MAX_TEXT_BYTES, check_limit
from relucert.formats.text import read_text
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import MAX_DIGITS, readable

# What a spreadsheet would run as a formula or turn into a number or a date. An apostrophe in
# front keeps it text. Text that already has one there gets another, so reading can undo it.
_ACTIVE = re.compile(r"'*(?:[-=+@].*|[0-9.][-+0-9.,/:eE ]*)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f]")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def read_csv(path: Path, choices: Choices) -> DataSet:
    text = read_text(path)
    separator = _separator(text)
    rows = _rows(text, separator)
    head = list(islice(rows, 100))
    titles, header, span, is_named = find_layout(head, choices)
    names = list(map(_unguarded, header.cells)) if header else []
    table = Table(names, span, choices)
    body = _fitted(chain(head[len(titles) + bool(header) :], rows), table)
    name = Path(path.name.removesuffix(".gz")).stem
    data = table.read(name, body, partial(number_reader, separator))
    if header:
        check_header(header, table, data, is_named=is_named)
    else:
        check_headless(titles, table, data)
    return data


def _separator(text: str) -> str:
    """Judged by the last lines, which no title disturbs."""
    tail = [line.strip() for line in text.rstrip(" \t\n,;|")[-(2**20) :].split("\n")]
    lines = [re.sub(r'"[^"]*"', "q", line) for line in tail if line.strip(" \t,;|")][-20:] or [""]
    share = {mark: sum(mark in line for line in lines) / len(lines) for mark in "\t;|,"}
    marks = [m for m in share if share[m] >= 0.5] or [m for m in share if m in lines[-1]]
    if any(share[mark] > 0.5 for mark in "\t;|"):
        # Split at its comma, `1,5;0` would be the point 1 with the label "5;0".
        marks = [mark for mark in marks if mark != ","]
    if len(marks) < 2:
        return "".join(marks) or " "
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(line[:500] for line in lines), marks)
    return str((dialect and dialect.delimiter) or marks[-1])


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty, each with the line on which it starts."""
    # Strict, because a stray quote would otherwise swallow the rows below it.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for record in reader:
            check_limit(len(record) - 1, MAX_FEATURES, f"features in row {number}")
            if any(cells := list(map(str.strip, record))):
                yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {number} cannot be split: {error}; check its quotes") from None


def _fitted(rows: Iterable[Row], table: Table) -> Iterator[Row]:
    margin, width = table.span.start, table.span.stop
    for number, cells in rows:
        if len(cells) < width or any(cells[:margin]) or any(cells[width:]):
            raise InputError(
                f"row {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has "
                f"{width} columns; look for a lost or an extra cell, or a wrong separator"
            )
        if _CONTROL.search(label := cells[table.label]):
            raise InputError(
                f"row {number}: the label {label[:40]!r} holds a line break or a control "
                "character; remove that, and check the row's quotes"
            )
        yield Row(number, [*cells[: table.label], _unguarded(label), *cells[table.label + 1 :]])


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


def guarded(text: str) -> str:
    return "'" + text if _ACTIVE.fullmatch(text.lstrip()) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _ACTIVE.fullmatch(cell) else cell
