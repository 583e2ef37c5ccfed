"""No tampering with the release's certificates makes the checker accept a false claim."""

import copy
import json
import random
from fractions import Fraction
from itertools import combinations, product

import pytest

from relucert_check import CheckError, check
from support.check_folders import (
    evaluate,
    network,
    write_balls,
)
from support.surface import PINNED


def cut(polygon, line):
    """The parts of a convex polygon on each side of an affine function's zero line."""
    heights = [line(p) for p in polygon]
    if min(heights) >= 0 or max(heights) <= 0:
        return [polygon]
    crossings = {
        tuple((b * x - a * y) / (b - a) for x, y in zip(p, q, strict=True))
        for (p, a), (q, b) in combinations(zip(polygon, heights, strict=True), 2)
        if a * b < 0
    }
    rim = [min(crossings), max(crossings)]
    sides = ([p for p, h in zip(polygon, heights, strict=True) if s * h >= 0] for s in (1, -1))
    return [list({*side, *rim}) for side in sides]


def worst_margin(layers, centre, label, radius):
    """Brute force for `sign` in the plane: the least margin at a corner of a linear part."""
    cells = [list(product(*((x - radius, x + radius) for x in centre)))]
    for depth, (_, bias) in enumerate(layers[:-1], 1):
        for i in range(len(bias)):

            def neuron(point, depth=depth, i=i):
                return evaluate(layers[:depth], point)[i]

            cells = [part for cell in cells for part in cut(cell, neuron)]
    sign = 1 if label == "b" else -1
    return min(sign * evaluate(layers, point)[0] for point in set().union(*cells))


def certified(seed):
    run = json.loads((PINNED / "random-runs.json").read_bytes())[str(seed)]
    return run | {"radius": Fraction(run["radius"])}


def write(folder, run):
    net = network(run["layers"], "sign", ["a", "b"])
    parts = run["points"], run["labels"], run["radius"], run["entries"]
    return write_balls(folder, net, *parts, guards=run["guards"])


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from slots(value[key])


def tamper(run, rng):
    nudge = rng.choice((1, -1)) * rng.choice((1, Fraction(1, 4), Fraction(1, 10**20)))
    kind = rng.randrange(8)
    if kind == 0:
        rows, bias = rng.choice(run["layers"])
        row = rng.choice([*rows, bias])
        row[rng.randrange(len(row))] += nudge
    elif kind == 1:
        rng.choice(run["points"])[rng.randrange(2)] += nudge
    elif kind == 2:
        run["labels"][rng.randrange(3)] = rng.choice("ab")
    elif kind == 3:
        run["radius"] = abs(run["radius"] + nudge)
    elif kind == 4:
        run["guards"] = sorted({*run["guards"]} ^ {rng.randrange(2, 8)})
    elif places := list(slots(run["entries"])):
        holder, key = rng.choice(places)
        old = holder[key]
        if isinstance(old, str) and old[-1].isdigit():
            holder[key] = str(Fraction(old) + nudge)
        elif isinstance(old, int):
            holder[key] += rng.choice((1, -1))
        elif rng.random() < 0.3 and holder is not run["entries"]:
            del holder[key]
        elif holder is not run["entries"]:
            other, other_key = rng.choice(places)
            holder[key] = copy.deepcopy(other[other_key])


def confirm(run, result):
    balls = zip(run["points"], run["labels"], run["entries"], strict=True)
    for centre, label, entry in balls:
        worst = worst_margin(run["layers"], centre, label, run["radius"])
        assert (worst <= 0) == ("witness" in entry)
        assert worst >= Fraction(entry.get("margin", worst))
        assert "worst" not in entry or worst == Fraction(entry["margin"])
    assert result.refuted == sum("witness" in entry for entry in run["entries"])


@pytest.mark.parametrize("seed", range(10))
def test_tampering(tmp_path, seed):
    rng = random.Random(seed)
    original, accepted = certified(seed), 0
    confirm(original, check(write(tmp_path, original)))
    for _ in range(80):
        run = copy.deepcopy(original)
        for _ in range(rng.randint(1, 2)):
            tamper(run, rng)
        write(tmp_path, run)
        # A report that agrees with the forgery, and no report, must change nothing.
        (tmp_path / "report.json").unlink(missing_ok=True)
        if rng.random() < 0.5:
            refuted = any("witness" in entry for entry in run["entries"])
            report = {"verdict": "refuted" if refuted else "proved", "radius": str(run["radius"])}
            (tmp_path / "report.json").write_text(json.dumps(report))
        try:
            result = check(tmp_path)
        except CheckError:
            continue
        accepted += 1
        confirm(run, result)
    assert 0 < accepted < 80
