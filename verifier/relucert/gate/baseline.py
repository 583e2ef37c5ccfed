"""What the suite gave when it was last accepted: one line of JSON for each case, sorted by name."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from gmpy2 import mpq

from relucert.errors import InputError
from relucert.gate.trial import Status, Trial
from relucert.model.network import Size
from relucert.readers.documents import (
    VERSION,
    Document,
    as_integer,
    as_number,
    as_object,
    as_texts,
    field,
    number_text,
    parse_document,
)
from relucert.readers.files import located, read_bytes, reading, writing

FORMAT = "relucert-baseline"
SIZE_KEYS = ("depth", "width", "parameters")
_DIGEST_LENGTH = 12
# No label is empty, so this key can stand for all of them.
_EVERY_CLASS = ""


@dataclass(frozen=True)
class Record:
    """A proved case. `margins` has each class's least proved margin, and `data` is a digest."""

    margins: Mapping[str, mpq]
    size: Size
    radius: mpq
    data: str

    @property
    def margin(self) -> mpq:
        return min(self.margins.values())

    def margin_of(self, label: str) -> mpq:
        return self.margins.get(label, self.margin)


#: None stands for a case that its construction declined.
Baseline = Mapping[str, Record | None]


def baseline_path(suite: Path) -> Path:
    return suite.with_name(f"{suite.stem}.baseline.json")


def record_of(trial: Trial) -> Record | None:
    """None unless every ball is proved."""
    run = trial.run
    if run is None or run.margin is None:
        return None
    margins: dict[str, mpq] = {}
    for ball in run.balls:
        margins[ball.label] = min(margins.get(ball.label, ball.margin), ball.margin)
    in_order = {label: margins[label] for label in run.data.classes}
    return Record(in_order, run.network.size, run.radius, run.data.digest[:_DIGEST_LENGTH])


def write_baseline(baseline: Baseline, path: Path) -> None:
    lines = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(_entry(baseline[name]))}" for name in sorted(baseline)
    )
    with writing(path) as stream:
        text = f'{{"format": "{FORMAT}", "version": {VERSION}, "cases": {{\n{lines}\n}}}}\n'
        stream.write(text.encode())


def read_baseline(path: Path) -> Baseline:
    with reading(path):
        cases = field(parse_document(read_bytes(path), FORMAT), "cases")
        if not isinstance(cases, dict):
            raise InputError("'cases' must be an object; delete the file and run with --update")
        baseline = {}
        for name, entry in cases.items():
            with located(f"case {name!r}"):
                baseline[name] = None if entry == Status.DECLINED else _record(entry)
        return baseline


def _entry(record: Record | None) -> Document | str:
    if record is None:
        return Status.DECLINED
    margins = {label: number_text(margin) for label, margin in record.margins.items()}
    return {
        "margin": margins if len(set(margins.values())) > 1 else number_text(record.margin),
        **asdict(record.size),
        "radius": number_text(record.radius),
        "data": record.data,
    }


def _record(entry: object) -> Record:
    keys = as_object(entry, ("margin", *SIZE_KEYS, "radius", "data"))
    margin = field(keys, "margin")
    margins = margin if isinstance(margin, dict) and margin else {_EVERY_CLASS: margin}
    return Record(
        {label: as_number(value) for label, value in margins.items()},
        Size(*(as_integer(field(keys, key), key, 0, 2**63) for key in SIZE_KEYS)),
        as_number(field(keys, "radius")),
        as_texts([field(keys, "data")], "data")[0],
    )
