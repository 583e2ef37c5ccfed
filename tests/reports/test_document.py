import hashlib
import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from gmpy2 import mpq

from relucert import InputError, certify
from relucert.model.results import PromiseCheck
from relucert.model.settings import Settings
from relucert.reports.document import run_document
from relucert.reports.files import write_reports
from support.report_runs import from_file, proved_run, refuted, undecided

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_bytes())

RUNS = {
    "proved": proved_run(),
    "refuted": refuted(proved_run()),
    "unknown": replace(undecided(proved_run()), promises=(PromiseCheck("margin", 1, None, False),)),
    "float32": replace(
        proved_run(),
        settings=Settings(float32=True, timeout=float("inf")),
        float32_radius=mpq(1, 3),
    ),
    "from a file": from_file(proved_run()),
    "huge": proved_run(scale=mpq(10**200, 7)),
}


def closed(schema):
    """The schema, with every key that it does not describe forbidden."""
    if not isinstance(schema, dict):
        return schema
    rule = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | rule


@pytest.mark.parametrize("name", RUNS)
def test_the_schema_describes_every_key(name, tmp_path):
    (tmp_path / "data.npz").write_bytes(b"")
    write_reports(RUNS[name], tmp_path)
    stored = json.loads((tmp_path / "report.json").read_bytes())
    assert stored == run_document(RUNS[name], tmp_path)
    jsonschema.validate(stored, closed(SCHEMA))
    jsonschema.validate(run_document(RUNS[name]), closed(SCHEMA))


@pytest.mark.parametrize(("radius", "verdict"), [("99%", "proved"), ("3/2", "refuted")])
def test_a_real_run_follows_the_schema(radius, verdict, tmp_path):
    run = proved_run()
    certify(run.data, network=run.network, radius=radius, exact_margin=True, jobs=1, out=tmp_path)
    stored = json.loads((tmp_path / "report.json").read_bytes())
    jsonschema.validate(stored, closed(SCHEMA))
    assert stored["verdict"] == verdict
    assert stored["margin_is_exact"] == (verdict == "proved")
    assert len(stored["files"]) == 3


def test_values_are_exact():
    document = run_document(undecided(RUNS["refuted"]))
    assert (document["verdict"], document["covers"]) == ("refuted", "real")
    assert (document["separation"], document["radius"], document["margin"]) == ("2", "99/100", None)
    assert document["closest_pair"] == [1, 2]
    assert document["counts"] == {"proved": 2, "refuted": 1, "unknown": 1}
    assert [ball["margin"] for ball in document["balls"]] == ["301/100", "1/100", None, None]
    assert document["balls"][2]["witness"] == ["1/100", "-99/100"]
    assert run_document(RUNS["unknown"])["promises"][0]["kept"] is None
    assert run_document(RUNS["float32"])["covers"] == "float32"


def test_the_source_is_recorded():
    document = run_document(RUNS["from a file"])
    assert [ball["row"] for ball in document["balls"]] == [2, 3, 5, 6]
    assert document["data"]["left_out"][0] == {
        "reason": "a cell is missing", "rows": [4, 7], "columns": [],
    }  # fmt: skip
    assert document["data"]["source_sha256"] == "ab" * 32
    assert document["closed_by"] == {"z3": 4}


def test_timings_are_only_under_seconds():
    def timeless(run):
        text = json.dumps(run_document(run))
        return json.loads(text, object_hook=lambda part: part | {"seconds": None})

    run = proved_run()
    slower = replace(run, seconds=9.0, balls=tuple(replace(b, seconds=2.0) for b in run.balls))
    assert run_document(slower) != run_document(run)
    assert timeless(slower) == timeless(run)


def test_both_reports_hold_the_hashes_of_the_certificate(tmp_path):
    names = ["network.json", "data.npz", "proof.jsonl"]
    for name in [*names, "notes.txt"]:
        (tmp_path / name).write_text(name)
    write_reports(proved_run(), tmp_path)
    hashes = [{"name": name, "sha256": hashlib.sha256(name.encode()).hexdigest()} for name in names]
    assert json.loads((tmp_path / "report.json").read_bytes())["files"] == hashes
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(entry["sha256"] in page for entry in hashes)
    assert "no certificate to check" not in page


def test_a_failed_write_leaves_no_draft(tmp_path):
    (tmp_path / "report.json").mkdir()
    with pytest.raises(InputError, match=r"report\.json: cannot be written"):
        write_reports(proved_run(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
