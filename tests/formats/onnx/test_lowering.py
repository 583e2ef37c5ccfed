"""Exact weights, the shapes of the layers, and faults that other readers have had."""

import numpy as np
import onnx
import pytest
from gmpy2 import mpq

from relucert.formats.onnx import is_plain_float32, read_onnx
from relucert.model.deadline import Deadline
from relucert.model.errors import UndecidedError
from support.onnx_models import assert_matches_runtime, eighths, model_of, saved

TWO_LAYERS = "p = Gemm(x, W, c) h = Relu(p) q = MatMul(h, W) y = Add(c, q)"


def f32(*rows):
    return np.array(rows, dtype=np.float32)


def widths(network):
    return [layer.matrix.rows for layer in network.layers]


@pytest.mark.parametrize(
    ("body", "shape", "constants", "x", "y"),
    [
        pytest.param(
            "p = MatMul(x, A) h = Relu(p) y = MatMul(h, B)",
            (1, 1),
            {"A": f32([1, -1]), "B": f32([1], [-1])},
            ["-1/3"],
            ["-1/3"],
            id="a signed value",
        ),
        pytest.param(
            "y = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1]>(x)",
            (1, 1, 2, 2),
            {},
            [-2, -1, "-3/2", "-5/4"],
            [-2, -1, "-3/2", "-5/4"],
            id="padding is not zero",
        ),
        pytest.param(
            "p = Add(c, x) h = Relu(p) y = Add(h, x)",
            (1, 2),
            {"c": f32(1, -3)},
            ["1/2", 2],
            [2, 2],
            id="Add with a constant first, and with none",
        ),
        pytest.param(
            "p = Gemm<alpha=2.0, beta=0.5>(x, W, c) y = Relu(p)",
            (1, 2),
            {"W": f32([1, 2], [3, 4]), "c": f32(2, -2)},
            [1, 0],
            [3, 3],
            id="a square Gemm with alpha and beta",
        ),
        pytest.param(
            "p = Gemm(x, W, c) h = Relu(p) y = Gemm(h, W)",
            (1, 1),
            {"W": f32([1]), "c": f32(5)},
            [0],
            [5],
            id="no stale bias",
        ),
        pytest.param(
            "p = Gemm(x, W, c) y = Relu(p)",
            (1, 1),
            {"W": f32([1, -1]), "c": f32(0, 1)},
            ["8388607/16777216"],
            ["8388607/16777216", "8388609/16777216"],
            id="almost a tie",
        ),
        pytest.param(
            "p = MatMul(x, A) h = Relu(p) y = MatMul(h, B)",
            (1, 1),
            {"A": f32([2**24, 2**24]), "B": f32([2], [-1])},
            [1],
            [2**24],
            id="large activations",
        ),
        pytest.param(
            "p = Gemm(x, W, c) y = Relu(p)",
            (1, 1),
            {"W": f32([65536]), "c": f32(-512)},
            ["16385/2097152"],
            ["1/32"],
            id="a narrow box",
        ),
    ],
)
def test_known_faults(body, shape, constants, x, y, tmp_path):
    network = assert_matches_runtime(saved(model_of(body, shape, **constants), tmp_path))
    assert network.evaluate(x) == tuple(map(mpq, y))


@pytest.mark.parametrize(
    ("element", "dtype"), [("float16", np.float16), ("float", np.float32), ("double", np.float64)]
)
def test_weights_are_their_binary_values_and_compose_without_rounding(element, dtype, tmp_path):
    tenth = mpq(float(dtype(0.1)))
    constants = {"W": np.array([[0.1]], dtype), "c": dtype(3)}
    for body, expected in [
        ("y = MatMul(x, W)", tenth),
        ("p = MatMul(x, W) q = Div(p, c) y = MatMul(q, W)", tenth**2 / 3),
    ]:
        path = saved(model_of(body, (1, 1), element=element, **constants), tmp_path)
        assert read_onnx(path).evaluate([1]) == (expected,)


@pytest.mark.parametrize(
    ("body", "shape", "expected"),
    [
        ("y = Abs(x)", (1,), [2, 1]),
        ("h = Relu(x) y = Add(h, x)", (1,), [3, 1]),
        ("h = Relu(x) p = Neg(h) g = Relu(p) y = Add(g, h)", (1,), [1, 2, 1]),
        ("y = ReduceMax(x)", (2,), [3, 1]),
        ("h = Relu(x) y = ReduceMax(h)", (8,), [8, 8, 4, 2, 1]),
        ("h = Relu(x) y = ReduceMax(h)", (3,), [3, 3, 2, 1]),
        ("h = Relu(x) y, unused = Split(h)", (4,), [2, 2]),
    ],
)
def test_neurons_spent(body, shape, expected, tmp_path):
    assert widths(assert_matches_runtime(saved(model_of(body, shape), tmp_path))) == expected


@pytest.mark.parametrize("spread", [0, 25, 400])
def test_dense_products_compose_exactly(spread, tmp_path):
    generator = np.random.default_rng(spread)
    a, b = generator.normal(size=(2, 66, 66)) * 2.0 ** generator.integers(
        0, spread + 1, (2, 66, 66)
    )
    a[:, 1], b[:, 0], b[:2, 0] = a[:, 0], 0, [1, -1]
    body = "p = Gemm(x, A, c) q = Div(p, d) y = MatMul(q, B)"
    model = model_of(body, (1, 66), element="double", A=a, B=b, c=a[0], d=np.float64(3))
    network = read_onnx(saved(model, tmp_path))
    exact_a, exact_b, x = map(np.frompyfunc(mpq, 1, 1), (a, b, generator.normal(size=66)))
    assert network.evaluate(x) == tuple((x @ exact_a + exact_a[0]) / 3 @ exact_b)
    assert len(network.layers[0].matrix.entries) == 65 * 66  # The first row cancels.


