"""The verifier's certificates check, and no tampering makes the checker accept a false claim."""

import copy
import json
import random
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

import relucert
from relucert.cli.main import main
from relucert_check import CheckError, check
from support.check_folders import (
    data_arrays,
    evaluate,
    network,
    random_layers,
    write_balls,
    write_network,
)


@pytest.mark.parametrize(
    "options",
    [
        "iris --construction robust",
        "iris --construction lipschitz --positive 1 --exact-margin",
        "wine --construction robust --exact-margin",
    ],
)
def test_bundled_data(tmp_path, capsys, options):
    assert main(["certify", *options.split(), "--jobs", "1", "--out", str(tmp_path), "--json"]) == 0
    report, result = json.loads(capsys.readouterr().out), check(tmp_path)
    assert (result.verdict, result.proved) == ("proved", len(report["balls"]))
    assert str(result.least_margin) == report["margin"]
    assert result.exact_margins == (result.total if "--exact-margin" in options else 0)


@pytest.mark.parametrize(("construction", "float32"), [("shallow", False), ("robust", True)])
def test_small_constructions(tmp_path, construction, float32):
    points = np.array([[0, 0, 1], [2, 0, 1], [0, 3, 2], [4, 4, 0], [1, 1, 5]])
    options = {"construction": construction, "float32": float32, "radius": "50%", "jobs": 1}
    relucert.certify((points, np.array([0, 1, 2, 0, 1])), **options, out=tmp_path)
    result = check(tmp_path)
    assert (result.verdict, result.float32) == ("proved", float32)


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


def certified(folder, rng):
    """A random network's run, as values that can be changed and written again."""
    layers = random_layers(rng, [2, 4, 3, 1])
    points = [[Fraction(x), Fraction(rng.randint(-2, 2))] for x in (-2, 0, 2)]
    labels = ["ab"[evaluate(layers, point)[0] > 0] for point in points]
    if len(set(labels)) < 2:
        return certified(folder, rng)
    np.savez(folder / "data.npz", **data_arrays(points, labels))
    source = write_network(folder, layers, "sign", ["a", "b"])
    radius = Fraction(rng.choice((1, 2, 3)), 4)
    words = ["certify", folder / "data.npz", "--network", source, "--radius", radius, "--jobs", 1]
    words += ["--out", folder / "run", *["--exact-margin"] * rng.randint(0, 1)]
    status = main(list(map(str, words)))
    assert check(folder / "run").verdict == ("proved", "refuted")[status]
    header, *entries, _ = map(json.loads, (folder / "run/proof.jsonl").read_text().splitlines())
    run = {"layers": layers, "points": points, "labels": labels, "radius": radius}
    return run | {"entries": entries, "guards": header["guards"]}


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
    original, accepted = certified(tmp_path, rng), 0
    confirm(original, check(tmp_path / "run"))
    for _ in range(80):
        run = copy.deepcopy(original)
        for _ in range(rng.randint(1, 2)):
            tamper(run, rng)
        net = network(run["layers"], "sign", ["a", "b"])
        parts = run["points"], run["labels"], run["radius"], run["entries"]
        write_balls(tmp_path, net, *parts, guards=run["guards"])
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
