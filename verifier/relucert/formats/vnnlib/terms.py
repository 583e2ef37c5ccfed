"""Arithmetic expressions as exact linear forms."""

from collections.abc import Iterable

from gmpy2 import mpq

from relucert.formats.vnnlib.declarations import Variable, Variables
from relucert.formats.vnnlib.syntax import Group, shown
from relucert.model.deadline import check_time
from relucert.model.errors import InputError
from relucert.model.rationals import ONE, ZERO, parse_rational

MAX_BITS = 100_000

# The key None holds the constant. No coefficient is zero.
Linear = dict[Variable | None, mpq]


def weighted(parts: Iterable[tuple[mpq, Linear]], where: Group) -> Linear:
    total: Linear = {}
    for factor, form in parts:
        check_time()
        for key, weight in form.items():
            value = total[key] = total.get(key, ZERO) + factor * weight
            if value.numerator.bit_length() + value.denominator.bit_length() > MAX_BITS:
                raise where.error(f"a number grows past the limit of {MAX_BITS:,} bits")
    return {key: weight for key, weight in total.items() if weight}


def linear(term: Group | str, parent: Group, variables: Variables) -> Linear:
    if isinstance(term, str):
        try:
            return _word(term, variables)
        except InputError as error:
            raise parent.error(error) from None
    if term.head not in ("+", "-", "*", "/"):
        # Some files put a lone number or variable in parentheses.
        if len(term.items) == 1:
            return linear(term.items[0], term, variables)
        raise term.error(f"{shown(term.head)} is not supported in a term; use +, -, * and /")
    if len(term.arguments) < (2 if term.head == "/" else 1):
        raise term.error(f"'{term.head}' has too few operands")
    first, *rest = (linear(item, term, variables) for item in term.arguments)
    if term.head == "-" and not rest:
        return weighted([(-ONE, first)], term)
    if term.head in "+-":
        sign = ONE if term.head == "+" else -ONE
        return weighted([(ONE, first), *((sign, form) for form in rest)], term)
    for form in rest:
        first = _product(first, form if term.head == "*" else _reciprocal(form, term), term)
    return first


def _word(word: str, variables: Variables) -> Linear:
    if word[0] in "+-.0123456789":
        value = parse_rational(word)
        return {None: value} if value else {}
    return {variables.find(word): ONE}


def _is_constant(form: Linear) -> bool:
    return form.keys() <= {None}


def _product(a: Linear, b: Linear, where: Group) -> Linear:
    if not _is_constant(a):
        a, b = b, a
    if not _is_constant(a):
        raise where.error("a product of two variables is not linear")
    return weighted([(a.get(None, ZERO), b)], where)


def _reciprocal(form: Linear, where: Group) -> Linear:
    if not form or not _is_constant(form):
        raise where.error("a divisor must be a constant other than zero")
    return {None: 1 / form[None]}
