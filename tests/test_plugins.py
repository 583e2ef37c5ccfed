import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import relucert
from relucert import InputError, Network, Promise, certify
from relucert.cli.main import main
from relucert.plugins import load_backend, load_construction
from relucert_constructions.robust import Robust
from support.fake_plugins import add_construction, add_plugin

EXAMPLE = Path(__file__).parents[1] / "docs" / "example-plugin"


def test_a_name_a_class_and_an_object_all_give_a_construction():
    instance = Robust()
    assert load_construction(instance) is instance
    assert type(load_construction("robust")) is type(load_construction(Robust)) is Robust


def test_a_function_promises_nothing():
    construction = load_construction(lambda data, radius: (data, radius))
    assert construction.build(1, 2) == (1, 2)
    assert construction.promise(1, 2) == Promise()


def test_a_file_is_read_again_after_an_edit_that_keeps_its_size_and_time(tmp_path):
    path = tmp_path / "my: file.py"
    for digit in (1, 2):
        path.write_text(
            "from dataclasses import dataclass\n"
            "@dataclass\nclass Mine:\n    depth: 'int' = 0\n"
            f"    def build(self, data, radius): return {digit}\n    promise = build\n"
        )
        os.utime(path, (0, 0))
        assert load_construction(f"{path}:Mine").build(None, None) == digit


@pytest.mark.parametrize(
    ("text", "reference", "message"),
    [
        ("", "nameless", "no construction is called 'nameless'.*robust"),
        ("", "mine.py", "mine.py:name"),
        ("", "absent.py:f", "No such file"),
        ("g = 1", "mine.py:f", "defines no 'f'"),
        ("f = 1", "mine.py:f", "build and promise"),
        ("def f(:", "mine.py:f", "SyntaxError.*line 1"),
        ("raise SystemExit(0)", "mine.py:f", "SystemExit"),
    ],
)
def test_what_cannot_be_loaded_is_bad_input(tmp_path, monkeypatch, text, reference, message):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        load_construction(reference)


def test_back_ends_load_by_name():
    assert load_backend("z3").unavailable() is None
    with pytest.raises(InputError, match=r"no back end is called 'cplex'.*highs"):
        load_backend("cplex")


def test_a_broken_plugin_is_listed_and_does_not_stop_the_others(tmp_path, monkeypatch, capsys):
    add_construction(monkeypatch, tmp_path, "broken", "print(1); import not_installed_anywhere")
    assert main(["plugins", "--json"]) == 0
    listed = {plugin["name"]: plugin for plugin in json.loads(capsys.readouterr().out)["plugins"]}
    assert "not_installed_anywhere" in listed["broken"]["error"]
    for name in ("robust", "lipschitz", "shallow", "z3", "highs", "gurobi", "smt", "big-m", "hull"):
        assert listed[name]["error"] is None
        assert listed[name]["summary"]
    assert main(["plugins"]) == 0
    assert "ERROR: the construction 'broken' failed to load" in capsys.readouterr().out
    with pytest.raises(InputError, match="not_installed_anywhere"):
        load_construction("broken")


def test_two_packages_may_not_share_a_name(tmp_path, monkeypatch):
    add_construction(monkeypatch, tmp_path, "robust", "plugin = print")
    with pytest.raises(InputError, match="uninstall one"):
        load_construction("robust")


