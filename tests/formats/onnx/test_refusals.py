"""What cannot be read exactly is refused, in one line that names the place."""

import gzip
import random
from pathlib import Path

import numpy as np
import onnx
import pytest

from relucert.formats.onnx import arithmetic, lowering, read_onnx
from relucert.model.errors import InputError
from support.onnx_models import eighths, model_of, saved

CONSTANTS = {
    "W": eighths(3, 3),
    "c": eighths(2),
    "zero": np.float32(0),
    "nan": np.full((2, 2), np.nan, np.float32),
    "tenth": np.float64(0.1),
    "negative": np.float32([-1, -1]),
    "yes": True,
    "huge": [10**6, 10**6, 2],
}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("y = Tanh(x)", "cannot be read exactly"),
        ("y = Softmax(x)", "not piecewise linear"),
        ("y = other.Relu(x)", "cannot be read exactly"),
        ("y = Nonsense(x)", "no such operator"),
        ("y = BatchNormalization(x, c, c, c, negative)", "not positive"),
        ("y, m, v = BatchNormalization(x, c, c, c, c)", "training mode"),
        ('y = Einsum<equation="ij,ij->i">(x, x)', "not piecewise linear"),
        ('y = Einsum<equation="ij->ik">(x)', "no operand has"),
        ("y = GatherElements(c, x)", "only a constant"),
        ("y = Resize(x, , negative)", "left empty"),
        ('y = ai.onnx.ml.LinearRegressor<post_transform="PROBIT">(x)', "PROBIT is not supported"),
        ("y = Mul(x, x)", "not piecewise linear"),
        ("y = MatMul(x, x)", "not piecewise linear"),
        ("y = Div(c, x)", "only a constant"),
        ("y = Div(x, zero)", "divides by zero"),
        ("y = MatMul(x, nan)", "NaN"),
        ("y = MatMul(x, W)", "do not fit"),
        ("y = Add(x, W)", "broadcast"),
        ("y = Add(x, missing)", "no earlier node"),
        ("y = Relu<slope=0.5>(x)", "no attribute 'slope'"),
        ("y = Gemm<alpha=2>(x, W)", "no attribute 'alpha' of this type"),
        ("y = ReduceSum<noop_with_empty_axes=4>(x)", "must be 0 or 1"),
        ("y = Relu(x, x)", "2 inputs"),
        ("c = Relu(x)", "defined twice"),
        ("y = Dropout(x, zero, yes)", "training mode"),
        ("y = Cast<to=10>(x)", "may round"),
        ("y = Cast<to=7>(x)", "may round"),
        ("y = Cast<to=1>(tenth)", "may round"),
        ("y = Expand(x, huge)", "past the limit"),
        ("y = ConstantOfShape(huge)", "past the limit"),
        ("y = MaxPool<kernel_shape=[2]>(x)", "does not fit"),
    ],
)
def test_node_is_named(node, cause, tmp_path):
    path = saved(model_of(f"[culprit] {node}", **CONSTANTS), tmp_path)
    with pytest.raises(InputError, match=f"model.onnx: node 'culprit' .*{cause}"):
        read_onnx(path, classifier=False)


def test_an_attribute_that_no_code_reads_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(lowering._COMPUTING, "LeakyRelu", arithmetic.OPERATORS["Relu"])
    with pytest.raises(InputError, match="'alpha' is not supported"):
        read_onnx(saved(model_of("y = LeakyRelu<alpha=0.5>(x)"), tmp_path))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_of("y = Relu(x)", (1, "width")), "not fixed"),
        (model_of("y = Relu(x)", (10**6, 10**6)), "past the limit"),
        (model_of("y = Relu(x)", element="int64"), "not a float"),
        (model_of("y = Relu(x)", opset=6), "operator set 6"),
        (model_of("y = Relu(x)", opset=999), "operator set 999"),
        (model_of("z = Relu(x)"), "no node computes"),
        (model_of("z, y = MaxPool<kernel_shape=[2]>(x)", (1, 1, 2)), "indices"),
        (model_of("p = Cast<to=11>(x) q = Abs(p) y = Cast<to=1>(q)"), "may round"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_graphs(model, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_onnx(saved(model, tmp_path))


@pytest.mark.parametrize("indices", [[1, 1], [2, 1], [0, 4], [-1, 0], [[0, 0], [0, 2]], [0]])
def test_bad_sparse_indices(indices, tmp_path):
    model = model_of("y = MatMul(x, W)")
    parts = map(onnx.numpy_helper.from_array, (eighths(2), np.array(indices)), ("W", "at"))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2, 2]))
    with pytest.raises(InputError, match="bad indices"):
        read_onnx(saved(model, tmp_path))


@pytest.mark.parametrize(
    "content",
    # gzip stamps the time by default, and parallel workers must collect the same test names.
    [b"", b"(assert true)", gzip.compress(b"model", mtime=0)],
    ids=["empty", "vnnlib", "gzip"],
)
def test_other_files(content, tmp_path):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.onnx: not an ONNX model"):
        read_onnx(tmp_path / "a.onnx")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"a\.onnx: cannot be read"):
        read_onnx(tmp_path / "a.onnx")


@pytest.mark.parametrize("name", ["convolutional_script", "residual_script", "softmax_script"])
def test_damaged_files_give_a_network_or_an_input_error(name, tmp_path):
    original = (Path(__file__).parent / "torch_exports" / f"{name}.onnx").read_bytes()
    generator, refused = random.Random(name), 0
    for _ in range(300):
        content = bytearray(original)
        content[generator.randrange(len(content))] = generator.choice([0, 1, 2, 8, 100, 255])
        (tmp_path / "a.onnx").write_bytes(content)
        try:
            read_onnx(tmp_path / "a.onnx")
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 50
