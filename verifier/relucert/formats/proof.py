"""Writes proof.jsonl, as docs/certificate.md specifies it."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.files import writing
from relucert.model.outcome import Outcome
from relucert.model.results import Verdict

_HEADER = {"format": "relucert-proof", "version": 1}


def write_ball_proof(
    folder: Path, outcomes: Mapping[int, Outcome], radius: mpq, float32: bool, guards: Iterable[int]
) -> None:
    claim = {"claim": "balls", "radius": radius, "float32": float32, "guards": sorted(guards)}
    _write(folder, claim, outcomes)


def write_property_proof(folder: Path, outcomes: Mapping[int, Outcome]) -> None:
    """One witness settles a property, so it stands alone."""
    refuted = [index for index, each in outcomes.items() if each.verdict is Verdict.REFUTED]
    entries = {min(refuted): outcomes[min(refuted)]} if refuted else outcomes
    _write(folder, {"claim": "property", "float32": False, "guards": []}, entries)


def _write(folder: Path, claim: Mapping[str, object], outcomes: Mapping[int, Outcome]) -> None:
    entries = (_entry(index, outcomes[index]) for index in sorted(outcomes))
    with writing(folder / "proof.jsonl") as stream:
        for line in ({**_HEADER, **claim}, *entries, {"end": len(outcomes)}):
            stream.write(json.dumps(line, default=str, separators=(",", ":")).encode() + b"\n")


def _entry(index: int, outcome: Outcome) -> dict[str, object]:
    has_steps = outcome.verdict is Verdict.PROVED or outcome.margin is not None
    content = {
        "unknown": outcome.reason,
        "margin": outcome.margin,
        "worst": outcome.worst_point,
        "witness": outcome.witness,
        "steps": outcome.steps if has_steps else None,
    }
    return {"index": index, **{key: value for key, value in content.items() if value is not None}}
