"""An edit to any value of any kind of report.json fails the check, or is named as unchecked."""

import json
from fractions import Fraction

import pytest

import relucert
from relucert import Network
from relucert.cli.main import main
from relucert_check import CheckError, check
from support.surface import PINNED

LINE = Network.from_dense([([[1]], [0])], "positive", "ab")
DATA = [[-3], [-1], [1]], list("bab")
RUNS = {
    "proved": lambda out: relucert.certify(DATA, exact_margin=True, out=out),
    "refuted": lambda out: relucert.certify(DATA, network=LINE, radius=1, clip=(-3, 3), out=out),
    "radii": lambda out: relucert.robust_radii(DATA, network=LINE, out=out),
    "accuracy": lambda out: relucert.robust_radii(DATA, network=LINE, at=["1/2"], out=out),
    "holds": lambda out: relucert.verify(PINNED / "network.onnx", PINNED / "holds.vnnlib", out=out),
    "fails": lambda out: relucert.verify(PINNED / "network.onnx", PINNED / "fails.vnnlib", out=out),
    "lipschitz": lambda out: relucert.lipschitz_bounds(LINE, out=out),
}
# All that a run may leave unchecked. None of it is part of the theorem.
UNCHECKABLE = {
    *("seconds", "command", "versions", "settings", "closed_by", "reason", "notes", "theorem"),
    *("name", "class_names", "left_out", "digest", "source", "source_sha256", "rounding", "row"),
    *("open_units", "confirmed_by", "float32_radius", "replays_in_onnxruntime", "arithmetic"),
}


def values(holder, path=()):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        inner = (*path, key) if isinstance(key, str) else path
        if isinstance(holder[key], dict | list):
            yield from values(holder[key], inner)
        else:
            yield holder, key, inner


def other(value):
    if isinstance(value, bool):
        return not value
    try:
        return type(value)(Fraction(value) + 7)
    except (TypeError, ValueError):
        return "7"


@pytest.mark.parametrize("kind", RUNS)
def test_each_value(tmp_path, in_process, kind):
    RUNS[kind](tmp_path)
    file, refused = tmp_path / "report.json", 0
    assert check(tmp_path).verdict in ("proved", "refuted")
    report = json.loads(file.read_bytes())
    for holder, key, path in list(values(report)):
        old, holder[key] = holder[key], other(holder[key])
        file.write_text(json.dumps(report))
        holder[key] = old
        try:
            words = " ".join(check(tmp_path).unchecked).replace(",", " ").split()
        except CheckError as error:
            assert str(error).startswith("report.json")
            refused += 1
            continue
        named = [p for p in (path[:1], path[:2]) if ".".join(p) in words and p[-1] in UNCHECKABLE]
        assert named or path == ("unchecked",), path
    assert refused >= 6


def test_a_key_that_cannot_be_confirmed_must_be_marked(tmp_path, in_process, capsys):
    RUNS["refuted"](tmp_path)
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert main(["check", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["separation"] == report["separation"] == "2"
    report["accuracy"] = "100%"
    (tmp_path / "report.json").write_text(json.dumps(report))
    assert main(["check", str(tmp_path)]) == 1
    report["unchecked"].append("accuracy")
    (tmp_path / "report.json").write_text(json.dumps(report))
    assert main(["check", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert ", accuracy." in output
    assert "Not checked: the other files, report.html" in output


@pytest.mark.parametrize("edit", [{"separation": "3"}, {"network": {"depth": 1}}])
def test_a_version_1_report_is_compared_too(tmp_path, edit):
    for file in (PINNED / "runs" / "certify").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    report = json.loads((tmp_path / "report.json").read_bytes())
    (tmp_path / "report.json").write_text(json.dumps(report | edit))
    with pytest.raises(CheckError, match=r"report\.json"):
        check(tmp_path)
