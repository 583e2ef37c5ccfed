"""A table as CSV or LaTeX. No cell becomes a formula or a command."""

import csv
import decimal
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.formats.data.csv_file import guarded
from relucert.reports.text import number_style, printable

# As many as a spreadsheet keeps. Cutting keeps a lower bound one.
_CSV_DIGITS = decimal.Context(15, decimal.ROUND_DOWN)
_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "λ": r"$\lambda$",
    "μ": r"$\mu$",
    # These would join into a ligature, or be read as an argument of the \\ before them.
    **{c: f"{{{c}}}{{}}" for c in "-',[*"},
}
# LaTeX's default encoding lacks letters such as ą and þ.
_WIDER_FONT = (
    r"\def\old{OT1}\expandafter\ifx\csname f@encoding\endcsname\old"
    r"\fontencoding{T1}\selectfont\fi"
)
# pdfLaTeX stops at a character that it has no definition for. This shows its code instead.
_FALLBACK = r"\expandafter\providecommand\csname u8:\detokenize{%s}\endcsname{[U+%04X]}%%"


@dataclass(frozen=True)
class Number:
    value: mpq
    is_lower_bound: bool = False
    places: int = 6


Cell = Number | int | str | None
Rows = Sequence[Mapping[str, Cell]]


def _columns(rows: Rows) -> list[tuple[str, list[Cell]]]:
    columns = ((title, [row[title] for row in rows]) for title in rows[0])
    return [(title, cells) for title, cells in columns if set(cells) != {None}]


def csv_table(rows: Rows, transpose: bool) -> str:
    """A line for each run. Numbers stay plain, so a column of its own marks lower bounds."""
    lines = []
    for title, cells in _columns(rows):
        lines.append(list(map(_csv_cell, [title, *cells])))
        bounds = [cell.is_lower_bound if isinstance(cell, Number) else None for cell in cells]
        if any(bounds):
            lines.append([f"{title} is a lower bound", *bounds])
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(lines if transpose else zip(*lines, strict=True))
    return stream.getvalue()


def _csv_cell(cell: Cell) -> object:
    if isinstance(cell, Number):
        return _CSV_DIGITS.divide(int(cell.value.numerator), int(cell.value.denominator))
    return guarded(printable(cell)) if isinstance(cell, str) else cell


def latex_table(rows: Rows, transpose: bool) -> str:
    """A column for each run, in a `tabular` that needs no package."""
    grid = [[_latex_text(title), *_latex_cells(cells)] for title, cells in _columns(rows)]
    table = list(zip(*grid, strict=True)) if transpose else grid
    head, *body = (" & ".join(line) + r" \\" for line in table)
    rare = sorted(c for c in set("".join([head, *body])) if not c.isascii())
    lines = [r"\begingroup", *[_WIDER_FONT] * bool(rare), *(_FALLBACK % (c, ord(c)) for c in rare)]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}", r"\hline", head, r"\hline"]
    return "\n".join([*lines, *body, r"\hline", r"\end{tabular}\endgroup", ""])


def _latex_cells(cells: list[Cell]) -> Iterator[str]:
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    show = number_style((n.value for n in numbers), numbers[0].places if numbers else 0)
    for cell in cells:
        if isinstance(cell, Number):
            digits = re.sub("e(.+)", r"\\cdot 10^{\1}", show(cell.value)).replace("…", r"{\ldots}")
            yield "$" + r"\geq " * cell.is_lower_bound + digits + "$"
        elif isinstance(cell, str):
            yield _latex_text(cell)
        else:
            yield "--" if cell is None else f"{cell:,}"


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(c, c) for c in printable(text))