def test_the_example_package_installs_and_passes_its_gate(tmp_path, monkeypatch, capsys):
    site, suite = tmp_path / "site", tmp_path / "gate.toml"
    install = ["install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, EXAMPLE], check=True)
    everyone = '[[case]]\nname = "pair"\nrows = [[0, "a"], [1, "b"]]\nconstruction = "*"\n'
    suite.write_text((EXAMPLE / "gate.toml").read_text() + everyone)
    capsys.readouterr()
    assert main(["gate", str(suite)]) == 2

    monkeypatch.syspath_prepend(site)
    assert main(["gate", str(suite), "--json"]) == 0
    cases = {case["name"]: case for case in json.loads(capsys.readouterr().out)["cases"]}
    assert cases["iris"]["after"]["depth"] == 3
    assert cases["pair/boxes"]["after"]["margin"] == cases["own-back-end"]["after"]["margin"] == "1"

    # The fault lies inside the ball, where no probe finds it.
    notch = [([[1], [1], [1]], ["-0.36", "-0.37", "-0.38"]), ([[200, -400, 200]], [-1])]
    network = Network.from_dense(notch, "sign", "ab")
    run = certify(
        ([0, 9], ["a", "b"]), network=network, radius=1, backend="terms", presolve="slice"
    )
    assert (run.balls[0].verdict, run.balls[0].closed_by) == ("refuted", "terms")
    options = {"backend": "highs", "encoding": "steps", "presolve": "none"}
    run = certify(([0, 9], ["a", "b"]), network=network, radius=1, **options)
    assert (run.balls[0].verdict, run.balls[0].closed_by) == ("refuted", "highs")
    assert cases["own-encoding"]["after"]["margin"] == "1"
    with pytest.raises(InputError, match="'terms' has an encoding of its own"):
        certify("iris", backend="terms", encoding="smt")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--backend=highs", "--encoding=smt"], "'highs' solves MILPs, and the encoding 'smt'"),
        (["--encoding=bigm"], "no encoding is called 'bigm'; the installed ones are big-m, hull"),
    ],
)
def test_an_impossible_pair_is_refused_before_any_work(tmp_path, capsys, words, message):
    assert main(["certify", "iris", *words, f"--out={tmp_path / 'run'}"]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


WRONG_ENCODING = """
from relucert import Form, LinearFormula

class plugin:
    is_milp = True

    def encode(self, part):
        formula = LinearFormula(part)
        for unit in part.units:
            {}
        return formula
"""


@pytest.mark.parametrize("backend", ["z3", "highs"])
@pytest.mark.parametrize(
    ("line", "height", "fault"),
    [
        ("formula.equal(Form.of(unit.variable), unit.first)", 200, "misses a point"),
        ("formula.at_most(unit.second, Form.of(unit.variable))", 50, "admits a point"),
    ],
)
def test_a_wrong_encoding_gives_no_verdict(tmp_path, monkeypatch, backend, line, height, fault):
    add_plugin(monkeypatch, tmp_path, "encodings", "wrong", WRONG_ENCODING.format(line))
    hat = [([[1], [1], [1]], ["-0.36", "-0.37", "-0.38"]), ([[height, -2 * height, height]], [-1])]
    options = {"network": Network.from_dense(hat, "sign", "ab"), "radius": 1, "presolve": "none"}
    data = [0, 9], ["a", "b"]
    right = certify(data, backend=backend, **options).balls[0]
    assert right.verdict == ("refuted" if height == 200 else "proved")
    ball = certify(data, backend=backend, encoding="wrong", jobs=1, **options).balls[0]
    assert ball.verdict == "unknown"
    assert f"the encoding is wrong: it {fault}" in ball.reason


FLOAT_SOLVER = """
import numpy as np
from relucert import LpSolution

class plugin:
    def unavailable(self): return None
    def propose(self, milp, seconds): return None
    def smt_text(self, part): return ""
    def relax(self, milp):
        self.rows = len(milp.row_upper)
        return self
    def solve(self, fixed, seconds): return LpSolution(None, np.ones(self.rows))
"""


def test_a_float_solver_that_always_says_infeasible_changes_no_verdict(tmp_path, monkeypatch):
    add_plugin(monkeypatch, tmp_path, "backends", "never", FLOAT_SOLVER)
    for height, verdict in ((200, "refuted"), (50, "proved")):
        hat = [([[1]] * 3, ["-0.36", "-0.37", "-0.38"]), ([[height, -2 * height, height]], [-1])]
        options = {"network": Network.from_dense(hat, "sign", "ab"), "radius": 1, "jobs": 1}
        run = certify(([0, 9], ["a", "b"]), backend="never", presolve="none", **options)
        assert run.balls[0].verdict == verdict


def test_the_guide_shows_code_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (EXAMPLE.parent / "plugins.md").read_text(encoding="utf-8")
    construction, user_test = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    Path("mine.py").write_text(construction, encoding="utf-8")
    Path("two.csv").write_text("0,0,a\n1,3,b\n")
    assert main(["certify", "two.csv", "--construction", "mine.py:nearest"]) == 0
    names = {}
    exec(user_test, names)
    names["test_nearest"]()


class SortsTheLabels:
    def build(self, data, radius):
        data.targets.sort()
        return relucert.build(data, radius=radius)

    def promise(self, data, radius):
        data.targets.sort()
        return relucert.Promise()


def test_a_construction_cannot_change_the_data_that_it_is_judged_on(tmp_path):
    data = relucert.load_data(([[0], [1]], ["b", "a"]))
    options = {"construction": SortsTheLabels(), "jobs": 1}
    assert relucert.certify(data, **options).verdict == "refuted"
    assert relucert.robust_radii(data, **options).least.radius == 0
    assert relucert.build_file(data, tmp_path / "net.onnx", **options).run.verdict == "refuted"
    assert data.label(0) == "b"
