"""The gate as its users meet it: a suite, a construction in a file, and edits to that file."""

import inspect
import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from relucert import Network
from relucert.cli.main import main
from relucert.formats.data.loading import load_data
from relucert.formats.network.loading import save_network
from relucert.gate.run import run_gate
from relucert.gate.tables import gate_markdown
from relucert.plugins import load_construction
from support.fake_plugins import add_construction

SUITE = """
[[case]]
name = "line"
rows = [[-1, "a"], [1, "b"]]
construction = "mine.py:Mine"
radius = "1/2"
"""
# F(x) = scale·x + bias, with `spare` idle neurons. The margin is scale/2 − |bias|.
CONSTRUCTION = """
from gmpy2 import mpq
from relucert import Builder, InputError, Promise

class Mine:
    def build(self, data, radius):
        print("building")
        net = Builder(1)
        net.layer(x=net.inputs + 9, spare=[0] * {spare})
        return {result}

    def promise(self, data, radius):
        return {promise}
"""
BASELINE = Path("gate.baseline.json")


def edit(scale=2, bias=0, spare=1, promise="Promise()", result=None):
    result = result or f"net.output((net['x'] - 9) * {scale} + {bias}, 'sign', data.classes)"
    Path("mine.py").write_text(CONSTRUCTION.format(spare=spare, result=result, promise=promise))


@pytest.fixture
def gate(tmp_path, monkeypatch, capsys):
    """Starts from a passing suite with its baseline. Gives the exit status and the output."""

    def run(*flags):
        return main(["gate", "gate.toml", *flags]), capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    Path("gate.toml").write_text(SUITE)
    edit()
    assert run("--update")[0] == 0
    return run


def test_an_unchanged_suite_passes_and_gives_the_same_files(gate):
    first = BASELINE.read_bytes()
    assert json.loads(first)["cases"]["line"] == {
        **{"margin": "1", "depth": 2, "width": 2, "parameters": 4, "radius": "1/2"},
        "promise": {},
        "data": load_data(([-1, 1], ["a", "b"])).digest[:12],
    }
    status, output = gate("--markdown", "a.md")
    assert status == 0
    assert "--update" not in output
    gate("--update")
    gate("--markdown", "b.md")
    assert BASELINE.read_bytes() == first
    assert Path("a.md").read_text() == Path("b.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: edit(scale=1), "1 → 0.5"),
        (lambda: edit(scale="(2 - mpq(1, 10**30))"), "shrank by 5e-31"),
        (lambda: edit(spare=2), "width grew from 2 to 3"),
        (lambda: Path("gate.toml").write_text(SUITE.replace("line", "other")), "no longer has it"),
        (lambda: Path("gate.toml").write_text(SUITE.replace("1/2", "1/4")), "radius changed"),
        (lambda: Path("gate.toml").write_text(SUITE.replace("[1,", "[2,")), "data is not"),
    ],
)
def test_a_regression_fails_until_it_is_accepted(gate, change, message):
    change()
    status, output = gate()
    assert status == 1
    assert message in output
    assert gate("--update")[0] == gate()[0] == 0


@pytest.mark.parametrize(
    ("promise", "status", "message"),
    [
        ("Promise(margin=0.25, width=3)", 1, "promised margin went from 0.5 to 0.25"),
        ("Promise(margin=0.5, width=4)", 1, "promised width went from 3 to 4"),
        ("Promise(margin=0.5)", 1, "promised width went from 3 to none"),
        ("Promise(margin=1, width=2, depth=2)", 0, "better"),
    ],
)
def test_only_a_weaker_promise_is_a_regression(gate, promise, status, message):
    edit(promise="Promise(margin=mpq(1, 2), width=3)")
    assert gate("--update")[0] == 0
    edit(promise=promise)
    found, output = gate()
    assert found == status
    assert message in output


def test_the_recorded_margin_is_the_true_one_where_intervals_are_loose(gate):
    # On the ball of a, F is greatest at the kink x = −3/4, where it is −1/2.
    layers = [([[1], [1], [1]], [9, "3/4", 0]), ([[1, -2, 8]], ["-35/4"])]
    save_network(Network.from_dense(layers, "sign", "ab"), "net.json")
    Path("gate.toml").write_text(
        SUITE.replace('construction = "mine.py:Mine"', 'network = "net.json"')
    )
    assert gate("--update")[0] == 0
    assert json.loads(BASELINE.read_text())["cases"]["line"]["margin"] == {"a": "1/2", "b": "9/4"}


