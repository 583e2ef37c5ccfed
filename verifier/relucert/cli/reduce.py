"""`relucert reduce`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from relucert.api.searches import reduce_nae_sat, reduce_vertex_cover
from relucert.cli import options, searching, status
from relucert.reports.text import counted
from relucert.tasks.paper.nae_sat import NaeSatResult
from relucert.tasks.paper.vertex_cover import CoverResult

Answer = tuple[str, list[tuple[str, str]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", choices=["nae-sat", "vertex-cover"])
    parser.add_argument(
        "file", metavar="FILE", type=Path, help="DIMACS CNF; or a DIMACS graph or an edge list"
    )
    searching.add_options(parser)
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="write the data set: .csv or .npz"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    solve = reduce_nae_sat if arguments.problem == "nae-sat" else reduce_vertex_cover
    chosen = options.chosen(arguments, "timeout", "out", "command")
    found = solve(arguments.file, data_file=arguments.data, **chosen)
    if arguments.json:
        options.print_json(found.document())
    else:
        headline, rows = _formula(found) if isinstance(found, NaeSatResult) else _graph(found)
        rows += searching.certificate_rows(found.search, arguments.out)
        searching.print_answer(headline, rows)
    answer = found.satisfiable if isinstance(found, NaeSatResult) else found.cover
    return status.UNKNOWN if answer is None else status.OK


def _formula(found: NaeSatResult) -> Answer:
    formula = found.formula
    size = f"{counted(formula.variables, 'variable')}, {counted(len(formula.clauses), 'clause')}"
    rows = [("formula", size), searching.data_row(found.search)]
    if found.rests_on is None:
        return f"UNKNOWN: {found.search.reason}", rows
    rows.append(("rests on", found.rests_on))
    if found.assignment is None:
        return "NOT NAE-SATISFIABLE: no network of two neurons is robust", rows
    headline = "NAE-SATISFIABLE: a network of two neurons is robust"
    return headline, [("assignment", _listed(found.assignment)), *rows]


def _graph(found: CoverResult) -> Answer:
    graph = found.graph
    rows = [("graph", f"order {len(graph.vertices):,}, {counted(len(graph.edges), 'edge')}")]
    if found.best_cover is not None:
        rows.insert(0, ("cover", _listed(found.best_cover)))
    if found.search is None:
        return "MINIMUM COVER: size 0, as there are no edges", rows
    rows += searching.bound_rows(found.search)
    if found.cover is None:
        return f"UNKNOWN: {found.search.reason}; a smaller cover may exist", rows
    return f"MINIMUM COVER: size {len(found.cover)}, the least width of a robust network", rows


def _listed(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers)) or "(empty)"
