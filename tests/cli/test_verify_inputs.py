"""Networks and properties as people have them, from the files to the checked verdict."""

import gzip
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from relucert.cli import vnnlib
from relucert.cli.main import main
from relucert.formats.property_json import load_property
from support.onnx_models import model_of, saved

F = np.float32
SCRIPTS = Path(__file__).parents[2] / "vnncomp"
# sigmoid(1) = 0.731058578630004879251159241821836274365144…
BELOW, ABOVE = "0.731058578630004879251159241821", "0.731058578630004879251159241822"


def instance(folder, body, size, condition, **constants):
    """As many outputs as inputs, each of which runs from 0 to 1."""
    lines = [f"(declare-const {name}_{k} Real)" for name in "XY" for k in range(size)]
    lines += [f"(assert (<= 0 X_{k} 1))" for k in range(size)]
    (folder / "p.vnnlib").write_text("\n".join([*lines, f"(assert {condition})"]))
    return saved(model_of(body, (1, size), **constants), folder), folder / "p.vnnlib"


def checked(files, folder):
    found = relucert.verify(*files, jobs=1, out=folder / "run", result=folder / "result")
    assert relucert.check(folder / "run").verdict == found.verdict
    assert json.loads((folder / "run" / "report.json").read_text())["notes"] == list(found.notes)
    return found


@pytest.mark.parametrize(
    ("last", "size", "condition", "status"),
    [
        ("Softmax", 3, "(>= Y_0 Y_2)", "unsat"),
        ("Softmax", 3, "(>= Y_0 Y_1)", "sat"),
        ("Softmax", 3, "(> Y_0 Y_1)", "unsat"),
        ("Softmax", 3, "(>= (* 2.72 Y_0) Y_2)", "sat"),
        ("Softmax", 3, "(>= (* 2.71 Y_0) Y_2)", "unsat"),
        ("Softmax", 3, "(or (<= Y_0 0) (>= Y_2 1))", "unsat"),
        ("Softmax", 3, "(and (> Y_0 0) (< Y_2 1))", "sat"),
        ("Softmax", 2, "(>= Y_1 0.88)", "sat"),
        ("Softmax", 2, "(>= Y_1 0.89)", "unsat"),
        ("Softmax", 2, "(<= Y_0 0.11)", "unsat"),
        ("LogSoftmax", 3, "(>= (- Y_2 Y_0) 2.9)", "sat"),
        ("LogSoftmax", 3, "(> (- Y_2 Y_0) 3)", "unsat"),
        ("Sigmoid", 3, "(>= Y_0 Y_2)", "unsat"),
        ("Sigmoid", 1, "(<= Y_0 0.5)", "sat"),
        ("Sigmoid", 1, "(< Y_0 0.5)", "unsat"),
        ("Sigmoid", 1, f"(>= Y_0 {BELOW})", "sat"),
        ("Sigmoid", 1, f"(>= Y_0 {ABOVE})", "unsat"),
        ("Sigmoid", 1, f"(and (= X_0 1) (<= Y_0 {BELOW}))", "unsat"),
        ("Sigmoid", 1, f"(and (= X_0 1) (<= Y_0 {ABOVE}))", "sat"),
    ],
)
def test_a_last_node_is_cut_off(last, size, condition, status, tmp_path):
    body = f"z = Add(x, c) [end] p = {last}(z) y = Flatten(p)"
    found = checked(instance(tmp_path, body, size, condition, c=F(range(size))), tmp_path)
    assert found.status == status
    assert f"scores that go into {last} 'end'" in found.notes[0]


@pytest.mark.parametrize("tail", ["83627436514464016", "83627436514464017"])
def test_a_constant_within_the_enclosure_gives_no_verdict(tail, tmp_path):
    files = instance(tmp_path, "y = Sigmoid(x)", 1, f"(>= Y_0 {BELOW}{tail})")
    found = relucert.verify(*files, jobs=1, out=tmp_path / "run")
    assert found.status == "unknown"
    assert "logarithm" in found.reason


@pytest.mark.parametrize(
    ("last", "value"),
    [("Softmax", 1 / (1 + math.e)), ("LogSoftmax", -math.log(1 + math.e)), ("Sigmoid", 0.5)],
)
def test_the_result_file_has_the_files_own_outputs(last, value, tmp_path):
    files = instance(tmp_path, f"y = {last}(x)", 2, "(and (= X_0 0) (= X_1 1) (< Y_0 Y_1))")
    found = checked(files, tmp_path)
    assert (found.outputs, found.replays_in_onnxruntime) == ((0, 1), True)
    line = (tmp_path / "result").read_text().splitlines()[3]
    assert float(line.strip(" ()").removeprefix("Y_0")) == pytest.approx(value, rel=1e-15)


