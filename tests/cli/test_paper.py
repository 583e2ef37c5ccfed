"""The commands that follow the paper, and `radius`."""

import json
from pathlib import Path

import pytest

from relucert import Network, load_data, save_network
from relucert.cli.main import main

FILES = {
    "yes.cnf": "p cnf 3 2\n1 2 0\n2 -3 0\n",
    "no.cnf": "p cnf 2 2\n1 2 0\n1 -2 0\n",
    "bad.cnf": "p cnf 2 1\n1 5 0\n",
    "star.txt": "7 10\n7 20\n7 30\n",
    "four.csv": "0,0,0\n-4,1,1\n2,-1,1\n1,2,1\n",
    "between.csv": "0,0\n4,1\n8,0\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    narrow = Network.from_dense([([[1, 2]], [0]), ([[3]], [1])], "sign", "01")
    save_network(narrow, "narrow.json")


@pytest.fixture
def answer(capsys):
    def run(line):
        status = main([*line.split(), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_a_satisfiable_formula_has_an_assignment_and_a_certificate(answer):
    status, found = answer("reduce nae-sat yes.cnf --out run --data points.csv")
    assert (status, found["satisfiable"]) == (0, True)
    assert found["assignment"] in ([1, -2, -3], [-1, 2, 3])
    assert len(load_data("points.csv")) == 1 + 4 * 3 + 2
    assert main(["check", "run"]) == 0


@pytest.mark.parametrize(
    ("line", "status", "keys"),
    [
        ("reduce nae-sat no.cnf", 0, {"satisfiable": False, "assignment": None}),
        ("reduce nae-sat yes.cnf --timeout 0.001", 3, {"satisfiable": None}),
        ("reduce vertex-cover star.txt", 0, {"cover": [7]}),
        ("min-width four.csv --radius 3/4", 0, {"width": 2}),
        ("min-width between.csv --radius 1", 1, {"width": None, "lower": None}),
        ("collide narrow.json", 0, {"points": [["1/4", "1/8"], ["3/4", "-1/8"]]}),
        ("norm 3", 0, {"verdict": "proved"}),
        ("norm 4096 --timeout 1", 3, {"status": "timeout"}),
        ("lipschitz narrow.json", 0, {"lower": "9", "upper": "9"}),
        ("radius between.csv --construction lipschitz --jobs 1", 0, {"least_radius": "2"}),
    ],
)
def test_answers_and_statuses(answer, line, status, keys):
    found_status, found = answer(line)
    assert (found_status, {key: found[key] for key in keys}) == (status, keys)


@pytest.mark.parametrize(
    ("line", "headline"),
    [
        ("reduce nae-sat yes.cnf", "NAE-SATISFIABLE"),
        ("reduce vertex-cover star.txt", "MINIMUM COVER: size 1"),
        ("min-width four.csv --radius 3/4", "LEAST WIDTH: 2"),
        ("collide narrow.json", "COLLISION"),
        ("width-data 2 --out bound.csv", "Wrote 3 samples"),
        ("lipschitz narrow.json", "PROVED: the global ℓ∞ Lipschitz constant is 9"),
    ],
)
def test_summaries(capsys, line, headline):
    assert main(line.split()) == 0
    assert capsys.readouterr().out.startswith(headline)


def test_radii_come_with_a_report_and_a_certificate(answer):
    status, found = answer("radius between.csv --construction lipschitz --jobs 1 --out run")
    assert (status, [ball["radius"] for ball in found["balls"]]) == (0, ["2", "2", "2"])
    assert "<svg" in Path("run/report.html").read_text()
    assert main(["check", "run"]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reduce nae-sat bad.cnf", "line 2"),
        ("reduce vertex-cover bad.cnf", "line 1"),
        ("reduce nae-sat absent.cnf", "absent.cnf"),
        ("reduce vertex-cover star.txt --data star.txt", "is the input"),
        ("collide narrow.json --samples 2", "more samples"),
        ("norm 0", "dimension"),
    ],
)
def test_bad_input_exits_with_2(capsys, line, message):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err
    assert Path("star.txt").read_text() == FILES["star.txt"]
