"""Malformed files fail with a message, and the command reports what happened."""

import hashlib
import io
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from relucert.cli.main import main
from relucert_check import CheckError, check
from support.check_folders import data_arrays, network, text, write_balls

NETWORK = network([([[1]], [0])], "sign", ["a", "b"])
POINTS, LABELS = [[-1], [1]], ["a", "b"]
ENTRY = {"margin": "1/2", "steps": [["interval"]]}


@pytest.fixture
def folder(tmp_path):
    return write_balls(tmp_path, NETWORK, POINTS, LABELS, "1/4", [ENTRY, ENTRY])


def refused(folder, message):
    with pytest.raises(CheckError, match=message) as failure:
        check(folder)
    assert str(failure.value).isprintable()
    assert len(str(failure.value)) < 400


EDITS = {
    "newer proof": ("proof.jsonl", '"version": 1', '"version": 3', "version 3"),
    "true as version": ("proof.jsonl", '"version": 1', '"version": true', "version True"),
    "other claim": ("proof.jsonl", '"balls"', '"cubes"', "unknown"),
    "extra key": ("proof.jsonl", '"index": 0', '"index": 0, "\\u001b": 1', "does not belong"),
    "key twice": ("proof.jsonl", '"index": 0', '"index": 0, "index": 0', "same key twice"),
    "repeated ball": ("proof.jsonl", '"index": 1', '"index": 0', "repeated"),
    "missing ball": ("proof.jsonl", '"index": 1', '"index": 2', "sample 1 has no entry"),
    "true as index": ("proof.jsonl", '"index": 1', '"index": true', "index True"),
    "negative index": ("proof.jsonl", '"index": 0', '"index": -2', "index -2"),
    "decimal index": ("proof.jsonl", '"index": 1', '"index": 1.0', "index 1.0 is"),
    "long decimal index": ("proof.jsonl", '"index": 1', f'"index": 1.{1:020}', "about 1.0 is"),
    "decimal version": ("proof.jsonl", '"version": 1', '"version": 1.0', "version 1.0;"),
    "decimals in a list": ("network.json", '"sign"', "[0.1, 1e999]", r"\[0.1, 1e\+999\]"),
    "wrong end": ("proof.jsonl", '"end": 2', '"end": 3', "3 entries"),
    "past the end": ("proof.jsonl", '"end": 2}', '"end": 2}\n{}', "goes on"),
    "negative radius": ("proof.jsonl", '"1/4"', '"-1/4"', "negative"),
    "NaN": ("proof.jsonl", '"1/2"', "NaN", "no exact number"),
    "zero denominator": ("proof.jsonl", '"1/2"', '"1/00"', "no exact number"),
    "other digits": ("proof.jsonl", '"1/2"', '"\\u0661/2"', "no exact number"),
    "huge exponent": ("proof.jsonl", '"1/2"', '"1e999999999"', "no exact number"),
    "bare huge exponent": ("network.json", '"1"', "1e999999999", "no exact number"),
    "long number": ("proof.jsonl", '"1/2"', '"' + "1" * 100_001 + '"', "100,000"),
    "long index": ("proof.jsonl", '"index": 1', '"index": ' + "1" * 10**6, "no JSON"),
    "deep nesting": ("proof.jsonl", '["interval"]', "[" * 10**6 + "]" * 10**6, "too deep"),
    "some nesting": ("proof.jsonl", '["interval"]', "[" * 200 + "]" * 200, "no known step"),
    "newer network": ("network.json", '"version": 1', '"version": 2', "version 2"),
    "weight twice": ("network.json", '[0, 0, "1"]', '[0, 0, "0"], [0, 0, "1"]', "twice"),
    "negative column": ("network.json", '[0, 0, "1"]', '[0, -1, "1"]', "column -1"),
    "true as weight": ("network.json", '"1"', "true", "no number"),
    "other rule": ("network.json", '"sign"', '["sign"]', "unknown"),
    "rule does not fit": ("network.json", '"sign"', '"argmax"', "do not fit"),
    "same label twice": ("network.json", '"b"', '"a"', "distinct"),
    "huge input": ("network.json", '"inputs": 1', '"inputs": 1000000000000', "inputs"),
}


@pytest.mark.parametrize("name", EDITS)
def test_edited_text(folder, name):
    file, old, new, message = EDITS[name]
    (folder / file).write_text((folder / file).read_text().replace(old, new, 1))
    refused(folder, f"{file}: .*{message}")


