"""Time a folder of VNN-COMP instances and their checks, beside another relucert and Marabou.

FOLDER/instances.csv has rows of `onnx,vnnlib,...`, with or without a header. A column that says
sat or unsat is the expected answer. An instance's benchmark is the folder of its network.
"""

import argparse
import csv
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measure import RELUCERT, measure

ANSWERS = ("sat", "unsat")
MARABOU = """
import os, sys
from maraboupy import Marabou
options = Marabou.createOptions(verbosity=0, numWorkers=os.cpu_count())
network = Marabou.read_onnx(sys.argv[1])
print(network.solve(propertyFilename=sys.argv[2], options=options, verbose=False)[0])
"""


class Timed(NamedTuple):
    """`check` is the seconds of the certificate's check, if there is one."""

    answer: str
    seconds: float
    check: float | None = None

    def __str__(self) -> str:
        return f"{self.answer} {self.seconds:.1f}" + (f" + {self.check:.1f}" if self.check else "")


def run_relucert(python: str, timeout: float, files: Sequence[Path]) -> Timed:
    program = python, *RELUCERT[1:]
    with tempfile.TemporaryDirectory() as folder:
        run = measure([*program, "verify", *files, "--timeout", timeout, "--out", folder])
        answer = [*run.output.split(), "error"][0] if run.seconds <= timeout else "timeout"
        if answer not in ANSWERS:
            return Timed(answer, run.seconds)
        check = measure([*program, "check", folder])
    return Timed("UNCHECKED" if check.status else answer, run.seconds, check.seconds)


def run_marabou(python: str, timeout: float, files: Sequence[Path]) -> Timed:
    run = measure([python, "-c", MARABOU, *files], timeout)
    answer = ["error", *run.output.split()][-1] if run.status == 0 else "error"
    return Timed("timeout" if run.status is None else answer, run.seconds)


def compile_loops(python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for words in (["certify", "iris", "--out", folder], ["check", folder]):
            measure([python, *RELUCERT[1:], *words])


def total(results: Sequence[Timed]) -> str:
    if not results:
        return "-"
    solved = sum(result.answer in ANSWERS for result in results)
    seconds, checks = (sum(result[k] or 0 for result in results) for k in (1, 2))
    return str(Timed(f"{solved} of {len(results)} in", seconds, checks))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_totals(names: Sequence[str], results: Sequence[tuple[str, Mapping[str, Timed]]]) -> None:
    print_header("Benchmark", *names)
    for benchmark in (*dict.fromkeys(own for own, _ in results), "all"):
        rows = [row for own, row in results if benchmark in (own, "all")]
        print_row(benchmark, *(total([row[name] for row in rows if name in row]) for name in names))
    print("\nSeconds to answer, time-outs included, + seconds to check the certificate.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--only", default="", metavar="TEXT", help="rows that hold this text")
    parser.add_argument("--baseline", metavar="PYTHON", help="one that has another relucert")
    parser.add_argument("--marabou", metavar="PYTHON", help="one that has maraboupy")
    parser.add_argument("--marabou-only", default="", metavar="TEXT", help="--only, for Marabou")
    arguments = parser.parse_args()
    with (arguments.folder / "instances.csv").open(newline="") as stream:
        rows = [row for row in csv.reader(stream) if row and row[0] != "onnx"]
    rows = [row for row in rows if arguments.only in ",".join(row)]
    if not rows:
        parser.error("no instance is left")
    programs = {
        "relucert": (run_relucert, sys.executable),
        "baseline": (run_relucert, arguments.baseline),
        "Marabou": (run_marabou, arguments.marabou),
    }
    # An installed program has its bytecode and its compiled loops, so a first run is not counted.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    verifiers: dict[str, Callable[[Sequence[Path]], Timed]] = {}
    for name, (run, python) in programs.items():
        if python:
            if run is run_relucert:
                compile_loops(python)
            verifiers[name] = partial(run, python, arguments.timeout)
            verifiers[name]([arguments.folder / file for file in rows[0][:2]])
    print_header("Network", "Property", "Expected", *verifiers)
    results = []
    for row in rows:
        files = [arguments.folder / name for name in row[:2]]
        expected, found = next((cell for cell in row[2:] if cell in ANSWERS), "-"), {}
        for name, verifier in verifiers.items():
            if name != "Marabou" or arguments.marabou_only in ",".join(row):
                found[name] = result = verifier(files)
                if {result.answer, expected} == {*ANSWERS}:
                    found[name] = result._replace(answer="WRONG")
        print_row(*(file.stem for file in files), expected, *(found.get(n, "-") for n in verifiers))
        results.append((files[0].parent.name, found))
    print_totals(list(verifiers), results)
    return int(any(row["relucert"].answer in ("WRONG", "UNCHECKED") for _, row in results))


if __name__ == "__main__":
    sys.exit(main())
