"""Does one wrong character turn the gate red? Run: python benchmarks/typos.py

Each operator, number and loop index in a copy of each construction's source is changed, one at a
time. The copy runs the default suite's small cases, against their baseline, until one fails. Typos
that leave every case as good as before are listed.
"""

import argparse
import inspect
import io
import re
import tempfile
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from relucert.gate.baseline import Baseline, baseline_path, read_baseline
from relucert.gate.comparison import compare
from relucert.gate.run import DEFAULT_SUITE, LARGE_CASE
from relucert.gate.shrink import shrink
from relucert.gate.suite import Case, read_suite
from relucert.gate.trial import Status, try_case
from relucert.plugins import load_construction

SUITE = Path(__file__).parents[1] / DEFAULT_SUITE
CONSTRUCTIONS = ("robust", "lipschitz", "shallow")
SWAPS = {"+": "-", "-": "+", "*": "/", "/": "*", ">": "<", "i": "0"}
OUTCOMES = ("refuted", "broken promise", "worse", "error", "unknown", "green")


def source_of(kind: type) -> str:
    """The construction's file, with the helpers that it imports pasted in."""
    helper = re.compile(r"^from (relucert_constructions\.\w+) import .*$", re.MULTILINE)
    source = inspect.getsource(import_module(kind.__module__))
    return helper.sub(lambda line: inspect.getsource(import_module(line[1])), source)


def typos(source: str) -> Iterator[tuple[str, str]]:
    """Each changed line, with the whole source. Text that is not Python is left out."""
    lines = source.splitlines(keepends=True)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        wrong = SWAPS.get(token.string)
        if token.type == tokenize.NUMBER:
            wrong = str((int(token.string[-1]) + 1) % 10)
        if wrong is None:
            continue
        row, end = token.end
        line = lines[row - 1][: end - 1] + wrong + lines[row - 1][end:]
        changed = "".join([*lines[: row - 1], line, *lines[row:]])
        try:
            compile(changed, "typo.py", "exec")
        except SyntaxError:
            continue
        yield line.strip(), changed


def outcome(reference: str, cases: Sequence[Case], baseline: Baseline) -> tuple[str, int]:
    """The first failure, and the samples of its counterexample if it has one."""
    trials = []
    for case in cases:
        trial = try_case(replace(case, argument=reference), jobs=1)
        if trial.failed:
            shrunk = 0 if trial.status is Status.UNKNOWN else len(shrink(trial).case.data)
            return trial.status.value, shrunk
        trials.append(trial)
    rows = compare(trials, {case.name: baseline[case.name] for case in cases})
    return "worse" if any(row.faults or row.regressions for row in rows) else "green", 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=CONSTRUCTIONS, metavar="CONSTRUCTION")
    names = parser.parse_args().names
    small = [case for case in read_suite(SUITE) if case.data.codes.size <= LARGE_CASE]
    small.sort(key=lambda case: case.data.codes.size)
    baseline, green = read_baseline(baseline_path(SUITE)), []
    print(f"| Construction | Typos | {' | '.join(OUTCOMES)} | largest counterexample |")
    print("|---|" + "--:|" * (len(OUTCOMES) + 2))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "typo.py")
        for name in names:
            kind = type(load_construction(name))
            cases = [case for case in small if case.title == name]
            counts: Counter[str] = Counter()
            largest = 0
            for line, source in typos(source_of(kind)):
                copy.write_text(source, encoding="utf-8")
                found, samples = outcome(f"{copy}:{kind.__name__}", cases, baseline)
                counts[found] += 1
                largest = max(largest, samples)
                green += [f"{name}: {line}"] * (found == "green")
            cells = (counts.total(), *(counts[found] for found in OUTCOMES), largest)
            print(f"| `{name}` | {' | '.join(map(str, cells))} |", flush=True)
    print("\nGreen:", *green, sep="\n  ")


if __name__ == "__main__":
    main()