@pytest.mark.parametrize("file", ["proof.jsonl", "network.json", "data.npz"])
def test_truncated_or_missing(folder, file):
    content = (folder / file).read_bytes().rstrip(b"\n")
    for length in range(0, len(content), 1 + len(content) // 300):
        (folder / file).write_bytes(content[:length])
        refused(folder, file)
    (folder / file).unlink()
    refused(folder, file)


def test_windows_line_ends_and_bare_numbers(folder):
    proof = (folder / "proof.jsonl").read_bytes()
    (folder / "proof.jsonl").write_bytes(b"\xef\xbb\xbf" + proof.replace(b"\n", b"\r\n"))
    (folder / "network.json").write_text(
        json.dumps(NETWORK).replace('"1"', "0.9").replace('"0"', "0")
    )
    assert check(folder).proved == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codes": np.zeros((0, 1), int), "targets": np.zeros(0, int)}, "no sample"),
        ({"codes": np.array([[0], [-1]])}, "codes must lie"),
        ({"codes": np.array([[False], [True]])}, "integers"),
        ({"codes": np.array([[0], [1]], object)}, "no NumPy archive"),
        ({"codes": np.array([[0, 0], [1, 1]])}, "1 inputs"),
        ({"targets": np.array([0])}, "a row for each"),
        ({"targets": np.array([0, 2])}, "targets must lie"),
        ({"values": text("1\n-1")}, "rise"),
        ({"more": np.array([0])}, "must hold just"),
    ],
)
def test_bad_data(folder, change, message):
    np.savez(folder / "data.npz", **data_arrays(POINTS, LABELS) | change)
    refused(folder, f"data.npz: .*{message}")


def network_arrays():
    """relu(x + 3), then twice through one shared matrix, less 3."""
    header = {key: value for key, value in NETWORK.items() if key != "layers"}
    integers = {"matrix_rows": [1], "matrix_columns": [1], "row_lengths": [1], "columns": [0]}
    integers |= {"entries": [1], "layer_matrix": [0, 0, 0], "bias": [2, 0, 3]}
    arrays = {name: np.array(values, np.uint64) for name, values in integers.items()}
    return {"header": text(json.dumps(header)), "values": text("0\n1\n3\n-3"), **arrays}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, None),
        ({"bias": [2, 0]}, "one bias"),
        ({"bias": [2, 0, -1]}, "bias must lie"),
        ({"columns": [1]}, "columns must lie"),
        ({"row_lengths": [2]}, "do not fit"),
        ({"matrix_rows": [2**62]}, "matrix_rows"),
        ({"matrix_columns": [2]}, "do not fit"),
        ({"layer_matrix": [0, 0, 1]}, "layer_matrix"),
        ({"row_lengths": [2], "columns": [0, 0], "entries": [1, 1]}, "twice"),
    ],
)
def test_network_npz(folder, change, message):
    np.savez(folder / "network.npz", **network_arrays() | change)
    refused(folder, "either network.json or network.npz")
    (folder / "network.json").unlink()
    if message:
        refused(folder, f"network.npz: .*{message}")
    else:
        assert check(folder).proved == 2


def test_archives_that_promise_too_much(folder):
    with zipfile.ZipFile(folder / "data.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    content = bytearray((folder / "data.npz").read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 2**32 - 2)
    (folder / "data.npz").write_bytes(content)
    refused(folder, "unpacks to over 2 GB")

    header = io.BytesIO()
    shape = {"descr": "<i8", "fortran_order": False, "shape": (2**40, 1)}
    np.lib.format.write_array_header_1_0(header, shape)
    for method, message in ((zipfile.ZIP_DEFLATED, "no NumPy"), (zipfile.ZIP_BZIP2, "deflated")):
        with zipfile.ZipFile(folder / "data.npz", "w", method) as archive:
            for name, member in (members | {"codes.npy": header.getvalue()}).items():
                archive.writestr(name, member)
        refused(folder, message)


def test_a_huge_file_is_refused_unread(folder):
    with (folder / "proof.jsonl").open("ab") as file:
        file.truncate(2**31 + 1)
    refused(folder, "larger than")


@pytest.mark.parametrize("entry", [ENTRY, {"witness": ["1"]}])
def test_numbers_that_grow_without_end(tmp_path, entry):
    net = network([([["9" * 99_999]], [0])] * 40, "sign", LABELS)
    refused(write_balls(tmp_path, net, [[1]], ["b"], 0, [entry]), "4 million bits")


def test_command(folder, capsys):
    assert main(["check", str(folder), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["radius"], result["least_margin"]) == ("proved", "1/4", "1/2")
    digest = hashlib.sha256((folder / "data.npz").read_bytes()).hexdigest()
    assert result["sha256"]["data.npz"] == digest

    write_balls(folder, NETWORK, POINTS, ["a", "a"], "1/4", [ENTRY, {"witness": ["1"]}])
    assert main(["check", str(folder)]) == 0
    assert "REFUTED" in capsys.readouterr().out

    write_balls(folder, NETWORK, POINTS, ["a", "a"], "1/4", [ENTRY, ENTRY])
    assert main(["check", str(folder), "--json"]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["valid"] is False
    assert "proof.jsonl: entry 1: step 0 (interval)" in printed.err
    assert main(["check", str(folder / "proof.jsonl")]) == 2


def test_it_runs_without_the_verifier(folder):
    script = (
        "import runpy, sys; sys.modules.update(relucert=None, scipy=None, z3=None, highspy=None);"
        "runpy.run_module('relucert_check', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "the claim is proved" in done.stdout
