"""Run a folder of VNN-COMP instances, check each certificate, and time Marabou beside it.

    python benchmarks/vnncomp.py FOLDER [--timeout 60] [--marabou PYTHON] [--only TEXT]

FOLDER/instances.csv has rows of `onnx,vnnlib,...`, with or without a header. A column that says
sat or unsat is the expected answer. PYTHON is an interpreter that has maraboupy.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import RELUCERT, measure

ANSWERS = ("sat", "unsat")
MARABOU = """
import sys
from maraboupy import Marabou
options = Marabou.createOptions(verbosity=0, numWorkers=2)
network = Marabou.read_onnx(sys.argv[1])
print(network.solve(propertyFilename=sys.argv[2], options=options, verbose=False)[0])
"""


@dataclass(frozen=True)
class Attempt:
    answer: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.answer} | {self.seconds:.1f}"


def run_relucert(files: list[Path], timeout: float) -> tuple[Attempt, Attempt]:
    """The verification and the check of its certificate."""
    with tempfile.TemporaryDirectory() as scratch:
        out, result = Path(scratch, "run"), Path(scratch, "result")
        options = ["--timeout", timeout, "--out", out, "--result", result]
        run = measure([*RELUCERT, "verify", *files, *options])
        answer = result.read_text().split()[0] if run.seconds <= timeout else "timeout"
        if answer not in ANSWERS:
            return Attempt(answer, run.seconds), Attempt("-", 0)
        check = measure([*RELUCERT, "check", out])
    return Attempt(answer, run.seconds), Attempt("fails" if check.status else "ok", check.seconds)


def run_marabou(python: str, files: list[Path], timeout: float) -> Attempt:
    run = measure([python, "-c", MARABOU, *files], timeout)
    answer = [*["error"], *run.output.split()][-1] if run.status == 0 else "error"
    return Attempt("timeout" if run.status is None else answer, run.seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--marabou", metavar="PYTHON")
    parser.add_argument("--only", default="", help="instances whose row holds this text")
    arguments = parser.parse_args()
    with (arguments.folder / "instances.csv").open(newline="") as stream:
        rows = [row for row in csv.reader(stream) if row and row[0] != "onnx"]
    rows = [row for row in rows if arguments.only in ",".join(row)]
    print("| Network | Property | Expected | relucert | s | Check | s | Marabou | s |")
    print("|---|---|---|---|---:|---|---:|---|---:|")
    solved, wrong = {"relucert": 0, "Marabou": 0}, {"relucert": 0, "Marabou": 0}
    unchecked = 0
    for row in rows:
        files = [arguments.folder / name for name in row[:2]]
        expected = next((cell for cell in row[2:] if cell in ANSWERS), None)
        ours, check = run_relucert(files, arguments.timeout)
        theirs = Attempt("-", 0)
        if arguments.marabou:
            theirs = run_marabou(arguments.marabou, files, arguments.timeout)
        for name, attempt in (("relucert", ours), ("Marabou", theirs)):
            if attempt.answer in ANSWERS:
                (solved if expected in (None, attempt.answer) else wrong)[name] += 1
        unchecked += check.answer == "fails"
        names = " | ".join(file.stem for file in files)
        print(f"| {names} | {expected or '-'} | {ours} | {check} | {theirs} |", flush=True)
    for name in solved if arguments.marabou else ["relucert"]:
        print(f"\n{name}: {solved[name]} of {len(rows)} solved, {wrong[name]} wrong.")
    print(f"\nCertificates that fail their check: {unchecked}.")
    return int(bool(wrong["relucert"] or unchecked))


if __name__ == "__main__":
    sys.exit(main())
