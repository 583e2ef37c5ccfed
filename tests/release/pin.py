"""Writes the pinned files. Run it with a release installed, and never again for that release.

PYTHONPATH=tests python tests/release/pin.py FOLDER EXAMPLE_PLUGIN
"""

import json
import os
import random
import shutil
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np

import relucert
from relucert.cli.main import COMMANDS
from support.check_folders import data_arrays, evaluate, random_layers, write_network
from support.surface import answer, flags, printed, public_names

BOX = "".join(
    f"(declare-const X_{j} Real)(assert (>= X_{j} -1))(assert (<= X_{j} 1))\n" for j in (0, 1)
)
INPUTS = {
    "points.csv": "x,y,kind\n0,0,a\n2,0.5,b\n0,3,a\n4,4,b\n",
    "line.csv": "".join(f"{x},{x % 2}\n" for x in range(20)),
    "clauses.cnf": "p cnf 2 1\n1 2 0\n",
    "edges.txt": "1 2\n2 3\n",
    "suite.toml": 'format = "relucert-suite"\nversion = 1\n\n'
    '[[case]]\nname = "points"\ndata = "points.csv"\nnetwork = "network.json"\nradius = "0.5"\n',
    "holds.vnnlib": f"{BOX}(declare-const Y_0 Real)(assert (>= Y_0 LIMIT))\n",
    "fails.vnnlib": f"{BOX}(declare-const Y_0 Real)(assert (>= Y_0 -100))\n",
}
RUNS = [
    "certify line.csv --out runs/certify",
    "certify points.csv --network network.json --exact-margin --out runs/exact-margin",
    "certify points.csv --network network.npz --radius 2 --out runs/refuted",
    "certify points.csv --network network.onnx --float32 --radius 50% --out runs/float32",
    "certify points.csv --radius 0.5 --out runs/half-finished",
    "verify dense.json holds.vnnlib --out runs/verify",
    "norm 3 --out runs/norm",
    "verify dense.json fails.vnnlib --out runs/verify-refuted",
    "radius points.csv --network network.json --out runs/radius",
]
OTHERS = [
    "check runs/certify",
    "check runs",
    "gate suite.toml",
    "export points.csv --network network.json --format smt2 --balls 0 --out export",
    "build points.csv --out scratch/network.onnx",
    "lipschitz dense.json",
    "reduce nae-sat clauses.cnf",
    "reduce vertex-cover edges.txt",
    "min-width points.csv --radius 0.25",
    "width-data 2 --out scratch/width.csv",
    "collide narrow.json",
    "plugins",
]


def write_inputs():
    for suffix in ("json", "npz", "onnx"):
        relucert.build_file("points.csv", f"network.{suffix}")
    relucert.save_network(relucert.Network.from_dense([([[1, 1]], [0])]), "narrow.json")
    layers = random_layers(random.Random(1), [2, 8, 8, 1], weights=(-3, -2, -1, 1, 2, 3))
    relucert.save_network(relucert.Network.from_dense(layers), "dense.json")
    grid = [Fraction(k, 16) for k in range(-16, 17)]
    top = max(evaluate(layers, (x, y))[0] for x in grid for y in grid)
    Path("holds.vnnlib").write_text(INPUTS["holds.vnnlib"].replace("LIMIT", str(float(top + 1))))


def cut_short(folder):
    """As a kill leaves it: two results and half a line."""
    for name in ("proof.jsonl", "report.json"):
        (folder / name).unlink()
    lines = (folder / "results.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "results.jsonl").write_bytes(b"".join(lines[:2]) + lines[2][:40])


def random_run(folder, rng):
    """A random network's run, as values that a test can change and write again."""
    layers = random_layers(rng, [2, 4, 3, 1])
    points = [[x, rng.randint(-2, 2)] for x in (-2, 0, 2)]
    labels = ["ab"[evaluate(layers, point)[0] > 0] for point in points]
    if len(set(labels)) < 2:
        return random_run(folder, rng)
    np.savez(folder / "data.npz", **data_arrays(points, labels))
    options = {"radius": f"{rng.choice((1, 2, 3))}/4", "exact_margin": bool(rng.randint(0, 1))}
    source = write_network(folder, layers, "sign", ["a", "b"])
    relucert.certify(folder / "data.npz", network=source, out=folder / "run", **options)
    header, *entries, _ = map(json.loads, (folder / "run/proof.jsonl").read_text().splitlines())
    run = {"layers": layers, "points": points, "labels": labels, "radius": options["radius"]}
    return run | {"entries": entries, "guards": header["guards"]}


def save(name, entries):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    Path(name).write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    shutil.copytree(sys.argv[2], Path(sys.argv[1], "example-plugin"))
    os.chdir(sys.argv[1])
    Path("scratch").mkdir()
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    write_inputs()
    printed(["gate", "suite.toml", "--update"])
    save("answers.json", {command: answer(command) for command in RUNS + OTHERS})
    checked = {run.name: relucert.check(run).to_json() for run in sorted(Path("runs").iterdir())}
    save("established.json", checked)
    save("names.json", public_names())
    save("flags.json", {command: flags(command) for command in COMMANDS})
    seeds = {seed: Path(tempfile.mkdtemp(dir="scratch")) for seed in range(10)}
    save("random-runs.json", {str(s): random_run(at, random.Random(s)) for s, at in seeds.items()})
    cut_short(Path("runs/half-finished"))
    shutil.rmtree("scratch")
    for path in [*Path().rglob("report.html"), *Path().rglob(".lock")]:
        path.unlink()
