"""Time `certify` and `check` on the zoo, as ratios to the paper's network in the same run.

    python -m benchmarks.zoo [PART ...] [--data NAME,...] [--members PATTERN,...] [--timeout S]

The parts are members, samples and scaling. The first two run by default. Every command runs in its
own process, under the memory cap and the time limit. Networks are built first and given as files,
so building is not timed. The exit status is 1 if a verdict is wrong or a target is missed.
"""

import argparse
import json
import resource
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

import relucert
from benchmarks.measure import RELUCERT, Measured, measure
from benchmarks.zoo import BLIND, MEMBERS, REWRITES

PLUGIN = Path(__file__).with_name("plugin.py")
NAMES = [
    *MEMBERS,
    *BLIND,
    *(f"robust+{rewrite}" for rewrite in REWRITES),
    *(f"{name}+needle" for name in ("robust", *MEMBERS, *BLIND)),
]
MEMORY = 4 * 10**9
ALLOWED = 3
MEMBERS_FOR_A_YARDSTICK = 12
# Two growths that should be equal are ratios of four timings, each with its noise.
NOISE = 1.2
COLUMNS = ("Nonzero weights", "Certify s", "Check s", "Ratio", "Allowed", "Peak MB", "Verdict")


@dataclass(frozen=True)
class Result:
    """`verdict` is the one that `certify` and `check` agree on, or else what went wrong."""

    verdict: str
    weights: int = 0
    certify: float = np.nan
    check: float = np.nan
    megabytes: float = np.nan

    @property
    def seconds(self) -> float:
        return self.certify + self.check


def _median(results: list[Result]) -> Result:
    """A wrong verdict in any of them counts."""
    wrong = [result for result in results if result.verdict != "proved"]
    return wrong[0] if wrong else sorted(results, key=lambda each: each.seconds)[len(results) // 2]


def _document(run: Measured) -> dict[str, Any]:
    try:
        return json.loads(run.output)
    except ValueError:
        return {}


def _verdict(run: Measured) -> str:
    failure = "timed out" if run.status is None else f"status {run.status}: {run.complaint}"
    return _document(run).get("verdict") or failure


def _header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns + COLUMNS)} |\n{'|---' * len(columns + COLUMNS)}|")


