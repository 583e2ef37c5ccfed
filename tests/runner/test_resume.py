"""Runs that are really interrupted, killed and starved of disk."""

import os
import resource
import signal

import psutil
import pytest

import relucert
from support.staged_runs import SAMPLES, Stage, wait_until


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    status, report, _ = Stage(tmp_path_factory.mktemp("undisturbed")).run()
    assert (status, report["verdict"]) == (0, "proved")
    return report


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("blow", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on_where_it_was(stage, undisturbed, blow, status):
    stage.cue("stall")
    process = stage.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker = stage.stalled_worker()
    wait_until(lambda: stage.results_kept() == 20)
    process.send_signal(blow)
    assert stage.finish(process)[:2] == (status, "")
    wait_until(lambda: is_gone(worker))
    stage.clear("stall")
    stage.balls_asked()
    assert stage.run()[:2] == (0, undisturbed)
    assert stage.balls_asked() == set(range(20, SAMPLES))
    assert relucert.check(stage.out).verdict == "proved"


def test_a_killed_worker_is_replaced(stage, undisturbed):
    stage.cue("stall")
    process = stage.start()
    os.kill(stage.stalled_worker(), signal.SIGKILL)
    stage.clear("stall")
    assert stage.finish(process)[:2] == (0, undisturbed)


@pytest.mark.parametrize(
    ("cue", "reason"),
    [("stall", "timed out after 2 s"), ("die", "died twice"), ("raise", "on cue")],
)
def test_one_bad_ball_is_unknown_and_is_tried_again(stage, undisturbed, cue, reason):
    stage.cue(cue)
    status, report, _ = stage.run("--timeout", "2")
    (failed,) = [ball for ball in report["balls"] if ball["verdict"] != "proved"]
    assert (status, failed["index"], failed["verdict"]) == (3, 20, "unknown")
    assert reason in failed["reason"]
    with pytest.raises(relucert.CheckError):
        relucert.check(stage.out)
    stage.clear(cue)
    stage.balls_asked()
    assert stage.run()[:2] == (0, undisturbed)
    assert stage.balls_asked() == {20}


@pytest.mark.parametrize("room", [200, 5000])
def test_a_full_disk_loses_nothing(stage, undisturbed, room):
    """The kernel cuts a write short at the limit, as it does on a full disk."""
    limit = resource.RLIMIT_FSIZE
    status, report, errors = stage.run(preexec_fn=lambda: resource.setrlimit(limit, (room, room)))
    assert (status, report) == (2, "")
    assert "too large" in errors
    assert str(stage.out) in errors
    if room > 1000:
        kept = stage.results_kept()
        assert 0 < kept < SAMPLES
        stage.balls_asked()
    assert stage.run()[:2] == (0, undisturbed)
    assert stage.balls_asked() == set(range(kept if room > 1000 else 0, SAMPLES))


def test_two_runs_cannot_share_a_folder(stage, undisturbed):
    stage.cue("stall")
    first = stage.start()
    stage.stalled_worker()
    status, _, errors = stage.run()
    assert (status, "another run is writing" in errors) == (2, True)
    stage.clear("stall")
    assert stage.finish(first)[:2] == (0, undisturbed)


def test_a_solver_that_lies_is_an_internal_error(stage):
    """On the ball around 20 the label is wrong in a sliver that no probe hits."""
    hat = [([[1], [-1]], ["-20.01", "20.01"]), ([[-1000, -1000]], [1]), ([[2]], [-1])]
    relucert.save_network(relucert.Network.from_dense(hat, "sign", "01"), stage.folder / "hat.json")
    stage.cue("lie")
    status, report, errors = stage.run("--network", stage.folder / "hat.json")
    assert (status, report, "disagree" in errors) == (70, "", True)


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
