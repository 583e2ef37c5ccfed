"""Files that PyTorch and scikit-learn really write, and the ends of classifiers."""

from pathlib import Path

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import relucert
from relucert.formats.onnx import is_plain_float32, read_onnx
from relucert.formats.onnx.runtime import Runtime
from relucert.model.decision import Decision
from relucert.model.errors import InputError
from support.onnx_models import assert_matches_runtime, eighths, model_of, saved

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TORCH = Path(__file__).parent / "torch_exports"
X, Y = load_iris(return_X_y=True)
SMALL = {"hidden_layer_sizes": (6, 5), "solver": "lbfgs", "max_iter": 60, "random_state": 1}


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
@pytest.mark.parametrize("name", ["mlp", "convolutional", "residual"])
def test_pytorch(name, exporter):
    path = TORCH / f"{name}_{exporter}.onnx"
    network = assert_matches_runtime(path)
    assert (network.decision, network.labels[:2]) == (Decision.ARGMAX, ("0", "1"))
    assert is_plain_float32(path) == (name == "mlp")


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_pytorch_log_softmax(exporter):
    path = TORCH / f"softmax_{exporter}.onnx"
    network, runtime = read_onnx(path), Runtime(path)
    for point in (eighths(20, 4) * 8).tolist():
        assert network.classify(point) == str(np.argmax(runtime.run(point)))


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("names", [["b", "c", "a"], [7, -1, 3], ["yes", "no", "no"], [5, 5, 2]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scikit_learn_classifier(names, zipmap, dtype, tmp_path):
    model = make_pipeline(StandardScaler(), MLPClassifier(**SMALL)).fit(X, np.array(names)[Y])
    path = saved(to_onnx(model, X[:1].astype(dtype), options={"zipmap": zipmap}), tmp_path)
    network = read_onnx(path)
    assert network.decision == (Decision.ARGMAX if len(set(names)) == 3 else Decision.POSITIVE)
    predicted = list(map(str, model.predict(X)))
    assert set(predicted) == set(map(str, names))
    assert [network.classify(x) for x in X] == predicted
    assert not is_plain_float32(path)
    with pytest.raises(InputError, match="not piecewise linear"):
        read_onnx(path, classifier=False)


def test_scikit_learn_regressor(tmp_path):
    path = saved(to_onnx(MLPRegressor(**SMALL).fit(X, Y), X[:1].astype(np.float32)), tmp_path)
    network = assert_matches_runtime(path, tolerance=1e-4)
    assert (network.decision, network.relus) == (None, 11)
    assert is_plain_float32(path)


@pytest.mark.parametrize(("activation", "targets"), [("logistic", Y), ("relu", np.eye(3)[Y])])
def test_scikit_learn_models_without_one_relu_label(activation, targets, tmp_path):
    model = MLPClassifier(activation=activation, **SMALL).fit(X, targets.astype(int))
    exported = to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    with pytest.raises(InputError, match="Sigmoid"):
        read_onnx(saved(exported, tmp_path))


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Softmax<axis=0>(x)", (1, 3)),
        ("y = Softmax(x)", (2, 3)),
        ("y = Softmax(x)", (1, 1)),
        ("y = ArgMax(x)", (1, 3)),
        ("p = Sigmoid(x) y = Sub(one, p)", (1, 1)),
        ("p = Softmax(x) y = Neg(p)", (1, 3)),
        ("p = Softmax(x) y = Add(p, x)", (1, 3)),
        ("y = Neg(x) p = Softmax(x)", (1, 3)),
        ("p = Sigmoid(x) q = Sub(one, p) y = Concat<axis=1>(p, q)", (1, 1)),
        ("p = Sigmoid(x) q = Sub(two, p) y = Concat<axis=1>(q, p)", (1, 1)),
        (
            "p = Sigmoid(x) q = Sub(one, p) r = Concat<axis=1>(q, p) "
            "y = ArgMax<axis=1, select_last_index=1>(r)",
            (1, 1),
        ),
    ],
)
def test_an_end_that_may_change_the_label_is_not_cut(body, shape, tmp_path):
    model = model_of(body, shape, one=np.float32(1), two=np.float32(2))
    with pytest.raises(InputError, match="node '#"):
        read_onnx(saved(model, tmp_path))


@pytest.mark.parametrize("last", ["Sigmoid(z)", "Identity(z)"])
def test_one_sigmoid_or_logit_tells_class_1_from_class_0(last, tmp_path):
    model = model_of(f"z = MatMul(x, W) y = {last}", W=np.float32([[1], [1]]))
    path, data = saved(model, tmp_path), ([[1, 1], [-1, -2]], [1, 0])
    run = relucert.certify(data, network=path, radius="0.1", jobs=1)
    assert (run.verdict, run.network.decision) == ("proved", Decision.POSITIVE)
    assert [run.network.classify(x) for x in ([1, 0], [0, 0])] == ["1", "0"]
    assert relucert.robust_radii(data, network=path, jobs=1).network.labels == ("0", "1")
