"""NumPy archives: written with the same bytes every time, and read within limits."""

import io
import json
import math
import tokenize
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.lib import format as npy
from numpy.typing import NDArray

from relucert.formats.documents import Document, number_text, parse_document
from relucert.formats.files import located, writing
from relucert.formats.limits import (
    MAX_ARRAY_BYTES,
    MAX_ARRAY_ENTRIES,
    MAX_DISTINCT,
    MAX_TEXT_BYTES,
    check_limit,
)
from relucert.model.errors import InputError
from relucert.model.rationals import parse_rational


def header_array(header: Document) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)


def values_array(values: Iterable[mpq]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(map(number_text, values)).encode(), dtype=np.uint8)


def packed(parts: Sequence[Any], largest: int) -> NDArray[Any]:
    """The parts joined, in the narrowest type that holds 0 to `largest`."""
    dtype = np.min_scalar_type(largest).newbyteorder("<")
    return np.concatenate(parts, dtype=dtype, casting="unsafe")


def write_archive(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `numpy.savez_compressed`, but at the fastest level. Members are all dated 1980."""
    with (
        writing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


class Archive(zipfile.ZipFile):
    """An array's stated size is checked before any of it is unpacked."""

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(path)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from None

    def names(self) -> list[str]:
        return [name.removesuffix(".npy") for name in self.namelist()]

    def array(self, name: str, most: int = MAX_ARRAY_ENTRIES) -> NDArray[Any]:
        if (count := self.namelist().count(f"{name}.npy")) != 1:
            raise InputError(f"the array '{name}' is {'given twice' if count else 'missing'}")
        with located(f"the array '{name}'"):
            try:
                return self._unpack(self.getinfo(f"{name}.npy"), most)
            except InputError:
                raise
            except (ValueError, RuntimeError, SyntaxError, tokenize.TokenError) as error:
                raise InputError(f"cannot be read: {str(error)[:100]!r}") from None

    def _unpack(self, entry: zipfile.ZipInfo, most: int) -> NDArray[Any]:
        check_limit(entry.file_size, MAX_ARRAY_BYTES, "bytes")
        with self.open(entry) as member:
            start = io.BytesIO(member.read(2**14))
            is_first_version = npy.read_magic(start) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = read(start)
            if dtype.hasobject:
                raise InputError("it holds pickled objects; save it as numbers or as text")
            check_limit(math.prod(shape), most, "entries")
            if start.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
                raise InputError(f"it is damaged: its content does not fit its shape {shape}")
            member.seek(0)
            return npy.read_array(member, allow_pickle=False)

    def integers(
        self, name: str, largest: int, most: int = MAX_ARRAY_ENTRIES, dimensions: int = 1
    ) -> NDArray[Any]:
        """At most `most` integers, each from 0 to `largest`."""
        array = self.array(name, most)
        if array.dtype.kind not in "iu" or array.ndim != dimensions:
            raise InputError(f"the array '{name}' must be {dimensions}-dimensional, of integers")
        if array.size and not 0 <= int(array.min()) <= int(array.max()) <= largest:
            raise InputError(f"the array '{name}' has an entry outside 0 to {largest}")
        return array

    def text(self, name: str) -> bytes:
        array = self.array(name, MAX_TEXT_BYTES)
        if array.dtype != np.uint8 or array.ndim != 1:
            raise InputError(f"the array '{name}' must be text, as a row of uint8")
        return array.tobytes()

    def header(self, format_name: str) -> Document:
        return parse_document(self.text("header"), format_name)

    def values(self) -> tuple[mpq, ...]:
        text = self.text("values")
        check_limit(text.count(b"\n"), MAX_DISTINCT, "distinct numbers")
        with located("the array 'values'"):
            return tuple(
                parse_rational(line.decode(errors="replace")) for line in text.splitlines()
            )
