"""Members on data whose shape makes some sums short, some terms cancel and some units stable."""

import json

import numpy as np
import pytest

import relucert
from benchmarks.zoo import construction

pytestmark = pytest.mark.usefixtures("no_pages", "in_process")
INTERVALS = {"interval"}
POLARITY = INTERVALS | {"case", "pick", "each", "settle", "close", "curves"}


@pytest.mark.parametrize(
    ("member", "features", "values", "classes", "allowed"),
    [
        ("clamped_prototypes", 6, 30, 5, INTERVALS),
        ("clamped_prototypes", 18, 6, 3, INTERVALS),
        ("envelope_midpoint", 9, 12, 4, INTERVALS),
        ("finite_elements", 5, 40, 2, INTERVALS),
        ("four_line_tents", 8, 100, 3, INTERVALS),
        ("butterfly_cones+change_basis", 10, 7, 7, INTERVALS),
        ("hamming_maxnet+insert_identities", 10, 7, 7, POLARITY),
        ("artmap", 18, 6, 3, INTERVALS),
        ("centred_euclid_duels", 12, 2, 3, POLARITY),
        ("histogram_overlap", 33, 1000, 2, POLARITY),
        ("sparsemax", 5, 40, 3, {"leader"}),
        ("sparsemax+duplicate", 3, 9, 2, {"leader"}),
    ],
)
def test_no_ball_needs_a_search(member, features, values, classes, allowed, tmp_path):
    random = np.random.default_rng(1)
    points = np.unique(random.integers(values, size=(48, features)), axis=0)
    data = relucert.load_data((random.permutation(points), np.arange(len(points)) % classes))
    built = construction(member)
    run = relucert.certify(data, construction=built, jobs=1, out=tmp_path, timeout=5)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    lines = map(json.loads, (tmp_path / "proof.jsonl").read_text().splitlines())
    assert {step[0] for line in lines for step in line.get("steps", [])} <= allowed
