"""Ordinary surroundings that are not the developer's: float modes, signals, slow files."""

import ctypes
import io
import json
import os
import pickle
import platform
import re
import runpy
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import relucert
import relucert_check
from relucert.cli.main import main
from relucert.runner.progress import stage
from support.fake_plugins import add_plugin
from support.staged_runs import wait_until
from support.surface import PINNED

TINY = np.float32([[1e-40]])
PAIR = [0, 1], [0, 1]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's own calls")


@pytest.fixture
def flushing():
    """As a library built with -ffast-math leaves the thread."""
    byte_and_bits = {"x86_64": (28, 0x8040), "aarch64": (0, 1 << 24)}.get(platform.machine())
    if sys.platform != "linux" or byte_and_bits is None:
        pytest.skip("the layout of fenv_t is not known here")
    c, before, after = ctypes.CDLL(None), *(ctypes.create_string_buffer(64) for _ in range(2))
    c.fegetenv(before), c.fegetenv(after)
    ctypes.c_uint32.from_buffer(after, byte_and_bits[0]).value |= byte_and_bits[1]
    c.fesetenv(after)
    yield
    c.fesetenv(before)


def test_subnormals_count_in_a_process_that_flushes_them(flushing):
    assert (TINY * 2).item() == 0
    network = relucert.Network.from_dense([(TINY, [0])])
    positive = relucert.Constraint({0: -1}, strict=True)
    claim = relucert.Property(1, 1, (relucert.Query(relucert.Box((0,), (1,)), ((positive,),)),))
    assert relucert.verify(network, claim).status == "sat"
    assert relucert.load_data((np.vstack([TINY, np.zeros_like(TINY)]), [0, 1])).point(0)[0] > 0
    assert relucert.check(PINNED / "runs" / "verify").verdict == "proved"
    with pytest.raises(relucert.CheckError, match="flushes subnormal"):
        relucert_check.check(PINNED / "runs" / "verify")
    assert (TINY * 2).item() == 0


def test_public_functions_still_pickle():
    for function in (relucert.certify, relucert.check, relucert.min_width):
        assert pickle.loads(pickle.dumps(function)) is function


def test_numba_needs_no_writable_folder(monkeypatch):
    """Numba looks for one when a loop is declared."""
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    sources = Path(relucert.__file__).parents[1].glob("relucert*/**/*.py")
    with_loops = [path for path in sources if re.search(b"njit|@compiled", path.read_bytes())]
    assert len(with_loops) > 3
    loaded = {path.name: runpy.run_path(str(path)) for path in with_loops}
    assert loaded["compiled.py"]["compiled"](lambda x: x + 1)(1) == 2


def test_a_path_object_in_sys_path_does_no_harm(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("not a string")])
    assert relucert.certify(PAIR, timeout=60, jobs=1).verdict == "proved"


def test_the_default_number_of_workers_keeps_to_the_quota(monkeypatch):
    def counted(command, **options):
        commands.append(command)
        return start(command, **options)

    start, commands = subprocess.Popen, []
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    monkeypatch.setattr(subprocess, "Popen", counted)
    assert relucert.certify(PAIR, timeout=60).verdict == "proved"
    assert sum("relucert.runner.worker" in command for command in commands) == 1


HOLDS_THE_GIL = """
import ctypes, os, pathlib

class plugin:
    def unavailable(self): return None
    def find(self, part, case, seconds):
        pathlib.Path(f"worker-{os.getpid()}").touch()
        ctypes.PyDLL(None).sleep(600)
"""


@on_linux
@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_a_worker_in_native_code_ends_with_its_parent(tmp_path, monkeypatch, blow):
    add_plugin(monkeypatch, tmp_path, "backends", "native", HOLDS_THE_GIL)
    monkeypatch.setenv("PYTHONPATH", sys.path[0])
    words = [PINNED / "points.csv", "--backend=native", "--presolve=none", "--jobs=1"]
    command = [sys.executable, "-m", "relucert", "certify", *words]
    with subprocess.Popen(command, cwd=tmp_path) as parent:
        (marker,) = wait_until(lambda: list(tmp_path.glob("worker-*")))
        worker = psutil.Process(int(marker.name.partition("-")[2]))
        parent.send_signal(blow)
    try:
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.kill()


