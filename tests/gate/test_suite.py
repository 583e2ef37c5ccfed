from pathlib import Path

import pytest
from gmpy2 import mpq

from relucert import InputError
from relucert.cli.main import main
from relucert.gate.baseline import baseline_path, read_baseline
from relucert.gate.random_data import random_data
from relucert.gate.suite import read_suite

CASE = '[[case]]\nname = "c"\n'
PAIR = CASE + 'rows = [[0, "a"], [1, "b"]]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no cases"),
        ("case = []", "no cases"),
        ("case = [1]", "case 1: expected"),
        ("[case]\nname = 'c'", "must be a list"),
        ("[[cases]]\nname = 'c'", '"cases" is unknown'),
        ("[[case]", "not valid TOML"),
        ("version = 2\n" + PAIR, "version 1"),
        ("[[case]]\ndata = 'iris'", "'name' is missing"),
        (PAIR + PAIR, "2 cases are called 'c'"),
        (PAIR + "raduis = 1", "case 1 ('c'): the key \"raduis\" is unknown"),
        (CASE, "exactly one of"),
        (PAIR + "data = 'iris'", "exactly one of"),
        (CASE + "data = 'absent.csv'", "absent.csv: there is no such file"),
        (CASE + "data = true", "data must be text"),
        (CASE + "rows = 2026-01-01", "rows must be a list"),
        (CASE + "rows = [[0, 'a'], [1, 2, 'b']]", "features"),
        (CASE + "rows = [[0, 'a'], [nan, 'b']]", "not a finite number"),
        (CASE + "rows = [[0, 'a'], [0, 'b']]", "equal points"),
        (CASE + "random = {seed = 1, samples = 4}", "'features' is missing"),
        (CASE + "random = {seed = 1, samples = 9999, features = 9999}", "past the limit"),
        (CASE + "random = {seed = 1, samples = 4, features = 1, step = 0}", "too few distinct"),
        (PAIR + "network = 'absent.json'", "absent.json"),
        (PAIR + "network = 'n.json'\nconstruction = 'robust'", "not both"),
        (PAIR + "construction = 'absent.py:f'", "absent.py: there is no such file"),
        (PAIR + "construction = 'robsut'", "no construction is called"),
        (PAIR + "construction = []", "check nothing"),
        (PAIR + "radius = []", "check nothing"),
        (PAIR + "radius = '100%'", "λ"),
        (PAIR + "radius = -0.1", "negative"),
        (PAIR + "radius = 1e999999999", "limit"),
        (PAIR + "radius = true", "radius must be"),
        (PAIR + "backend = 'cplex'", "no back end"),
        (PAIR + "presolve = 'some'", "presolve must be"),
        (PAIR + "exact_margin = 'no'", "true or false"),
        (PAIR + "lipschitz = 2", "lipschitz must be true or false"),
        (PAIR + "network = 'n.json'\nlipschitz = true", "a network makes none"),
        (CASE + "data = ''", "data is empty"),
        (PAIR + "first = 3", "first must be an integer from 2 to 2"),
        (CASE + "data = 'iris'\nfirst = 50", "one class only"),
        (CASE + 'data = "a\\u0000.csv"', "data must be text"),
        (PAIR + "timeout = 0", "timeout"),
    ],
)
def test_a_faulty_suite_is_one_line_and_status_2(tmp_path, capsys, text, message):
    suite = tmp_path / "gate.toml"
    suite.write_text(text)
    assert main(["gate", str(suite), "--update"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert str(suite) in line
    assert message in line
    assert not baseline_path(suite).exists()


def test_a_missing_suite_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_suite(tmp_path / "absent.toml")


def test_lists_multiply_and_decimals_are_exact(tmp_path):
    suite = tmp_path / "gate.toml"
    text = PAIR + 'construction = ["robust", "shallow"]\nradius = [0.1, "50%"]\n'
    suite.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert [(case.name, case.radius) for case in read_suite(suite)] == [
        ("c/robust/0.1", mpq(1, 10)),
        ("c/robust/50%", mpq(1, 4)),
        ("c/shallow/0.1", mpq(1, 10)),
        ("c/shallow/50%", mpq(1, 4)),
    ]


def test_files_are_relative_to_the_suite(tmp_path):
    (tmp_path / "d.csv").write_text("kind,x\np,0\nq,1\nr,3\n")
    (tmp_path / "gate.toml").write_text(CASE + 'data = "d.csv"\nlabel = "kind"\npositive = ["r"]')
    [case] = read_suite(tmp_path / "gate.toml")
    assert case.data.targets.tolist() == [0, 0, 1]
    assert case.radius == mpq(99, 100)


def test_random_data_never_changes_for_a_seed():
    # Python's first draws for the seed 1 are 0.134, 0.847, 0.764, 0.255 and 0.495.
    keys = {"seed": 1, "samples": 5, "features": 1, "grid": 1, "step": "1/3", "offset": 1}
    data = random_data(keys, "r")
    assert [3 * data.point(i)[0] for i in range(5)] == [2, 4, 4, 2, 3]
    assert data.targets.tolist() == [0, 1, 1, 0, 0]


def test_first_keeps_the_leading_samples(tmp_path):
    (tmp_path / "gate.toml").write_text(CASE + "rows = [[0, 'a'], [4, 'b'], [1, 'b']]\nfirst = 2")
    [case] = read_suite(tmp_path / "gate.toml")
    assert (len(case.data), case.radius) == (2, mpq(198, 100))


@pytest.mark.parametrize("name", ["gate", "gate-large", "gate-zoo"])
def test_a_suite_agrees_with_its_baseline_and_reference(name):
    suite = Path(__file__).parents[2] / "reports" / f"{name}.toml"
    baseline = read_baseline(baseline_path(suite))
    assert {case.name for case in read_suite(suite)} == set(baseline)
    lines = suite.with_suffix(".md").read_text(encoding="utf-8").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")][1:]
    assert {row[0].replace("\\_", "_"): row[-1] for row in rows} == {
        case: f"{record.size.parameters:,}" if record else "-" for case, record in baseline.items()
    }
