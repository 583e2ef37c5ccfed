import json
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import relucert
from relucert.cli.main import main

IDENTITY = {
    "format": "relucert-network",
    "version": 1,
    "inputs": 1,
    "decision": "sign",
    "labels": ["no", "yes"],
    "layers": [
        {"weights": [[0, 0, "1"], [1, 0, "-1"]], "bias": ["0", "0"]},
        {"weights": [[0, 0, "1/3"], [0, 1, "-1/3"]], "bias": ["0"]},
    ],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.json").write_text(json.dumps(IDENTITY))
    (tmp_path / "line.csv").write_text("x,class\n-1,no\n2,yes\n")


def report(capsys, *words):
    status = main(["certify", *words, "--json", "--jobs", "1"])
    return status, json.loads(capsys.readouterr().out)


def test_iris_a_hair_below_the_limit(capsys):
    status, found = report(capsys, "iris", "--radius", "0.09999999999999999999", "--out", "run")
    assert (status, found["verdict"], found["separation"]) == (0, "proved", "1/5")
    assert Fraction(found["radius"]) == Fraction(1, 10) - Fraction(1, 10**20)
    assert [(ball["index"], ball["margin"]) for ball in found["balls"]] == [
        (i, "1/2") for i in range(150)
    ]
    assert main(["check", "run"]) == 0


def test_lipschitz_keeps_its_promised_margin(capsys, in_process):
    status, found = report(capsys, "wine", "--construction", "lipschitz", "--positive", "1")
    assert (status, min(Fraction(ball["margin"]) for ball in found["balls"])) == (
        0,
        Fraction(1, 100),
    )


def test_a_given_network_at_any_radius(capsys, tmp_path, in_process):
    words = "line.csv", "--network", "net.json", "--radius", "1.5", "--exact-margin", "--out", "run"
    status, found = report(capsys, *words)
    first, second = found["balls"]
    assert (status, first["verdict"], first["found_label"]) == (1, "refuted", "yes")
    assert (first["margin"], first["witness"]) == ("-1/6", ["1/2"])
    assert (second["verdict"], second["margin"], second["worst_point"]) == (
        "proved",
        "1/6",
        ["1/2"],
    )
    assert (tmp_path / "run" / "network.json").exists()


def test_a_broken_promise_fails_the_run(capsys, tmp_path, in_process):
    (tmp_path / "boast.py").write_text(
        "from relucert import Promise\nfrom relucert_constructions.robust import Robust\n"
        "class Boast(Robust):\n    def promise(self, data, radius): return Promise(margin=1)\n"
    )
    status, found = report(capsys, "line.csv", "--construction", "boast.py:Boast")
    assert (status, found["verdict"], found["balls"][0]["margin"]) == (1, "proved", "1/2")


def test_a_small_gurobi_licence_names_the_way_out():
    data = relucert.load_data("iris")
    few = relucert.DataSet.from_points([data.point(0), data.point(149)], "02")
    run = relucert.certify(
        few, network=relucert.build(data), radius=0, backend="gurobi", presolve="none"
    )
    reasons = {ball.reason for ball in run.balls}
    assert run.verdict == "proved" or all(
        "licence" in r and "--backend highs" in r for r in reasons
    )


def test_a_missing_gurobi_licence_names_the_way_out(tmp_path):
    (tmp_path / "gurobi.lic").write_text("not a licence\n")
    command = [sys.executable, "-m", "relucert", "certify", "line.csv", "--backend", "gurobi"]
    env = os.environ | {"GRB_LICENSE_FILE": str(tmp_path / "gurobi.lic")}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, "--backend highs" in done.stderr) == (2, True)


def test_labels_print_on_a_terminal_that_lacks_their_letters(tmp_path):
    (tmp_path / "accents.csv").write_text("0,café\n1,thé\n", encoding="utf-8")
    command = [sys.executable, "-m", "relucert", "certify", "accents.csv"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"PROVED" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ("iris --radius -1", ["negative"]),
        ("iris --radius -1/3", ["negative"]),
        ("iris --radius -5%", ["negative"]),
        ("iris --radius 0.1", ["λ = 0.2", "70", "127"]),
        ("iris --radius 100%", ["λ = 0.2"]),
        ("iris --radius 1e999999999", ["exponent"]),
        ("iris --radius nan", ["not a finite number"]),
        ("iris --construction lipschitz", ["--positive"]),
        ("iris --network net.json", ["1 inputs", "4 features"]),
        ("iris --backend cplex", ["cplex", "z3"]),
        ("iris --jobs 0", ["--jobs"]),
        ("iris --timeout 0", ["--timeout"]),
        ("iris --timeout nan", ["--timeout"]),
        ("iris --out net.json", ["not a folder"]),
        ("iris --network net.json --construction robust", ["not allowed"]),
        ("missing.csv", ["missing.csv"]),
    ],
)
def test_bad_input_gets_one_line_and_status_2(capsys, words, causes):
    assert main(["certify", *words.split()]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert all(cause in output.err for cause in causes), output.err


def test_numpy_floats_are_their_binary_values():
    run = relucert.certify((np.array([[0.1], [0.4]]), np.array([0, 1])), radius=0.125)
    assert (run.verdict, run.separation) == ("proved", Fraction(0.4) - Fraction(0.1))