@pytest.mark.parametrize(
    ("body", "condition"),
    [
        ("[end] y = Softmax(x)", "(>= Y_0 0.5)"),
        ("[end] y = Softmax(x)", "(>= Y_0 (+ Y_1 0.1))"),
        ("[end] y = Softmax<axis=0>(x)", "(>= Y_0 Y_1)"),
        ("[end] y = Softmax<axis=0>(x)", "(>= Y_0 1)"),
        ("[end] y = LogSoftmax(x)", "(>= Y_0 -1)"),
        ("[end] y = Sigmoid(x)", "(>= Y_0 X_0)"),
        ("[end] y = Sigmoid(x)", "(>= Y_0 (* 2 Y_1))"),
        ("[end] p = Sigmoid(x) y = Neg(p)", "(>= Y_0 Y_1)"),
    ],
)
def test_other_conditions_on_a_last_node_are_refused(body, condition, tmp_path):
    with pytest.raises(relucert.InputError, match=r"model\.onnx: node 'end'"):
        relucert.verify(*instance(tmp_path, body, 3, condition), jobs=1)


@pytest.mark.parametrize(("level", "status"), [("0.70711", "unsat"), ("0.7071", "sat")])
def test_a_rounded_batch_normalization_is_named(level, status, tmp_path, capsys):
    body = "[norm] p = BatchNormalization<epsilon=1.0>(x, one, z, z, one) y = Dropout(p)"
    files = instance(tmp_path, body, 1, f"(>= Y_0 {level})", one=F([1]), z=F([0]))
    found = checked(files, tmp_path)
    assert found.status == status
    assert "nearest float64, in BatchNormalization 'norm'" in found.notes[0]
    assert relucert.load_network(tmp_path / "run/network.npz").evaluate([1]) == (mpq(0.5**0.5),)
    main(["verify", *map(str, files), "--jobs", "1"])
    assert "BatchNormalization 'norm'" in capsys.readouterr().out


@pytest.mark.parametrize(("level", "status"), [("1.01", "unsat"), ("1", "sat")])
def test_inputs_bounded_by_a_sum_in_gzipped_files(level, status, tmp_path):
    condition = f"(and (<= (+ X_0 X_1) 1) (>= (+ Y_0 Y_1) {level}))"
    packed = []
    for path in instance(tmp_path, "y = Relu(x)", 2, condition):
        packed.append(Path(f"{path}.gz"))
        packed[-1].write_bytes(gzip.compress(path.read_bytes()))
    found = checked(packed, tmp_path)
    assert (found.status, found.replays_in_onnxruntime) == (status, status == "sat" or None)


DIAMOND = "(and (<= -1 (+ X_0 X_1) 1) (<= -1 (- X_0 X_1) 1))"


@pytest.mark.parametrize(
    ("region", "lower", "upper", "largest"),
    [
        (DIAMOND, (-1, -1), (1, 1), 1),
        ("(and (>= X_0 0) (>= X_1 1) (<= (+ X_0 (* 3 X_1)) 4))", (0, 1), (1, mpq(4, 3)), 1),
        ("(and (>= X_1 0) (<= (+ X_0 X_1) 2))", (-math.inf, 0), (2, math.inf), 2),
        (f"(or {DIAMOND} (and (= (+ X_0 X_1) 3) (= X_0 (* 2 X_1))))", (-1, -1), (2, 1), 2),
    ],
)
def test_linear_constraints_alone_bound_the_inputs(region, lower, upper, largest, tmp_path):
    model, claim = instance(tmp_path, "y = Relu(x)", 2, "true")
    declared = "".join(claim.read_text().splitlines()[:4])
    for relation, status in ((">", "unsat"), (">=", "sat")):
        claim.write_text(f"{declared} (assert {region}) (assert ({relation} Y_0 {largest}))")
        (folder := tmp_path / status).mkdir()
        found = checked((model, claim), folder)
        assert (found.status, len(found.notes)) == (status, 1)
        (query,) = load_property(folder / "run" / "property.json").queries
        assert (query.box.lower, query.box.upper) == (lower, upper)


@pytest.mark.parametrize(("low", "high", "status"), [(2, 3, "unsat"), (0.2, 0.3, "sat")])
def test_many_boxes_are_tried_as_one(low, high, status, tmp_path):
    choices = " ".join(f"(or (<= X_{k} 0.25) (>= X_{k} 0.75))" for k in range(8))
    files = instance(tmp_path, "y = Relu(x)", 8, f"(and {choices} (<= {low} Y_0 {high}))")
    found = checked(files, tmp_path)
    assert found.status == status
    assert any("one box around the 256" in note for note in found.notes) == (status == "unsat")


