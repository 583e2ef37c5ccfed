"""Strict readers of JSON, npz and exact numbers. Nothing in a file is taken on trust."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from relucert_check.errors import CheckError, require, show
from relucert_check.exact import INF, End, Q

Array = NDArray[Any]
Rule = TypeVar("Rule")

MAX_FILE = 2**31
MAX_TEXT = 2**28
MAX_CHARACTERS = 100_000
MAX_EXPONENT = 1_000
MAX_BITS = 2**22

_FRACTION = re.compile(r"[+-]?[0-9]+/0*[1-9][0-9]*")
_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]{1,9}))?")


class Folder:
    """Reads each file once, so the hashes are those of the bytes that were checked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sha256: dict[str, str] = {}

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str, limit: int = MAX_FILE) -> bytes:
        file = self.path / name
        try:
            require(file.is_file(), "is missing, or is no regular file")
            require(file.stat().st_size <= limit, f"is larger than {limit:,} bytes")
            content = file.read_bytes()
        except OSError as error:
            raise CheckError(f"cannot be read: {error.strerror}") from None
        self.sha256[name] = hashlib.sha256(content).hexdigest()
        return content


def number(value: object) -> Q:
    if not isinstance(value, str) or len(value) > MAX_CHARACTERS:
        raise CheckError(f"{show(value)} is no number in text of at most 100,000 characters")
    return _number(value)


@lru_cache(maxsize=4096)
def _number(text: str) -> Q:
    if _FRACTION.fullmatch(text):
        return Q(text.lstrip("+"))
    match = _DECIMAL.fullmatch(text)
    if not match or abs(int(match[4] or 0)) > MAX_EXPONENT:
        raise CheckError(f"{show(text)} is no exact number with an exponent within ±1,000")
    decimals = match[3] or ""
    magnitude = Q(match[2] + decimals) * Q(10) ** (int(match[4] or 0) - len(decimals))
    return -magnitude if match[1] == "-" else magnitude


def end(value: object) -> End:
    return INF if value == "inf" else -INF if value == "-inf" else number(value)


def rule_of(step: Any, rules: Mapping[str, tuple[Rule, int]]) -> Rule:
    named = isinstance(step, list) and step and isinstance(step[0], str)
    if not named or step[0] not in rules:
        raise CheckError(f"is not one of the steps {', '.join(rules)}")
    rule, count = rules[step[0]]
    if len(step) != count + 1:
        raise CheckError(f"takes {count} arguments")
    return rule


def require_moderate(value: Q) -> None:
    """A small file can describe a deep network whose numbers outgrow any memory."""
    bits = value.numerator.bit_length() + value.denominator.bit_length()
    require(bits <= MAX_BITS, "a value grows past 4 million bits")


def index(value: object, size: int, what: str) -> int:
    # `type`, because True is an instance of int.
    if type(value) is not int or not 0 <= value < size:
        raise CheckError(f"{what} {show(value)} is not an integer from 0 to {size - 1}")
    return value


def flag(value: object, what: str) -> bool:
    require(isinstance(value, bool), f"{what} must be true or false")
    return value is True


def items(value: object, what: str, length: int | None = None) -> list[Any]:
    if not isinstance(value, list):
        raise CheckError(f"{what} must be a list, not {show(value)}")
    if length is not None and len(value) != length:
        raise CheckError(f"{what} must have {length} items, not {len(value)}")
    return value


def point(value: object, what: str, length: int) -> tuple[Q, ...]:
    return tuple(map(number, items(value, what, length)))


def names(value: object, what: str) -> list[str]:
    texts = items(value, what)
    require(all(isinstance(text, str) for text in texts), f"{what} must be texts")
    require(len(set(texts)) == len(texts), f"{what} must be distinct")
    return texts


def fields(value: object, needed: Collection[str], optional: Collection[str] = ()) -> Any:
    if not isinstance(value, dict):
        raise CheckError(f"{show(value)} is not a JSON object")
    for key in value:
        if key not in needed and key not in optional:
            raise CheckError(f"the key {show(key)} does not belong here")
    for key in needed:
        require(key in value, f"the key '{key}' is missing")
    return value


def version_of(value: Any, name: str, newest: int) -> int:
    require(isinstance(value, dict) and value.get("format") == name, f"the format is not {name}")
    version = value.get("version")
    require(
        type(version) is int and 1 <= version <= newest,
        f"has version {show(version)}; this checker knows {newest}, a newer one may know more",
    )
    return int(version)


def versioned(
    value: Any, name: str, needed: list[str], optional: Collection[str] = (), newest: int = 1
) -> Any:
    version_of(value, name, newest)
    return fields(value, ["format", "version", *needed], optional)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    require(len(result) == len(pairs), "a JSON object has the same key twice")
    return result


def parse_json(content: bytes) -> Any:
    """Bare decimals become exact numbers; `number` refuses NaN and Infinity."""
    require(len(content) <= MAX_TEXT, "is longer than 256 MB")
    try:
        text = content.decode("utf-8-sig")
        return json.loads(
            text, object_pairs_hook=_object, parse_float=number, parse_constant=number
        )
    except RecursionError:
        raise CheckError("is nested too deep") from None
    except ValueError as error:
        raise CheckError(f"is truncated, or is no JSON: {error}") from None


def parse_npz(content: bytes, dimensions: dict[str, int]) -> tuple[Any, list[Q], dict[str, Array]]:
    """An archive's header, its values, and the integer arrays that `dimensions` names."""
    dimensions = {"header": 1, "values": 1, **dimensions}
    try:
        arrays = _unpack(zipfile.ZipFile(io.BytesIO(content)), dimensions)
    except CheckError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's parser each raise kinds of their own
        raise CheckError(f"is truncated, or is no NumPy archive: {show(str(error))}") from None
    header, values = arrays.pop("header"), arrays.pop("values")
    require(header.dtype == values.dtype == np.uint8, "header and values must be uint8")
    lines = io.StringIO(values.tobytes().decode("ascii", "replace"))
    return parse_json(header.tobytes()), [number(line.rstrip("\n")) for line in lines], arrays


def _unpack(archive: zipfile.ZipFile, dimensions: dict[str, int]) -> dict[str, Array]:
    expected = sorted(f"{name}.npy" for name in dimensions)
    require(sorted(archive.namelist()) == expected, f"must hold just {', '.join(dimensions)}")
    require(sum(m.file_size for m in archive.infolist()) <= MAX_FILE, "unpacks to over 2 GB")
    arrays = {}
    for name, dimension in dimensions.items():
        member = archive.getinfo(f"{name}.npy")
        # zipfile puts no bound on what one read of bzip2 or LZMA unpacks.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(plain, f"{name} is neither stored nor deflated")
        is_text = name in ("header", "values")
        require(not is_text or member.file_size <= MAX_TEXT, f"{name} unpacks to over 256 MB")
        array = np.lib.format.read_array(archive.open(member), allow_pickle=False)
        require(
            array.dtype.kind in "iu" and array.ndim == dimension,
            f"{name} must be a {dimension}-dimensional array of integers",
        )
        arrays[name] = array
    return arrays


def require_indices(array: Array, size: int, what: str) -> None:
    inside = array.size == 0 or (int(array.min()) >= 0 and int(array.max()) < size)
    require(inside, f"{what} must lie from 0 to {size - 1}")
