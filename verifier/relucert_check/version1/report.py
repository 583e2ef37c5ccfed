"""report.json is no evidence, but it must not say anything other than what was established."""

from collections.abc import Sequence
from typing import Any

from relucert_check import parsing
from relucert_check.errors import require, within
from relucert_check.parsing import Folder, items, number
from relucert_check.version1.claims import Query
from relucert_check.version1.proof import Proof

FILE = "report.json"


_ORIGINS = "that the folder's files are the network and the {} that you mean"
_UNCHECKED = {
    "separation": "the separation in report.json",
    "promises": "the construction's promises in report.json",
    "float32_radius": "the largest float32 radius in report.json",
    "replays_in_onnxruntime": "that the witness replays in onnxruntime",
    "least_radius": "the exact radii in report.json, and that the boxes lie around the samples",
}


def compare_report(folder: Folder, proof: Proof, queries: Sequence[Query] = ()) -> list[str]:
    """Returns what remains unchecked."""
    unchecked = [_ORIGINS.format("data" if proof.claim == "balls" else "property")]
    if folder.has("report.html"):
        unchecked.append("report.html")
    if not folder.has(FILE):
        return unchecked
    with within(FILE):
        report = parsing.parse_json(folder.read(FILE, parsing.MAX_TEXT))
        require(isinstance(report, dict), "is not a JSON object")
        unchecked += [subject for key, subject in _UNCHECKED.items() if report.get(key)]
        if report.get("arithmetic", "real") != "real":
            unchecked.append("the answer in the float type that the query declares")
        if report.get("format") == "relucert-radii" and proof.claim == "property":
            _compare_radii(report, proof, queries)
            return unchecked
        verdict = "refuted" if any("witness" in entry for entry in proof.entries) else "proved"
        require(report.get("verdict") == verdict, f"the verdict is not the proof's, {verdict}")
        if "radius" in report:
            require(_exact(report["radius"]) == proof.radius, "the radius is not the proof's")
        covers = "float32" if proof.float32 else "real"
        require(report.get("covers", covers) == covers, f"the proof covers {covers} arithmetic")
        _compare_totals(report, proof)
        if "balls" in report:
            balls = items(report["balls"], "balls", len(proof.entries))
            for ball, entry in zip(balls, proof.entries, strict=True):
                with within(f"ball {entry['index']}"):
                    _compare_ball(ball, entry)
    return unchecked


def _compare_radii(report: dict[str, Any], proof: Proof, queries: Sequence[Query]) -> None:
    """Its verdict says whether the radii are exact. The proof is about the certified ones."""
    require(not any("witness" in entry for entry in proof.entries), "the proof has a witness")
    balls = items(report.get("balls"), "balls", len(queries))
    for i, (ball, (box, cases)) in enumerate(zip(balls, queries, strict=True)):
        require(isinstance(ball, dict), f"ball {i}: is not a JSON object")
        radius = min(b - a for a, b in zip(box.lower, box.upper, strict=True)) / 2
        same = _exact(ball.get("certified")) == (radius if cases else None)
        require(same, f"ball {i}: the certified radius is not the proof's")


def _compare_totals(report: dict[str, Any], proof: Proof) -> None:
    witnesses = [entry["witness"] for entry in proof.entries if "witness" in entry]
    totals: dict[str, object] = {"status": "sat" if witnesses else "unsat"}
    if proof.claim == "balls":
        margins = [] if witnesses else [number(entry["margin"]) for entry in proof.entries]
        totals["margin"] = least = min(margins, default=None)
        worst = (number(entry["margin"]) for entry in proof.entries if "worst" in entry)
        totals["margin_is_exact"] = least in worst
        proved = len(proof.entries) - len(witnesses)
        totals["counts"] = {"proved": proved, "refuted": len(witnesses), "unknown": 0}
    else:
        totals["witness"] = _exact(witnesses[0]) if witnesses else None
    for key in sorted(totals.keys() & report.keys()):
        stated = _exact(report[key]) if key in ("margin", "witness") else report[key]
        require(stated == totals[key], f"'{key}' is not the proof's")


def _compare_ball(ball: Any, entry: dict[str, Any]) -> None:
    require(isinstance(ball, dict), "is not a JSON object")
    verdict = "refuted" if "witness" in entry else "proved"
    require(ball.get("index", entry["index"]) == entry["index"], "has another index")
    require(ball.get("verdict", verdict) == verdict, f"the verdict is not the proof's, {verdict}")
    for key, own in (("margin", "margin"), ("witness", "witness"), ("worst_point", "worst")):
        if key in ball:
            require(_exact(ball[key]) == _exact(entry.get(own)), f"the {key} is not the proof's")


def _exact(value: object) -> object:
    if isinstance(value, list):
        return [number(x) for x in value]
    return None if value is None else number(value)
