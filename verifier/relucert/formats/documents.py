"""Checked access to the JSON documents and headers of docs/formats.md."""

import json
from collections import Counter
from collections.abc import Collection
from typing import Any

from gmpy2 import mpq

from relucert.model.errors import InputError
from relucert.model.rationals import MAX_DIGITS, parse_rational

VERSION = 1

Document = dict[str, Any]


def new_document(format_name: str, **fields: object) -> Document:
    return {"format": format_name, "version": VERSION, **fields}


def parse_document(content: str | bytes, format_name: str, newest: int = VERSION) -> Document:
    """Bare decimals arrive as exact numbers, never as floats."""
    try:
        document = json.loads(
            content,
            parse_float=parse_rational,
            parse_constant=parse_rational,
            object_pairs_hook=_unique_keys,
        )
    except RecursionError:
        raise InputError(f"the JSON is nested too deeply for a {format_name} file") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"this is not valid JSON: {error}") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != format_name:
        raise InputError(f"'format' must be '{format_name}', but is {shown(found)}")
    version = field(document, "version")
    if type(version) is not int:
        raise InputError(f"the version is {shown(version)}, but must be the integer {VERSION}")
    if not VERSION <= version <= newest:
        raise InputError(
            f"the version is {shown(version)}, but this relucert reads version {newest} "
            f"of {format_name}; a newer file needs a newer relucert"
        )
    return dict(document)


def _unique_keys(pairs: list[tuple[str, Any]]) -> Document:
    document = dict(pairs)
    if len(document) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {shown(key)} is given twice")
    return document


def shown(value: object) -> str:
    """A short, one-line description of something found in a document."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, mpq):
        return "a number with a point or an exponent"
    return json.dumps(value, ensure_ascii=False)[:40]


def field(document: Document, key: str) -> Any:
    if key not in document:
        raise InputError(f"the key '{key}' is missing")
    return document[key]


def as_object(value: object, keys: Collection[str]) -> Document:
    """An unknown key is refused: to skip `"activation": "tanh"` would change the meaning."""
    if not isinstance(value, dict):
        raise InputError(f"expected an object with {', '.join(keys)}, but found {shown(value)}")
    for key in value:
        if key not in keys:
            raise InputError(f"the key {shown(key)} is unknown; the keys are {', '.join(keys)}")
    return value


def as_list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{what} must be a list, but is {shown(value)}")
    return value


def as_texts(value: object, what: str) -> tuple[str, ...]:
    for item in as_list(value, what):
        if not isinstance(item, str):
            raise InputError(f"{what} must be text in quotes, but one is {shown(item)}")
        if not item.isascii() and any("\ud800" <= character <= "\udfff" for character in item):
            raise InputError(f"{what} must be Unicode text, but one is {item[:40]!a}")
    return tuple(as_list(value, what))


def as_integer(value: object, what: str, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise InputError(f"{what} must be an integer from {least} to {most}, not {shown(value)}")
    return value


def as_number(value: object) -> mpq:
    if isinstance(value, mpq):
        return value
    if type(value) in (str, int):
        return parse_rational(str(value))
    raise InputError(f"{shown(value)} is not a number")


def number_text(value: mpq) -> str:
    """Refuses to write what no reader would take back."""
    text = str(value)
    if len(text) > MAX_DIGITS:
        raise InputError(
            f"a number of {len(text)} characters is past the limit of {MAX_DIGITS} for a file; "
            "use data and a radius with fewer digits"
        )
    return text
