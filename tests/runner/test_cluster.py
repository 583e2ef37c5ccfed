"""A real Dask cluster on loopback."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster

import relucert
from support.staged_runs import Stage


def test_a_run_survives_the_loss_of_a_dask_worker(tmp_path, monkeypatch):
    stage = Stage(tmp_path, monkeypatch)
    expected = stage.run(out=tmp_path / "local")
    for marker in tmp_path.glob("reached-*"):
        marker.unlink()
    stage.cue("stall")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, **options)
    with ThreadPoolExecutor() as threads, cluster:
        report = threads.submit(stage.run, scheduler=cluster.scheduler_address)
        dask_worker = psutil.Process(stage.stalled_worker()).parent()
        assert dask_worker.pid != os.getpid()
        dask_worker.kill()
        stage.clear("stall")
        assert report.result() == expected
        assert not [name for name in cluster.scheduler.worker_plugins if "relucert" in name]
    assert relucert.check(stage.out).verdict == "proved"


def test_a_lost_scheduler_leaves_the_rest_unknown():
    script = (
        "import time, distributed; c = distributed.LocalCluster(n_workers=0, host='127.0.0.1', "
        "protocol='tcp', dashboard_address='127.0.0.1:0'); print(c.scheduler_address, flush=True)\n"
        "while not c.scheduler.tasks: time.sleep(0.02)\n"
        "import os; os._exit(1)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as scheduler:
        try:
            address = scheduler.stdout.readline().decode().strip()
            run = relucert.certify(([0, 1], [0, 1]), scheduler=address)
        finally:
            scheduler.kill()
    assert {ball.reason for ball in run.balls} == {f"the Dask scheduler at {address} was lost"}


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr("relucert.runner.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(relucert.InputError, match="no Dask scheduler answers"):
            relucert.certify("iris", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
