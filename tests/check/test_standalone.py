"""A folder with its own checker needs nothing but Python and NumPy."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

import relucert
from relucert.cli.main import main
from support.surface import PINNED


@pytest.fixture
def folder(tmp_path, in_process):
    relucert.certify(
        PINNED / "points.csv", construction="lipschitz", radius="all", out=tmp_path / "run"
    )
    return tmp_path / "run"


@pytest.fixture
def bare_python(tmp_path):
    """Runs Python with no installed library but NumPy."""
    (site := tmp_path / "site").mkdir()
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (site / part.name).symlink_to(part)

    def run(*words, cwd, path=()):
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [site, *path]))}
        command = [sys.executable, "-S", *words]
        return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)

    return run


def test_from_a_wheel_with_numpy_alone(tmp_path, folder, bare_python):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[2])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    zipfile.ZipFile(wheel).extractall(installed := tmp_path / "installed")
    added = bare_python("-m", "relucert_check", ".", "--standalone", cwd=folder, path=[installed])
    assert added.returncode == 0, added.stderr
    shutil.rmtree(installed)
    assert "python checker ." in (folder / "README.md").read_text(encoding="utf-8")
    assert "## Steps" in (folder / "checker/docs/certificate.md").read_text(encoding="utf-8")
    found = json.loads(bare_python("checker", ".", "--json", cwd=folder).stdout)
    assert found == {"valid": True, **relucert.check(folder).to_json()}
    report = json.loads((folder / "report.json").read_bytes())
    (folder / "report.json").write_text(json.dumps(report | {"separation": "3"}))
    assert bare_python("checker", ".", cwd=folder).returncode == 1
    old = bare_python("checker", PINNED / "runs" / "certify", cwd=folder)
    assert (old.returncode, "needs gmpy2" in old.stderr) == (1, True)


def test_only_an_earlier_copy_is_replaced(folder):
    words = ["check", str(folder), "--standalone"]
    assert main(words) == 0
    (stale := folder / "checker" / "relucert_check" / "stale.py").touch()
    assert (main(words), stale.exists()) == (0, False)
    (folder / "README.md").write_text("mine")
    assert (main(words), (folder / "README.md").read_text()) == (2, "mine")


def test_an_invalid_folder_gets_no_checker(folder):
    (folder / "proof.jsonl").write_text("")
    assert main(["check", str(folder), "--standalone"]) == 1
    assert not (folder / "checker").exists()
