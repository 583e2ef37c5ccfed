"""What the suite gave when it was last accepted: one line of JSON for each case, sorted by name."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.documents import (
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
from relucert.formats.files import located, reading, writing
from relucert.formats.text import read_text
from relucert.gate.trial import Status, Trial
from relucert.model.errors import InputError
from relucert.model.network import Size
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict

FORMAT = "relucert-baseline"
SIZE_KEYS = ("depth", "width", "parameters")
PROMISE_KEYS = ("margin", *SIZE_KEYS, "lipschitz")
_DIGEST_LENGTH = 12
# No label is empty, so this key can stand for all of them.
_EVERY_CLASS = ""


@dataclass(frozen=True)
class Record:
    """A proved case. `margins` has a proved margin for each class, and `data` is a digest.

    It also covers a clip, units, and that the balls are open.
    """

    margins: Mapping[str, mpq]
    size: Size
    #: The bounds that the construction promised, by name.
    promise: Mapping[str, mpq]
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
    if run is None or run.verdict is not Verdict.PROVED:
        return None
    # Without exact margins, what a ball has beyond the least one is an accident of the prover.
    # On open balls, all that is known of the margin is that it is not negative.
    margins = dict.fromkeys(run.data.classes, run.margin or ZERO)
    if run.settings.exact_margin:
        for label in margins:
            margins[label] = min(b.margin or ZERO for b in run.balls if b.label == label)
    promise = {check.name: mpq(check.promised) for check in run.promises}
    if trial.slope is not None:
        promise["lipschitz"] = trial.slope.promised
    digest = run.data.digest
    shape: dict[str, list[str]] = run.space.fields | ({"open": []} if run.is_open else {})
    if shape:
        digest = hashlib.sha256(json.dumps([digest, shape]).encode()).hexdigest()
    return Record(margins, run.network.size, promise, run.radius, digest[:_DIGEST_LENGTH])


def write_baseline(baseline: Baseline, path: Path) -> None:
    lines = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(_entry(baseline[name]))}" for name in sorted(baseline)
    )
    with writing(path) as stream:
        text = f'{{"format": "{FORMAT}", "version": {VERSION}, "cases": {{\n{lines}\n}}}}\n'
        stream.write(text.encode())


def read_baseline(path: Path) -> Baseline:
    try:
        with reading(path):
            return _records(field(parse_document(read_text(path), FORMAT), "cases"))
    except InputError as error:
        raise InputError(f"{error}; restore the file, or delete it and run --update") from None


def _records(cases: object) -> Baseline:
    if not isinstance(cases, dict):
        raise InputError("'cases' must be an object")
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
        "promise": {key: number_text(bound) for key, bound in record.promise.items()},
        "radius": number_text(record.radius),
        "data": record.data,
    }


def _record(entry: object) -> Record:
    keys = as_object(entry, ("margin", *SIZE_KEYS, "promise", "radius", "data"))
    promise = as_object(field(keys, "promise"), PROMISE_KEYS)
    margin = field(keys, "margin")
    margins = margin if isinstance(margin, dict) and margin else {_EVERY_CLASS: margin}
    return Record(
        {label: as_number(value) for label, value in margins.items()},
        Size(*(as_integer(field(keys, key), key, 0, 2**63) for key in SIZE_KEYS)),
        {key: as_number(bound) for key, bound in promise.items()},
        as_number(field(keys, "radius")),
        as_texts([field(keys, "data")], "data")[0],
    )
