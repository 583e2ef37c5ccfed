import itertools
import sys

import pytest

import relucert
from relucert import InputError
from relucert.model import memory
from relucert.model.memory import MemoryWatch
from relucert.tasks import job

GB = 10**9


@pytest.fixture
def machine(monkeypatch):
    """Has 4 GB. Its clock moves a second with every look."""
    state, clock = {"used": 0}, itertools.count()
    monkeypatch.setattr(memory.time, "monotonic", lambda: next(clock))
    monkeypatch.setattr(
        memory, "used_and_free", lambda **_: (state["used"], 4 * GB - state["used"])
    )
    return state


def run_stage(machine, held_at):
    watch = MemoryWatch("the stage")
    for step in range(1, 1001):
        machine["step"], machine["used"] = step, held_at(step / 1000)
        watch.look(step / 1000)


def test_steady_growth_is_refused_early_with_the_amount_that_it_needs(machine):
    with pytest.raises(InputError, match=r"the stage needs about 11\.0 GB .* room for 4\.0 GB"):
        run_stage(machine, lambda share: GB + 10 * GB * share)
    assert machine["step"] < 100


@pytest.mark.parametrize("power", [0.3, 0.5, 1, 2])
def test_what_fits_is_not_refused_however_steeply_it_starts(machine, power):
    run_stage(machine, lambda share: 3.9 * GB * share**power)
    assert machine["step"] == 1000


def test_sudden_growth_is_stopped_at_the_limit(machine):
    with pytest.raises(InputError, match=r"needs more memory, and there is room for 4\.0 GB"):
        run_stage(machine, lambda share: GB + max(0, share - 0.7) * 100 * GB)
    assert machine["used"] < 4.2 * GB


@pytest.mark.parametrize("stage", ["building", "flattening"])
def test_a_run_without_room_names_its_stage(monkeypatch, stage):
    network = relucert.build("iris") if stage == "flattening" else None
    monkeypatch.setattr(memory, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(memory, "_RESERVE", 10**15)
    with pytest.raises(InputError, match=f"{stage} this network needs"):
        relucert.certify("iris", network=network, jobs=1)


def test_workers_that_will_not_fit_are_not_started(monkeypatch):
    monkeypatch.setattr(job, "BYTES_IN_A_SLOT", 10**12)
    with pytest.raises(InputError, match=r"--jobs 3 needs about .* use fewer jobs"):
        relucert.certify("iris", jobs=3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce this cap")
def test_a_cap_on_the_process_counts_for_it_alone(monkeypatch):
    import psutil

    held = psutil.Process().memory_info().data
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (held, held))
    assert memory.used_and_free()[1] < 0 < memory.used_and_free(here=False)[1]
