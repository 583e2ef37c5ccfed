"""A margin model as LP or free MPS text.

The solvers' own writers stop at 17 digits. Here a double has all its digits, so that a solver
that reads rationals gets the same model as one that reads doubles.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache

from gmpy2 import mpq

from relucert.export.margin_model import OBJECTIVE, MarginModel

# Some readers cut a line at 255 characters.
_LINE = 100


def lp_text(model: MarginModel, comments: Iterable[str]) -> str:
    names = model.names
    # A reader may drop a column that stands only among the bounds.
    unused = [f"+ 0 {names[v]}" for v in _unused(model)]
    lines = [f"\\ {comment}" for comment in comments]
    lines += ["Minimize", *_wrapped([f"objective: {OBJECTIVE}", *unused]), "Subject To"]
    for number, row in enumerate(model.rows):
        terms = (f"{'-' if w < 0 else '+'} {_number(abs(w))} {names[v]}" for v, w in row.terms())
        lines += _wrapped([f"r{number}:", *terms, f"<= {_number(-row.constant)}"])
    lines.append("Bounds")
    for v, (low, high) in model.bounds.items():
        if v not in model.binaries:
            lines.append(f" {_number(low)} <= {names[v]} <= {_number(high)}")
    if model.binaries:
        lines += ["Binaries", *_wrapped(names[v] for v in sorted(model.binaries))]
    return "\n".join([*lines, "End", ""])


def mps_text(model: MarginModel, comments: Iterable[str]) -> str:
    names = model.names
    entries: dict[int, list[str]] = {v: [] for v in names}
    entries[model.objective].append("objective 1")
    for v in _unused(model):
        entries[v].append("objective 0")
    for number, row in enumerate(model.rows):
        for v, weight in row.terms():
            entries[v].append(f"r{number} {_number(weight)}")

    def columns(variables: Iterable[int]) -> list[str]:
        return [f" {names[v]} {entry}" for v in sorted(variables) for entry in entries[v]]

    lines = [f"* {comment}" for comment in comments]
    lines += ["NAME relucert FREE", "ROWS", " N objective"]
    lines += [f" L r{number}" for number in range(len(model.rows))]
    lines += ["COLUMNS", *columns(names.keys() - model.binaries)]
    if model.binaries:
        lines += [" first 'MARKER' 'INTORG'", *columns(model.binaries), " last 'MARKER' 'INTEND'"]
    lines.append("RHS")
    lines += [f" limit r{k} {_number(-r.constant)}" for k, r in enumerate(model.rows) if r.constant]
    lines.append("BOUNDS")
    for v, (low, high) in model.bounds.items():
        lines += [f" LO bound {names[v]} {_number(low)}", f" UP bound {names[v]} {_number(high)}"]
    return "\n".join([*lines, "ENDATA", ""])


def _unused(model: MarginModel) -> list[int]:
    return sorted(model.names.keys() - {v for row in model.rows for v in row.variables})


def _wrapped(words: Iterable[str]) -> Iterator[str]:
    line = ""
    for word in words:
        if line and len(line) + len(word) >= _LINE:
            yield line
            line = "  "
        line += f" {word}"
    yield line


@lru_cache(maxsize=2**16)
def _number(double: mpq) -> str:
    return str(Decimal(float(double)))
