import json
import random
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq

from relucert.formats.network.loading import load_network, save_network
from relucert.model.errors import InputError
from relucert.model.network import Network

EXAMPLE = """{"format": "relucert-network", "version": 1, "inputs": 1,
 "decision": "sign", "labels": ["no", "yes"],
 "layers": [{"weights": [[0, 0, "1"], [1, 0, "-1"]], "bias": ["0", "0"]},
            {"weights": [[0, 0, "1/3"], [0, 1, "-1/3"]], "bias": ["0"]}]}"""
LAYERS = [([[1], [-1]], [0, 0]), ([["1/3", "-1/3"]], [0])]
NETWORK = Network.from_dense(LAYERS, "sign", ["no", "yes"])


def load_text(tmp_path, text):
    (tmp_path / "net.json").write_text(text, encoding="utf-8")
    return load_network(tmp_path / "net.json")


def load_changed(tmp_path, **changes):
    save_network(NETWORK, tmp_path / "net.npz")
    with np.load(tmp_path / "net.npz") as archive:
        arrays = dict(archive) | changes
    np.savez(tmp_path / "net.npz", **{k: v for k, v in arrays.items() if v is not None})
    return load_network(tmp_path / "net.npz")


def test_json_is_as_documented(tmp_path):
    save_network(NETWORK, tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text()) == json.loads(EXAMPLE)


def test_npz_is_as_documented_and_undated(tmp_path):
    save_network(NETWORK, tmp_path / "net.npz")
    with np.load(tmp_path / "net.npz") as archive:
        arrays = dict(archive)
    assert json.loads(arrays.pop("header").tobytes()) | {"layers": 0} == json.loads(EXAMPLE) | {
        "layers": 0
    }
    assert arrays.pop("values").tobytes() == b"0\n1\n-1\n1/3\n-1/3"
    assert {name: array.tolist() for name, array in arrays.items()} == {
        "matrix_rows": [2, 1], "matrix_columns": [1, 2], "row_lengths": [1, 1, 2],
        "columns": [0, 0, 0, 1], "entries": [1, 2, 3, 4],
        "layer_matrix": [0, 1], "bias": [0, 0, 0],
    }  # fmt: skip
    with zipfile.ZipFile(tmp_path / "net.npz") as archive:
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


def test_bare_numbers_are_the_decimals_that_they_spell(tmp_path):
    network = load_text(tmp_path, "\ufeff" + EXAMPLE.replace('"1/3"', "1e-1").replace('"1"', "3"))
    assert network.evaluate([1]) == (mpq(3, 10),)


@pytest.mark.parametrize("suffix", ["json", "NPZ"])
@pytest.mark.parametrize("width", [1, 3, 20])
def test_round_trip_shares_equal_matrices(tmp_path, suffix, width):
    rng = np.random.default_rng(width)
    square = rng.normal(size=(width, width)) * (rng.random((width, width)) < 0.8)
    layers = [(w, rng.normal(size=width)) for w in (square, square.T * 2, square)]
    network = Network.from_dense(layers)
    save_network(network, tmp_path / f"net.{suffix}")
    again = load_network(tmp_path / f"net.{suffix}")
    point = rng.normal(size=width)
    for mine, theirs in zip(again.activations(point), network.activations(point), strict=True):
        assert list(mine) == list(theirs)
    assert (again.size, again.decision) == (network.size, None)
    assert again.layers[0].matrix is again.layers[2].matrix


def test_a_number_listed_twice_is_written_once(tmp_path):
    network = replace(NETWORK, values=tuple(map(mpq, [0, 1, -1, 1, 5])))
    save_network(network, tmp_path / "net.npz")
    assert load_network(tmp_path / "net.npz").evaluate([-2]) == (10,)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version is 2"),
        ('"version": 1', '"version": true', "version is true"),
        ("relucert-network", "other", "'format' must be"),
        ('"inputs": 1', '"inputs": true', "'inputs' must be an integer"),
        ('"inputs": 1', '"inputs": 1, "inputs": 2', "given twice"),
        ('"sign"', '"best"', "nearest, sign"),
        ('"sign"', '"argmax"', "needs 2 outputs"),
        ('"yes"', '"no"', "all different"),
        ('"yes"', "1", "text in quotes"),
        ('"1/3"', "true", "layer 1: true is not a number"),
        ('"1/3"', "[1]", "layer 1: a list is not a number"),
        ('"1/3"', '"1/0"', "not a finite"),
        ('"1/3"', "NaN", "not a finite"),
        ('"1/3"', "1e999999999", "exponent"),
        ('"1/3"', "[" * 100_000, "nested too deeply"),
        ("[1, 0,", "[0, 0,", r"layer 0: the weight \[0, 0\] is given twice"),
        ("[1, 0,", "[-1, 0,", "weight 1 lies outside"),
        ("[1, 0,", f"[1, {10**30},", "weight 1 lies outside"),
        ("[1, 0,", "[true, 0,", "weight 1 must be"),
        ('"bias": ["0"]', '"bias": ["0"], "activation": "tanh"', '"activation" is unknown'),
        ('"inputs": 1', '"inputs": 1, "input_mean": [5]', '"input_mean" is unknown'),
        ("}]}", "}]", "not valid JSON.*line 4"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"net.json: .*{message}"):
        load_text(tmp_path, EXAMPLE.replace(old, new))


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("bias", None, "'bias' is missing"),
        ("bias", [0, 0], "has 2 entries, but needs 3"),
        ("bias", [0, 0, 2**32], "outside"),
        ("bias", [0.0, 0, 0], "integers"),
        ("entries", [1, 2, 3, -1], "outside"),
        ("columns", [0, 1, 0, 1], "matrix 0: a weight lies outside"),
        ("columns", [0, 0, 1, 1], "matrix 1: the columns must rise"),
        ("columns", np.array([0, 0, 1, 0], dtype=np.uint8), "matrix 1: the columns must rise"),
        ("layer_matrix", [0, 2], "outside"),
        ("matrix_columns", [1, 3], "layer 1.*receives 2"),
        ("matrix_columns", [2, 2], "'inputs' is 1"),
        ("values", np.frombuffer(b"0\n1\n1.0\n2\n3", np.uint8), "twice"),
        ("values", np.frombuffer(b"1\n0\n2\n3\n4", np.uint8), "first value must be zero"),
    ],
)
def test_bad_npz(tmp_path, name, array, message):
    with pytest.raises(InputError, match=f"net.npz: .*{message}"):
        load_changed(tmp_path, **{name: array})


def test_zero_weights_are_left_out(tmp_path):
    network = load_changed(tmp_path, entries=np.array([0, 2, 3, 4], dtype=">u8"))
    assert (network.size.parameters, network.evaluate([-3])) == (3, (-1,))


def test_a_damaged_archive_is_refused_or_reads_the_same(tmp_path):
    path, r = tmp_path / "net.npz", random.Random(0)
    save_network(NETWORK, path)
    whole = path.read_bytes()
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[r.randrange(len(whole))] = r.randrange(256)
        path.write_bytes(damaged)
        try:
            digest = load_network(path).digest
        except InputError:
            continue
        assert digest == NETWORK.digest


@pytest.mark.parametrize("name", ["net.json", "net.npz"])
def test_a_failed_write_keeps_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="past the limit"):
        save_network(Network.from_dense([([[10**3000]], [0])]), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_bad_paths(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        load_network("net.pt")
    with pytest.raises(InputError, match="cannot be read"):
        load_network(tmp_path / "none.json")
    with pytest.raises(InputError, match="cannot be written"):
        save_network(NETWORK, tmp_path / "none" / "net.json")
