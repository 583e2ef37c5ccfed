"""`relucert radius`, from the command to the checked folder."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from relucert import Network, UndecidedError, check, save_network
from relucert.cli.main import main
from relucert.tasks.radius.search import RadiusSearch
from support.onnx_models import model_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, in_process):
    """sign.json tells a from b at 0, and the third sample is on the wrong side."""
    monkeypatch.chdir(tmp_path)
    Path("points.csv").write_text("-3,a\n-1,a\n1,a\n2,b\n")
    save_network(Network.from_dense([([[1]], [0])], "sign", "ab"), "sign.json")


@pytest.fixture
def radius(capsys):
    def run(words, status=0):
        assert main(["radius", *words.split(), "--jobs", "1"]) == status
        out, err = capsys.readouterr()
        return err if status == 2 else json.loads(out) if "--json" in words else out

    return run


def counts(report):
    keys = "radius", "robust", "refuted", "unknown", "mislabelled"
    return [tuple(row[key] for key in keys) for row in report["accuracy"]]


def test_accuracy_counts_the_mislabelled_apart_and_a_tie_as_refuted(radius):
    report = radius("points.csv --network sign.json --at 0 --at 1 --at 50% --at 3 --out run --json")
    expected = [("0", 3, 0, 0, 1), ("1", 2, 1, 0, 1), ("1/4", 3, 0, 0, 1), ("3", 0, 3, 0, 1)]
    assert counts(report) == expected
    assert [(str(r), *rest) for r, *rest in check("run").accuracy] == expected
    assert report == json.loads(Path("run/report.json").read_text())


def test_a_clip_and_units_change_the_balls(radius):
    Path("high.csv").write_text("1,b\n4,b\n")
    words = "high.csv --network sign.json --at 1/2 --json"
    assert counts(radius(words)) == [("1/2", 2, 0, 0, 0)]
    assert counts(radius(f"{words} --scale range")) == [("1/2", 1, 1, 0, 0)]
    assert counts(radius(f"{words} --scale range --clip 1:")) == [("1/2", 2, 0, 0, 0)]
    text = radius("high.csv --network sign.json --clip 1:5 --out run")
    assert "Rⁿ" not in text
    assert "every feature from 1 to 5" in text
    assert check("run").exact_radii == 2


@pytest.mark.parametrize(
    ("rows", "radii"), [("2,b\n", ["2"]), ("2,b\n5,b\n", ["2", "5"]), ("2,b\n2,a\n", ["2", "0"])]
)
def test_a_test_set_needs_no_separation(radius, rows, radii):
    Path("test.csv").write_text(rows)
    report = radius("test.csv --network sign.json --out run --json")
    assert (report["separation"], [ball["radius"] for ball in report["balls"]]) == (None, radii)
    assert check("run").exact_radii == len(radii)
    assert "robust" in radius("test.csv --network sign.json --at 1 --out at")
    assert check("at").accuracy[0].mislabelled == radii.count("0")
    assert "give an absolute" in radius("test.csv --network sign.json --at 50%", 2)


@pytest.mark.parametrize("last", ["Sigmoid(z)", "Identity(z)"])
def test_one_sigmoid_or_logit_gives_a_tie_to_class_0(radius, last):
    onnx.save(model_of(f"z = MatMul(x, W) y = {last}", W=np.float32([[1], [1]])), "model.onnx")
    Path("test.csv").write_text("1,1,1\n-1,-1,0\n")
    balls = radius("test.csv --network model.onnx --out run --json")["balls"]
    assert [(ball["radius"], ball["attained"]) for ball in balls] == [("1", True), ("1", False)]
    assert check("run").exact_radii == 2
    assert counts(radius("test.csv --network model.onnx --at 1 --json")) == [("1", 1, 1, 0, 0)]


def test_several_networks_stand_in_one_table_and_each_has_its_folder(radius):
    words = "points.csv --network sign.json --construction shallow --at 1/4 --at 1 --out runs"
    assert [line.split() for line in radius(words).splitlines()[-6:-1]] == [
        ["network", "radius", "robust", "refuted", "unknown", "mislabelled", "accuracy"],
        ["sign.json", "0.25", "3", "0", "0", "1", "75.0%"],
        ["sign.json", "1", "2", "1", "0", "1", "50.0%"],
        ["shallow", "0.25", "4", "0", "0", "0", "100.0%"],
        ["shallow", "1", "2", "2", "0", "0", "50.0%"],
    ]
    assert [check(folder).proved for folder in ("runs/1-sign-json", "runs/2-shallow")] == [3, 4]
    runs = radius("points.csv --construction robust --radius 50% --network sign.json --json")
    assert [run["least_radius"] for run in runs["runs"]] == ["3/8", "0"]
    text = radius("points.csv --construction shallow --network sign.json")
    assert text.splitlines()[-1].split() == ["sign.json", "0", "1", "4", "0", "1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--at -1", "--at: the radius -1 is negative"),
        ("--at near", "--at"),
        ("--network sign.json --radius 1", "drop it with --network"),
        ("--network sign.json --network none.json", "none.json"),
        ("--network sign.json --construction none", "none"),
        ("--clip 0:1", "outside the range"),
    ],
)
def test_bad_options_are_refused_before_any_work(radius, words, message):
    assert message in radius(f"points.csv {words} --out run", 2)
    assert not Path("run").exists()


@pytest.mark.parametrize("at", ["", "--at 1"])
def test_a_run_of_mislabelled_samples_is_called_empty(radius, at):
    Path("wrong.csv").write_text("1,a\n-1,b\n")
    assert radius(f"wrong.csv --network sign.json {at} --out run").startswith("EMPTY: ")
    assert check("run").verdict == "empty"


@pytest.mark.parametrize("at", ["", "--at 1/2 --at 3/2"])
def test_a_run_that_timed_out_checks_and_then_resumes_with_its_open_samples(radius, at):
    words, ask, asked = f"points.csv --network sign.json {at} --out run", RadiusSearch._ask, set()

    def late(search, size, *share):
        if search._centre == (-3,) and size > 1:
            raise UndecidedError("timed out after 1 s")
        return ask(search, size, *share)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RadiusSearch, "_ask", late)
        assert "sample 0 (row 1): timed out after 60 s" in radius(words, 3)
        before = check("run")
        assert before.proved == 3
        assert before.accuracy[1].unknown == 1 if at else before.exact_radii == 3
        patch.setattr(RadiusSearch, "_ask", lambda s, *rest: asked.add(s._centre) or ask(s, *rest))
        radius(words)
    assert asked == {(-3,)}
    after = check("run")
    assert after.accuracy[1].robust == 2 if at else after.exact_radii == 4


def test_preparation_that_overruns_leaves_a_folder_that_checks_and_resumes(radius):
    def late(*_):
        raise UndecidedError("timed out after 10 s")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("relucert.tasks.balls.BallProblem.job", late)
        assert radius("points.csv --out run", 3).startswith("UNKNOWN: 4 of 4")
    assert check("run").verdict == "empty"
    radius("points.csv --out run")
    assert check("run").exact_radii == 4


def test_a_version_1_folder_resumes_to_a_certificate_of_the_same_radii(radius):
    shutil.copytree(ROOT / "tests/release/ce06553", "old")
    folder = Path("old/runs/radius")
    then = json.loads((folder / "report.json").read_text())["balls"]
    now = radius(f"old/points.csv --network old/network.json --out {folder} --json")["balls"]
    assert [ball["radius"] for ball in now] == [ball["radius"] for ball in then]
    assert (check(folder).claim, check(folder).exact_radii) == ("radii", 4)


def test_the_documented_comparison_on_digits(capsys):
    runpy.run_path(str(ROOT / "docs/compare_digits.py"))["compare"](Path("runs"), 12, 1)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [row[0] for row in rows[::3]] == ["mlp", "robust", "shallow"]
    assert all(row[4:] == ["0", "0"] for row in rows)
    assert [row[2] for row in rows[3:]] == ["12"] * 6
    assert check("runs/mlp").clip == (0, 16)
