"""Each script of benchmarks/ still runs, on a sliver of its work."""

import importlib
import shutil
import sys
from itertools import islice
from pathlib import Path

import pytest

from support.surface import PINNED

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    """Loads a script as `python benchmarks/NAME.py WORDS` would, short of calling its `main`."""

    def load(name, *words):
        monkeypatch.syspath_prepend(BENCHMARKS)
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        return importlib.import_module(name)

    return load


@pytest.mark.parametrize("name", ["run", "paper", "peers"])
def test_a_long_script_finds_what_it_imports(script, name):
    assert callable(script(name).main)


def test_mutation(script, capsys, in_process):
    assert script("mutation", "--every", 400).main() == 0
    assert "| `lipschitz` | a doubled minus sign | refuted |" in capsys.readouterr().out


def test_typos(script, capsys, monkeypatch, in_process):
    typos = script("typos", "shallow")
    every = typos.typos
    monkeypatch.setattr(typos, "typos", lambda source: islice(every(source), 10, 12))
    typos.main()
    assert "| `shallow` | 2 |" in capsys.readouterr().out


def test_vnncomp(script, capsys, monkeypatch, tmp_path):
    for name in ("dense.json", "holds.vnnlib"):
        shutil.copy(PINNED / name, tmp_path)
    (tmp_path / "instances.csv").write_text("dense.json,holds.vnnlib,unsat\n")
    vnncomp = script("vnncomp", tmp_path)
    monkeypatch.setattr(vnncomp, "compile_loops", lambda _: None)
    # The script takes this variable out of the environment.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    assert vnncomp.main() == 0
    assert "| all | 1 of 1 in" in capsys.readouterr().out
