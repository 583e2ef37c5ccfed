"""Speed and memory, as ratios within one run. docs/benchmarks.md has the method and the results.

    python benchmarks/run.py [PART ...] [--peers PYTHON] [--images FOLDER]

The parts are speed, certificates, peers, images and all-images. All but the last run by
default. The exit status is 1 if a run is not proved or a target is missed.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from measure import RELUCERT, Measured, measure
from scipy.spatial.distance import cdist

import relucert

PEERS = Path(__file__).with_name("peers.py")
PEER_SECONDS = 30
MEMORY_CAP = 8 * 10**9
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
    ("digits", "--presolve", "slice"),
    ("digits", "--presolve", "slice", "--backend", "highs"),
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
        table("`certify --out`", "Seconds", "`check`", "Folder MB")
        found = {}
        for words in RUNS:
            run, check, size = found[words] = self.certified(*words)
            row(f"`{' '.join(words)}`", run.seconds, check.seconds, size)
        run, check, size = found["digits",]
        self.target("digits, check / run", check.seconds / run.seconds, most=1)
        self.target("digits, folder MB", size, most=5)

    def peers(self) -> None:
        table("Data", "Verifier", "Verdicts", "Seconds a ball")
        for data, count in (("iris", 150), ("wine", 178)):
            seconds = self.relucert("certify", data).seconds
            row(data, "relucert", f"{count} proved", f"{seconds / count:.3f}")
            for name in ("z3", "omlt", "marabou"):
                found = self.peer(name, data, range(10, count, count // 3))
                verdicts = ", ".join(f"{n} {w}" for w, n in Counter(w for w, _ in found).items())
                row(data, name, verdicts, statistics.mean(seconds for _, seconds in found))

    def image_run(self, prefix: str, scanned_rows: int, scans: float, megabytes: int) -> None:
        images = self.image_folder / f"{prefix}-images-idx3-ubyte.gz"
        labels = self.image_folder / f"{prefix}-labels-idx1-ubyte.gz"
        scan = scan_seconds(relucert.load_data(images, labels=labels), scanned_rows)
        run, check, size = self.certified(images, "--labels", labels)
        table(f"Fashion-MNIST, {prefix}", "Seconds", "Peak MB")
        row(f"`cdist` on one core, from {scanned_rows:,} rows", scan, "")
        row(f"`certify --out`, a folder of {size:.0f} MB", run.seconds, round(run.megabytes))
        row("`check`", check.seconds, round(check.megabytes))
        self.target(f"{prefix}, both / scan", (run.seconds + check.seconds) / scan, most=scans)
        self.target(f"{prefix}, peak MB", max(run.megabytes, check.megabytes), most=megabytes)

    def images(self) -> None:
        self.image_run("t10k", 10_000, scans=1.5, megabytes=2000)

    def all_images(self) -> None:
        self.image_run("train", 1000, scans=0.5, megabytes=6000)


def scan_seconds(data: relucert.DataSet, rows: int) -> float:
    """One scan of all pairs, extrapolated from the first rows."""
    points = np.array(data.values, dtype=np.float64)[data.codes]
    start = time.perf_counter()
    cdist(points[:rows], points, "chebyshev")
    return (time.perf_counter() - start) * len(points) / rows


def main() -> int:
    parts = ["speed", "certificates", "peers", "images"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, metavar="PART")
    parser.add_argument("--peers", default=sys.executable, help="a Python with omlt and maraboupy")
    parser.add_argument("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*parts, "all-images"}:
        parser.error(f"no part is called {unknown.pop()}")
    # Every command inherits the cap.
    resource.setrlimit(
        resource.RLIMIT_DATA, (MEMORY_CAP, resource.getrlimit(resource.RLIMIT_DATA)[1])
    )
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), arguments.peers, arguments.images)
        for part in arguments.parts:
            getattr(benchmark, part.replace("-", "_"))()
    print(*(f"\nMISSED: {miss}" for miss in benchmark.missed))
    return int(bool(benchmark.missed))


if __name__ == "__main__":
    sys.exit(main())
