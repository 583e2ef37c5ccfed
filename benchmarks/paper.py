"""The paper's commands: answers against brute force, and their times. See docs/paper.md.

python benchmarks/paper.py
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from measure import RELUCERT, measure

import relucert

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import brute_force

SEEDS = range(5)


def timed(name: str, *runs: list[object]) -> list[dict[str, Any]]:
    done = [measure([*RELUCERT, *words, "--json"]) for words in runs]
    seconds = sorted(run.seconds for run in done)
    print(
        f"| {name} | {len(done)} | {seconds[len(done) // 2]:.1f} | {seconds[-1]:.1f} |", flush=True
    )
    return [json.loads(run.output) for run in done]


def is_least_cover(graph: relucert.Graph, cover: list[int] | None) -> bool:
    size = brute_force.least_cover_size(graph)
    return cover is not None and len(cover) == size and brute_force.covers(graph.edges, cover)


def planted_formula(rng: random.Random, variables: int, count: int, width: int) -> list[list[int]]:
    hidden = [rng.choice((v, -v)) for v in range(1, variables + 1)]
    clauses: list[list[int]] = []
    while len(clauses) < count:
        clause = [rng.choice((x, -x)) for x in rng.sample(hidden, width)]
        clauses += [clause] * brute_force.literals_differ([clause], hidden)
    return clauses


def formulas(folder: Path) -> Iterator[bool]:
    for variables, count, width in ((20, 100, 6), (20, 42, 3), (20, 420, 6)):
        planted = [planted_formula(random.Random(s), variables, count, width) for s in SEEDS]
        files = [folder / f"{seed}.cnf" for seed in SEEDS]
        for file, clauses in zip(files, planted, strict=True):
            lines = "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
            file.write_text(f"p cnf {variables} {count}\n{lines}")
        name = f"`reduce nae-sat`, satisfiable: {variables} variables, {count} clauses of {width}"
        answers = timed(name, *(["reduce", "nae-sat", file] for file in files))
        for clauses, answer in zip(planted, answers, strict=True):
            yield brute_force.literals_differ(clauses, answer["assignment"] or ())


def graphs(folder: Path) -> Iterator[bool]:
    for order, size in ((12, 24), (12, 50)):
        drawn = [brute_force.random_graph(random.Random(seed), order, size) for seed in SEEDS]
        files = [folder / f"{seed}.txt" for seed in SEEDS]
        for file, graph in zip(files, drawn, strict=True):
            file.write_text("".join(f"{u} {v}\n" for u, v in graph.edges))
        name = f"`reduce vertex-cover`: {order} vertices, {size} edges"
        answers = timed(name, *(["reduce", "vertex-cover", file] for file in files))
        yield from map(is_least_cover, drawn, (answer["cover"] for answer in answers))


def radii_and_slopes(folder: Path) -> Iterator[bool]:
    timed("`radius iris`", ["radius", "iris"])
    options = ["iris", "--construction", "lipschitz", "--positive", "1"]
    (answer,) = timed(f"`radius {' '.join(options)}`", ["radius", *options])
    half = relucert.load_data("iris", positive=1).separation.distance / 2
    yield min(Fraction(ball["radius"]) for ball in answer["balls"]) == half
    points = [
        [[rng.randint(-99, 99) for _ in range(3)] for _ in range(6)]
        for rng in map(random.Random, SEEDS)
    ]
    samples = [relucert.load_data((rows, [0, 1] * 3)) for rows in points]
    files = [folder / f"{seed}.json" for seed in SEEDS]
    for file, data in zip(files, samples, strict=True):
        relucert.save_network(relucert.build(data, construction="lipschitz"), file)
    answers = timed("`lipschitz`: 6 points in R³", *(["lipschitz", file] for file in files))
    for data, answer in zip(samples, answers, strict=True):
        yield answer["lower"] == answer["upper"] == str(2 / data.separation.distance)
    for n in (5, 64):
        yield timed(f"`norm {n}`", ["norm", n])[0]["verdict"] == "proved"


def main() -> int:
    print("| Command | Runs | Median s | Longest s |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        parts = (formulas, graphs, radii_and_slopes)
        right = [verdict for part in parts for verdict in part(Path(scratch))]
    print(f"\nRight answers: {sum(right)} of {len(right)}.")
    small = [graph for order in range(1, 6) for graph in brute_force.all_graphs(order)]
    agreed = sum(is_least_cover(g, relucert.reduce_vertex_cover(g).cover) for g in small)
    print(f"Graphs with up to 5 vertices that agree with brute force: {agreed} of {len(small)}.")
    return int(not all(right) or agreed < len(small))


if __name__ == "__main__":
    sys.exit(main())
