import gzip
import hashlib
import io
import json
import random
import shlex
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gmpy2 import mpq

from relucert import InputError, build, certify, load_data, min_width, robust_radii
from relucert.cli.main import main
from relucert.gate.suite import read_suite
from relucert.model.dataset import LeftOut

GAPS = """\
name,length,mass,colour,kind
K1,1.5,2.0,red,thin
K2,1.25,?,red,thin
K3,1.0,2.5,blue,thin
K4,1.75,2.0,red,thick
K5,2.5,3.0,blue,NA
K6,2.25,3.5,blue,thick
"""
ARFF = """\
% Parts
@RELATION parts
@ATTRIBUTE name STRING
@attribute\tlength\tNUMERIC
@attribute 'mass' real
@attribute colour {red, blue}
@attribute kind {thin,thick}
@data
""" + GAPS.split("\n", 1)[1].replace("NA", "?")
OPTIONS = {"drop": "name", "one_hot": "colour", "skip_missing": True}
POINTS = [[1.5, 2, 0, 1], [1, 2.5, 1, 0], [1.75, 2, 0, 1], [2.25, 3.5, 1, 0]]
COMPLETE = load_data((POINTS, ["thin", "thin", "thick", "thick"]))
NUMBERED = """\
id,length,mass,kind
1,1.5,2.0,thin
2,1.4,2.1,thin
3,1.0,2.6,thin
4,1.6,2.0,thick
5,2.5,3.0,thick
6,2.2,2.9,thick
"""


