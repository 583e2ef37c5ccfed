import numpy as np
import onnx
import pytest
from gmpy2 import mpq

from relucert.formats.onnx import is_plain_float32, read_onnx
from relucert.formats.onnx import writing as onnx_file
from relucert.formats.onnx.writing import onnx_model, write_onnx
from relucert.model.errors import InputError
from relucert.model.float_weights import round_weights
from relucert.model.network import Layer, Matrix, Network
from support.onnx_models import assert_matches_runtime, saved

HIDDEN = ([["1/3", 0], [0, "-0.7"]], ["0.1", 0])
ONE_OUTPUT, TWO_OUTPUTS = ([[1, "1e-60"]], [2]), ([[1, 2], [3, 0]], [0, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("last", "decision", "labels"),
    [
        (ONE_OUTPUT, "nearest", ["b", 'a,"é"', "c\nd"]),
        (ONE_OUTPUT, "sign", ["no", "yes"]),
        (TWO_OUTPUTS, "argmax", ["cat", "dog"]),
        (TWO_OUTPUTS, None, []),
    ],
)
def test_a_file_reads_back_as_the_rounded_network(last, decision, labels, dtype, tmp_path):
    network, path = (
        Network.from_dense([HIDDEN, HIDDEN, last], decision, labels),
        tmp_path / "n.onnx",
    )
    write_onnx(network, path, dtype)
    assert assert_matches_runtime(path).digest == round_weights(network, dtype).digest
    assert is_plain_float32(path) == (dtype == "float32")
    onnx.checker.check_model(path, full_check=True)


def test_the_layout_that_other_tools_need():
    model = onnx_model(Network.from_dense([HIDDEN, HIDDEN, ONE_OUTPUT]))
    assert (model.ir_version, model.opset_import[0].version) == (8, 13)
    assert [node.op_type for node in model.graph.node] == ["Gemm", "Relu"] * 2 + ["Gemm"]
    assert len({node.name for node in model.graph.node} - {""}) == 5
    assert {item.name for item in model.graph.node[0].attribute} == {"alpha", "beta", "transB"}
    assert (len(model.graph.initializer), len(model.graph.sparse_initializer)) == (4, 0)


def diagonal_network(width):
    at, ones = np.arange(width), np.ones(width, np.int32)
    diagonal = Layer(Matrix.from_triples((width, width), at, at, ones), ones)
    total = Layer(Matrix.from_triples((1, width), at * 0, at, ones), ones[:1])
    return Network((mpq(0), mpq(1, 2)), (diagonal, diagonal, total))


def test_a_wide_network_is_stored_sparsely(tmp_path):
    network = diagonal_network(50_000)
    write_onnx(network, tmp_path / "n.onnx")
    assert (tmp_path / "n.onnx").stat().st_size < 1_100_000
    assert read_onnx(tmp_path / "n.onnx").digest == network.digest


def test_onnxruntime_runs_the_sparse_form(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "MAX_DENSE_BYTES", 0)
    model = onnx_model(diagonal_network(10))
    onnx.checker.check_model(model, full_check=True)
    assert [item.name for item in model.graph.node[0].attribute] == ["sparse_value"]
    assert_matches_runtime(saved(model, tmp_path))


def test_a_refusal_leaves_the_older_file(tmp_path, monkeypatch):
    network, path = diagonal_network(100), tmp_path / "n.onnx"
    write_onnx(network, path)
    before = path.read_bytes()
    monkeypatch.setattr(onnx_file, "MAX_FILE_BYTES", len(before) - 1)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        write_onnx(network, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ("sign", "sine", "damaged"),
        ("{", "", "damaged"),
        ('"no"', "1", "damaged"),
        ("sign", "argmax", "needs 2 outputs"),
    ],
)
def test_bad_metadata(old, new, message, tmp_path):
    model = onnx_model(Network.from_dense([ONE_OUTPUT], "sign", ["no", "yes"]))
    model.metadata_props[0].value = model.metadata_props[0].value.replace(old, new)
    with pytest.raises(InputError, match=message):
        read_onnx(saved(model, tmp_path))