def test_an_update_writes_the_markdown_of_the_next_run(gate):
    Path("gate.toml").write_text(SUITE.replace("line", "other"))
    gate("--update", "--markdown", "a.md")
    gate("--markdown", "b.md")
    assert Path("a.md").read_text() == Path("b.md").read_text()


def test_one_data_set_gives_one_counterexample_at_its_widest_radius(gate):
    Path("gate.toml").write_text(SUITE.replace('"1/2"', '["0", "1/2", "1/4"]'))
    edit(bias=3)
    assert list(run_gate("gate.toml").counterexamples) == ["line/1/2"]


def test_no_jobs_is_bad_input(gate):
    assert gate("--jobs", "0")[0] == 2


@pytest.mark.parametrize("in_workers", [False, True])
def test_large_cases_are_left_out_after_a_failure(gate, monkeypatch, in_workers):
    large = f"rows = {[[x, 'ab'[x > 0]] for x in range(-101, 102, 1) if x]}"
    other = '[[case]]\nname = "other"\nrows = [[0, "a"], [1, "b"]]\n'
    Path("gate.toml").write_text(
        f'{other}{SUITE}[[case]]\nname = "large"\nconstruction = "mine.py:Mine"\n{large}'
    )
    edit(bias=1)
    if in_workers:
        monkeypatch.setattr("relucert.runner.running._SECONDS_IN_PROCESS", 0)
    status, output = gate("--json", "--jobs", "2")
    assert status == 1
    statuses = [case["status"] for case in json.loads(output)["cases"]]
    assert statuses == ["new", "refuted", "not run"]


def test_a_margin_counts_even_where_it_is_not_the_least(gate):
    edit(scale=4, bias=1)
    assert gate("--update")[0] == 0
    edit(scale=3, bias=0)
    status, output = gate()
    assert status == 1
    assert "class 'b' shrank" in output


@pytest.mark.parametrize("change", [{"scale": 3}, {"spare": 0}])
def test_an_improvement_passes_with_a_hint(gate, change):
    edit(**change)
    status, output = gate()
    assert status == 0
    assert "better" in output
    assert "--update" in output


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"bias": 1}, "refuted", "first at sample 0"),
        ({"promise": "Promise(margin=mpq(2))"}, "broken promise", "promised margin ≥ 2"),
        ({"promise": "Promise(width=1)"}, "broken promise", "promised width ≤ 1"),
        ({"result": "1 / 0"}, "error", "division by zero (mine.py, line 10)"),
        ({"result": "__import__('sys').exit(0)"}, "error", "SystemExit"),
        ({"result": "(("}, "error", "SyntaxError"),
        ({"result": "None"}, "error", "NoneType"),
        ({"result": "net.output(net['x'])"}, "error", "decision rule"),
        ({"result": "net.output(net['x'], 'sign', 'pq')"}, "error", "labels"),
        ({"promise": "3"}, "error", "Promise"),
        ({"promise": "Promise(depth='deep')"}, "error", "depth"),
    ],
)
def test_a_failing_case_is_red_and_is_never_recorded(gate, change, status, message):
    before = BASELINE.read_bytes()
    edit(**change)
    exit_status, output = gate("--update", "--json")
    [case] = json.loads(output)["cases"]
    assert (exit_status, case["status"]) == (1, status)
    assert message in case["failures"][0]
    assert BASELINE.read_bytes() == before


def test_an_unknown_ball_is_red(gate):
    slow = '[[case]]\nname = "slow"\nrandom = { seed = 1, samples = 4, features = 9 }\n'
    Path("gate.toml").write_text(SUITE + slow + 'presolve = "none"\ntimeout = 1e-9\n')
    status, output = gate("--update", "--json")
    assert status == 1
    assert [case["status"] for case in json.loads(output)["cases"]] == ["proved", "unknown"]


@pytest.mark.parametrize(
    "damage", [('"version": 1', '"version": 2'), ('"depth": 2', '"depth": "2"'), ("{", "<")]
)
def test_a_damaged_baseline_is_bad_input(gate, damage):
    BASELINE.write_text(BASELINE.read_text().replace(*damage))
    assert gate()[0] == 2


