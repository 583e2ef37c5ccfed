import math
import pickle

import pytest

from relucert.runner.running import Runner


@pytest.fixture
def in_process(monkeypatch):
    """No worker starts, which saves seconds. Each job must still pickle, as if it went to one."""
    start_here, seen = Runner._start_here, []

    def checked(runner, job, *rest):
        if not any(job is each for each in seen):
            pickle.dumps(job)
            seen.append(job)
        return start_here(runner, job, *rest)

    monkeypatch.setattr(Runner, "_start_here", checked)
    monkeypatch.setattr(Runner, "start_workers", lambda *_: None)
    monkeypatch.setattr("relucert.runner.running._SECONDS_IN_PROCESS", math.inf)


@pytest.fixture
def no_pages(monkeypatch):
    """A small run spends most of its time on the charts of report.html, which then stays empty."""
    for page in ("run_page", "radius_page"):
        monkeypatch.setattr(f"relucert.reports.files.{page}", lambda *_: "")
