"""A margin model as LP text, as free MPS text, or as a Pyomo model's source.

The solvers' own writers stop at 17 digits. Here a double has all its digits, so that a solver
that reads rationals gets the same model as one that reads doubles.
"""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.tasks.export.margin_model import OBJECTIVE, MarginModel

# Some readers cut a line at 255 characters.
_LINE = 100
_RELATIONS = {"L": "<=", "E": "="}


def lp_text(model: MarginModel, comments: Iterable[str]) -> str:
    names = model.names
    # A reader may drop a column that stands only among the bounds.
    unused = [f"+ 0 {names[v]}" for v in _unused(model)]
    lines = [f"\\ {comment}" for comment in comments]
    lines += ["Minimize", *_wrapped([f"objective: {OBJECTIVE}", *unused]), "Subject To"]
    for name, sense, row in _named_rows(model):
        terms = [_signed(weight) + names[v] for v, weight in row.terms()]
        lines += _wrapped([f"{name}:", *terms, f"{_RELATIONS[sense]} {_number(-row.constant)}"])
    lines.append("Bounds")
    for v, (low, high) in model.bounds.items():
        if v not in model.binaries:
            lines.append(f" {_number(low)} <= {names[v]} <= {_number(high)}")
    if model.binaries:
        lines += ["Binaries", *_wrapped([names[v] for v in sorted(model.binaries)])]
    return "\n".join([*lines, "End", ""])


def mps_text(model: MarginModel, comments: Iterable[str]) -> str:
    names = model.names
    entries: dict[int, list[str]] = {v: [] for v in names}
    entries[model.objective].append("objective 1")
    for v in _unused(model):
        entries[v].append("objective 0")
    rows = _named_rows(model)
    for name, _, row in rows:
        for v, weight in row.terms():
            entries[v].append(f"{name} {_number(weight)}")

    def columns(variables: Iterable[int]) -> list[str]:
        return [f" {names[v]} {entry}" for v in sorted(variables) for entry in entries[v]]

    lines = [f"* {comment}" for comment in comments]
    lines += ["NAME relucert FREE", "ROWS", " N objective"]
    lines += [f" {sense} {name}" for name, sense, _ in rows]
    lines += ["COLUMNS", *columns(names.keys() - model.binaries)]
    if model.binaries:
        lines += [" first 'MARKER' 'INTORG'", *columns(model.binaries), " last 'MARKER' 'INTEND'"]
    lines.append("RHS")
    lines += [f" limit {name} {_number(-row.constant)}" for name, _, row in rows if row.constant]
    lines.append("BOUNDS")
    for v, (low, high) in model.bounds.items():
        lines += [f" LO bound {names[v]} {_number(low)}", f" UP bound {names[v]} {_number(high)}"]
    return "\n".join([*lines, "ENDATA", ""])


def pyomo_text(model: MarginModel, comments: Iterable[str]) -> str:
    # Python would take a comment in the first two lines that says "coding: …" as an order.
    lines = ["import pyomo.environ as pyo", "", *(f"# {comment}" for comment in comments)]
    lines.append("model = pyo.ConcreteModel()")
    for v, (low, high) in model.bounds.items():
        kind = "domain=pyo.Binary" if v in model.binaries else f"bounds={float(low), float(high)}"
        lines.append(f"model.{model.names[v]} = pyo.Var({kind})")
    for name, sense, row in _named_rows(model):
        # A long chain of + would pass the depth that Python can compile.
        terms = ", ".join(f"{float(w)} * model.{model.names[v]}" for v, w in row.terms())
        relation = f"{'==' if sense == 'E' else '<='} {float(-row.constant)}"
        lines.append(f"model.{name} = pyo.Constraint(expr=sum([{terms}]) {relation})")
    return "\n".join([*lines, f"model.objective = pyo.Objective(expr=model.{OBJECTIVE})", ""])


WRITERS = {"lp": lp_text, "mps": mps_text, "pyomo": pyomo_text}


def _named_rows(model: MarginModel) -> list[tuple[str, str, Form]]:
    """Each row with its name and its sense in MPS."""
    rows = [(f"r{number}", "L", row) for number, row in enumerate(model.rows)]
    return rows + [(f"d{number}", "E", row) for number, row in enumerate(model.equations)]


def _unused(model: MarginModel) -> list[int]:
    used = {v for row in (*model.rows, *model.equations) for v in row.variables}
    return sorted(model.names.keys() - used)


def _wrapped(words: list[str]) -> list[str]:
    text = f" {' '.join(words)}"
    if len(text) <= _LINE:
        return [text]
    lines = [f" {words[0]}"]
    for word in words[1:]:
        if len(lines[-1]) + len(word) >= _LINE:
            lines.append("  ")
        lines[-1] += f" {word}"
    return lines


@lru_cache(maxsize=2**16)
def _signed(weight: mpq) -> str:
    return f"{'-' if weight < 0 else '+'} {_number(abs(weight))} "


@lru_cache(maxsize=2**16)
def _number(double: mpq) -> str:
    return str(Decimal(float(double)))
