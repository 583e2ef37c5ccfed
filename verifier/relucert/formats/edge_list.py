"""Graphs, from DIMACS files and from plain lists of edges."""

import re
import warnings
from collections.abc import Sequence
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path

from relucert.formats.dimacs import HASH_COMMENT, Line, read_lines, read_problem
from relucert.formats.files import reading
from relucert.model.errors import InputError
from relucert.model.instances import Graph

_USAGE = "p edge VERTICES EDGES"
_KINDS = ("edge", "edges", "col", "td")
_SEPARATOR = re.compile(r"[,;|\t]")
_NUMBER = re.compile(r"[+-]?\.?[0-9]")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]{1,30})?(e[+-]?[0-9]{1,2})?", re.IGNORECASE)
_END_NAMES = [("source", "target"), ("from", "to"), ("src", "dst"), ("u", "v"), ("node1", "node2")]
# A weight that cannot be taken for a vertex, or the attributes that NetworkX writes.
_EDGE_DATA = re.compile(r"[+-]?[0-9]*\.[0-9]+(e[+-]?[0-9]+)?|\{.*\}")


def load_graph(source: Graph | str | Path) -> Graph:
    """Read a DIMACS graph, or a list with two vertex numbers on each line."""
    if isinstance(source, Graph):
        return source
    path = Path(source)
    with reading(path):
        lines = [line for line in read_lines(path) if any(_cells(line))]
        lines = [line for line in lines if not line.text.lstrip().startswith("%")]
        if not lines:
            raise InputError("line 1: there is no graph; for one without edges, write 'p edge N 0'")
        is_dimacs = any(line.text.lower().split()[0] in ("p", "e") for line in lines)
        return _dimacs_graph(lines) if is_dimacs else _edge_list(lines)


def _dimacs_graph(lines: Sequence[Line]) -> Graph:
    problem = read_problem(lines[0], _KINDS, _USAGE)
    edges = [_dimacs_edge(line, problem.size) for line in lines[1:]]
    graph = Graph(range(1, problem.size + 1), edges)
    # Files that list each edge in both directions count it once or twice.
    if problem.items not in (len(edges), len(graph.edges), 2 * len(graph.edges)):
        raise problem.line.error(
            f"this announces {problem.items} edges, but the file has {len(edges)}; "
            "correct the count if the file is whole"
        )
    return graph


def _dimacs_edge(line: Line, vertices: int) -> tuple[int, int]:
    words = line.text.lower().split()
    if words[0] == "n":
        raise line.error("vertex weights are not supported; remove the 'n' lines")
    # The PACE challenge's files leave out the 'e'.
    ends = words[1:] if words[0] == "e" else words
    if len(ends) != 2 or line.is_problem:
        raise line.error(f"expected 'e VERTEX VERTEX', but found {line.text.strip()[:40]!r}")
    first, second = (line.integer(word, "a vertex") for word in ends)
    for vertex in (first, second):
        if not 1 <= vertex <= vertices:
            raise line.error(f"the vertex {vertex} is not among 1 to {vertices}")
    return first, second


def _edge_list(lines: Sequence[Line]) -> Graph:
    rows = list(dropwhile(_is_heading, lines))
    headings = lines[: len(lines) - len(rows)]
    columns = _named_columns(headings[-1]) if headings else None
    if not rows and columns is None:
        raise lines[0].error("no line has two vertex numbers; number the vertices")
    edges = [_listed_edge(row, columns) for row in rows]
    if columns is None and _starts_with_counts(edges):
        vertices, count = edges.pop(0)
        warnings.warn(
            f"the line '{vertices} {count}' is read as the counts of vertices and edges; if it is "
            "an edge, put the line 'source target' above it",
            stacklevel=1,
        )
    return Graph([vertex for edge in edges for vertex in edge], edges)


def _starts_with_counts(pairs: Sequence[tuple[int, int]]) -> bool:
    """'n m', and then m edges whose ends are among n vertices, counted from 0 or from 1."""
    ends = {vertex for edge in pairs[1:] for vertex in edge}
    if not ends or pairs[0][1] != len(pairs) - 1:
        return False
    return min(ends) >= 0 and max(ends) - (min(ends) > 0) < pairs[0][0]


def _is_heading(line: Line) -> bool:
    """A title or the columns' names. Half an edge, such as 'x 1', is neither."""
    cells = list(filter(None, _cells(line)))
    return not any(map(_NUMBER.match, cells[: 2 if len(cells) == 2 else 1]))


def _named_columns(header: Line) -> tuple[int, int] | None:
    names = [cell.lower() for cell in _cells(header)]
    for first, second in _END_NAMES:
        if first in names and second in names:
            return names.index(first), names.index(second)
    return None


def _listed_edge(row: Line, columns: tuple[int, int] | None) -> tuple[int, int]:
    cells = _cells(row)
    if columns is not None and len(cells) > max(2, *columns):
        ends = [cells[column] for column in columns]
    else:
        ends = " ".join(cells).split(maxsplit=2)
        if len(ends) == 3 and _EDGE_DATA.fullmatch(ends[2]):
            ends.pop()
    if len(ends) != 2:
        raise row.error(
            f"expected two vertices, but found {row.text.strip()[:40]!r}; with more columns, "
            "name two of them source and target in a header"
        )
    first, second = (row.integer(_without_point(end), "a vertex") for end in ends)
    return first, second


def _without_point(word: str) -> str:
    """NumPy and spreadsheets write the vertex 12 as 12.0 or 1.2e+01."""
    if _DECIMAL.fullmatch(word) and (value := Fraction(word)).denominator == 1:
        return str(value)
    return word


def _cells(line: Line) -> list[str]:
    text = HASH_COMMENT.split(line.text, maxsplit=1)[0]
    cells = _SEPARATOR.split(text) if _SEPARATOR.search(text) else text.split()
    return [cell.strip().strip("\"'") for cell in cells]
