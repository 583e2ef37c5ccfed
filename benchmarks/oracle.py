"""Whether a version 2 claim is true, by Z3 on the layers. It never looks at a proof's steps."""

import json
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import z3

TINY = Fraction(1, 10**40)


def exact(text: Any) -> Any:
    return float(text) if text in ("inf", "-inf") else Fraction(text)


def _is_term(values: Any) -> bool:
    return any(isinstance(value, z3.ExprRef) for value in values)


def largest(values: list[Any]) -> Any:
    best = values[0]
    for value in values[1:]:
        best = z3.If(value > best, value, best) if _is_term([value, best]) else max(value, best)
    return best


def outputs(layers: Any, x: list[Any]) -> list[Any]:
    """Of numbers, or of Z3's terms."""
    for depth, (rows, bias) in enumerate(layers, 1):
        x = [
            sum((Fraction(w) * v for w, v in zip(row, x, strict=True) if w != "0"), Fraction(b))
            for row, b in zip(rows, bias, strict=True)
        ]
        x = [largest([0, v]) for v in x] if depth < len(layers) else x
    return x


def norm(x: list[Any]) -> Any:
    return largest([*x, *(-v for v in x)])


def exists(*conditions: Any) -> bool:
    solver = z3.SolverFor("QF_LRA")
    solver.add(*conditions)
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.sat


class Samples:
    def __init__(self, run: Any, x: list[Any], y: list[Any]) -> None:
        self.run, self.header, self.x, self.y = run, run["header"], x, y
        self.points = [[*map(Fraction, sample)] for sample in run["samples"]]
        self.units = [*map(Fraction, self.header.get("units", ["1"] * len(x)))]

    def distance(self, i: int, point: Any) -> Fraction:
        triples = zip(map(Fraction, point), self.points[i], self.units, strict=True)
        return max((abs(p - s) / u for p, s, u in triples if u), default=Fraction(0))

    def ball(self, i: int, radius: Any, is_open: bool = False, x: Any = None) -> Any:
        parts = []
        low, high = map(exact, self.header.get("clip", ["-inf", "inf"]))
        for v, s, u in zip(x or self.x, self.points[i], self.units, strict=True):
            if not u:
                parts.append(v == s)
            elif radius < np.inf:
                parts.append(norm([v - s]) < radius * u if is_open else norm([v - s]) <= radius * u)
            parts += [v >= low] if low > -np.inf else []
            parts += [v <= high] if high < np.inf else []
        return z3.And(*parts, True)

    def margin(self, i: int, y: list[Any]) -> Any:
        k, rule = self.run["targets"][i], self.run["decision"]
        if rule == "nearest":
            return Fraction(1, 2) - norm([y[0] - (k + 1)])
        if rule == "argmax":
            return y[k] - largest(y[:k] + y[k + 1 :])
        return y[0] if k else -y[0]

    def fails(self, i: int, y: Any = None) -> Any:
        margin = self.margin(i, y or self.y)
        ties_win = self.run["decision"] == "positive" and not self.run["targets"][i]
        return margin < 0 if ties_win else margin <= 0

    def is_separation(self) -> bool:
        targets, pairs = self.run["targets"], combinations(range(len(self.points)), 2)
        apart = [self.distance(i, self.points[k]) for i, k in pairs if targets[i] != targets[k]]
        stated = self.header.get("separation")
        return stated is None or Fraction(stated) == min(apart, default=None)

    def in_float32(self, point: Any) -> list[Fraction]:
        x = [np.float32(Fraction(v)) for v in point]
        for depth, (rows, bias) in enumerate(self.run["layers"], 1):
            x = [
                sum(np.float32(Fraction(w)) * v for w, v in zip(row, x, strict=True))
                + np.float32(Fraction(b))
                for row, b in zip(rows, bias, strict=True)
            ]
            x = [np.maximum(v, 0) for v in x] if depth < len(self.run["layers"]) else x
        return [Fraction(float(v)) for v in x]

    def is_ball(self, i: int, entry: Any) -> bool:
        """A float32 proof covers the reals too, and only that part of it is judged."""
        shape = i, Fraction(self.header["radius"]), self.header.get("open", False)
        ball, margin = self.ball(*shape), self.margin(i, self.y)
        if "witness" in entry and self.header.get("float32"):
            inside = exists(self.ball(*shape, [*map(Fraction, entry["witness"])]))
            return inside and self.fails(i, self.in_float32(entry["witness"]))
        return (
            exists(ball, self.fails(i)) == ("witness" in entry)
            and ("margin" not in entry or not exists(ball, margin < Fraction(entry["margin"])))
            and ("worst" not in entry or exists(ball, margin == Fraction(entry["margin"])))
        )

    def is_radius(self, i: int, entry: Any) -> bool:
        reach = {"witness": 0, "nearest": TINY}
        uppers = [
            self.distance(i, entry[key]) + more for key, more in reach.items() if key in entry
        ]
        lower = self.ball(i, exact(entry.get("lower", "0")), not entry.get("closed"))
        return ("lower" not in entry or not exists(lower, self.fails(i))) and all(
            exists(self.ball(i, upper), self.fails(i)) for upper in uppers
        )


def _meets(query: Any, x: list[Any], y: list[Any]) -> bool:
    def holds(g: Any) -> Any:
        terms = [(y[v], w) for v, w in g["outputs"]] + [(x[v], w) for v, w in g["inputs"]]
        value = sum((Fraction(w) * v for v, w in terms), Fraction(g["constant"]))
        return value < 0 if g["strict"] else value <= 0

    box = [v >= Fraction(t) for v, t in zip(x, query["lower"], strict=True) if t is not None]
    box += [v <= Fraction(t) for v, t in zip(x, query["upper"], strict=True) if t is not None]
    return any(exists(*box, *map(holds, case)) for case in query["cases"])


def _is_lipschitz(run: Any, x: list[Any], y: list[Any]) -> bool:
    other = z3.RealVector("other", len(x))
    across, up = (
        norm([p - q for p, q in zip(*two, strict=True)])
        for two in ((x, other), (y, outputs(run["layers"], other)))
    )
    lower, upper = (exact(run["header"][key]) for key in ("lower", "upper"))
    reached = exists(across > 0, up >= lower * across)
    return reached and (upper == np.inf or not exists(up > upper * across))


def is_true(run: Any) -> bool:
    """Runs that differ only in their steps share one answer."""
    entries = [{k: v for k, v in entry.items() if k != "steps"} for entry in run["entries"]]
    header = {k: v for k, v in run["header"].items() if k not in ("hull", "caps", "pivots")}
    return _is_true(json.dumps(run | {"entries": entries, "header": header, "rewrites": []}))


@lru_cache(maxsize=1024)
def _is_true(text: str) -> bool:
    run = json.loads(text)
    claim, entries = run["header"]["claim"], run["entries"]
    x = z3.RealVector("x", len(run["layers"][0][0][0]))
    y = outputs(run["layers"], x)
    refuted = any("witness" in entry for entry in entries)
    if claim == "lipschitz":
        return _is_lipschitz(run, x, y)
    if claim == "norm":
        return exists(y[0] != norm(x)) == refuted
    if claim == "property":
        return any(_meets(query, x, y) for query in run["queries"]) == refuted
    samples = Samples(run, x, y)
    judge = samples.is_ball if claim == "balls" else samples.is_radius
    by_index = {entry["index"]: entry for entry in entries}
    complete = sorted(by_index) == list(range(len(samples.points)))
    return complete and samples.is_separation() and all(map(judge, by_index, by_index.values()))
