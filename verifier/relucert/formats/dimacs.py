"""DIMACS files: their lines and problem line, and formulas in conjunctive normal form."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from relucert.formats.files import reading
from relucert.formats.limits import MAX_FEATURES
from relucert.formats.text import read_text
from relucert.model.errors import InputError
from relucert.model.instances import Formula

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
# A spreadsheet's #N/A or #REF! stands for a lost number, and starts no comment.
HASH_COMMENT = re.compile(r"#(?!N/A|NV\b|[A-Z/0]+[!?])")
_COMMENT = re.compile(rf"(?i:c(?![a-z,;])|comment)|{HASH_COMMENT.pattern}")


@dataclass(frozen=True)
class Line:
    """`number` counts from 1. `text` is not blank."""

    number: int
    text: str

    def error(self, message: str) -> InputError:
        return InputError(f"line {self.number}: {message}")

    def integer(self, word: str, what: str) -> int:
        if not _INTEGER.fullmatch(word):
            raise self.error(f"{word[:40]!r} is not {what}; write a whole number")
        return int(word)

    @property
    def is_problem(self) -> bool:
        return self.text.lower().split()[0] == "p"


@dataclass(frozen=True)
class Problem:
    """`p kind size items`: so many variables and clauses, or vertices and edges."""

    line: Line
    size: int
    items: int


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that are neither blank nor comments."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (bare := line.strip(" \t\x1a\xa0")).strip() and not _COMMENT.match(bare):
            yield Line(number, line.rstrip("\x1a"))


def read_problem(line: Line, kinds: Collection[str], usage: str) -> Problem:
    words = line.text.lower().split()
    if len(words) != 4 or words[0] != "p" or words[1] not in kinds:
        raise line.error(f"expected '{usage}', but found {line.text.strip()[:40]!r}")
    size, items = (line.integer(word, "a count") for word in words[2:])
    if min(size, items) < 0:
        raise line.error("a count is negative")
    if size > MAX_FEATURES:
        raise line.error(f"{size:,} is past the limit of {MAX_FEATURES:,}; use a smaller input")
    return Problem(line, size, items)


def load_formula(source: Formula | str | Path) -> Formula:
    """Read a DIMACS CNF file. Each clause ends in 0, wherever the lines break."""
    if isinstance(source, Formula):
        return source
    path, usage = Path(source), "p cnf VARIABLES CLAUSES"
    with reading(path):
        lines = read_lines(path)
        if (first := next(lines, None)) is None:
            raise InputError(f"line 1: there is no formula; it starts with '{usage}'")
        problem = read_problem(first, ["cnf"], usage)
        clauses = list(_clauses(lines, problem))
        if len(clauses) != problem.items:
            raise first.error(
                f"this announces {problem.items} clauses, but the file has {len(clauses)}; "
                "correct the count if the file is whole"
            )
    return Formula(problem.size, clauses)


def _clauses(lines: Iterator[Line], problem: Problem) -> Iterator[list[int]]:
    clause: list[int] = []
    last = problem.line
    for line in lines:
        if line.text.lstrip().startswith("%"):
            _skip_trailer(lines)
            break
        if line.is_problem:
            raise line.error(f"a second problem line; the first is line {problem.line.number}")
        last = line
        for literal in (line.integer(word, "a literal") for word in line.text.split()):
            if abs(literal) > problem.size:
                raise line.error(f"the literal {literal} is past the {problem.size} variables")
            if literal:
                clause.append(literal)
            else:
                yield clause
                clause = []
    if clause:
        raise last.error("the last clause does not end in 0; add that if the file is whole")


def _skip_trailer(lines: Iterator[Line]) -> None:
    """SATLIB's files end in a line '%' and a line '0'."""
    for line in lines:
        if line.text.strip() != "0":
            raise line.error("this follows '%', which ends the formula; start comments with 'c'")