def test_a_witness_between_the_boxes_refutes_nothing(tmp_path):
    choices = " ".join(f"(or (<= X_{k} 0.25) (>= X_{k} 0.75))" for k in range(8))
    files = instance(tmp_path, "y = Relu(x)", 8, f"(and {choices} (<= 0.4 Y_0 0.6))")
    assert relucert.verify(*files, jobs=1).status == "unsat"


def test_a_folders_proof_does_not_pass_for_another_property(tmp_path):
    assert checked(instance(tmp_path, "y = Relu(x)", 1, "(>= Y_0 2)"), tmp_path).status == "unsat"
    with pytest.raises(relucert.InputError, match="different property"):
        checked(instance(tmp_path, "y = Relu(x)", 1, "(>= Y_0 1)"), tmp_path)


def standard_query(folder, element, level):
    (folder / "q.vnnlib").write_text(
        f"(vnnlib-version <2.0>) (declare-network f (declare-input X {element} [1,1])"
        f"(declare-output Y {element} [1,1])) (assert (<= 0 X[0,0] 1)) (assert (>= Y[0,0] {level}))"
    )
    return str(folder / "q.vnnlib"), saved(model_of("y = Relu(x)", (1, 1)), folder)


@pytest.mark.parametrize(
    ("element", "level", "name", "seconds", "status", "printed"),
    [
        ("real", 1, "f", "60", 0, "sat\nX real [1,1]\n1.0\nY real [1,1]\n1.0\n"),
        ("real", 2, "f", "60", 0, "unsat\n"),
        ("real", 2, "f", "1e-9", 0, "timed-out\n"),
        ("real", 2, "g", "60", 2, ""),
        ("float64", 2, "f", "60", 2, ""),
    ],
)
def test_the_standard_command(element, level, name, seconds, status, printed, tmp_path, capsys):
    query, model = standard_query(tmp_path, element, level)
    words = ["verify", query, "--network", f"{name}={model}", "--timeout", seconds]
    assert (vnnlib.main(words), capsys.readouterr().out) == (status, printed)


def test_a_gzipped_network_runs_in_the_declared_type(tmp_path):
    query, model = standard_query(tmp_path, "float32", 1)
    (tmp_path / "a.onnx.gz").write_bytes(gzip.compress(model.read_bytes()))
    found = relucert.verify(tmp_path / "a.onnx.gz", query, jobs=1)
    assert (found.status, found.arithmetic, found.witness) == ("sat", "float32", (1,))


@pytest.mark.parametrize("level", ["(+ Y[0,0] 1e-10)", "(+ 1 1e-10)", "(* 1.000000001 1)"])
def test_arithmetic_in_a_declared_type_gives_no_verdict(level, tmp_path):
    """In float32 each level is met at x = 1, and over the reals none is."""
    query, model = standard_query(tmp_path, "float32", level)
    found = relucert.verify(model, query, jobs=1)
    assert found.status == "unknown"
    assert "line 1" in found.reason
    assert found.reason.endswith("with Real it is unsat")


def test_the_standard_capabilities(capsys):
    assert vnnlib.main(["supports", "--vnnlib-versions"]) == 0
    assert capsys.readouterr().out == "1.0\n2.0\n"
    assert vnnlib.main(["supports", "--onnx-operators"]) == 0
    assert {"Gemm", "Resize", "Scaler"} < set(capsys.readouterr().out.splitlines())
    with pytest.raises(SystemExit):
        vnnlib.main(["--name"])
    assert capsys.readouterr().out == "relucert\n"


@pytest.mark.skipif(os.name != "posix", reason="the competition's scripts are for bash")
def test_the_competitions_scripts(tmp_path):
    folder = tmp_path / "a $b"
    folder.mkdir()
    model, claim = instance(folder, "y = Relu(x)", 1, "(>= Y_0 1)")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(name, *words):
        return subprocess.run([SCRIPTS / name, *words], env=env, check=False).returncode

    assert run("install_tool.sh", "v2") == 2
    assert run("prepare_instance.sh", "v1", "test", model, claim) == 0
    assert run("run_instance.sh", "v1", "test", model, claim, folder / "out", "60") == 0
    assert (folder / "out").read_text() == "sat\n((X_0 1.0)\n (Y_0 1.0))\n"
