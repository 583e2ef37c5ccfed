"""The steps of a proof. A rule takes a goal and returns the goals that are left of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gmpy2 import mpq

from relucert_check.errors import CheckError, require, show
from relucert_check.parsing import index, items, number
from relucert_check.version1.forms import ZERO, Box, Case, Constraint, combine
from relucert_check.version1.graph import Graph
from relucert_check.version1.guards import ClosedGuards
from relucert_check.version1.obligations import Obligations
from relucert_check.version1.slices import Slice, delta

MAX_DEPTH = 5_000


@dataclass(frozen=True)
class Context:
    graph: Graph
    obligations: Obligations
    guards: ClosedGuards | None


class Region(NamedTuple):
    """Goal: no point of the box meets one of these cases."""

    box: Box
    cases: dict[int, Case]


class Branch(NamedTuple):
    """Goal: no point of the slice meets the case while each δ in `fixed` has that value."""

    model: Slice
    units: set[int]
    case: Case
    fixed: dict[int, int]


Goals = Sequence[Region | Branch]


def split(context: Context, place: str, goal: Region, j: Any, at: Any) -> Goals:
    lower, upper = goal.box
    j, t = index(j, len(lower), "input"), number(at)
    require(lower[j] <= t <= upper[j], "the split lies outside the box")
    return [
        Region(Box(lower, (*upper[:j], t, *upper[j + 1 :])), goal.cases),
        Region(Box((*lower[:j], t, *lower[j + 1 :]), upper), goal.cases),
    ]


def interval(context: Context, place: str, goal: Region) -> Goals:
    context.obligations.expect_closed(place, goal.box, goal.cases)
    return []


def relax(context: Context, place: str, goal: Region, listed: Any) -> Goals:
    left, sums = dict(goal.cases), {}
    for item in items(listed, "the cases"):
        k, weights = items(item, "a case with its weights", 2)
        if type(k) is not int or k not in left:
            raise CheckError(f"case {show(k)} is not open")
        case = left.pop(k)
        weights = map(_multiplier, items(weights, "the weights", len(case)))
        sums[k] = [(w, g.form) for w, g in zip(weights, case, strict=True) if w]
    context.obligations.expect_positive(place, goal.box, sums)
    return [Region(goal.box, left)] if left else []


def slice_box(context: Context, place: str, goal: Region, listed: Any) -> Goals:
    hints = {}
    for item in items(listed, "the hints"):
        z, low, high = items(item, "a hint", 3)
        if type(z) is not int or z not in context.graph.nodes or z in hints:
            raise CheckError(f"{show(z)} is no node, or has two hints")
        hints[z] = number(low), number(high)
    if hints:
        context.obligations.expect_gaps(place, goal.box, hints)
    model = Slice(context.graph, goal.box, context.guards, hints)
    cases = [
        [Constraint(model.substitute(g.form), g.strict) for g in case]
        for case in goal.cases.values()
    ]
    units = model.reached(g.form for case in cases for g in case)
    return [Branch(model, units, case, {}) for case in cases]


def branch(context: Context, place: str, goal: Branch, z: Any) -> Goals:
    unit = goal.model.units[_unit(goal, z)]
    require(unit.a != unit.b, f"unit {z} is a sum")
    require(delta(z) not in goal.fixed, f"unit {z} is fixed already")
    return [goal._replace(fixed={**goal.fixed, delta(z): value}) for value in (0, 1)]


def sum_rows(context: Context, place: str, goal: Branch, listed: Any) -> Goals:
    """Every row is at most 0 at a point that meets the case, so their sum cannot be positive."""
    parts, strict = [], False
    for item in items(listed, "the rows"):
        kind, i, multiplier = items(item, "a row", 3)
        y = _multiplier(multiplier)
        if kind == "case":
            constraint = goal.case[index(i, len(goal.case), "constraint")]
            strict = strict or (constraint.strict and y > 0)
            parts.append((y, constraint.form))
        elif kind in ("a", "b", "A", "B"):
            parts.append((y, goal.model.row(kind, _unit(goal, i))))
        else:
            raise CheckError(f"the row {show(kind)} is unknown")
    total = combine(ZERO, parts)
    least = total.constant
    for v, w in total.terms():
        least += w * goal.fixed.get(v, goal.model.lo[v] if w > 0 else goal.model.hi[v])
    require(least > 0 or (strict and least == 0), "the sum of the rows is not always positive")
    return []


def _multiplier(value: object) -> mpq:
    y = number(value)
    require(y >= 0, "a multiplier is negative")
    return y


def _unit(goal: Branch, z: object) -> int:
    if type(z) is not int or z not in goal.units:
        raise CheckError(f"{show(z)} is no unit that the open cases reach")
    return z


# A step's name: its rule, the goal that it works on, and its number of arguments.
RULES: dict[str, tuple[Callable[..., Goals], type, int]] = {
    "split": (split, Region, 2),
    "interval": (interval, Region, 0),
    "relax": (relax, Region, 1),
    "slice": (slice_box, Region, 1),
    "branch": (branch, Branch, 1),
    "sum": (sum_rows, Branch, 1),
}


def require_known(steps: object) -> None:
    """The steps' outer shape, which can be tested before any real work."""
    for n, step in enumerate(items(steps, "steps")):
        if not (isinstance(step, list) and step and isinstance(step[0], str) and step[0] in RULES):
            raise CheckError(f"step {n}: {show(step)} is no known step")
        if len(step) != 1 + RULES[step[0]][2]:
            raise CheckError(f"step {n}: {step[0]} takes {RULES[step[0]][2]} arguments")


def follow(context: Context, entry: str, box: Box, cases: list[Case], steps: list[Any]) -> None:
    """Confirms that no point of the box meets a case, once the obligations are discharged."""
    goals: list[tuple[Region | Branch, int]] = []
    if cases:
        goals.append((Region(box, dict(enumerate(cases))), 0))
    for n, (name, *arguments) in enumerate(steps):
        place, (rule, kind, _) = f"{entry}: step {n} ({name})", RULES[name]
        try:
            require(goals, "is left over, since no case is open")
            goal, depth = goals.pop()
            require(isinstance(goal, kind), "branch and sum, and no other steps, follow a slice")
            require(depth <= MAX_DEPTH, "the tree is more than 5,000 steps deep")
            left = rule(context, place, goal, *arguments)
        except CheckError as error:
            raise CheckError(f"{place}: {error}") from None
        goals += [(goal, depth + 1) for goal in reversed(left)]
        context.obligations.discharge_if_full()
    require(not goals, f"{entry}: the steps end while a case is still open")