def test_sigterm_unwinds_an_export(tmp_path, monkeypatch):
    def terminated(*_):
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(60)

    monkeypatch.setattr("relucert.tasks.export.folder.Draft.publish", terminated)
    with pytest.raises(SystemExit, match="143"):
        main(["export", "iris", "--format", "smt2", "--balls", "0", "--out", str(tmp_path)])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        "verify slow.json holds.vnnlib",
        "verify slow.onnx holds.vnnlib",
        "verify dense.json slow.json",
        "lipschitz slow.json",
        "collide slow.json",
        "min-width slow.csv",
        "reduce nae-sat slow.cnf",
        "reduce vertex-cover slow.txt",
        "certify points.csv --network slow.json --jobs 1",
        "radius points.csv --network slow.json --jobs 1",
        "export points.csv --network slow.json --format vnncomp --out OUT",
    ],
)
def test_the_timeout_holds_while_a_file_is_read(tmp_path, monkeypatch, capsys, command):
    """A pipe that nobody writes to blocks its reader, which cannot look at the clock."""
    monkeypatch.chdir(PINNED)
    monkeypatch.setattr("relucert.tasks.settings._LEAST_SECONDS_TO_PREPARE", 0)
    (name,) = (word for word in command.split() if word.startswith("slow"))
    os.mkfifo(pipe := tmp_path / name)
    words = [str({name: pipe, "OUT": tmp_path / "out"}.get(word, word)) for word in command.split()]
    assert main([*words, "--timeout", "0.2"]) == 3
    assert "timed out" in "".join(capsys.readouterr())
    os.close(os.open(pipe, os.O_RDWR))


def test_the_timeout_holds_while_a_large_claim_is_made(capsys):
    assert main(["norm", "4096", "--timeout", "0.2", "--jobs", "1"]) == 3
    assert "timed out after 0.2 s" in capsys.readouterr().out


def test_the_timeout_holds_while_choices_are_multiplied_out(tmp_path, capsys):
    size = 16
    lines = [f"(declare-const X_{k} Real)" for k in range(size)] + ["(declare-const Y_0 Real)"]
    lines += [f"(assert (or (<= 0 X_{k} 1) (<= 2 X_{k} 3)))" for k in range(size)]
    (claim := tmp_path / "choices.vnnlib").write_text("\n".join([*lines, "(assert (< Y_0 0))"]))
    total = relucert.Network.from_dense([([[1] * size], [0])])
    relucert.save_network(total, network := tmp_path / "total.json")
    assert main(["verify", str(network), str(claim), "--timeout", "0.2", "--jobs", "1"]) == 3
    assert "timed out after 0.2 s" in capsys.readouterr().out


@on_linux
@pytest.mark.parametrize("log", ["2>/dev/full", "2>&-", "2> >(true)"])
def test_a_log_that_cannot_be_written_costs_no_verdict(log):
    program = (
        "import sys, relucert.runner.progress as progress; from relucert.cli.main import main;"
        "progress._QUIET_SECONDS = 0.001; progress._SECONDS_BETWEEN_LOG_LINES = 0; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "certify", "iris", "--jobs", "1", "--json"]
    shell = ["bash", "-c", f'exec "$@" {log}', "bash", *command]
    run = subprocess.run(shell, stdout=subprocess.PIPE, timeout=120, check=False)
    assert (run.returncode, json.loads(run.stdout)["verdict"]) == (0, "proved")


class ClosedPipe(io.StringIO):
    def write(self, text):
        raise BrokenPipeError


def test_a_caller_with_a_closed_log_still_gets_the_status(monkeypatch):
    monkeypatch.setattr(sys, "stderr", ClosedPipe())
    assert main(["certify", "--no-such-flag"]) == 2


def test_a_bar_outside_the_command_line_outlives_a_closed_log(monkeypatch):
    monkeypatch.setattr("relucert.runner.progress._QUIET_SECONDS", 0.001)
    monkeypatch.setattr("relucert.runner.progress._SECONDS_BETWEEN_LOG_LINES", 0)
    monkeypatch.setattr(sys, "stderr", ClosedPipe())
    with stage("counting", 1, shown=True) as tick:
        # A tick is true if it drew the bar.
        wait_until(tick)


def test_a_slow_construction_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("relucert.runner.progress._QUIET_SECONDS", 0.02)
    monkeypatch.setattr("relucert.runner.progress._SECONDS_BETWEEN_LOG_LINES", 0)

    def slow(data, radius):
        wait_until(lambda: "building the network" in capsys.readouterr().err)
        return relucert.build(data, radius=radius)

    run = relucert.certify(PAIR, construction=slow, progress=True)
    assert run.verdict == "proved"