def test_reports_keep_a_name_as_text(gate):
    Path("gate.toml").write_text(SUITE.replace('"line"', r'"../<b>|\u0001"'))
    edit(bias=1)
    assert gate("--junit", "out/gate.xml", "--markdown", "out/gate.md")[0] == 1
    suite = ElementTree.parse("out/gate.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert [case.get("name") for case in suite] == [r"../<b>|\x01", "line"]
    assert "first neuron that lowers the margin: 'x' in layer 0" in suite.find("*/failure").text
    assert r"| ../\<b\>\|\\x01 | refuted |" in Path("out/gate.md").read_text()
    assert [path.parent for path in Path().rglob("*.csv")] == [Path("runs/gate")]


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("robust", "- 2 * radius", "- 1 * radius"),
        ("lipschitz", "slope = 2", "slope = 3"),
        ("shallow", "(-nearest", "( nearest"),
    ],
)
def test_one_wrong_character_gives_a_small_counterexample(tmp_path, capsys, name, right, wrong):
    kind = type(load_construction(name))
    source = Path(inspect.getfile(kind)).read_text()
    assert source.count(right) == 1
    (tmp_path / "copy.py").write_text(source.replace(right, wrong))
    (tmp_path / "gate.toml").write_text(
        f'[[case]]\nname = "c"\nconstruction = "copy.py:{kind.__name__}"\n'
        "random = { seed = 1, samples = 14, features = 3, grid = 2 }"
    )
    result = run_gate(tmp_path / "gate.toml")
    assert not result.passed
    example = result.counterexamples["c"]
    assert len(load_data(example.file)) <= 3
    assert f"    {example.lines[0]}" in gate_markdown(result)
    if name == "robust":
        assert any("margin: 'sample 1: gain' in layer 3" in line for line in example.lines)
    capsys.readouterr()
    assert main([*shlex.split(example.lines[-1].partition("relucert ")[2]), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verdict"] == "refuted"


def test_a_given_network_keeps_its_radius_when_shrunk(tmp_path):
    save_network(Network.from_dense([([[1, 0]], [0])], "sign", "ab"), tmp_path / "net.json")
    (tmp_path / "gate.toml").write_text(
        '[[case]]\nname = "c"\nnetwork = "net.json"\nradius = 1\n'
        'rows = [[-5, 0, "a"], [-4, 0, "a"], [7, 0, "b"], [1, 9, "b"], [8, 0, "b"]]'
    )
    case = run_gate(tmp_path / "gate.toml").counterexamples["c"].trial.case
    assert (len(case.data), case.data.point(1), case.radius) == (2, (1, 9), 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed_anywhere", "failed to load"),
        ("def plugin(data, radius): raise InputError('never')", "declines every case"),
        ("def plugin(data, radius): return Builder(1)['typo']", "no signal 'typo'"),
    ],
)
def test_every_installed_construction_is_gated(tmp_path, monkeypatch, source, message):
    add_construction(monkeypatch, tmp_path, "third", f"from relucert import *\n{source}")
    (tmp_path / "gate.toml").write_text(
        '[[case]]\nname = "two"\nconstruction = "*"\nrows = [[0, "a"], [1, "b"]]\n'
        '[[case]]\nname = "three"\nconstruction = "*"\nrows = [[0, "a"], [1, "b"], [2, "c"]]'
    )
    cases = {case.name: case for case in run_gate(tmp_path / "gate.toml").cases}
    assert [name for name, case in cases.items() if case.faults] == ["two/third", "three/third"]
    assert message in cases["two/third"].faults[0]
    assert (cases["two/lipschitz"].status, cases["three/lipschitz"].status) == ("new", "declined")


@pytest.mark.parametrize("array", ["targets", "codes"])
def test_a_construction_that_changes_the_data_is_judged_on_the_suites(gate, array):
    swap = f"data.{array}.__setitem__(slice(None), data.{array}[::-1].copy())"
    edit(result=f"{swap} or net.output((net['x'] - 9) * -2, 'sign', data.classes)")
    before = BASELINE.read_bytes()
    status, output = gate("--update", "--json")
    assert (status, json.loads(output)["cases"][0]["status"]) == (1, "refuted")
    assert BASELINE.read_bytes() == before
