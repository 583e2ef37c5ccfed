"""Rows of cells become a data set, in the same way for every kind of table."""

import re
import warnings
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.formats.data.labels import code_labels, is_missing, label_text, listed
from relucert.formats.limits import MAX_DISTINCT, MAX_SAMPLES, check_limit, check_table
from relucert.model.dataset import DataSet, LeftOut
from relucert.model.errors import InputError
from relucert.model.rationals import ONE, ZERO, exact
from relucert.model.values import Codes

Column = str | int
#: From a table's distinct cells, and a way to name where one stands, to a reader of one cell.
Spelling = Callable[[Sequence[Any], Callable[[int], str]], Callable[[Any], mpq]] | None

LABEL_NAMES = frozenset({"label", "labels", "class", "target", "category", "species"})
_FRACTIONAL = re.compile(r"[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*")


class Row(NamedTuple):
    number: int
    cells: Sequence[Any]


class Choices(NamedTuple):
    """What the user says of the labels, the columns and the gaps."""

    label: Column | None
    labels: str | Path | None
    drop: Sequence[Column]
    one_hot: Sequence[Column]
    skip_missing: bool

    def refuse(self, *options: str) -> None:
        for option in options:
            value = getattr(self, option)
            if value is None or (isinstance(value, list) and not value):
                continue
            use = "goes with IDX images only" if option == "labels" else "needs a table's columns"
            raise InputError(f"--{option.replace('_', '-')} {use}; leave it out for this data")


