"""Wrong or misleading answers of the release ce06553, each with its right value."""

import json
import os
import threading

import numpy as np
import onnx
import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Constraint, Network, Property, Query
from relucert.cli.main import main
from relucert.formats.edge_list import load_graph
from support.check_folders import network, write_balls
from support.fake_plugins import add_plugin
from support.onnx_models import model_of

ONE = np.ones((1, 1), np.float32)
#: In float32 the large bias swallows x, so y = 0. Over the reals y = x.
ABSORB = "p = Gemm(x, w, up) h = Relu(p) y = Gemm(h, w, down)"


def saved(folder, nodes, bias=2**24):
    weights = {"w": ONE, "up": np.float32([bias]), "down": np.float32([-bias])}
    onnx.save(model_of(nodes, (1, 1), **weights), folder / "net.onnx")
    return folder / "net.onnx"


def query(folder, kind, failure, low=0.25, high=0.75):
    (folder / "q.vnnlib").write_text(
        f"(vnnlib-version <2.0>)(declare-network g (declare-input X {kind} [1,1])"
        f"(declare-output Y {kind} [1,1]))(assert (>= X[0,0] {low}))(assert (<= X[0,0] {high}))"
        f"(assert {failure})"
    )
    return folder / "q.vnnlib"


@pytest.mark.parametrize(
    ("nodes", "bias", "failure", "real", "declared"),
    [
        (ABSORB, 2**24, "(<= Y[0,0] 0.125)", "unsat", "sat"),
        (ABSORB, 2**24, "(>= Y[0,0] 0.5)", "sat", "unknown"),
        (ABSORB, 1, "(<= Y[0,0] 0.1)", "unsat", "unsat"),
        (ABSORB, 1, "(>= Y[0,0] 0.5)", "sat", "sat"),
        ("p = Mul(x, up) y = Div(p, up)", 3, "(<= Y[0,0] 0.1)", "unsat", "unknown"),
    ],
)
def test_a_query_is_answered_in_its_declared_type(tmp_path, nodes, bias, failure, real, declared):
    path = saved(tmp_path, nodes, bias)
    assert relucert.verify(path, query(tmp_path, "Real", failure)).status == real
    found = relucert.verify(path, query(tmp_path, "float32", failure), out=tmp_path / "run")
    assert found.status == declared
    assert found.arithmetic == "float32"
    assert (declared == "unknown") == ("declares float32" in (found.reason or ""))
    if declared != "unknown":
        checked = relucert.check(tmp_path / "run")
        assert (checked.verdict, checked.float32) == (found.verdict, True)
    else:
        with pytest.raises(relucert.CheckError, match="answer in float32 differs"):
            relucert.check(tmp_path / "run")


def test_a_witness_replays_only_if_the_floats_that_are_fed_do(tmp_path):
    claim = query(tmp_path, "Real", "(>= Y[0,0] 0)", low=0.1, high=0.1)
    found = relucert.verify(saved(tmp_path, ABSORB, 1), claim)
    assert (found.witness, found.replays_in_onnxruntime) == ((mpq(1, 10),), False)


def test_a_witness_is_replayed_with_fusions_as_the_scorer_does(tmp_path, monkeypatch):
    import onnxruntime

    levels, session = set(), onnxruntime.InferenceSession

    def spy(source, options, **rest):
        levels.add(options.graph_optimization_level)
        return session(source, options, **rest)

    monkeypatch.setattr(onnxruntime, "InferenceSession", spy)
    found = relucert.verify(saved(tmp_path, ABSORB, 1), query(tmp_path, "Real", "(>= Y[0,0] 0)"))
    assert found.replays_in_onnxruntime
    assert levels == {onnxruntime.SessionOptions().graph_optimization_level}


def test_float32_refutes_a_file_with_external_data(tmp_path):
    wide = {"w": ONE, "up": np.float32([2**24]), "v": np.float32([[1, 0]])}
    nodes = "p = Gemm(x, w, up) h = Relu(p) y = Gemm(h, v, down)"
    model = model_of(nodes, (1, 1), **wide, down=np.float32([-(2**24), 0.125]))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, size_threshold=0)
    data = [[0.5], [-4]], [0, 1]
    options = {"network": tmp_path / "net.onnx", "radius": "0.1"}
    assert relucert.certify(data, **options).verdict == "proved"
    assert relucert.certify(data, **options, float32=True).balls[0].verdict == "refuted"


