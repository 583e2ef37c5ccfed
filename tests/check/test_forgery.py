"""A small seeded part of benchmarks/forgery.py."""

from collections import Counter
from random import Random
from unittest.mock import patch

import pytest

from benchmarks import forgery
from benchmarks.forgery import ACCEPTED, REJECTED


@pytest.mark.parametrize("seed", range(len(forgery.COMMANDS)))
def test_no_false_claim_passes_and_no_damage_crashes(tmp_path, in_process, seed):
    random, original = Random(seed), tmp_path / "run"
    run = forgery.real_run(original, seed)
    assert (forgery.outcome(original), forgery.is_true(run)) == (ACCEPTED, True)
    found = Counter(forgery.forge(run, tmp_path / "mutant", random) for _ in range(20))
    found.update(forgery.damage(original, tmp_path / "damaged", random) for _ in range(20))
    assert REJECTED in found
    assert set(found) <= {ACCEPTED, REJECTED}


def test_the_oracle_catches_a_checker_that_skips_the_steps(tmp_path, in_process):
    run, random = forgery.real_run(tmp_path / "run", 9), Random(0)
    with patch("relucert_check.engine.follow"):
        assert forgery.FALSE in (forgery.forge(run, tmp_path / "mutant", random) for _ in range(20))