@pytest.fixture
def file(tmp_path):
    def file(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return file


def frame():
    return pd.read_csv(io.StringIO(GAPS), na_values="?")


@pytest.mark.parametrize(
    ("source", "first_row"),
    [
        (lambda file: file(GAPS), 2),
        (lambda file: file(GAPS.replace("?", "").replace("NA", "")), 2),
        (lambda file: file(GAPS.replace(",", ";").replace(".", ",")), 2),
        (lambda file: file(gzip.compress(GAPS.encode()), "table.csv.gz"), 2),
        (lambda file: file(ARFF, "table.arff"), 9),
        (lambda file: file(gzip.compress(ARFF.encode("utf-16")), "table.ARFF.gz"), 9),
        (lambda file: file(frame().set_axis(list("abcdef")).to_parquet(), "table.parquet"), 0),
        (lambda file: file(frame().to_parquet(compression="gzip"), "table.parquet.gzip"), 0),
        (lambda _: frame(), 0),
        (lambda _: frame().convert_dtypes(), 0),
        (lambda _: frame().astype({"colour": "category", "kind": "category"}), 0),
        (lambda _: pa.Table.from_pandas(frame()), 0),
        (lambda _: pa.Table.from_pandas(frame().set_axis([7, 1, 4, 2, 9, 3])), 0),
        (lambda _: pa.Table.from_pandas(frame().set_axis(pd.Index(list("abcdef"), name="id"))), 0),
        (lambda _: (frame().iloc[:, :-1], frame()["kind"]), 0),
    ],
)
def test_every_kind_of_table_takes_the_same_options(file, source, first_row):
    data = load_data(source(file), **OPTIONS)
    assert data.digest == COMPLETE.digest
    assert data.feature_names == ("length", "mass", "colour=blue", "colour=red")
    assert data.rows == tuple(first_row + k for k in (0, 2, 3, 5))
    assert data.left_out == (
        LeftOut("named by --drop", columns=("name",)),
        LeftOut("a cell is missing", rows=(first_row + 1, first_row + 4)),
    )


def test_columns_by_number_without_a_header(file):
    path = file(GAPS.split("\n", 1)[1])
    data = load_data(path, drop=[0], one_hot=["-2"], skip_missing=True)
    assert (data.digest, data.feature_names[1:3]) == (
        COMPLETE.digest,
        ("column 2", "column 3=blue"),
    )
    assert data.source_sha256 == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("header", ["", "top,side,won\n"])
def test_a_table_of_categories_alone(file, header):
    data = load_data(file(header + "x,o,yes\no,o,no\nx,b,yes\n"), one_hot="0,1")
    assert [data.point(i) for i in range(len(data))] == [(0, 1, 0, 1), (1, 0, 0, 1), (0, 1, 1, 0)]


def test_a_dropped_last_column_may_have_gaps_and_is_not_the_label(file):
    data = load_data(file(",x,kind,note\n0,5,a,\n1,7,b,odd\n2,9,b,\n"), drop=[0, "note"])
    assert (data.classes, data.feature_names, len(data)) == (("a", "b"), ("x",), 3)


def test_options_on_bundled_data_and_arrays():
    assert load_data("iris", drop=["Sepal Length (cm)", 1]).point(0) == (mpq("1.4"), mpq("0.2"))
    data = load_data(([[1, 2], [3, 4]], ["a", "b"]), drop=-1)
    assert (data.point(1), data.label(1)) == ((3,), "b")
    data = load_data((np.array([[0, 1], [np.nan, 2], [3, 4]]), [0, 1, 1]), skip_missing=True)
    assert (data.rows, data.point(1)) == ((0, 2), (3, 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {},
            "row 2, column 'name': 'K1' is not a finite number.*--one-hot 0 or --drop 0.*--label 0",
        ),
        ({"drop": "name"}, "row 2, column 'colour'.*--one-hot 3"),
        ({"drop": "name,colour"}, r"row 3, column 'mass': '\?'.*--skip-missing or --drop 2"),
        ({"drop": "nmae"}, "--drop names the column 'nmae', but the columns are 'name', "),
        ({"one_hot": 5}, "--one-hot is 5, but the columns are numbered 0 to 4"),
        ({"one_hot": "kind"}, "column 'kind' can have only one of"),
        ({"label": 0, "drop": "name"}, "column 'name' can have only one of"),
        ({"drop": range(4)}, "no features"),
        ({"drop": range(5)}, "can have only one of"),
    ],
)
def test_a_refusal_names_the_option_that_helps(file, options, message):
    with pytest.raises(InputError, match=message):
        load_data(file(GAPS), **options)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (ARFF.replace("K3,", ""), "t.arff", "row 11 is not valid ARFF: it needs one value"),
        (ARFF.replace("2.5,blue", "2.5,green"), "t.arff", "row 11 .* not among those"),
        (ARFF.replace("1.75", "1.7x"), "t.arff", "row 12, column 'length'"),
        (GAPS, "t.arff", "not valid ARFF: expected @relation"),
        (b"PK\3\4\x14\0", "t.xlsx", "save the sheet as CSV"),
        (GAPS, "t.parquet", "not Parquet"),
        (GAPS.replace("K3,", ""), "t.csv", "row 4 has 4 cells"),
        ("name,x,colour,kind\na,?,red,0\nb,,red,1\n", "t.csv", "every row has a missing cell"),
    ],
    ids=range(8),
)
def test_bad_files(file, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load_data(file(content, name), **OPTIONS)


def test_arff_numbers_are_exact_and_sparse_rows_are_filled(file):
    head = "@relation r\n@attribute a real\n@attribute b integer\n@attribute c {n,y}\n@data\n"
    data = load_data(file(head + "0.1,9007199254740993,y\n{1 2.5}\n", "t.arff"))
    assert [data.point(0), data.point(1)] == [(mpq(1, 10), 2**53 + 1), (0, 2.5)]
    assert [data.label(0), data.label(1)] == ["y", "n"]


def test_a_frames_columns_keep_their_own_types():
    columns = {"y": [True, False], 7: [2**60 + 1, 0], "f": np.float32([0.1, 1]), "b": [True, False]}
    data = load_data(pd.DataFrame(columns | {"d": [Decimal("0.1"), Decimal(2)]}), label="y")
    assert data.point(0) == (2**60 + 1, mpq(13421773, 2**27), 1, mpq(1, 10))
    assert (data.label(0), data.feature_names) == ("True", ("7", "f", "b", "d"))
    with pytest.raises(InputError, match=r"row 0: a cell is neither.*--drop"):
        load_data(pd.DataFrame({"x": [[1], [2]], "y": [0, 1]}))


def test_a_header_may_begin_like_a_parquet_file(file):
    assert load_data(file("PAR1,PAR2,kind\n0,1,a\n2,3,b\n")).feature_names == ("PAR1", "PAR2")


def test_every_task_takes_the_options_of_a_table(file):
    run = certify(data=file(GAPS), **OPTIONS)
    assert (run.verdict, run.data.digest) == ("proved", COMPLETE.digest)
    assert build(frame(), label="kind", **OPTIONS).digest == run.network.digest


def test_a_frame_goes_straight_to_a_task():
    table = pd.DataFrame({"x": [0, 2], "kind": ["a", "b"]})
    run = certify(table)
    assert (run.verdict, run.data.feature_names, run.data.rows) == ("proved", ("x",), ())
    assert robust_radii(table, network=run.network).data.digest == run.data.digest


def test_row_numbers_are_named_on_stderr(file, capsys, in_process):
    for words, separation in (([], "1"), (["--drop", "id"], "1/10")):
        assert main(["certify", str(file(NUMBERED)), "--json", *words]) == 0
        out, err = capsys.readouterr()
        assert json.loads(out)["separation"] == separation
        assert ("warning: table: column 'id' looks like row numbers" in err) == (not words)


def test_a_shuffled_part_of_the_row_numbers_is_noticed_and_a_measurement_is_not():
    r = random.Random(0)
    rows = [[k, r.randrange(500), k % 2] for k in r.sample(range(1000), 200)]
    with pytest.warns(UserWarning, match="'id' looks like row numbers.*--drop 0") as caught:
        load_data(pd.DataFrame(rows, columns=["id", "weight", "y"]))
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        assert len(load_data("wine")) == 178


@pytest.mark.parametrize("mark", ["NA", "?"])
def test_a_label_that_marks_a_gap_is_named_on_stderr(file, capsys, in_process, mark):
    assert main(["certify", str(file(f"x,kind\n1,a\n3,{mark}\n7,b\n"))]) == 0
    assert f"warning: row 3: the label is '{mark}'" in capsys.readouterr().err


@pytest.mark.parametrize("other", ["CAFÉ", "cafe\u0301", "café."])
def test_labels_that_barely_differ_are_named(file, other):
    with pytest.warns(UserWarning, match=f"row 3: the label is '{other}'.*apart from 'café'"):
        assert len(load_data(file(f"1,café\n2,tea\n3,{other}\n")).classes) == 3


def test_conflicts_are_left_out_whole_after_the_classes_are_joined(file):
    path = file("1,a\n5,b\n1,c\n1,a\n7,a\n7,a\n")
    data = load_data(path, skip_conflicts=True)
    assert data.digest == load_data(([5, 7, 7], list("baa"))).digest
    assert (data.rows, data.left_out[0].rows) == ((2, 5, 6), (1, 3, 4))
    assert len(load_data(path, positive="a,c", skip_conflicts=True)) == 6
    with pytest.raises(InputError, match="leaves none"):
        load_data(([1, 1], [0, 1]), skip_conflicts=True)


@pytest.mark.parametrize("task", [certify, build, min_width])
@pytest.mark.parametrize(
    ("source", "message"), [(([1, 2], [0, 0]), "one class"), (([1, 1], [0, 1]), "equal points")]
)
def test_tasks_that_need_the_separation_refuse_data_without_one(task, source, message):
    data = load_data(source)
    with pytest.raises(InputError, match=message):
        task(data)


@pytest.mark.parametrize(
    ("positive", "names"),
    [
        (None, ("setosa", "versicolor", "virginica")),
        ("setosa", ("not setosa", "setosa")),
        (0, ("not setosa", "setosa")),
        ("1, virginica", ("setosa", "versicolor or virginica")),
    ],
)
def test_classes_have_names_and_keep_their_numbers(positive, names):
    data = load_data("iris", positive=positive)
    assert (data.class_names, data.classes) == (names, tuple("012"[: len(names)]))
    assert data.class_name(data.label(0)) == "setosa"


def test_the_command_that_build_suggests_reads_the_same_data(in_process, file, tmp_path, capsys):
    words = ["--drop", "0", "--drop", "length", "--one-hot=colour", "--skip-missing"]
    words += ["--skip-conflicts", "--out", str(tmp_path / "net.json")]
    assert main(["build", str(file(GAPS)), *words]) == 0
    command = shlex.split(capsys.readouterr().out.partition("To certify it: ")[2])
    assert main([*command[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["data"]["samples"] == 2


def test_a_suite_takes_the_options(file):
    file(GAPS)
    keys = "drop = ['name']\none_hot = 3\nskip_missing = true\nskip_conflicts = true\nfirst = 4"
    [case] = read_suite(file(f"[[case]]\nname = 'a'\ndata = 'table.csv'\n{keys}", "suite.toml"))
    assert (case.data.digest, case.data.rows) == (COMPLETE.digest, (2, 4, 5, 7))


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("label,a,b\n1,1,1\n0,2,3\n", "column 'b' is last, .* and not column 'label'"),
        ("a,b\n1,2.5\n0,3\n", "column 'b' is last, .* such as '2.5'"),
    ],
)
def test_a_last_column_that_may_be_a_feature_gets_a_warning(file, text, doubt, recwarn):
    with pytest.warns(UserWarning, match=doubt):
        load_data(file(text))
    load_data(file(text), label="b")
    assert not recwarn
