"""`relucert gate`."""

import argparse
from pathlib import Path

from relucert.cli import options, status
from relucert.gate.documents import gate_document, gate_junit
from relucert.gate.run import DEFAULT_SUITE, run_gate
from relucert.gate.tables import gate_markdown, gate_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", metavar="SUITE", nargs="?", default=DEFAULT_SUITE, help="default: %(default)s")
    add("--update", action="store_true", help="write the baseline, if every case is proved")
    add("--junit", metavar="FILE", type=Path, help="write JUnit XML")
    add("--markdown", metavar="FILE", type=Path, help="write a Markdown summary")
    add("--out", metavar="DIR", help="for counterexamples (default: under runs/ beside the suite)")
    options.add_jobs(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    result = run_gate(**options.chosen(arguments, "suite", "update", "out", "jobs"), progress=True)
    if arguments.json:
        options.print_json(gate_document(result))
    else:
        print(gate_text(result))
    for path, render in ((arguments.junit, gate_junit), (arguments.markdown, gate_markdown)):
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(result), encoding="utf-8", newline="\n")
    return status.OK if result.passed else status.FAILED
