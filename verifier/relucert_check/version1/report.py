"""The report of a version 1 folder, compared as one of version 2 is."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType

from relucert_check.claims import Run
from relucert_check.errors import require, within
from relucert_check.established import Established
from relucert_check.metric import Metric
from relucert_check.parsing import number
from relucert_check.report import FILE, Document, compare_report, expected_report, read_report
from relucert_check.subjects import read_data
from relucert_check.version1.claims import Query


def with_report(run: Run, established: Established, queries: Sequence[Query] = ()) -> Established:
    """The proof names no λ and no promise. The report's λ is confirmed."""
    report = read_report(run.files)
    if report and established.claim == "balls":
        run.metric = Metric(read_data(run.files, run.network), None, None)
        if report.get("separation") is not None:
            with within(FILE):
                established = replace(established, separation=number(report["separation"]))
                run.metric.confirm_separation(established.separation, run.engine.find_pair)
    if report.get("format") == "relucert-radii" and established.claim == "property":
        require(not established.refuted, f"{FILE}: the proof has a witness")
        expected = {"format": "relucert-radii", "balls": list(map(_certified, queries))}
    else:
        expected = expected_report(run, established, report)
        expected.pop("promises", None)
        expected["status"] = "sat" if established.refuted else "unsat"
    unchecked = compare_report(run, report, expected)
    if expected.get("format") == "relucert-radii":
        unchecked.append("the exact radii, and that the boxes lie around the samples")
    return replace(established, sha256=MappingProxyType(run.files.sha256), unchecked=unchecked)


def _certified(query: Query) -> Document:
    radius = min(b - a for a, b in zip(query.box.lower, query.box.upper, strict=True)) / 2
    return {"certified": radius if query.cases else None}
