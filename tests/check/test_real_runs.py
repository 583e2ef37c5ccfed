"""The verifier's certificates check."""

import json

import numpy as np
import pytest

import relucert
from relucert.cli.main import main
from relucert_check import check


@pytest.mark.parametrize(
    "options",
    [
        "iris --construction robust",
        "iris --construction lipschitz --positive 1 --exact-margin",
        "wine --construction robust --exact-margin",
    ],
)
def test_bundled_data(tmp_path, capsys, options):
    assert main(["certify", *options.split(), "--jobs", "1", "--out", str(tmp_path), "--json"]) == 0
    report, result = json.loads(capsys.readouterr().out), check(tmp_path)
    assert (result.verdict, result.proved) == ("proved", len(report["balls"]))
    assert str(result.least_margin) == report["margin"]
    assert result.exact_margins == (result.total if "--exact-margin" in options else 0)


@pytest.mark.parametrize(("construction", "float32"), [("shallow", False), ("robust", True)])
def test_small_constructions(tmp_path, construction, float32):
    points = np.array([[0, 0, 1], [2, 0, 1], [0, 3, 2], [4, 4, 0], [1, 1, 5]])
    options = {"construction": construction, "float32": float32, "radius": "50%", "jobs": 1}
    relucert.certify((points, np.array([0, 1, 2, 0, 1])), **options, out=tmp_path)
    result = check(tmp_path)
    assert (result.verdict, result.float32) == ("proved", float32)
