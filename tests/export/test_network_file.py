import json
import shlex

import pytest
from gmpy2 import mpq

import relucert
from relucert.api import network_file
from relucert.api.network_file import build_file
from relucert.cli.main import main
from relucert.formats.onnx import writing as onnx_file
from relucert.model.float_weights import round_weights

DATA = [["5.1", "3.5"], ["4.9", "3.3"], ["5.3", "3.1"]], ["a", "b", "c"]
TOO_CLOSE = "99.9999999%"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "my data.csv"
    path.write_text("x,y,label\n5.1,3.5,a\n4.9,3.3,b\n5.3,3.1,c\n")
    return str(path)


@pytest.mark.parametrize("name", ["net.json", "net.npz", "NET.NPZ"])
def test_exact_files_hold_the_construction(tmp_path, name):
    built = build_file(DATA, tmp_path / name, radius=TOO_CLOSE)
    assert built.run is None
    run = relucert.certify(DATA, network=tmp_path / name, radius=TOO_CLOSE, exact_margin=True)
    assert run.margin == mpq(1, 2)


@pytest.mark.parametrize(
    ("dtype", "radius", "verdict"),
    [(None, "99%", "proved"), (None, TOO_CLOSE, "refuted"), ("float64", TOO_CLOSE, "proved")],
)
def test_the_verdict_is_that_of_the_written_file(tmp_path, dtype, radius, verdict):
    path = tmp_path / "net.onnx"
    built = build_file(DATA, path, radius=radius, dtype=dtype)
    rounded = round_weights(relucert.build(DATA, radius=radius), dtype or "float32")
    assert relucert.load_network(path).digest == built.run.network.digest == rounded.digest
    assert built.run.verdict == verdict


@pytest.mark.parametrize(
    ("name", "dtype", "cause"),
    [
        ("net.txt", None, "must end in"),
        ("net.json", "float32", "is exact"),
        ("net.onnx", "float16", "float32 or float64"),
        ("missing/net.onnx", None, "no folder"),
        ("folder.onnx", None, "is a folder"),
    ],
)
def test_bad_requests_are_refused_before_the_data_is_read(tmp_path, name, dtype, cause):
    (tmp_path / "folder.onnx").mkdir()
    with pytest.raises(relucert.InputError, match=cause):
        build_file(tmp_path / "absent.csv", tmp_path / name, dtype=dtype)


def test_an_oversized_network_is_refused_before_it_is_certified(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "MAX_FILE_BYTES", 1000)
    monkeypatch.delattr(network_file, "certify")
    with pytest.raises(relucert.InputError, match="past the format's limit"):
        build_file(DATA, tmp_path / "net.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_prints_sizes_and_a_command_that_works(tmp_path, table, capsys):
    assert main(["build", table, "--label", "label", "--out", str(tmp_path / "a b.json")]) == 0
    text = capsys.readouterr().out
    assert "depth 7, width 7" in text
    assert main(shlex.split(text.partition("To certify it: ")[2])[1:]) == 0


def test_the_command_says_when_the_theorem_is_lost(tmp_path, table, capsys):
    path = tmp_path / "net.onnx"
    assert main(["build", table, "--radius", TOO_CLOSE, "--out", str(path)]) == 1
    text = capsys.readouterr().out
    assert "did NOT survive rounding to float32" in text
    assert text.rstrip().endswith("--float32")
    assert path.exists()


def test_a_sparse_file_names_the_tools_that_cannot_load_it(tmp_path, table, capsys, monkeypatch):
    assert build_file(DATA, tmp_path / "dense.onnx").warnings == ()
    monkeypatch.setattr(onnx_file, "MAX_DENSE_BYTES", 0)
    assert main(["build", table, "--out", str(tmp_path / "net.onnx")]) == 0
    assert "Marabou and OMLT do not" in capsys.readouterr().err


def test_the_command_prints_json(tmp_path, table, capsys):
    assert main(["build", table, "--out", str(tmp_path / "net.onnx"), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["verdict"], document["dtype"]) == ("proved", "float32")
    assert (document["radius"], document["report"]["covers"]) == ("99/1000", "real")
