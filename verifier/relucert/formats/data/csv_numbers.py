"""Numbers as tables spell them: with a decimal point or comma, and perhaps in groups of three."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from gmpy2 import mpq

from relucert.model.errors import InputError
from relucert.model.rationals import parse_rational


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}'’ \u00a0\u202f][0-9]{{3}})+)"
    number = rf"(?=[{decimal}]?[0-9]){whole}(?:[{decimal}][0-9]*)?(?:[eE][-+−]?[0-9]+)?"
    return re.compile(rf"[-+−]?(?:{number}|[0-9]+/[0-9]+)")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PLAIN = {
    mark: str.maketrans(f"{mark}−", ".-", f"{group}'’ \u00a0\u202f") for mark, group in (".,", ",.")
}
# A decimal to some, and a thousand or more to others.
_AMBIGUOUS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity)", re.IGNORECASE)


def is_number(cell: str) -> bool:
    """NaN and infinity count: they mark a row as data, to be refused as such."""
    return any(pattern.fullmatch(cell) for pattern in (*_SPELLINGS.values(), _NOT_FINITE))


def number_reader(
    separator: str, cells: Sequence[str], place: Callable[[int], str]
) -> Callable[[str], mpq]:
    """One decimal mark holds for all of a file's cells. One with two readings is no evidence."""

    def first(is_such: Callable[[str], object]) -> int | None:
        return next((index for index, cell in enumerate(cells) if is_such(cell)), None)

    def evidence(mark: str, other: str) -> int | None:
        own, others = _SPELLINGS[mark].fullmatch, _SPELLINGS[other].fullmatch
        return first(lambda cell: ("," in cell or "." in cell) and own(cell) and not others(cell))

    if separator != ";" and not any("," in cell for cell in cells):
        return partial(_parse, ".")
    point, comma = evidence(".", ","), evidence(",", ".")
    if point is not None and comma is not None:
        raise InputError(
            f"{place(comma)} has a decimal comma, {cells[comma][:40]!r}, but {place(point)} has "
            f"a decimal point, {cells[point][:40]!r}; use one of them throughout"
        )
    mark, group = ".," if comma is None else ",."
    is_known = point is not None or comma is not None
    has_groups = any(group in c and is_number(c) and not _AMBIGUOUS.fullmatch(c) for c in cells)
    doubt = first(lambda cell: _AMBIGUOUS.fullmatch(cell) and (group in cell or not is_known))
    if doubt is not None and not has_groups:
        raise InputError(
            f"{place(doubt)}: {cells[doubt]!r} is ambiguous; write "
            f"{re.sub('[.,]', '', cells[doubt])} for a whole number, or {cells[doubt]}0 otherwise"
        )
    return partial(_parse, mark)


def _parse(mark: str, cell: str) -> mpq:
    if not _SPELLINGS[mark].fullmatch(cell):
        raise InputError(f"{cell[:40]!r} is not a finite number")
    return parse_rational(cell.translate(_TO_PLAIN[mark]))
