"""Formulas multiplied out into a disjunction of conjunctions of linear constraints."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, pairwise, product

from relucert.formats.vnnlib.declarations import Variables
from relucert.formats.vnnlib.syntax import Group, shown
from relucert.formats.vnnlib.terms import Linear, linear, weighted
from relucert.model.deadline import check_time, watched
from relucert.model.query import Case, Constraint
from relucert.model.rationals import ONE, ZERO

MAX_DISJUNCTS = 100_000
MAX_CONSTRAINTS = 5_000_000

_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "distinct", "distinct": "="}
_SPELLINGS = {"==": "=", "!=": "distinct"}


@dataclass(frozen=True, slots=True)
class Disjunction:
    """`common` and one of `options`. Thousands of input bounds are not copied into each option."""

    common: Case
    options: list[Case]


_TRUE = Disjunction((), [()])
_FALSE = Disjunction((), [])


def _check_size(disjuncts: int, constraints: int, where: Group) -> None:
    check_time()
    if disjuncts > MAX_DISJUNCTS or constraints > MAX_CONSTRAINTS:
        raise where.error(
            f"multiplied out, the property passes the limit of {MAX_DISJUNCTS:,} disjuncts or "
            f"{MAX_CONSTRAINTS:,} constraints; split it into several files"
        )


def all_of(parts: Iterable[tuple[Disjunction, Group]]) -> Disjunction:
    """Each part comes with the place to name if it makes the product too large."""
    common: list[Constraint] = []
    choices = []
    count, total = 1, 0
    for part, where in parts:
        common += part.common
        if part.options != [()]:
            choices.append(part.options)
            total = total * len(part.options) + count * sum(map(len, part.options))
            count *= len(part.options)
        _check_size(count, total + len(common), where)
    return Disjunction(
        tuple(common), [tuple(chain(*chosen)) for chosen in watched(product(*choices))]
    )


def any_of(parts: Iterable[Disjunction], where: Group) -> Disjunction:
    options: list[Case] = []
    total = 0
    for part in parts:
        total += len(part.common) * len(part.options) + sum(map(len, part.options))
        _check_size(len(options) + len(part.options), total, where)
        options += (part.common + option for option in part.options)
    return Disjunction(options[0], [()]) if len(options) == 1 else Disjunction((), options)


def _joined(parts: Iterable[Disjunction], is_and: bool, where: Group) -> Disjunction:
    return all_of((part, where) for part in parts) if is_and else any_of(parts, where)


def expand(formula: Group | str, holds: bool, parent: Group, variables: Variables) -> Disjunction:
    """The points where the formula is true, or where it is false if not `holds`."""
    if isinstance(formula, str):
        if formula.lower() not in ("true", "false"):
            raise parent.error(f"expected a comparison in parentheses, not {shown(formula)}")
        return _TRUE if (formula.lower() == "true") == holds else _FALSE
    head, items = _SPELLINGS.get(formula.head, formula.head), formula.arguments
    if head in _OPPOSITES:
        return _joined(_comparisons(head, holds, formula, variables), holds, formula)
    if head not in ("and", "or", "not", "=>"):
        raise formula.error(
            f"{shown(head)} is not supported in a formula; use and, or, not, => and comparisons"
        )
    if len(items) < (2 if head == "=>" else 1) or (head == "not" and len(items) > 1):
        raise formula.error(f"'{head}' cannot take {len(items)} operands")
    # (=> a b c) is (or (not a) (not b) c).
    negated = {"not": 1, "=>": len(items) - 1}.get(head, 0)
    parts = (
        expand(item, holds != (position < negated), formula, variables)
        for position, item in enumerate(items)
    )
    return _joined(parts, head == "not" or (head == "and") == holds, formula)


def _comparisons(
    relation: str, holds: bool, formula: Group, variables: Variables
) -> Iterator[Disjunction]:
    sides = [linear(item, formula, variables) for item in formula.arguments]
    if len(sides) < 2:
        raise formula.error(f"'{formula.head}' needs two or more operands")
    if relation == "distinct":
        _check_size(math.comb(len(sides), 2), 0, formula)
    for a, b in combinations(sides, 2) if relation == "distinct" else pairwise(sides):
        yield _compared(relation if holds else _OPPOSITES[relation], a, b, formula)


def _compared(relation: str, a: Linear, b: Linear, where: Group) -> Disjunction:
    if relation in ("=", "distinct"):
        halves = ("<=", ">=") if relation == "=" else ("<", ">")
        return _joined((_compared(half, a, b, where) for half in halves), relation == "=", where)
    sign = ONE if relation[0] == "<" else -ONE
    form = weighted([(sign, a), (-sign, b)], where)
    constraint = Constraint(
        outputs={v.position: w for v, w in form.items() if v is not None and v.is_output},
        inputs={v.position: w for v, w in form.items() if v is not None and not v.is_output},
        constant=form.get(None, ZERO),
        strict=relation in ("<", ">"),
    )
    if constraint.outputs or constraint.inputs:
        return Disjunction((constraint,), [()])
    return _TRUE if constraint.holds((), ()) else _FALSE
