"""A slice as a formula of linear real arithmetic, in SMT-LIB text. It is exact."""

from collections.abc import Sequence

from gmpy2 import mpq

from relucert import Conjunction, Form, Slice


def variable_name(variable: int) -> str:
    return f"v{variable}"


def smt_formula(part: Slice, cases: Sequence[Conjunction]) -> str:
    """Satisfiable if and only if a point of the slice meets one of the cases.

    The bounds on the units follow from the rest. Stating them saves the solver most of its work.
    """
    lines = []
    for variable in (*part.free, *(unit.variable for unit in part.units)):
        name = variable_name(variable)
        low, high = _number(part.lower[variable]), _number(part.upper[variable])
        lines.append(f"(declare-const {name} Real)\n(assert (<= {low} {name} {high}))")
    for unit in part.units:
        name, first = variable_name(unit.variable), _term(unit.first)
        if unit.is_sum:
            lines.append(f"(assert (= {name} {first}))")
        else:
            second = _term(unit.second)
            lines.append(
                f"(assert (let ((a {first}) (b {second})) "
                f"(and (>= {name} a) (>= {name} b) (or (<= {name} a) (<= {name} b)))))"
            )
    lines.append(f"(assert {_joined('or', list(map(_conjunction, cases)), 'false')})")
    return "\n".join(lines) + "\n"


def _conjunction(case: Conjunction) -> str:
    parts = [f"({'<' if strict else '<='} {_term(form)} 0.0)" for form, strict in case]
    return _joined("and", parts, "true")


def _term(form: Form) -> str:
    parts = [
        variable_name(v) if weight == 1 else f"(* {_number(weight)} {variable_name(v)})"
        for v, weight in form.terms()
    ]
    return _joined("+", [*parts, _number(form.constant)] if form.constant else parts, "0.0")


def _joined(operator: str, parts: Sequence[str], empty: str) -> str:
    return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


def _number(value: mpq) -> str:
    text = f"{abs(value.numerator)}.0"
    if value.denominator != 1:
        text = f"(/ {text} {value.denominator}.0)"
    return f"(- {text})" if value < 0 else text
