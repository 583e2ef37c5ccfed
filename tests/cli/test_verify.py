"""Kinds of fault that other verifiers' users have met, from the files to the checked verdict."""

import json
import re
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import parser
from sklearn.datasets import load_iris

import relucert
from relucert.cli.main import main

GRAPHS = {
    "band": """g (float[1,1] x) => (float[1,1] y) <float[1,2] A = {1,-1}, float[2,1] B = {1,-1}>
        { p = MatMul(x, A)  h = Relu(p)  y = MatMul(h, B) }""",
    "padding": """g (float[1,1,2,2] x) => (float[1,1,2,2] y)
        { y = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1]>(x) }""",
    "skip": """g (float[1,2] x) => (float[1,2] y) <float[2] c = {1,-3}>
        { p = Add(c, x)  h = Relu(p)  y = Add(h, x) }""",
    "gemm": """g (float[1,2] x) => (float[1,2] y) <float[2,2] W = {1,2,3,4}, float[2] c = {2,-2}>
        { p = Gemm<alpha=2.0, beta=0.5>(x, W, c)  y = Relu(p) }""",
    "no bias": """g (float[1,1] x) => (float[1,1] y) <float[1,1] W = {1}, float[1] c = {5}>
        { p = Gemm(x, W, c)  h = Relu(p)  y = Gemm(h, W) }""",
    "tie": """g (float[1,1] x) => (float[1,2] y) <float[1,2] W = {1,-1}, float[2] c = {0,1}>
        { p = Gemm(x, W, c)  y = Relu(p) }""",
    "big M": """g (float[1,1] x) => (float[1,1] y)
        <float[1,2] A = {16777216,16777216}, float[2,1] B = {2,-1}>
        { p = MatMul(x, A)  h = Relu(p)  y = MatMul(h, B) }""",
    "thin box": """g (float[1,1] x) => (float[1,1] y) <float[1,1] W = {65536}, float[1] c = {-512}>
        { p = Gemm(x, W, c)  y = Relu(p) }""",
}
BAND = "(or (and (>= Y_0 1.0)) (and (<= Y_0 -1.0)))"
CASES = [
    ("band", ["-0.5 0.5"], BAND, "unsat"),
    ("band", ["-1 0.5"], BAND, "sat"),
    ("padding", ["-2 -1"] * 4, "(>= Y_0 -0.5)", "unsat"),
    ("padding", ["-2 -1"] * 4, "(and (<= Y_0 -1.5) (>= Y_3 -1.25))", "sat"),
    ("skip", ["0.5 0.5", "2 2"], None, "sat"),
    ("skip", ["0.5 0.5", "2 2"], "(>= Y_1 2.5)", "unsat"),
    ("gemm", ["0 1", "0 0"], "(>= Y_1 3.5)", "unsat"),
    ("gemm", ["0 1", "0 0"], "(>= Y_1 2.5)", "sat"),
    ("no bias", ["0 1"], "(>= Y_0 8)", "unsat"),
    ("no bias", ["0 1"], "(<= Y_0 5.5)", "sat"),
    ("tie", ["0 0.5"], "(>= Y_0 Y_1)", "sat"),
    ("tie", ["0 0.5"], "(> Y_0 Y_1)", "unsat"),
    ("tie", ["0 0.499999940395355224609375"], "(>= Y_0 Y_1)", "unsat"),
    ("big M", ["-1 1"], "(>= Y_0 8388608)", "sat"),
    ("big M", ["-1 1"], "(<= Y_0 -1)", "unsat"),
    ("thin box", ["0.0078125 0.007812976837158203125"], "(>= Y_0 1)", "unsat"),
    ("band", ["1 -1"], BAND, "unsat"),
]


def instance(folder, graph, ranges, condition):
    model, claim = folder / "net.onnx", folder / "claim.vnnlib"
    onnx.save(parser.parse_model('<ir_version: 8, opset_import: ["" : 13]>' + GRAPHS[graph]), model)
    lines = [f"(declare-const X_{j} Real)" for j in range(len(ranges))]
    lines += [f"(declare-const Y_{k} Real)" for k in range(relucert.load_network(model).outputs)]
    for j, (low, high) in enumerate(map(str.split, ranges)):
        lines.append(f"(assert (>= X_{j} {low})) (assert (<= X_{j} {high}))")
    claim.write_text("\n".join([*lines, f"(assert {condition})" if condition else ""]))
    return model, claim