class Benchmark:
    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self.scratch, self.options = scratch, options
        self.missed: list[str] = []

    def command(self, *words: object) -> Measured:
        return measure([*RELUCERT, *words, "--json"], self.options.timeout)

    def run(self, data: object, name: str = "robust") -> Result:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            network, out = Path(folder, "network.npz"), Path(folder, "run")
            source = f"{PLUGIN}:{name}"
            build = self.command("build", data, "--construction", source, "--out", network)
            if build.status != 0:
                return Result(f"build: {_verdict(build)}")
            built = _document(build)
            weights, given = built["network"]["parameters"], ("--network", network)
            run = self.command("certify", data, *given, "--radius", built["radius"], "--out", out)
            if (verdict := _verdict(run)) not in ("proved", "refuted"):
                return Result(verdict, weights, run.seconds, megabytes=run.megabytes)
            check = self.command("check", out)
        if _verdict(check) != verdict:
            verdict = f"check: {_verdict(check)}"
        peak = max(run.megabytes, check.megabytes)
        return Result(verdict, weights, run.seconds, check.seconds, peak)

    def row(self, titles: tuple[str, ...], result: Result, base: Result, allowed: float) -> None:
        """An `allowed` of NaN sets no target for the time."""
        ratio = result.seconds / base.seconds
        met = (
            result.verdict == ("refuted" if titles[-1].endswith("+needle") else "proved")
            and result.megabytes * 10**6 <= MEMORY
            and (np.isnan(allowed) or ratio <= allowed)
        )
        if not met:
            self.missed.append(", ".join(titles))
        figures = (f"{x:.1f}" for x in (result.certify, result.check, ratio, allowed))
        cells = (f"{result.weights:,}", *figures, f"{result.megabytes:,.0f}")
        shown = ("" if cell == "nan" else cell for cell in cells)
        verdict = result.verdict + ("" if met else " MISSED")
        print(f"| {' | '.join((*titles, *shown, verdict))} |", flush=True)

    def members(self) -> None:
        _header("Data", "Network")
        for data in self.options.data:
            # A first run may compile loops and fill caches, which would make the allowance larger.
            self.run(data)
            papers = [self.run(data), self.run(data)]
            for count, name in enumerate(self.options.members or NAMES):
                # A shared machine's speed drifts during the table.
                if count % MEMBERS_FOR_A_YARDSTICK == 0:
                    paper = _median(papers := [*papers[-2:], self.run(data)])
                    self.row((data, "robust"), paper, paper, np.nan)
                result = self.run(data, name)
                allowed = ALLOWED * max(1, result.weights / max(paper.weights, 1))
                self.row((data, name), result, paper, allowed)

    def table_run(self, cells: Any, labels: Any) -> Result:
        file = self.scratch / "table.csv"
        np.savetxt(file, np.column_stack([cells, labels]), fmt="%s", delimiter=",")
        return _median([self.run(file) for _ in range(3)])

    def samples(self) -> None:
        """`robust` on 8 features. The ratios are to the spread rows, and to a tenth of the rows."""
        _header("Rows", "Samples")
        rows, random = self.options.rows, np.random.default_rng(0)
        group = random.integers(4, size=rows)
        repeated = random.integers(1000, size=(4, 8))[group]
        spread = self.table_run(random.integers(1000, size=(rows, 8)), group % 2)
        self.row((f"{rows:,}", "spread"), spread, spread, np.nan)
        clustered = repeated + random.integers(20, size=(rows, 8))
        for title, cells in (("4 distinct points", repeated), ("4 clusters", clustered)):
            self.row((f"{rows:,}", title), self.table_run(cells, group % 2), spread, ALLOWED)
        long, allowed = random.integers(10**16, 10**17, size=(rows, 8)), np.nan
        for digits in (3, 17):
            cells = np.char.add("0.", (long // 10 ** (17 - digits)).astype(str))
            few, many = (self.table_run(cells[:n], group[:n] % 2) for n in (rows // 10, rows))
            self.row((f"{rows // 10:,}", f"{digits} digits"), few, few, np.nan)
            self.row((f"{rows:,}", f"{digits} digits"), many, few, allowed)
            allowed = NOISE * many.seconds / few.seconds

    def scaling(self) -> None:
        """Fashion-MNIST's first N test images at n pixels. The ratios are to the smallest size."""
        _header("N", "n", "Network")
        folder, file = self.options.images, self.scratch / "images.npz"
        data = relucert.load_data(
            folder / "t10k-images-idx3-ubyte.gz", labels=folder / "t10k-labels-idx1-ubyte.gz"
        )
        pixels, least = np.array(data.values, dtype=np.uint8)[data.codes], self.options.rows // 20
        for name in self.options.members or ("prefix_sums", "l1_votes"):
            results = []
            for count, size in ((least, 78), (10 * least, 78), (least, 780), (10 * least, 780)):
                chosen = np.linspace(0, 783, size).astype(int)
                np.savez(file, X=pixels[:count, chosen], y=data.targets[:count])
                results.append(self.run(file, name))
                self.row((f"{count:,}", str(size), name), results[-1], results[0], np.nan)


def _matching(patterns: str) -> list[str]:
    found = {p: [name for name in NAMES if fnmatchcase(name, p)] for p in patterns.split(",")}
    if unknown := [pattern for pattern, names in found.items() if not names]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} matches none of {', '.join(NAMES)}")
    return list(dict.fromkeys(name for names in found.values() for name in names))


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.zoo",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", default=["members", "samples"], metavar="PART")
    add("--data", type=lambda text: text.split(","), default="wine,digits", help="%(default)s")
    add("--members", type=_matching, help="such as line,robust+*,*+needle (default: all)")
    add("--timeout", type=float, default=300, help="seconds for each command (%(default)s)")
    add("--rows", type=int, default=2000, help="for samples; scaling starts at 1/20 (%(default)s)")
    add("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    options = parser.parse_args()
    if unknown := set(options.parts) - {"members", "samples", "scaling"}:
        parser.error(f"no part is called {unknown.pop()}")
    # Every command inherits the cap.
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    cap = MEMORY if most == resource.RLIM_INFINITY else min(MEMORY, most)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, most))
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), options)
        for part in options.parts:
            getattr(benchmark, part)()
    print(*(f"\nMISSED: {miss}" for miss in benchmark.missed))
    return int(bool(benchmark.missed))


if __name__ == "__main__":
    sys.exit(main())
