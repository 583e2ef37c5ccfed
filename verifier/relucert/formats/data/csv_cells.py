"""A delimited text file as numbered rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from relucert.formats.limits import MAX_FEATURES, check_limit
from relucert.formats.text import read_text
from relucert.model.errors import InputError

_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_LINES = 20


@dataclass(frozen=True)
class Row:
    """`number` is the line on which the row starts, from 1. Empty cells at its end are gone."""

    number: int
    cells: list[str]


def read_rows(path: Path) -> tuple[str, Iterator[Row]]:
    """The separator, and the rows that are not empty."""
    text = read_text(path)
    separator = _separator(text)
    return separator, _rows(text, separator)


def _separator(text: str) -> str:
    """Judged by the last lines, which no title disturbs."""
    tail = text.rstrip(" \t\r\n,;|")[-(2**20) :].splitlines()
    lines = [line.strip() for line in tail if line.strip(" \t,;|")][-_SAMPLE_LINES:]
    bare = [_QUOTED.sub("q", line) for line in lines]
    counts = {mark: sum(mark in line for line in bare) for mark in "\t;|,"}
    common = [mark for mark, count in counts.items() if count and count >= max(counts.values()) / 2]
    if any(2 * counts[mark] > len(bare) for mark in "\t;|"):
        # Split at its comma, `1,5;0` would be the point 1 with the label "5;0".
        common = [mark for mark in common if mark != ","]
    if len(common) < 2:
        return common[0] if common else " "
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(line[:500] for line in bare), common)
    return str(dialect.delimiter) if dialect and dialect.delimiter in common else common[-1]


def _rows(text: str, separator: str) -> Iterator[Row]:
    # Strict, because a stray quote would otherwise swallow the rows below it.
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for record in reader:
            check_limit(len(record) - 1, MAX_FEATURES, f"features in row {number}")
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {number} cannot be split: {error}; check its quotes") from None