@pytest.mark.parametrize("backend", ["z3", "highs"])
@pytest.mark.parametrize(("graph", "ranges", "condition", "status"), CASES)
def test_fault_kinds(tmp_path, graph, ranges, condition, status, backend):
    files = instance(tmp_path, graph, ranges, condition)
    found = relucert.verify(
        *files, backend=backend, out=tmp_path / "run", result=tmp_path / "result"
    )
    assert found.status == (tmp_path / "result").read_text().split()[0] == status
    checked = relucert.check(tmp_path / "run").verdict
    assert checked == ("empty" if ranges == ["1 -1"] else found.verdict)
    if status == "sat":
        assert found.replays_in_onnxruntime
        written = re.findall(r"\(X_\d+ ([^)]+)\)", (tmp_path / "result").read_text())
        for value, ends in zip(written, ranges, strict=True):
            assert Fraction(ends.split()[0]) <= Fraction(value) <= Fraction(ends.split()[1])


def test_a_witness_that_no_float_reaches_is_said_to_be_one(tmp_path, capsys):
    files = instance(tmp_path, "band", ["0 0.7"], "(>= Y_0 0.7)")
    assert main(["verify", *map(str, files)]) == 1
    assert "No witness was found that also meets them in onnxruntime" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ranges", "words", "status", "word"),
    [
        (["0 0.5"], [], 0, "unsat"),
        (["0 0.5"], ["--timeout", "1e-6"], 3, "timeout"),
        (["0 0.5", "0 1"], [], 2, "error"),
    ],
)
def test_exit_status_and_result_file(tmp_path, ranges, words, status, word):
    files = instance(tmp_path, "band", ranges, BAND)
    assert (
        main(["verify", *map(str, files), "--result", str(tmp_path / "result"), *words]) == status
    )
    assert (tmp_path / "result").read_text() == f"{word}\n"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_trained_classifier_is_certified(tmp_path):
    from skl2onnx import to_onnx
    from sklearn.neural_network import MLPClassifier

    points, labels = load_iris(return_X_y=True)
    model = MLPClassifier((32, 32), max_iter=300, random_state=0).fit(points, labels)
    onnx.save(to_onnx(model, points[:1].astype(np.float32)), tmp_path / "mlp.onnx")
    run = relucert.certify(
        "iris", network=tmp_path / "mlp.onnx", radius="0.15", out=tmp_path / "run"
    )
    assert {ball.verdict for ball in run.balls} == {"proved", "refuted"}
    assert relucert.check(tmp_path / "run").verdict == "refuted"
    corners = 0.15 * (2 * np.indices([2] * 4).reshape(4, -1).T - 1)
    for ball in run.balls:
        if ball.verdict == "proved":
            assert set(model.predict(points[ball.index] + corners)) == {labels[ball.index]}


@pytest.mark.parametrize(
    ("inputs", "fits"),
    [
        ({"A": [2, 3], "B": [1]}, True),
        ({"P": [1, 2, 3], "Q": [1, 1]}, True),
        ({"A": [6], "B": [1]}, True),
        ({"X": [7]}, True),
        ({"A": [3, 2], "B": [1]}, False),
        ({"B": [2, 3], "A": [1]}, False),
        ({"P": [1], "Q": [2, 3]}, False),
    ],
)
def test_a_2_0_property_must_number_the_inputs_as_the_network_does(tmp_path, inputs, fits):
    graph = """<ir_version: 8, opset_import: ["" : 13]>
        g (float[2,3] A, float[1] B) => (float[2,3] y) { y = Sub(A, B) }"""
    files = tmp_path / "net.onnx", tmp_path / "claim.vnnlib"
    onnx.save(parser.parse_model(graph), files[0])
    declared = "".join(f"(declare-input {name} Real {shape})" for name, shape in inputs.items())
    elements = [f"{name}{list(at)}" for name, shape in inputs.items() for at in np.ndindex(*shape)]
    files[1].write_text(
        f"(declare-network f {declared} (declare-output Y Real [2,3])) (assert (> Y[0,0] 1))"
        + "".join(f"(assert (<= 0 {element} 1))" for element in elements)
    )
    if fits:
        assert relucert.verify(*files).status == "unsat"
    else:
        with pytest.raises(relucert.InputError, match=r"network has A \[2, 3\], B \[1\]"):
            relucert.verify(*files)


@pytest.mark.parametrize("change", [{"status": "unsat"}, {"witness": ["-0.75"]}])
def test_the_report_must_agree_with_the_proof(tmp_path, change):
    relucert.verify(*instance(tmp_path, "band", ["-1 0.5"], BAND), out=tmp_path / "run")
    report = tmp_path / "run" / "report.json"
    report.write_text(json.dumps(json.loads(report.read_text()) | change))
    with pytest.raises(relucert.CheckError, match=f"report.json: '{next(iter(change))}' is"):
        relucert.check(tmp_path / "run")