class Table:
    """The role of each column in `span`. `names` is empty if there is no header.

    Where the rows are samples, `span` holds the features alone, and the label follows them.
    """

    def __init__(self, names: Sequence[str], span: range, choices: Choices, noun: str = "row"):
        self.names, self.span, self.choices, self.noun = names, span, choices, noun
        self.dropped = self._find_all(choices.drop, "--drop")
        self.one_hot = self._find_all(choices.one_hot, "--one-hot")
        last = max(set(span) - set(self.dropped), default=0) if noun == "row" else span.stop
        self.label = last if choices.label is None else self._find(choices.label, "--label")
        if clash := {self.label, *self.dropped} & {*self.one_hot} or {self.label} & {*self.dropped}:
            raise InputError(
                f"{self.title(min(clash))} can have only one of --label, --drop and --one-hot; "
                "without --label, the last column holds the labels"
            )
        self.numeric = sorted(set(span) - {self.label, *self.dropped, *self.one_hot})

    def _find_all(self, wanted: Iterable[Column], option: str) -> list[int]:
        parts = [[w] if w in self.names else str(w).split(",") for w in wanted]
        return sorted({self._find(column, option) for part in parts for column in part})

    def _find(self, wanted: Column, option: str) -> int:
        matches = [c for c, name in enumerate(self.names) if name == wanted]
        matches = matches or [c for c, name in enumerate(self.names) if names_it(wanted, name)]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {wanted!r}; give {option} a number")
        if matches:
            return matches[0]
        if not _is_position(wanted):
            found = f"the columns are {listed(self.names)}" if self.names else "there is no header"
            raise InputError(f"{option} names the column {wanted!r}, but {found}; give a number")
        if (column := int(wanted) + self.span.stop * (int(wanted) < 0)) not in self.span:
            numbers = f"{self.span.start} to {self.span.stop - 1}"
            raise InputError(f"{option} is {wanted}, but the columns are numbered {numbers}")
        return column

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column}"

    def title(self, column: int) -> str:
        if self.names and self.names[column]:
            return f"column {self.names[column][:40]!r}"
        return f"column {column} (from 0)" if self.noun == "row" else f"feature {column}"

    def read(self, name: str, rows: Iterable[Row], spelling: Spelling = None) -> DataSet:
        cells, codes, kept, skipped = self._gather(rows)
        places = [f"{self.noun} {row.number}" for row in kept]
        values = self._numbers(cells, codes, places, spelling)
        self._warn_of_row_numbers(name, values, codes, len(kept) + len(skipped))
        self._warn_of_default_label(name, (row.cells[0] for row in kept))
        names = list(map(self.name, self.numeric))
        for k, column in reversed(list(enumerate(self.one_hot, 1))):
            noun = f"value of {self.title(column)}"
            kinds, kind = code_labels([row.cells[k] for row in kept], places, noun)
            check_table(len(kept), len(names) + len(kinds))
            at = bisect(self.numeric, column)
            switches = np.int32(len(cells)) + (kind[:, None] == np.arange(len(kinds)))
            codes = np.hstack([codes[:, :at], switches, codes[:, at:]])
            names[at:at] = [f"{self.name(column)}={text}" for text in kinds]
        left_out = [
            LeftOut("named by --drop", columns=tuple(map(self.name, self.dropped))),
            LeftOut("a cell is missing", rows=tuple(skipped)),
        ]
        numbers = tuple(row.number for row in kept)
        return DataSet(
            *_rising(values + [ZERO, ONE] * bool(self.one_hot), codes),
            *code_labels([row.cells[0] for row in kept], places),
            name,
            tuple(names) if self.names or self.dropped or self.one_hot else (),
            rows=() if numbers == tuple(range(len(kept))) else numbers,
            left_out=tuple(part for part in left_out if part.rows or part.columns),
        )

    def _gather(self, rows: Iterable[Row]) -> tuple[list[Any], Codes, list[Row], list[int]]:
        """The distinct numeric cells, their codes, each row's other cells, and the skipped rows."""
        seen: dict[Any, int] = defaultdict(count().__next__)
        codes, kept, skipped = array("i"), [], []
        for number, cells in rows:
            point = list(map(cells.__getitem__, self.numeric))
            try:
                texts = [label_text(cells[column]) for column in (self.label, *self.one_hot)]
                if self.choices.skip_missing and any(map(is_missing, point + texts)):
                    skipped.append(number)
                    continue
                codes.extend(map(seen.__getitem__, point))
            except (TypeError, InputError) as error:
                raise InputError(
                    f"{self.noun} {number}: a cell is neither a number nor text ({error}); "
                    "convert its column, or name it with --drop"
                ) from None
            kept.append(Row(number, texts))
            check_limit(len(kept), MAX_SAMPLES, "samples")
            check_limit(len(seen), MAX_DISTINCT, "distinct numbers")
        if skipped and not kept:
            raise InputError("every row has a missing cell; name the empty columns with --drop")
        check_table(len(kept), len(self.numeric) + len(self.one_hot))
        return list(seen), np.array(codes, np.int32).reshape(len(kept), -1), kept, skipped

    def _numbers(self, cells: list[Any], codes: Codes, rows: list[str], how: Spelling) -> list[mpq]:
        def place(code: int) -> str:
            index, feature = np.argwhere(codes == code)[0]
            return f"{rows[index]}, {self.title(self.numeric[feature])}"

        parse, values = how(cells, place) if how else _exact_cell, []
        for code, cell in enumerate(cells):
            try:
                values.append(parse(cell))
            except InputError as error:
                column = self.numeric[np.argwhere(codes == code)[0, 1]]
                remedy = f"correct it, or pass --one-hot {column} or --drop {column}"
                remedy += f", or for the labels --label {column}" * (self.noun == "row")
                if is_missing(cell):
                    remedy = f"fill it in, or pass --skip-missing or --drop {column}"
                cause = "the cell is empty" if str(cell) == "" else str(error).split("\n")[0][:200]
                raise InputError(f"{place(code)}: {cause}; {remedy}") from None
        return values

    def _warn_of_default_label(self, name: str, labels: Iterable[str]) -> None:
        """In a table of numbers alone, nothing else would show that the last is a feature."""
        if self.choices.label is not None or self.noun != "row":
            return
        columns = self.label, *self.numeric
        named = [c for c in columns if self.name(c).lower().rstrip("_") in LABEL_NAMES]
        odd = next(filter(_FRACTIONAL.fullmatch, labels), "")
        if self.label not in named and (named or odd):
            doubt = f"and not {self.title(named[0])}" if named else f"such as {odd[:40]!r}"
            warnings.warn(
                f"{name}: {self.title(self.label)} is last, and so gives the labels, {doubt}; "
                "say which column holds them with --label",
                stacklevel=1,
            )

    def _warn_of_row_numbers(self, name: str, values: list[mpq], codes: Codes, rows: int) -> None:
        """Integers that all differ, in a range so narrow that by chance some would be equal."""
        if len(values) < len(codes) or rows < 5 or len(self.numeric) + len(self.one_hot) < 2:
            return
        is_whole = np.array([value.denominator == 1 for value in values])
        for feature in np.flatnonzero(is_whole[codes].all(axis=0)):
            found, column = {values[code] for code in codes[:, feature]}, self.numeric[feature]
            if len(found) == len(codes) and max(found) - min(found) < max(rows, rows**2 / 20):
                warnings.warn(
                    f"{name}: {self.title(column)} looks like row numbers, which keep all samples "
                    f"at least 1 apart; if it is no feature, pass --drop {column}",
                    stacklevel=1,
                )


def _is_position(column: Column) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,9}", str(column).strip()))


def names_it(wanted: Column | None, name: str) -> bool:
    is_name = isinstance(wanted, str) and not _is_position(wanted)
    return is_name and name.casefold() == str(wanted).strip().casefold()


def _exact_cell(cell: object) -> mpq:
    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    return exact(int(cell) if isinstance(cell, np.bool_) else cell)


def _rising(values: Sequence[mpq], codes: Codes) -> tuple[tuple[mpq, ...], Codes]:
    """The same points, coded by a table that rises strictly."""
    distinct = sorted(set(values))
    position = {value: code for code, value in enumerate(distinct)}
    return tuple(distinct), np.array([position[value] for value in values], dtype=np.int32)[codes]
