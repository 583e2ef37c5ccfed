"""One box, shared among workers."""

import numpy as np
import pytest

import relucert
from relucert import Box, Constraint, Network, Property, Query
from relucert.tasks import halving

_RANDOM = np.random.default_rng(0)
LAYERS = [
    (_RANDOM.integers(-8, 9, shape) / 16, _RANDOM.integers(-8, 9, shape[0]) / 16)
    for shape in ((24, 4), (24, 24), (24, 24), (1, 24))
]


def reaching(level):
    box = Box((-1,) * 4, (1,) * 4)
    return Property(4, 1, (Query(box, ((Constraint({0: -1}, constant=level),),)),))


@pytest.mark.parametrize(("level", "verdict"), [("0.6", "proved"), ("0.588", "refuted")])
def test_workers_change_neither_the_answer_nor_its_proof(level, verdict, tmp_path, monkeypatch):
    monkeypatch.setattr(halving, "_FIRST_BATCHES", 2)
    monkeypatch.setattr(halving, "_PARTS_IN_A_PIECE", 2)
    for jobs, seconds in ((1, np.inf), (2, 0)):
        monkeypatch.setattr(halving, "_SECONDS_WITHOUT_WORKERS", seconds)
        folder = tmp_path / str(jobs)
        found = relucert.verify(
            Network.from_dense(LAYERS), reaching(level), jobs=jobs, timeout=300, out=folder
        )
        assert found.verdict == relucert.check(folder).verdict == verdict
    here, shared = ((tmp_path / name / "proof.jsonl").read_text() for name in "12")
    assert here == shared
    assert verdict == "refuted" or here.count('"split"') > 50


def test_a_tie_on_a_whole_region_is_left_to_the_exact_routes(tmp_path):
    network = Network.from_dense([*LAYERS, ([[1]], [0])])
    negative = Query(Box((-1,) * 4, (1,) * 4), ((Constraint({0: 1}, strict=True),),))
    found = relucert.verify(network, Property(4, 1, (negative,)), jobs=1, out=tmp_path)
    assert found.verdict == relucert.check(tmp_path).verdict == "proved"
