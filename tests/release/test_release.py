"""What the release ce06553 wrote and offered still works. `pin.py` made the files."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

import relucert
from support.surface import PINNED, answer, flags, printed, public_names


def pinned(name):
    return json.loads((PINNED / f"{name}.json").read_bytes())


ANSWERS, ESTABLISHED = pinned("answers"), pinned("established")
RUNS = [command for command in ANSWERS if "--out runs/" in command]
FINISHED = [name for name in ESTABLISHED if name != "half-finished"]


@pytest.fixture
def copy(tmp_path, monkeypatch, in_process):
    shutil.copytree(PINNED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_runs_use_every_kind_of_step():
    texts = [(PINNED / "runs" / name / "proof.jsonl").read_text() for name in FINISHED]
    files = [list(map(json.loads, text.splitlines())) for text in texts]
    kinds = {step[0] for lines in files for line in lines for step in line.get("steps", ())}
    assert kinds == {"split", "interval", "relax", "slice", "branch", "sum"}
    assert any(lines[0]["guards"] for lines in files)


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_establishes_what_it_did(name):
    now, then = relucert.check(PINNED / "runs" / name).to_json(), ESTABLISHED[name]
    for key in then.keys() - {"statement"}:
        assert now[key] == then[key], key


@pytest.mark.parametrize("command", ANSWERS)
def test_a_command_keeps_its_status_and_json_keys(copy, command):
    """Those with --out go on in the release's own folder."""
    now, then = answer(command), ANSWERS[command]
    assert now["status"] == then["status"]
    assert set(then["keys"]) - set(now["keys"]) == set()
    if command in RUNS:
        name = command.rpartition("/")[2]
        established = relucert.check(copy / "runs" / name).to_json()
        for key in ("verdict", "total", "proved", "refuted", "radius", "float32"):
            assert established[key] == ESTABLISHED[name][key], key


def stored_results(folder):
    lines = (folder / "results.jsonl").read_text().splitlines(keepends=True)
    return [json.loads(line.partition(" ")[2]) for line in lines if line.endswith("\n")]


def test_a_half_finished_run_resumes_and_says_which_proofs_it_makes_again(copy, capsys):
    """The steps of a version 1 certificate cannot stand in one of version 2."""
    folder = copy / "runs" / "half-finished"
    stored = stored_results(folder)
    with pytest.raises(relucert.CheckError):
        relucert.check(folder)
    run = relucert.certify("points.csv", radius="0.5", out=folder)
    assert [str(run.balls[each["index"]].margin) for each in stored] == ["1/2", "1/2"]
    assert re.search(r"resuming .*: 2\n.*proved again.*: 2\n", capsys.readouterr().err)
    assert relucert.check(folder).proved == 4
    assert relucert.certify("points.csv", radius="0.5", out=folder).balls == run.balls
    assert "proved again" not in capsys.readouterr().err


def test_stored_witnesses_are_kept(copy):
    folder = copy / "runs" / "refuted"
    kept = {each["index"]: each["seconds"] for each in stored_results(folder) if each["witness"]}
    run = relucert.certify("points.csv", network="network.npz", radius=2, out=folder)
    assert {ball.index: ball.seconds for ball in run.balls if ball.witness} == kept != {}


@pytest.mark.parametrize("suffix", ["json", "npz", "onnx"])
def test_a_network_opens_whole(suffix):
    network = relucert.load_network(PINNED / f"network.{suffix}")
    assert (network.decision, network.labels) == ("nearest", ("a", "b"))
    points = [(0, 0), (2, 0.5), (0, 3), (4, 4)]
    assert [round(network.evaluate(point)[0]) for point in points] == [1, 2, 1, 2]


def test_a_data_set_opens_whole():
    stored = relucert.load_data(PINNED / "runs" / "refuted" / "data.npz")
    assert stored.digest == relucert.load_data(PINNED / "points.csv").digest
    assert (stored.classes, tuple(stored.feature_names)) == (("a", "b"), ("x", "y"))


def test_a_property_opens_whole():
    folder = PINNED / "runs" / "verify"
    assert relucert.verify(folder / "network.json", folder / "property.json").status == "unsat"


def test_a_baseline_is_still_compared(copy):
    status, output = printed(["gate", "suite.toml", "--json"])
    (case,) = json.loads(output)["cases"]
    assert (status, case["before"]["depth"]) == (0, case["after"]["depth"])


def test_public_names_and_arguments_are_only_added():
    now = public_names()
    assert pinned("names").keys() - now.keys() == set()
    for name, then in pinned("names").items():
        if then is None or now[name] is None:
            continue
        places = [[a for a, kind, _ in each if "POSITIONAL" in kind] for each in (then, now[name])]
        assert places[0] == places[1][: len(places[0])], name
        assert {each[0] for each in then} <= {each[0] for each in now[name]}, name
        needed = [
            {a for a, _, is_optional in each if not is_optional} for each in (then, now[name])
        ]
        assert needed[1] <= needed[0], name


@pytest.mark.parametrize(("command", "then"), pinned("flags").items())
def test_flags_are_only_added(command, then):
    assert set(then) - set(flags(command)) == set()


def test_the_example_plugins_work_unchanged(copy, monkeypatch):
    example = copy / "example-plugin"
    groups = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := example / "relucert_boxes-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: relucert-boxes\nVersion: 1.0\n")
    entries = (f"[{g}]\n{k} = {v}\n" for g, named in groups.items() for k, v in named.items())
    (info / "entry_points.txt").write_text("".join(entries))
    # In a process of its own, where no module of today's example has these names.
    monkeypatch.setenv("PYTHONPATH", str(example))
    command = [sys.executable, "-m", "relucert", "gate", example / "gate.toml", "--json"]
    cases = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["cases"]
    assert {case["after"]["margin"] for case in cases} == {"1"}
