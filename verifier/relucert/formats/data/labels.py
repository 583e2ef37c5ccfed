"""Labels: their text, their order, two classes from many, and their match with a network's."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from relucert.formats.files import located
from relucert.model.dataset import DataSet, sorted_labels
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.rationals import exact, parse_rational
from relucert.model.values import Codes

_GAPS = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
_NO_CLASS = {"", "<na>", "nan", "inf", "+inf", "-inf", "infinity", "-infinity"}


def is_missing(cell: object) -> bool:
    return cell is None or str(cell) in _GAPS


def label_text(label: object) -> str:
    """Text stays as it is. A whole number is an integer, whatever its type. None is empty."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, str | bool | np.bool_) or is_missing(label):
        return "" if label is None else str(label)
    with located("a label"):
        value = exact(label)
    return str(value if value.denominator == 1 else label)


def code_labels(
    texts: Sequence[str], rows: Sequence[str], noun: str = "label"
) -> tuple[tuple[str, ...], Codes]:
    """The classes in order, and each sample's position among them. `rows` name the samples."""
    first: dict[object, str] = {}
    row = dict(zip(reversed(texts), reversed(rows), strict=True))
    for text in dict.fromkeys(texts):
        found = f"{row[text]}: the {noun} is {repr(text) if text else 'empty'}"
        if text.strip().lower() in _NO_CLASS:
            raise InputError(f"{found}; fill it in, or for a gap pass --skip-missing")
        if is_missing(text):
            warnings.warn(f"{found}, and is kept so; for a gap pass --skip-missing", stacklevel=1)
        if (other := first.setdefault(_meaning(text), text)) != text:
            raise InputError(
                f"the {noun} {other!r} ({row[other]}) and {text!r} ({row[text]}) are the same "
                "number; spell each class one way"
            )
        letters = unicodedata.normalize("NFKC", text).casefold().rstrip(". ")
        if (other := first.setdefault((letters,), text)) != text and len(letters) > 1:
            warnings.warn(f"{found}, and is kept apart from {other!r}", stacklevel=1)
    position = {text: code for code, text in enumerate(sorted_labels(row))}
    return tuple(position), np.array([position[text] for text in texts], dtype=np.int32)


def two_classes(data: DataSet, positive: object) -> DataSet:
    """The label "1" for the samples of these classes, by label or name, and "0" for the rest."""
    names = data.class_names or data.classes
    if isinstance(positive, str) and positive not in (*data.classes, *names):
        positive = [part.strip() for part in positive.split(",")]
    chosen = np.zeros(len(names), dtype=bool)
    for label in map(label_text, as_items(positive)):
        found = [k for among in (data.classes, names) if (k := _find(label, among)) is not None]
        if not found:
            named = f", or by name {listed(names)}" if data.class_names else ""
            raise InputError(
                f"--positive names {label!r}, but the labels are {listed(data.classes)}{named}"
            )
        chosen[found[0]] = True
    if chosen.all() or not chosen.any():
        raise InputError(f"--positive must name some, but not all, of {listed(data.classes)}")
    yes, no = (list(compress(names, side)) for side in (chosen, ~chosen))
    rest = f"not {yes[0]}" if len(yes) == 1 < len(no) else " or ".join(no)
    targets = chosen[data.targets].astype(np.int32)
    return replace(data, classes=("0", "1"), targets=targets, class_names=(rest, " or ".join(yes)))


def match_labels(data: DataSet, network: Network) -> list[int]:
    """For each of the data's classes, its position among the network's labels."""
    if network.inputs != data.features:
        raise InputError(
            f"the network takes {network.inputs} inputs, but {data.name} has {data.features} "
            "features; use the data that the network was made for"
        )
    if network.decision is None:
        raise InputError(
            "the network has no decision rule, so it gives no labels; "
            "add 'decision' and 'labels' to it"
        )
    positions: dict[int, str] = {}
    for label in data.classes:
        position = _find(label, network.labels)
        if position is None:
            raise InputError(
                f"{data.name} has the label {label!r}, but the network's labels are "
                f"{listed(network.labels)}; rename them, or make two classes with --positive"
            )
        if positions.setdefault(position, label) != label:
            raise InputError(
                f"the labels {positions[position]!r} and {label!r} of {data.name} both match the "
                f"network's {network.labels[position]!r}; spell each class one way"
            )
    return list(positions)


def as_items(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def listed(labels: Sequence[str], most: int = 20) -> str:
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(repr(label[:40]) for label in labels[:most]) + more


def _find(label: str, labels: Sequence[str]) -> int | None:
    """By equal text, or else the only one that is equal as a number."""
    if label in labels:
        return labels.index(label)
    equal = [k for k, other in enumerate(labels) if _meaning(other) == _meaning(label)]
    return equal[0] if len(equal) == 1 else None


def _meaning(label: str) -> object:
    try:
        return parse_rational(label)
    except InputError:
        return label
