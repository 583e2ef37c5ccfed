"""The runner on jobs that are not proofs."""

import os
import sys
from functools import partial

import numpy as np
import psutil
import pytest

from relucert import InputError, UndecidedError
from relucert.model.deadline import Deadline
from relucert.model.rationals import exact
from relucert.runner.running import Runner
from support.toy_jobs import Lookup, Table, count_and_stall


def test_a_shared_object_outlives_rounds_and_its_array_is_mapped():
    with Runner(1, isolated=True) as runner:
        table = runner.share(Table(np.arange(1 << 20)))
        first = dict(runner.run(Lookup(table), range(40)))
        ((_, (value, uses, worker)),) = runner.run(Lookup(table, shift=100), [7])
        assert {index: each[0] for index, each in first.items()} == {i: i for i in range(40)}
        assert (value, uses, table.uses) == (107, 41, 0)
        assert worker == first[0][2] != os.getpid()
        if sys.platform == "linux":
            maps = psutil.Process(worker).memory_maps(grouped=False)
            (mapped,) = [m for m in maps if m.size == table.values.nbytes and "[" not in m.path]
            assert mapped.anonymous == 0
    assert not psutil.pid_exists(worker)


def test_a_round_that_is_left_early_does_not_leak_into_the_next():
    job = Lookup(Table([5, 6]))
    with Runner(1, isolated=True) as runner:
        for _ in runner.run(job, [0, -1]):
            break
        assert [(index, result[0]) for index, result in runner.run(job, [1])] == [(1, 6)]


def test_past_the_deadline_every_query_is_unknown():
    with Runner(deadline=Deadline(1e-9)) as runner:
        results = dict(runner.run(Lookup(Table([5, 6])), [0, 1]))
    assert results == dict.fromkeys([0, 1], "timed out after 1e-09 s")


def test_a_stage_that_cannot_poll_is_stopped_and_its_steps_are_kept():
    seen = []
    with Runner(isolated=True) as runner, pytest.raises(UndecidedError, match="timed out"):
        for step in runner.steps(count_and_stall):
            seen.append(step)
            if step == 2:
                runner.deadline = Deadline(0.2)
    assert seen == [0, 1, 2]


def test_bad_input_in_a_worker_is_bad_input():
    with Runner(isolated=True) as runner, pytest.raises(InputError, match="seven"):
        runner.call(partial(exact, "seven"))
