"""Runs that are really interrupted, killed and starved of disk."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import relucert
from relucert.cli.main import main
from support.staged_runs import SAMPLES, Stage, wait_until


@pytest.fixture
def stage(tmp_path, monkeypatch):
    return Stage(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        report = Stage(tmp_path_factory.mktemp("undisturbed"), patch).run()
    assert report["verdict"] == "proved"
    return report


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("blow", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_leaves_no_worker_and_goes_on_where_it_was(stage, undisturbed, blow, status):
    stage.cue("stall")
    process = stage.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker = stage.stalled_worker()
    wait_until(lambda: stage.results_kept() == 20)
    with pytest.raises(relucert.InputError, match="another run is writing"):
        stage.run()
    process.send_signal(blow)
    assert (process.communicate()[0], process.returncode) == ("", status)
    wait_until(lambda: is_gone(worker))
    stage.clear("stall")
    stage.balls_asked()
    assert stage.run() == undisturbed
    assert stage.balls_asked() == set(range(20, SAMPLES))
    assert relucert.check(stage.out).verdict == "proved"


def test_a_killed_worker_is_replaced(stage, undisturbed):
    stage.cue("stall")
    with ThreadPoolExecutor() as threads:
        report = threads.submit(stage.run, timeout=60)
        os.kill(stage.stalled_worker(), signal.SIGKILL)
        stage.clear("stall")
    assert report.result() == undisturbed


@pytest.mark.parametrize(
    ("cue", "timeout", "reason"),
    [
        ("stall", 1, "timed out after 1 s; units that stayed open"),
        ("die", 60, "died twice"),
        ("raise", None, "on cue"),
    ],
)
def test_one_bad_ball_is_unknown_and_is_tried_again(stage, undisturbed, cue, timeout, reason):
    stage.cue(cue)
    report = stage.run(timeout=timeout)
    (failed,) = [ball for ball in report["balls"] if ball["verdict"] != "proved"]
    assert (report["verdict"], failed["index"], failed["verdict"]) == ("unknown", 20, "unknown")
    assert reason in failed["reason"]
    with pytest.raises(relucert.CheckError):
        relucert.check(stage.out)
    stage.clear(cue)
    stage.balls_asked()
    assert stage.run() == undisturbed
    assert stage.balls_asked() == {20}


@pytest.mark.parametrize("room", [200, 5000])
def test_a_full_disk_loses_nothing(stage, undisturbed, room):
    """The kernel cuts a write short at the limit, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(relucert.InputError, match="too large") as refusal:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            stage.run()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(stage.out) in str(refusal.value)
    if room > 1000:
        kept = stage.results_kept()
        assert 0 < kept < SAMPLES
        stage.balls_asked()
    assert stage.run() == undisturbed
    assert stage.balls_asked() == set(range(kept if room > 1000 else 0, SAMPLES))


def test_a_solver_that_lies_is_an_internal_error(stage, capsys):
    """On the ball around 20 the label is wrong in a sliver that no probe hits."""
    hat = [([[1], [-1]], ["-20.01", "20.01"]), ([[-1000, -1000]], [1]), ([[2]], [-1])]
    relucert.save_network(relucert.Network.from_dense(hat, "sign", "01"), stage.folder / "hat.json")
    stage.cue("lie")
    status = main([*stage.words, "--network", str(stage.folder / "hat.json")])
    output, errors = capsys.readouterr()
    assert (status, output, "disagree" in errors) == (70, "", True)


DATA = [[0], [1], [2]], [0, 1, 0]


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"radius": "50%"}, "radius"),
        ({"construction": "shallow"}, "network"),
        ({"data": ([[0], [1], [3]], DATA[1])}, "data"),
        ({"backend": "highs"}, "backend"),
        ({"exact_margin": True}, "exact-margin"),
    ],
)
def test_another_run_is_refused_and_the_folder_is_untouched(tmp_path, change, named):
    relucert.certify(DATA, out=tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(relucert.InputError, match=f"another run.*{named}"):
        relucert.certify(**{"data": DATA, "out": tmp_path, **change})
    assert snapshot(tmp_path) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "report.json").write_text("mine")
    with pytest.raises(relucert.InputError, match="other files"):
        relucert.certify(DATA, out=tmp_path)
    assert snapshot(tmp_path) == {"report.json": b"mine"}


def test_results_of_another_run_or_edited_ones_are_not_reused(tmp_path):
    network = relucert.build(DATA)
    relucert.certify(DATA, network=network, out=tmp_path / "small")
    journal = tmp_path / "large" / "results.jsonl"
    relucert.certify(DATA, network=network, radius=1, out=journal.parent)
    own = journal.read_bytes()
    foreign = (tmp_path / "small" / "results.jsonl").read_bytes()
    for content in (foreign, own.replace(b"refuted", b"proved")):
        journal.write_bytes(content)
        run = relucert.certify(DATA, network=network, radius=1, out=journal.parent)
        assert {ball.verdict for ball in run.balls} == {"refuted"}
