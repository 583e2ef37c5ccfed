"""Seeded random formulas against a direct evaluator, and random damage."""

import math
import operator
import random
import re
from fractions import Fraction
from itertools import pairwise

from gmpy2 import mpq

from relucert.formats.vnnlib import read_vnnlib
from relucert.formats.vnnlib.writing import vnnlib_text
from relucert.model.errors import InputError

NAMES = ["X_0", "X_1", "Y_0", "Y_1"]
NUMBERS = ["0", "1", "-1", "0.5", "-5e-1", "2.0"]
HEADER = "".join(f"(declare-const {name} Real)\n" for name in NAMES)
HEADER += "(assert (<= -1 X_0 1))\n(assert (<= -1 X_1 1))\n"


def chained(relation):
    return lambda *values: all(relation(a, b) for a, b in pairwise(values))


RELATIONS = {
    "<=": chained(operator.le),
    "<": chained(operator.lt),
    ">=": chained(operator.ge),
    ">": chained(operator.gt),
    "=": chained(operator.eq),
    "distinct": lambda *values: len(set(values)) == len(values),
    "!=": lambda *values: len(set(values)) == len(values),
}
MEANINGS = {
    **RELATIONS,
    "+": lambda *values: sum(values),
    "-": lambda first, *rest: first - sum(rest) if rest else -first,
    "*": lambda *values: math.prod(values),
    "/": operator.truediv,
    "and": lambda *values: all(values),
    "or": lambda *values: any(values),
    "not": operator.not_,
    "=>": lambda *values: not all(values[:-1]) or values[-1],
}


def term(generator, depth):
    if depth == 0 or generator.random() < 0.6:
        return generator.choice(NAMES + NUMBERS)
    head = generator.choice("+-*/")
    if head in "+-":
        return [head, *(term(generator, depth - 1) for _ in range(generator.randint(1, 3)))]
    operands = [term(generator, depth - 1), generator.choice(NUMBERS[1:])]
    return [head, *(generator.sample(operands, 2) if head == "*" else operands)]


def formula(generator, depth):
    if depth == 0 or generator.random() < 0.2:
        count = generator.choice([2, 2, 2, 2, 3])
        return [generator.choice(list(RELATIONS)), *(term(generator, 2) for _ in range(count))]
    head = generator.choice(["and", "or", "not", "=>"])
    count = 1 if head == "not" else generator.choice([2, 2, 3])
    return [head, *(formula(generator, depth - 1) for _ in range(count))]


def text(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(text, tree))})"


def evaluate(tree, values):
    if isinstance(tree, str):
        return values[tree] if tree in values else Fraction(tree)
    return MEANINGS[tree[0]](*(evaluate(item, values) for item in tree[1:]))


def test_random_formulas_mean_what_they_say_and_survive_export(tmp_path):
    generator, path = random.Random(0), tmp_path / "p.vnnlib"
    outcomes, exported = [], 0
    for _ in range(300):
        tree = formula(generator, generator.choice([1, 2, 2, 3]))
        path.write_text(f"{HEADER}(assert {text(tree)})")
        readings = [read_vnnlib(path).property]
        try:
            path.write_text(vnnlib_text(readings[0]))
            readings.append(read_vnnlib(path).property)
            exported += 1
        except InputError as error:
            assert "no finite decimal" in str(error)
        for _ in range(25):
            # A coarse grid, so that ties and the edges of boxes come up often.
            point = [Fraction(generator.randint(-3, 3), 2) for _ in NAMES]
            inside = all(abs(x) <= 1 for x in point[:2])
            outcomes.append(inside and evaluate(tree, dict(zip(NAMES, point, strict=True))))
            x, y = list(map(mpq, point[:2])), list(map(mpq, point[2:]))
            for reading in readings:
                assert any(q.is_met(x, y) for q in reading.queries) == outcomes[-1], text(tree)
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.8
    assert exported > 250


def test_damaged_text_gives_a_property_or_an_input_error(tmp_path):
    generator, path, refused = random.Random(1), tmp_path / "p.vnnlib", 0
    second = "(declare-network f (declare-input X Real [1]) (declare-output Y float32 [1,2]))"
    second += "(assert (<= 0 X[0] 1)) (assert (!= Y[0,0] Y[0,1]))"
    junk = ["(", ")", "()", "[", "]", "[0]", '"', ";", "", "-", "1/0", "٣", "nan", "true", "\n"]
    for _ in range(2000):
        whole = generator.choice([second, f"{HEADER}(assert {text(formula(generator, 1))})"])
        tokens = re.findall(r"[()]|[^\s()]+", whole)
        for _ in range(generator.randint(1, 2)):
            tokens[generator.randrange(len(tokens))] = generator.choice(junk + tokens[-15:])
        path.write_text(" ".join(tokens), encoding="utf-8")
        try:
            read_vnnlib(path)
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert 1000 < refused < 2000
