"""Properties as VNN-LIB 1.0, in the layout that the competition's tools expect."""

import math
from collections.abc import Sequence

from gmpy2 import mpq

from relucert.formats.vnnlib.decimals import exact_decimal
from relucert.model.errors import InputError
from relucert.model.query import Box, Case, Constraint, Property


def vnnlib_text(property: Property) -> str:
    """Text whose assertions are met just by the points that violate the property."""
    sections = [
        [f"(declare-const X_{j} Real)" for j in range(property.inputs)],
        [f"(declare-const Y_{k} Real)" for k in range(property.outputs)],
    ]
    queries = [query for query in property.queries if query.cases]
    if queries and all(query.cases == queries[0].cases for query in queries):
        sections.append(_assert_any([_bounds(query.box) for query in queries]))
        sections.append(_assert_any([_comparisons(case) for case in queries[0].cases]))
    else:
        disjuncts = [_bounds(q.box) + _comparisons(case) for q in queries for case in q.cases]
        sections.append(_assert_any(disjuncts))
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _assert_any(disjuncts: Sequence[list[str]]) -> list[str]:
    if not disjuncts:
        return ["(assert false)"]
    if not all(disjuncts):  # An empty conjunction is true.
        return []
    if len(disjuncts) == 1:
        return [f"(assert {comparison})" for comparison in disjuncts[0]]
    return ["(assert (or", *(f"    (and {' '.join(parts)})" for parts in disjuncts), "))"]


def _bounds(box: Box) -> list[str]:
    return [
        f"({relation} X_{j} {_number(edge)})"
        for j, (low, high) in enumerate(zip(box.lower, box.upper, strict=True))
        for relation, edge in (("<=", high), (">=", low))
        if abs(edge) != math.inf
    ]


def _comparisons(case: Case) -> list[str]:
    return [_comparison(constraint) for constraint in case]


def _comparison(constraint: Constraint) -> str:
    """Many tools read only a variable against a number or a variable, so those come first."""
    less, greater = ("<", ">") if constraint.strict else ("<=", ">=")
    named = (("Y", constraint.outputs), ("X", constraint.inputs))
    terms = [(w, f"{letter}_{k}") for letter, side in named for k, w in side.items() if w]
    match sorted(terms):
        case [(1, name)]:
            return f"({less} {name} {_number(-constraint.constant)})"
        case [(-1, name)]:
            return f"({greater} {name} {_number(constraint.constant)})"
        case [(-1, larger), (1, smaller)] if constraint.constant == 0:
            return f"({less} {smaller} {larger})"
    products = [name if w == 1 else f"(* {_number(w)} {name})" for w, name in terms] or ["0.0"]
    total = products[0] if len(products) == 1 else f"(+ {' '.join(products)})"
    return f"({less} {total} {_number(-constraint.constant)})"


def _number(value: mpq) -> str:
    text = exact_decimal(mpq(value))
    if text is None:
        raise InputError(
            f"{str(value)[:60]} has no finite decimal, so VNN-LIB cannot state it exactly; "
            "choose a radius and data that are decimals"
        )
    return text
