"""A formula as SMT-LIB text. It is exact."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from gmpy2 import mpq

from relucert.model.form import Conjunction, Form
from relucert.prover.formula import LinearFormula, Sides


def smt_text(formula: LinearFormula, cases: Iterable[Conjunction]) -> str:
    """QF_LRA, satisfiable just when the formula and one of the cases are. Variable j is `vj`."""
    term = cache(_term)

    def atom(sides: Sides, relation: str = "<=") -> str:
        return f"({relation} {term(sides[0])} {term(sides[1])})"

    facts = []
    for v, (low, high) in formula.bounds.items():
        chain = [_number(low), f"v{v}"] if low != -math.inf else [f"v{v}"]
        chain += [_number(high)] if high != math.inf else []
        facts += [f"(<= {' '.join(chain)})"] * (len(chain) > 1)
    facts += [f"(or (<= v{v} 0.0) (>= v{v} 1.0))" for v in formula.switches]
    facts += map(atom, formula.rows)
    facts += [atom(sides, "=") for sides in formula.equations]
    facts += [_joined("or", list(map(atom, clause)), "false") for clause in formula.clauses]
    facts.append(_joined("or", list(map(_conjunction, cases)), "false"))
    declarations = [f"(declare-const v{v} Real)\n" for v in formula.bounds]
    # Z3 simplifies one conjunction faster than many assertions.
    return "".join([*declarations, "(assert (and true", *(f"\n  {fact}" for fact in facts), "))\n"])


def _conjunction(case: Conjunction) -> str:
    parts = [f"({'<' if strict else '<='} {_term(form)} 0.0)" for form, strict in case]
    return _joined("and", parts, "true")


def _term(form: Form) -> str:
    parts = [_number(form.constant)] if form.constant else []
    for weight, variables in form.runs():
        total = _joined("+", [f"v{v}" for v in variables], "")
        parts.append(total if weight == 1 else f"(* {_number(weight)} {total})")
    return _joined("+", parts, "0.0")


def _joined(operator: str, parts: Sequence[str], empty: str) -> str:
    return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


@lru_cache(maxsize=2**12)
def _number(value: mpq) -> str:
    text = f"{abs(value.numerator)}.0"
    if value.denominator != 1:
        text = f"(/ {text} {value.denominator}.0)"
    return f"(- {text})" if value < 0 else text