def test_a_plain_chain_keeps_even_its_idle_neurons(tmp_path):
    path = saved(model_of(TWO_LAYERS, W=f32([1, 0], [0, 0]), c=f32(1, 0)), tmp_path)
    network = assert_matches_runtime(path)
    assert widths(network) == [2, 2]
    assert network.layers[0].matrix is network.layers[1].matrix


@pytest.mark.parametrize(
    ("body", "plain"),
    [
        (TWO_LAYERS, True),
        ("f = Flatten(x) g = Cast<to=1>(f) p = MatMul(g, W) y = Identity(p)", True),
        ("y = Gemm<alpha=2.0>(x, W)", False),
        ("y = Gemm<beta=2.0>(x, W, c)", False),
        ("p = Gemm(x, W, c) y = Add(p, c)", False),
        ("p = MatMul(x, W) y = MatMul(p, W)", False),
        ("p = Sub(x, c) y = MatMul(p, W)", False),
        ("p = Add(x, c) y = MatMul(p, W)", False),
        ("p = MatMul(x, W) y = Add(p, x)", False),
        ("p = MatMul(x, W) y = Add(p, p)", False),
        ("p = MatMul(x, W) y = Relu(p)", False),
        ("p = MatMul(x, W) y = Softmax(p)", False),
        ("y = MatMul(x, W) h = Relu(y) q = MatMul(h, W)", False),
        ("p = MatMul(x, W) q = Cast<to=10>(p) y = Cast<to=1>(q)", False),
    ],
)
def test_plain_float32(body, plain, tmp_path):
    assert is_plain_float32(saved(model_of(body, W=eighths(2, 2), c=eighths(2)), tmp_path)) is plain


def test_a_float64_chain_is_not_plain_float32(tmp_path):
    model = model_of(TWO_LAYERS, element="double", W=np.eye(2), c=np.ones(2))
    assert not is_plain_float32(saved(model, tmp_path))


def test_symbolic_batch_listed_initializers_and_external_data(tmp_path):
    model = model_of(TWO_LAYERS, ("batch", 2), W=eighths(2, 2), c=eighths(2))
    model.graph.input.insert(0, onnx.helper.make_tensor_value_info("W", 1, [2, 2]))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0)
    assert assert_matches_runtime(tmp_path / "split.onnx").inputs == 2


def test_several_inputs_and_outputs_follow_the_graph_order(tmp_path):
    model = model_of("y = Sub(x, u) z = Relu(u)", outputs=("z", "y"))
    model.graph.input.append(onnx.helper.make_tensor_value_info("u", 1, [1]))
    assert assert_matches_runtime(saved(model, tmp_path)).evaluate([5, 7, 1]) == (1, 4, 6)


@pytest.mark.parametrize("indices", [[1, 4], [[0, 1], [1, 1]]])
@pytest.mark.parametrize("body", ["y = MatMul(x, W)", "p = Abs(x) y = MatMul(p, W)"])
def test_sparse_initializers(body, indices, tmp_path):
    model = model_of(body)
    parts = map(onnx.numpy_helper.from_array, (f32(2, -3), np.array(indices)), ("W", "at"))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2, 3]))
    assert assert_matches_runtime(saved(model, tmp_path)).evaluate([1, 10]) == (0, -28, 0)


def test_random_graphs_with_skip_connections(tmp_path):
    generator = np.random.default_rng(1)
    steps = ["Relu(A)", "Abs(A)", "Neg(A)", "MatMul(A, W)", "Add(A, c)", "Max(A, c)", "Min(c, A)"]
    steps += [f"{name}(A, B)" for name in ("Add", "Sub", "Max", "Min")]
    for _ in range(60):
        names, body = ["x"], ""
        for name in [*(f"t{k}" for k in range(8)), "y"]:
            a, b = generator.choice(names[-2:]), generator.choice(names)
            body += f"{name} = {generator.choice(steps).replace('(A', f'({a}')} "
            body = body.replace(" A)", f" {a})").replace(" B)", f" {b})")
            names.append(name)
        model = model_of(body, (1, 3), W=eighths(3, 3), c=eighths(3))
        assert_matches_runtime(saved(model, tmp_path))


@pytest.mark.parametrize(
    ("variance", "scale", "factor", "is_rounded"),
    [(8, 1, mpq(1, 3), False), (1, 0, 0, False), (1, -2, -mpq(2**0.5), True)],
)
def test_batch_normalization_says_what_it_rounds(
    variance, scale, factor, is_rounded, tmp_path, recwarn
):
    body = "[norm] y = BatchNormalization<epsilon=1.0>(x, s, one, one, v)"
    model = model_of(body, (1, 1), s=f32(scale), one=f32(1), v=f32(variance))
    network = read_onnx(saved(model, tmp_path))
    assert network.evaluate([3]) == (2 * factor + 1,)
    assert ("float64, in BatchNormalization 'norm'" in str(network.rounding)) == is_rounded
    assert len(recwarn) == is_rounded


@pytest.mark.parametrize("body", [TWO_LAYERS, "y = Abs(x)"])
def test_reading_stops_at_the_deadline(body, tmp_path):
    path = saved(model_of(body, W=eighths(2, 2), c=eighths(2)), tmp_path)
    with Deadline(0).in_force(), pytest.raises(UndecidedError, match="timed out"):
        read_onnx(path)