def test_a_first_line_of_counts_is_no_edge(tmp_path):
    path = tmp_path / "graph.txt"
    for text, edges in (("4 2\n1 2\n1 3\n", ((1, 2), (1, 3))), ("3 1\n0 2\n", ((0, 2),))):
        path.write_text(text)
        with pytest.warns(UserWarning, match="counts of vertices and edges"):
            assert load_graph(path).edges == edges
    for text in ("source target\n3 2\n1 2\n1 3\n", "1 2\n2 3\n1 3\n", "3 2\n0 1\n1 3\n"):
        path.write_text(text)
        assert len(load_graph(path).edges) == 3


IDENTITY = Network.from_dense([([[1]], [0])])
NEGATIVE = Property(1, 1, (Query(Box((1,), (2,)), ((Constraint({0: 1}),),)),))


INTERRUPTED = """
class plugin:
    def unavailable(self): return None
    def find(self, part, case, seconds): raise KeyboardInterrupt
"""


def test_an_interrupted_verify_leaves_no_earlier_answer(tmp_path, monkeypatch):
    add_plugin(monkeypatch, tmp_path, "backends", "interrupted", INTERRUPTED)
    (result := tmp_path / "result").write_text("unsat\n")
    with pytest.raises(KeyboardInterrupt):
        relucert.verify(IDENTITY, NEGATIVE, backend="interrupted", presolve="none", result=result)
    assert result.read_text() == "unknown\n"


def test_a_result_goes_through_a_link_or_a_pipe_but_not_over_an_input(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    relucert.verify(IDENTITY, NEGATIVE, result=link)
    assert (link.is_symlink(), (tmp_path / "target").read_text()) == (True, "unsat\n")

    os.mkfifo(pipe := tmp_path / "pipe")
    heard = []
    (listener := threading.Thread(target=lambda: heard.append(pipe.read_text()))).start()
    relucert.verify(IDENTITY, NEGATIVE, result=pipe)
    listener.join()
    assert heard == ["unsat\n"]

    relucert.save_network(IDENTITY, path := tmp_path / "net.json")
    with pytest.raises(relucert.InputError, match="is an input"):
        relucert.verify(path, NEGATIVE, result=path)
    assert relucert.load_network(path).inputs == 1


SIGN = Network.from_dense([([[1]], [0])], "sign", "ab")


@pytest.mark.parametrize(
    ("labels", "verdict", "empty"), [("baa", "proved", 2), ("bba", "empty", 3)]
)
def test_mislabelled_samples_are_empty_claims(tmp_path, capsys, labels, verdict, empty):
    relucert.robust_radii(([[-2], [-1], [1]], list(labels)), network=SIGN, out=tmp_path)
    found = relucert.check(tmp_path)
    assert (found.verdict, found.proved) == (verdict, 3 - empty)
    assert found.empty == empty
    assert main(["check", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert ("EMPTY" in output) == (verdict == "empty")
    assert "3 have an exact radius" in output
    assert "Not checked: in report.json, theorem" in output


def test_a_radius_run_that_timed_out_checks(tmp_path):
    data = [[-2], [1]], ["a", "b"]
    assert relucert.robust_radii(data, timeout=1e-9, jobs=1, out=tmp_path).verdict == "unknown"
    assert relucert.check(tmp_path).verdict == "empty"
    report = json.loads((tmp_path / "report.json").read_text())
    report["balls"][0]["certified"] = "1"
    (tmp_path / "report.json").write_text(json.dumps(report))
    with pytest.raises(relucert.CheckError, match=r"balls\.certified"):
        relucert.check(tmp_path)


@pytest.mark.parametrize(("centre", "holds"), [("1/10", False), ("1/8", True), (2**128, False)])
def test_a_float32_ball_must_hold_a_float32_point(tmp_path, centre, holds):
    net = network([([[0]], [1])], "sign", ["a", "b"])
    entry = {"margin": "1/2", "steps": [["interval"]]}
    write_balls(tmp_path, net, [[centre]], ["b"], "1e-12", [entry], float32=True)
    if holds:
        assert relucert.check(tmp_path).verdict == "proved"
    else:
        with pytest.raises(relucert.CheckError, match="holds no float32 point"):
            relucert.check(tmp_path)


def test_an_export_removes_the_draft_of_a_killed_one(tmp_path):
    (tmp_path / ".relucert-draft-killed").mkdir()
    (tmp_path / ".relucert-draft-killed" / "ball_0.smt2").touch()
    assert main(["export", "iris", "--format", "smt2", "--balls", "0", "--out", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"ball_000.smt2", "manifest.json"}


def test_a_resumed_run_says_so(tmp_path, capsys):
    for is_resumed in (False, True):
        relucert.certify(([0, 1], [0, 1]), out=tmp_path)
        assert ("resuming" in capsys.readouterr().err) == is_resumed
