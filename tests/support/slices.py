"""Small slices, and a reader of case subtrees that knows only docs/certificate.md."""

import math
from random import Random

from gmpy2 import mpq

from relucert import Form, Slice
from relucert.model.form import Inequality
from relucert.presolve.slice import Unit


class Slices:
    def __init__(self, ranges):
        self.lower = {v: low for v, (low, _) in enumerate(ranges)}
        self.upper = {v: high for v, (_, high) in enumerate(ranges)}
        self.free, self.units = tuple(self.lower), []

    def maximum(self, first, second):
        z, ends = len(self.lower), [f.interval(self.lower, self.upper) for f in (first, second)]
        gap = (second - first).interval(self.lower, self.upper)
        # A certificate knows a unit with a winner only as a sum.
        if gap[1] <= 0 or gap[0] >= 0:
            first = second = first if gap[1] <= 0 else second
            gap = mpq(0), mpq(0)
        self.units.append(Unit(z, first, second, *gap))
        self.lower[z], self.upper[z] = map(max, *ends)
        return Form.of(z)

    def faces(self):
        """The strict rows that make the box open."""
        ends = [(v, s, b[v]) for v in self.free for s, b in ((-1, self.lower), (1, self.upper))]
        return [
            Inequality(Form(-sign * end, (v,), (mpq(sign),)), True)
            for v, sign, end in ends
            if abs(end) != math.inf
        ]

    def asking(self, *case):
        return Slice(self.free, tuple(self.units), self.lower, self.upper, (case,)), case


def random_question(seed, bounded=True):
    """Small integers, so that many cases are tight."""
    random = Random(seed)
    lows, highs = ([mpq(s), mpq(2 * s), *[s * math.inf] * 2 * (not bounded)] for s in (-1, 1))
    slices = Slices([(random.choice(lows), random.choice(highs)) for _ in range(1 + seed % 3)])

    def form():
        variables = {len(slices.lower) - 1, *random.choices(list(slices.lower), k=2)}
        terms = {v: mpq(random.randint(-3, 3), random.choice([1, 1, 3])) for v in variables}
        return Form.from_terms(mpq(random.randint(-1, 1)), terms)

    for _ in range(random.randint(1, 6)):
        slices.maximum(form(), form())
    part, _ = slices.asking()
    corners = [{v: mpq(random.randint(-2, 2)) for v in part.free} for _ in range(12)]
    case = []
    for goal in (form() for _ in range(random.choice([1, 1, 2]))):
        least = min(goal.value(part.evaluate(corner)) for corner in corners)
        case.append(Inequality(goal - Form(least), random.random() < 0.6))
    return slices.asking(*case, *slices.faces() * (random.random() < 0.4))


def confirm(part, case, steps):
    units, rest = {unit.variable: unit for unit in part.units}, iter(steps)
    lower, upper = dict(part.lower), dict(part.upper)

    def row(kind, i, sides):
        if kind == "case":
            return case[i].form
        _, first, second, low, high = units[i]
        below = (first if kind in "aA" else second) - Form.of(i)
        if kind in "ab":
            return below
        if sides.get(i) == "AB".index(kind):
            return -below
        assert abs(high if kind == "A" else low) != math.inf
        delta = Form(mpq(sides[i])) if i in sides else Form.of(1000 + i)
        lower[1000 + i], upper[1000 + i] = 0, 1
        return -below + (-high * delta if kind == "A" else low * (Form(mpq(1)) - delta))

    def subtree(sides):
        kind, told = next(rest)
        if kind == "branch":
            assert told in units.keys() - sides.keys()
            return [subtree({**sides, told: side}) for side in (0, 1)]
        assert kind == "leaf"
        assert all(mpq(y) > 0 for *_, y in told)
        total = Form.combine([(mpq(y), row(name, i, sides)) for name, i, y in told])
        floor = total.interval(lower, upper)[0]
        is_strict = any(name == "case" and case[i].strict for name, i, _ in told)
        assert floor > 0 or (floor == 0 and is_strict)
        return None

    subtree({})
    assert next(rest, None) is None
