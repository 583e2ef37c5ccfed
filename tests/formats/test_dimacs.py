import pytest

from relucert import Formula, Graph, InputError
from relucert.formats.dimacs import load_formula
from relucert.formats.edge_list import load_graph


def read(reader, tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "instance").write_bytes(text.encode(encoding))
    return reader(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize(
    "text",
    [
        "c façade\np cnf 3 2\n1 -2 0\n2 3 0\n",
        "\r\nP CNF  3\t2\r\n\r\n1 -2 0 +2\r\nc between\r\n3 0",
        "p cnf 3 2\n 1 -2 0\n 2 3 0\n%\n0\n\n",
    ],
)
def test_formulas_as_people_save_them(tmp_path, text, encoding):
    assert read(load_formula, tmp_path, text, encoding) == Formula(3, [[1, -2], [2, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "c a path\np edge 3 2\ne 1 2\ne 2 3\n",
        "p col 3 4\nE 1 2\nE 2 1\nE 2 3\nE 3 2\n",
        "p td 3 2\n1 2\n2 3\n",
        "1 2\n\n3\t2 # last\n",
        "My graph\r\nFrom;To\r\n1;2\r\n;\r\n2;3\r\n",
        "id,source,target,weight\n7,1,2,5\n8,2,3,9\n",
        "1.000000000000000000e+00 2.0\n0.2E+01 3\n",
        "1 2 {'weight': 3}\n2 3 0.5\n",
    ],
)
def test_graphs_as_people_save_them(tmp_path, text):
    assert read(load_graph, tmp_path, text) == Graph([1, 2, 3], [(1, 2), (2, 3)])


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (load_formula, "", "line 1: there is no formula"),
        (load_formula, "c\n1 2 0\n", "line 2: expected 'p cnf"),
        (load_formula, "p cnf 2 1\n\n1 x 0\n", "line 3: 'x' is not a literal"),
        (load_formula, "p cnf 2 1\n1 3 0\n", "line 2: the literal 3 is past"),
        (load_formula, "p cnf 2 2\n1 2 0\n1 -2\n", "line 3: the last clause"),
        (load_formula, "c\np cnf 2 2\n1 2 0\n", "line 2: this announces 2 clauses"),
        (load_formula, "p cnf 2 1\np cnf 2 1\n", "line 2: a second problem line"),
        (load_formula, "p cnf 999999999999 0\n", "line 1: .* past the limit"),
        (load_formula, "p cnf 2 1\n1 2 0\n%\n-1 2 0\n", "line 4: this follows"),
        (load_graph, "", "line 1: there is no graph"),
        (load_graph, "e 1 2\n", "line 1: expected 'p edge"),
        (load_graph, "p edge 2 1\ne 1 3\n", "line 2: the vertex 3"),
        (load_graph, "p edge 3 3\ne 1 3\n", "line 1: this announces 3 edges"),
        (load_graph, "p edge 2 1\ne 1\n", "line 2: expected 'e VERTEX"),
        (load_graph, "1 2\n2 3 4\n", "line 2: expected two vertices"),
        (load_graph, "1,2\n#N/A,3\n", "line 2: '#N/A' is not a vertex"),
        (load_graph, "#DIV/0!,2\n1,3\n", "line 1: '#DIV/0!' is not a vertex"),
        (load_graph, "1,2\nc,3\n", "line 2: 'c' is not a vertex"),
        (load_graph, "1 2\n2.5 3\n", "line 2: '2.5' is not a vertex"),
        (load_graph, "x 1\n2 3\n", "line 1: 'x' is not a vertex"),
        (load_graph, "a b\nb d\n", "line 1: no line has two vertex numbers"),
    ],
)
def test_a_malformed_file_names_its_line(tmp_path, reader, text, message):
    with pytest.raises(InputError, match=message):
        read(reader, tmp_path, text)
