"""Reads proof.jsonl. Holes and truncation fail here, before any real work."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from relucert_check import leader, parsing
from relucert_check.errors import CheckError, require, show, within
from relucert_check.graph import Rewrites
from relucert_check.parsing import fields, index, items

FILE = "proof.jsonl"
Entry = dict[str, Any]
Layer = tuple[int, Mapping[int, Any]]
Shortcut = Callable[[bytes], Layer | None]  # Reads some lines of rewrites, as `_layer` would.
_LARGE = 2**62

_METRIC = ["clip", "units", "separation"]
_FOR_STEPS = ["tilts", *leader.KEYS]
# The header's own keys for each claim, needed and optional.
_KEYS = {
    "balls": (["radius"], ["open", "float32", "promise", *_FOR_STEPS, *_METRIC]),
    "radii": ([], ["at", *_FOR_STEPS, *_METRIC]),
    "property": ([], ["float32", *_FOR_STEPS]),
    "norm": ([], _FOR_STEPS),
    "lipschitz": (["lower", "upper", "pair"], ["caps"]),
}
# The keys that an entry may have beside its index.
_SHAPES = {
    "balls": [
        "steps",
        "margin steps",
        "margin steps worst",
        "witness",
        "margin steps witness worst",
    ],
    "radii": [
        f"{lower} {upper}"
        for lower in ("", "lower steps", "closed lower steps")
        for upper in ("", "witness", "nearest witness")
    ],
    "property": ["steps", "witness"],
    "norm": ["steps", "witness"],
    "lipschitz": ["", "steps"],
}


@dataclass(frozen=True)
class Proof:
    header: dict[str, Any]
    rewrites: Rewrites = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)

    def require_complete(self, count: int, what: str) -> None:
        """Indices rise strictly, so this leaves exactly one entry for each."""
        present = {entry["index"] for entry in self.entries}
        for i in range(count):
            require(i in present, f"{FILE}: {what} {i} has no entry")
        require(len(present) == count, f"{FILE}: entry {max(present)} belongs to no {what}")


def place_of(entry: Entry) -> str:
    return f"{FILE}: entry {entry['index']}"


def read_proof(header: Any, lines: Iterator[bytes], shortcut: Shortcut) -> Proof:
    with within("line 1"):
        claim = header.get("claim")
        require(isinstance(claim, str) and claim in _KEYS, f"the claim {show(claim)} is unknown")
        needed, optional = _KEYS[claim]
        fields(
            header, ["format", "version", "claim", "files", "hull", *needed], ["pivots", *optional]
        )
    proof, shapes = Proof(header), [{"index", *shape.split()} for shape in _SHAPES[claim]]
    for n, line in enumerate(lines, 2):
        with within(f"line {n}"):
            value = {} if (layer := shortcut(line)) else parsing.parse_json(line)
            require(isinstance(value, dict), "is not a JSON object")
            if "end" in value:
                count = index(fields(value, ["end"])["end"], _LARGE, "end")
                require(count == len(proof.entries), f"{count} entries do not come before it")
                require(not any(map(bytes.strip, lines)), "the file goes on after its end")
                return proof
            if layer or "layer" in value:
                depth, rows = layer or _layer(fields(value, ["layer", "rewrites"]))
                in_order = not proof.entries and depth > next(reversed(proof.rewrites), -1)
                require(in_order, "the rewrites must rise by layer, before the entries")
                proof.rewrites[depth] = rows
                continue
            i = index(value.get("index"), _LARGE, "index")
        with within(f"entry {i}"):
            if "unknown" in value:
                raise CheckError(f"is a hole, left unknown: {str(value['unknown'])[:200]!r}")
            require(set(value) in shapes, f"the keys {show(sorted(value))} do not make an entry")
            require(
                not proof.entries or proof.entries[-1]["index"] < i, "is repeated or out of order"
            )
            proof.entries.append(value)
    raise CheckError("is truncated: the last line is not the end")


def _layer(line: Any) -> Layer:
    rows: dict[int, Any] = {}
    for item in items(line["rewrites"], "rewrites"):
        row, steps = items(item, "a rewrite", 2)
        require(index(row, _LARGE, "row") > next(reversed(rows), -1), "the rows must rise")
        rows[row] = items(steps, "a rewrite's steps")
    return index(line["layer"], _LARGE, "layer"), rows
