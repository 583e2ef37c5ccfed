import re
import subprocess
import sys
from pathlib import Path

import pytest

import relucert
from support.surface import PINNED


def test_every_public_name_loads_and_is_documented():
    manual = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    assert set(relucert.__all__) <= set(re.findall(r"`(\w+)", manual))
    assert all(hasattr(relucert, name) for name in relucert.__all__)
    assert not hasattr(relucert, "no_such_name")
    assert set(relucert.__all__) == {name for name in dir(relucert) if not name.startswith("__")}


def test_a_plain_verify_loads_no_slow_library_that_it_does_not_need():
    files = [str(PINNED / name) for name in ("dense.json", "holds.vnnlib")]
    script = f"import sys, relucert; print(relucert.verify(*{files}).status, *sys.modules)"
    status, *loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert status == "unsat"
    assert not {"z3", "numba", "scipy", "onnx", "relucert_check", "relucert.gate"} & set(loaded)


def test_a_missing_z3_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(relucert.InputError, match="install z3-solver"):
        relucert.certify("iris")
