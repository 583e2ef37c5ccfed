"""Speed and memory, as ratios within one run. docs/benchmarks.md has the method and the results.

    python benchmarks/run.py [PART ...] [--peers PYTHON] [--images FOLDER]

The parts are speed, certificates, peers, growth, images and all-images. All but the last run by
default. The exit status is 1 if a run is not proved or a target is missed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
from measure import RELUCERT, Measured, measure
from scipy.spatial.distance import cdist

import relucert

PEERS = Path(__file__).with_name("peers.py")
PEER_SECONDS = 30
LIPSCHITZ = ("--construction", "lipschitz", "--positive")
EVEN_DIGITS = ("digits", *LIPSCHITZ, "0,2,4,6,8")
RUNS = [
    ("iris",),
    ("iris", "--backend", "highs"),
    ("iris", "--backend", "gurobi"),
    ("iris", "--radius", "0.09999999999999999999"),
    ("wine",),
    ("breast-cancer",),
    ("digits",),
    ("iris", *LIPSCHITZ, "1"),
    ("wine", *LIPSCHITZ, "1"),
    EVEN_DIGITS,
    ("digits", "--construction", "shallow"),
]


def row(*cells: object) -> None:
    texts = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def table(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


class Benchmark:
    def __init__(self, scratch: Path, peers: str, images: Path) -> None:
        self.scratch, self.peer_python, self.image_folder = scratch, peers, images
        self.missed: list[str] = []

    def target(self, name: str, value: float, *, most: float = np.inf, least: float = 0) -> None:
        met = least <= value <= most
        wanted = f"≥ {least:g}" if least else f"≤ {most:g}"
        print(f"\n{name}: {value:,.2f} (target {wanted}){'' if met else ' MISSED'}", flush=True)
        if not met:
            self.missed.append(name)

    def relucert(self, *words: object) -> Measured:
        run = measure([*RELUCERT, *words])
        if run.status != 0:
            self.missed.append(f"{' '.join(map(str, words))} exits with {run.status}")
        return run

    def certified(self, *words: object) -> tuple[Measured, Measured, float]:
        """A run that writes its certificate, the check of it, and the folder's megabytes."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as out:
            run = self.relucert("certify", *words, "--out", out)
            size = sum(file.stat().st_size for file in Path(out).iterdir()) / 1e6
            return run, self.relucert("check", out), size

    def peer(self, name: str, data: str, indices: Iterable[int]) -> list[tuple[str, float]]:
        """Each ball's verdict and seconds. Building the peer's formula once is not counted."""
        samples = relucert.load_data(data)
        radius = samples.separation.distance * 99 / 200
        network = self.scratch / ("network.json" if name == "z3" else "network.onnx")
        relucert.save_network(relucert.build(samples), network)
        balls = [
            vars(relucert.Box.ball(samples.point(i), radius))
            | {"code": int(samples.targets[i]) + 1}
            for i in indices
        ]
        (listed := self.scratch / "balls.json").write_text(json.dumps(balls, default=str))
        python = sys.executable if name == "z3" else self.peer_python
        limit = (len(balls) + 1) * (PEER_SECONDS + 10)
        run = measure([python, PEERS, name, network, listed, PEER_SECONDS], limit)
        found = [
            (word, float(seconds)) for word, seconds in map(str.split, run.output.splitlines())
        ]
        rest = ("killed", run.seconds / len(balls)) if run.status is None else ("failed", np.nan)
        return found + [rest] * (len(balls) - len(found))

    def speed(self) -> None:
        plain = self.peer("z3", "iris", range(150))
        per_ball = statistics.mean(seconds for _, seconds in plain)
        table("Run", "Seconds", "Peak MB")
        row(f"plain Z3, iris: {dict(Counter(word for word, _ in plain))}", 150 * per_ball, "")
        runs = [self.relucert("certify", *words) for words in (["iris"], ["digits"], EVEN_DIGITS)]
        for name, run in zip(("iris", "digits", "digits, lipschitz"), runs, strict=True):
            row(name, run.seconds, round(run.megabytes))
        self.target("plain Z3 / iris", 150 * per_ball / runs[0].seconds, least=40)
        self.target("digits / 50 balls in plain Z3", runs[1].seconds / 50 / per_ball, most=1)
        self.target("lipschitz / 50 balls in plain Z3", runs[2].seconds / 50 / per_ball, most=4)
        self.target("digits, peak MB", max(run.megabytes for run in runs[1:]), most=2000)

    def certificates(self) -> None:
        table("`certify`", "Least margin", "Seconds", "With `--out`", "`check`", "Folder MB")
        ratios = []
        for words in RUNS:
            plain = self.relucert("certify", *words, "--json")
            margin = min(Fraction(ball["margin"]) for ball in json.loads(plain.output)["balls"])
            run, check, size = self.certified(*words)
            row(f"`{' '.join(words)}`", margin, plain.seconds, run.seconds, check.seconds, size)
            if words in (("digits",), EVEN_DIGITS):
                ratios.append((run.seconds / plain.seconds, check.seconds / plain.seconds, size))
        writing, checking, size = map(max, zip(*ratios, strict=True))
        self.target("digits, with the certificate / without", writing, most=1.5)
        self.target("digits, check / run", checking, most=3)
        self.target("digits, folder MB", size, most=50)

    def peers(self) -> None:
        table("Data", "Verifier", "Verdicts", "Seconds a ball")
        for data, count in (("iris", 150), ("wine", 178)):
            seconds = self.relucert("certify", data).seconds
            row(data, "relucert", f"{count} proved", f"{seconds / count:.3f}")
            for name in ("z3", "omlt", "marabou"):
                found = self.peer(name, data, range(10, count, count // 3))
                verdicts = ", ".join(f"{n} {w}" for w, n in Counter(w for w, _ in found).items())
                row(data, name, verdicts, statistics.mean(seconds for _, seconds in found))

    def image_files(self, prefix: str) -> tuple[Path, Path]:
        folder = self.image_folder
        return folder / f"{prefix}-images-idx3-ubyte.gz", folder / f"{prefix}-labels-idx1-ubyte.gz"

    def growth(self) -> None:
        images, labels = self.image_files("t10k")
        data = relucert.load_data(images, labels=labels)
        pixels = np.array(data.values, dtype=np.uint8)[data.codes]
        table("N", "n", "ReLUs", "Seconds", "Peak MB")
        for count, size in ((100, 78), (1000, 78), (10_000, 78), (100, 780), (1000, 780)):
            chosen = np.linspace(0, 783, size).astype(int)
            np.savez(
                file := self.scratch / "grown.npz", X=pixels[:count, chosen], y=data.targets[:count]
            )
            run = self.relucert("certify", file)
            relus = relucert.build(file).relus
            row(f"{count:,}", size, f"{relus:,}", run.seconds, round(run.megabytes))

    def image_run(self, prefix: str) -> tuple[Measured, Measured]:
        images, labels = self.image_files(prefix)
        run, check, size = self.certified(images, "--labels", labels)
        table(f"Fashion-MNIST, {prefix}", "Seconds", "Peak MB")
        row(f"`certify --out`, a folder of {size:.0f} MB", run.seconds, round(run.megabytes))
        row("`check`", check.seconds, round(check.megabytes))
        return run, check

    def images(self) -> None:
        images, labels = self.image_files("t10k")
        data = relucert.load_data(images, labels=labels)
        points = np.array(data.values, dtype=np.float64)[data.codes]
        start = time.perf_counter()
        cdist(points, points, "chebyshev")
        scan = time.perf_counter() - start
        run, check = self.image_run("t10k")
        row("`cdist`, one core", scan, "")
        self.target("images / scan", run.seconds / scan, most=10)
        self.target("images, peak MB", run.megabytes, most=8000)
        self.target("images, check / run", check.seconds / run.seconds, most=3)

    def all_images(self) -> None:
        self.image_run("train")


def main() -> int:
    parts = ["speed", "certificates", "peers", "growth", "images"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, metavar="PART")
    parser.add_argument("--peers", default=sys.executable, help="a Python with omlt and maraboupy")
    parser.add_argument("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*parts, "all-images"}:
        parser.error(f"no part is called {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), arguments.peers, arguments.images)
        for part in arguments.parts:
            getattr(benchmark, part.replace("-", "_"))()
    print(*(f"\nMISSED: {miss}" for miss in benchmark.missed))
    return int(bool(benchmark.missed))


if __name__ == "__main__":
    sys.exit(main())
