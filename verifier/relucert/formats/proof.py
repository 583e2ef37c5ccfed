"""Writes proof.jsonl, as docs/certificate.md specifies it."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gmpy2 import mpq

from relucert.formats.files import file_sha256, writing
from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Outcome, Step
from relucert.model.query import Box
from relucert.model.results import Verdict

#: A row with its steps, or the JSON of several such, with commas between.
Rewritten = tuple[int, Sequence[Step]] | str
#: By layer.
Rewrites = Mapping[int, Sequence[Rewritten]]
#: Rows, the columns of the first ones, and rows and their partners by turns.
Block = tuple[Sequence[int], Sequence[int], Sequence[int]]
#: Layers with their blocks.
Pivots = Sequence[tuple[int, Sequence[Block]]]
Fields = Mapping[str, object]

_HEADER = {"format": "relucert-proof", "version": 2}
_spelled = json.JSONEncoder(default=str, separators=(",", ":"), check_circular=False).encode
_SUBJECTS = ("network.json", "network.npz", "data.npz", "property.json")


class State(NamedTuple):
    node: int
    drift: mpq
    cuts: tuple[mpq, ...]


class Loop(NamedTuple):
    """What the step `leader` works on."""

    scores: tuple[Form, ...]
    states: tuple[State, ...]
    cuts: tuple[mpq, ...]


class Told(NamedTuple):
    """What all entries share."""

    rewrites: Rewrites = {}  # noqa: RUF012
    tilts: Form = NOTHING
    pivots: Pivots = ()
    loop: Loop | None = None


def write_proof(
    folder: Path, claim: Fields, hull: Box, told: Told, entries: Mapping[int, Fields]
) -> None:
    """The network and the subject are in the folder already. A field that is None is left out."""
    files = {name: file_sha256(folder / name) for name in _SUBJECTS if (folder / name).exists()}
    ends = [list(map(str, side)) for side in (hull.lower, hull.upper)]
    tilts = told.tilts.spelled() if told.tilts.weights else None
    shared: dict[str, object] = {"hull": ends, "tilts": tilts, "pivots": told.pivots or None}
    if loop := told.loop:
        shared |= loop._asdict() | {"scores": [score.spelled() for score in loop.scores]}
    lines = chain(
        [_line({**_HEADER, **claim, **shared, "files": files})],
        (
            f'{{"layer":{layer},"rewrites":{spelled_rewrites(rows)}}}'
            for layer, rows in sorted(told.rewrites.items())
        ),
        (_line({"index": index, **entries[index]}) for index in sorted(entries)),
        [_line({"end": len(entries)})],
    )
    with writing(folder / "proof.jsonl") as stream:
        for line in lines:
            stream.write(line.encode() + b"\n")


def spelled_rewrites(rows: Sequence[Rewritten]) -> str:
    """Rows share most of their steps, and each is spelled once."""
    texts: dict[int, str] = {}

    def spelled(row: int, steps: Sequence[Step]) -> str:
        keys = list(map(id, steps))
        texts.update(
            (key, _spelled(step)) for key, step in zip(keys, steps, strict=True) if key not in texts
        )
        return f"[{row},[{','.join(map(texts.__getitem__, keys))}]]"

    return f"[{','.join(item if isinstance(item, str) else spelled(*item) for item in rows)}]"


def _line(fields: Fields) -> str:
    return _spelled({key: value for key, value in fields.items() if value is not None})


def ball_entries(outcomes: Mapping[int, Outcome]) -> dict[int, Fields]:
    return {index: _entry(outcome) for index, outcome in outcomes.items()}


def property_entries(outcomes: Mapping[int, Outcome]) -> dict[int, Fields]:
    """One witness settles a property, so it stands alone."""
    refuted = [index for index, each in outcomes.items() if each.verdict is Verdict.REFUTED]
    return ball_entries({min(refuted): outcomes[min(refuted)]} if refuted else outcomes)


def _entry(outcome: Outcome) -> Fields:
    has_steps = outcome.verdict is Verdict.PROVED or outcome.margin is not None
    return {
        "unknown": outcome.reason if outcome.verdict is Verdict.UNKNOWN else None,
        "margin": outcome.margin,
        "worst": outcome.worst_point,
        "witness": outcome.witness,
        "steps": outcome.steps if has_steps else None,
    }
