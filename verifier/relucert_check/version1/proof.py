"""Reads proof.jsonl. Holes and truncation fail here, before any real work."""

import io
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from gmpy2 import mpq

from relucert_check import parsing
from relucert_check.errors import CheckError, require, show, within
from relucert_check.parsing import Folder, fields, index, items
from relucert_check.version1.steps import require_known

FILE = "proof.jsonl"
_LARGE = 2**62

# The keys that an entry may have beside its index.
_SHAPES = {
    "balls": [
        {"margin", "steps"},
        {"margin", "steps", "worst"},
        {"witness"},
        {"witness", "margin", "steps", "worst"},
    ],
    "property": [{"steps"}, {"witness"}],
}


@dataclass(frozen=True)
class Proof:
    claim: str
    radius: mpq | None
    float32: bool
    guards: list[int]
    entries: list[dict[str, Any]]


def place_of(entry: dict[str, Any]) -> str:
    return f"{FILE}: entry {entry['index']}"


def read_proof(folder: Folder) -> Proof:
    with within(FILE):
        lines = io.BytesIO(folder.read(FILE))
        with within("line 1"):
            proof = _header(parsing.parse_json(lines.readline()))
        for n, line in enumerate(lines, 2):
            with within(f"line {n}"):
                value = parsing.parse_json(line)
                if isinstance(value, dict) and "end" in value:
                    count = index(fields(value, ["end"])["end"], _LARGE, "end")
                    require(count == len(proof.entries), f"{count} entries do not come before it")
                    require(not lines.read().strip(), "the file goes on after its end")
                    return proof
                fields(value, ["index"], ["margin", "steps", "witness", "worst", "unknown"])
                i = index(value["index"], _LARGE, "index")
            with within(f"entry {i}"):
                _add_entry(proof, value)
        raise CheckError("is truncated: the last line is not the end")


def _header(header: Any) -> Proof:
    parsing.versioned(header, "relucert-proof", ["claim", "float32", "guards"], ["radius"])
    claim, float32 = header["claim"], parsing.flag(header["float32"], "float32")
    guards = [index(z, _LARGE, "guard") for z in items(header["guards"], "guards")]
    require(all(a < b for a, b in pairwise(guards)), "the guards must rise")
    if claim == "property":
        plain = not ("radius" in header or float32 or guards)
        require(plain, "a property has no radius, no float32 and no guards")
        return Proof(claim, None, float32, guards, [])
    require(claim == "balls", f"the claim {show(claim)} is unknown")
    require("radius" in header, "the key 'radius' is missing")
    radius = parsing.number(header["radius"])
    require(radius >= 0, "the radius is negative")
    return Proof(claim, radius, float32, guards, [])


def _add_entry(proof: Proof, entry: dict[str, Any]) -> None:
    if "unknown" in entry:
        raise CheckError(f"is a hole, left unknown: {str(entry['unknown'])[:200]!r}")
    keys = entry.keys() - {"index"}
    require(keys in _SHAPES[proof.claim], f"the keys {sorted(keys)} do not make an entry")
    require(not (proof.float32 and "worst" in entry), "a float32 proof has no worst point")
    in_order = not proof.entries or proof.entries[-1]["index"] < entry["index"]
    require(in_order, "is repeated or out of order")
    require_known(entry.get("steps", []))
    proof.entries.append(entry)


def require_complete(proof: Proof, count: int, what: str) -> None:
    """Indices rise strictly, so this leaves exactly one entry for each."""
    present = {entry["index"] for entry in proof.entries}
    for i in range(count):
        require(i in present, f"{FILE}: {what} {i} has no entry")
    require(len(present) == count, f"{FILE}: entry {max(present)} belongs to no {what}")
