"""The steps of an entry. Each rule takes a task and returns the tasks that it leaves, in order."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from relucert_check.errors import CheckError, require, show
from relucert_check.exact import ONE, ZERO, is_finite
from relucert_check.forms import NOTHING, Case, Constraint, Form, combine, variable
from relucert_check.leader import confirm_leaders
from relucert_check.parsing import end, index, items, number, point, rule_of
from relucert_check.region import Region, Unit, delta
from relucert_check.relax import Closing
from relucert_check.tables import UNLISTED

MAX_DEPTH = 5_000


class Cases(NamedTuple):
    """A box subtree: no point of the region meets any of the open cases."""

    region: Region
    open: frozenset[int]

    def without(self, k: Any) -> "Cases":
        if type(k) is not int or k not in self.open:
            raise CheckError(f"the case {show(k)} is not open")
        return Cases(self.region, self.open - {k})


class Goal(NamedTuple):
    """A case subtree: no point of the region meets the case. One that did would meet the goal."""

    region: Region
    case: Case
    goal: Constraint

    def to(self, form: Form) -> "Goal":
        return self._replace(goal=Constraint(form, self.goal.strict))

    def replaced(self, z: int, by: Form) -> "Goal":
        return self.to(self.goal.form.replaced(z, by))


Task = Cases | Goal
Tasks = list[Task]


def walk(roots: list[Any], steps: Any, apply: Callable[[Any, Any], list[Any]]) -> None:
    """Gives each step of a tree its task. Returns only if no task and no step is left."""
    waiting = [(task, 0) for task in roots]
    for n, step in enumerate(items(steps, "steps")):
        try:
            require(waiting, "is left over")
            task, depth = waiting.pop()
            left = apply(task, step)
            depth += step[0] in ("split", "each", "branch", "cut")
            require(depth <= MAX_DEPTH, "the tree is over 5,000 deep")
        except CheckError as error:
            raise CheckError(f"step {n} {show(step)}: {error}") from None
        waiting += [(task, depth) for task in reversed(left)]
    require(not waiting, "the steps end before every case is closed")


def follow(region: Region, steps: Any) -> None:
    """Returns only if no point of the region meets any of its cases."""
    root = Cases(region, frozenset(range(len(region.cases))))
    walk([root] if root.open else [], steps, _apply)


def _apply(task: Task, step: Any) -> Tasks:
    if isinstance(step, list) and (step[:1], len(step)) in ((["each"], 3), (["settle"], 1)):
        step = [*step, []]  # The last list may be left out.
    elif step == ["tables"]:
        step = [*step, UNLISTED]
    left = rule_of(step, BOX_RULES if isinstance(task, Cases) else CASE_RULES)(task, *step[1:])
    return [task for task in left if isinstance(task, Goal) or task.open]


def _interval(task: Cases) -> Tasks:
    for k in sorted(task.open):
        closed = any(map(task.region.is_impossible, task.region.cases[k]))
        require(closed, f"no constraint of case {k} is impossible")
    return []


def _case(task: Cases, k: Any) -> Tasks:
    rest = task.without(k)
    case = task.region.cases[k]
    return [Goal(task.region, case, case[0] if case else Constraint(NOTHING, False)), rest]


def _split(task: Cases, j: Any, t: Any) -> Tasks:
    box = task.region.box
    j, t = index(j, len(box.lower), "the input"), number(t)
    require(box.lower[j] <= t <= box.upper[j], "the cut lies outside the input's range")
    return [Cases(task.region.on(half), task.open) for half in box.halves(j, t)]


def _leader(task: Cases, k: Any) -> Tasks:
    region, loop = task.region, task.region.graph.loop
    if loop is None:
        raise CheckError("the header has no scores")
    k = index(k, len(loop.scores), "the score")
    cases = {i: region.cases[i] for i in sorted(task.open)}
    if scores := region.undecided_leaders(loop, k, cases):
        confirm_leaders(region.ranges, loop, k, scores, cases)
    return []


def _relax(task: Cases, theta: Any, listed: Any) -> Tasks:
    region, theta, closings = task.region, number(theta), []
    require(theta >= 0, "θ is negative")
    require(all(map(is_finite, [*region.box.lower, *region.box.upper])), "the box is not finite")
    for item in items(listed, "the cases"):
        k, weights, slopes = items(item, "a listed case", 3)
        task = task.without(k)
        weights = point(weights, "the weights", len(region.cases[k]))
        require(min(weights, default=0) >= 0, "a weight is negative")
        require(slopes is None or isinstance(slopes, str), "the slopes must be text or null")
        closings.append(Closing(k, weights, slopes))
    return [Cases(region.relaxed(theta, closings), task.open)]


def _require_no_fact(region: Region, z: Any) -> None:
    region.graph.node(z)
    require(z not in region.fixed and z not in region.units, f"the node {z} has a fact already")


def _fix(task: Task, z: Any, side: Any) -> Tasks:
    region = task.region
    _require_no_fact(region, z)
    low, high = region.known_gap(z)
    require(low >= 0 if index(side, 2, "the side") else high <= 0, "that side may lose")
    fixed = {**region.fixed, z: region.graph.node(z)[side]}
    return [task._replace(region=region.but(fixed=fixed))]


def _unit(task: Task, z: Any, *ends: Any) -> Tasks:
    region, (gap_low, gap_high, low, high) = task.region, map(end, ends)
    _require_no_fact(region, z)
    least, most = region.known_gap(z)
    require(gap_low <= least and most <= gap_high, "[l, u] does not hold the known gap")
    sides = [region.settled(side) for side in region.graph.node(z)[:2]]
    least = max(region.end(z, False), *map(region.floor, sides))
    a, b = map(region.ceiling, sides)
    most = min(region.end(z, True), max(a, b), a + max(gap_high, ZERO), b + max(-gap_low, ZERO))
    require(low <= least and most <= high, "[low, high] does not hold the node's range")
    units = {**region.units, z: Unit((gap_low, gap_high), (low, high))}
    return [task._replace(region=region.but(units=units))]


def _close(task: Goal) -> Tasks:
    require(task.region.is_impossible(task.goal), "the goal is not impossible")
    return []


def _settle(task: Goal, listed: Any) -> Tasks:
    left = sorted(index(z, len(task.region.graph.nodes), "a node") for z in items(listed, "nodes"))
    return [task.to(task.region.but(left=left).settled(task.goal.form))]


def _pick(task: Goal, z: Any, i: Any) -> list[Goal]:
    """z is at least each leaf, so with a weight ≥ 0 the goal can only fall."""
    leaves = task.region.graph.leaves(z)
    require(task.goal.form.weight(z) >= 0, "the node's weight is negative")
    return [task.replaced(z, leaves[index(i, len(leaves), "the leaf")])]


def _each(task: Goal, z: Any, listed: Any, picks: Any) -> Tasks:
    """z equals one of its leaves."""
    region, leaves = task.region, task.region.graph.leaves(z)
    listed = [index(i, len(leaves), "the leaf") for i in items(listed, "the leaves")]
    require(all(i < j for i, j in pairwise(listed)), "the leaves must rise")
    lowered = task
    for pick in items(picks, "the picks"):
        require(items(pick, "a pick", 2)[0] != z, "a pick is of the node itself")
        (lowered,) = _pick(lowered, *pick)
    for i in sorted(set(region.undecided(lowered.goal, z, leaves)).difference(listed)):
        g = lowered.replaced(z, leaves[i])
        closed = region.is_impossible(g.goal) or region.is_impossible(
            g.to(region.graph.opened(g.goal.form)).goal
        )
        require(closed, f"leaf {i} is not listed, and its goal is not impossible")
    return [task.replaced(z, leaves[i]) for i in listed]


def _trade(task: Goal, z: Any, y: Any, k: Any) -> Tasks:
    """z = A + max(0, B − A), and y likewise."""
    region, k = task.region, number(k)
    new, old = region.graph.node(z), region.graph.node(y)
    require(y < z and k != 0, "the second node must be the older one, and the factor not 0")
    excess = region.settled(combine(ZERO, [(ONE, new.b), (-ONE, new.a), (-k, old.b), (k, old.a)]))
    require(region.floor(excess) == 0 == region.ceiling(excess), "the gaps may have another ratio")
    by = new.a.plus(variable(y).plus(old.a if k > 0 else old.b, -ONE), abs(k))
    units = {v: unit for v, unit in region.units.items() if v != z}
    known = region.but(fixed={**region.fixed, z: by}, units=units)
    return [task.replaced(z, by)._replace(region=known)]


def _curves(task: Goal, listed: Any) -> Tasks:
    closed = task.region.curves.of(task.region.graph).closes(task.region, task.goal, listed)
    require(closed, "the goal is not impossible along the curves")
    return []


def _relative(task: Goal, z: Any, side: Any) -> Tasks:
    region = task.region
    score, t = region.graph.node(z)[index(side, 2, "the side")], region.graph.tilts.weight(z)
    require(t != 0, f"the node {z} has no tilt")
    require(min(task.goal.form.variables, default=0) >= 0, "the goal has a δ")
    closed = region.is_relatively_impossible(task.goal, score.times(1 / t))
    require(closed, "the goal is not impossible by the relative ranges")
    return []


def _expand(task: Goal) -> Tasks:
    require(min(task.goal.form.variables, default=0) >= 0, "the goal has a δ")
    closed = task.region.is_impossible_expanded(task.goal)
    require(closed, "the goal is not impossible by the expanded ranges")
    return []


def _tables(task: Goal, tables: Any) -> Tasks:
    require(min(task.goal.form.variables, default=0) >= 0, "the goal has a δ")
    closed = task.region.is_impossible_by_tables(task.goal, tables)
    require(closed, "the goal is not impossible by the tables")
    return []


def _branch(task: Goal, z: Any) -> Tasks:
    region, node = task.region, task.region.graph.node(z)
    require(z not in region.taken, f"δ of the node {z} has a value already")
    return [
        task.replaced(z, node[side])._replace(region=region.but(taken={**region.taken, z: side}))
        for side in (0, 1)
    ]


def _row(task: Goal, name: Any, i: Any) -> Constraint:
    if name == "case":
        return task.case[index(i, len(task.case), "the constraint")]
    require(name in ("a", "b", "A", "B"), f"the row {show(name)} is unknown")
    side = int(name in "bB")
    excess = task.region.graph.node(i)[side].times(-ONE).plus(variable(i))
    if name in "ab":
        return Constraint(excess.times(-ONE), False)
    if task.region.taken.get(i) == side:
        return Constraint(excess, False)
    # Where the other side is taken, z − A is B − A ≤ u, and z − B is A − B ≤ −l.
    require(i in task.region.units, f"the row {name} needs a unit or a branch at {i}")
    bound = task.region.units[i].gap[1 - side]
    require(is_finite(bound), f"the row {name} needs a finite gap at {i}")
    return Constraint(excess.plus(variable(delta(i), -ONE, ONE * side), bound), False)


def _sum(task: Goal, rows: Any) -> list[Goal]:
    triples = (items(row, "a row", 3) for row in items(rows, "the rows"))
    parts = [(number(y), _row(task, name, i)) for name, i, y in triples]
    require(all(y >= 0 for y, _ in parts), "a multiplier is negative")
    total = combine(ZERO, [(y, row.form) for y, row in parts])
    return [task._replace(goal=Constraint(total, any(y > 0 and row.strict for y, row in parts)))]


def _leaf(task: Goal, rows: Any) -> Tasks:
    (task,) = _sum(task, rows)
    return _close(task.to(task.region.settled(task.goal.form)))


# Each rule, with its number of arguments.
Rules = dict[str, tuple[Callable[..., Any], int]]
_FACTS: Rules = {"fix": (_fix, 2), "unit": (_unit, 5)}
BOX_RULES: Rules = {
    "interval": (_interval, 0),
    "case": (_case, 1),
    "split": (_split, 2),
    "relax": (_relax, 2),
    "leader": (_leader, 1),
    **_FACTS,
}
CASE_RULES: Rules = {
    "close": (_close, 0),
    "settle": (_settle, 1),
    "pick": (_pick, 2),
    "each": (_each, 3),
    "trade": (_trade, 3),
    "curves": (_curves, 1),
    "relative": (_relative, 2),
    "expand": (_expand, 0),
    "tables": (_tables, 1),
    "branch": (_branch, 1),
    "sum": (_sum, 1),
    "leaf": (_leaf, 1),
    **_FACTS,
}
