"""The one way from a file to its text, for every text format."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relucert.formats.limits import MAX_TEXT_BYTES, check_limit
from relucert.model.errors import InputError


@contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedIOBase]:
    """The file's bytes, unpacked as they are read if it is gzipped, whatever its name."""
    with path.open("rb") as stream:
        yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Lines end in "\\n". `limit` counts unpacked bytes. Call it inside `reading(path)`."""
    check_limit(path.stat().st_size, limit, "bytes")
    with unpacked(path) as stream:
        content = stream.read(limit + 1)
    check_limit(len(content), limit, "or more bytes")
    try:
        return io.TextIOWrapper(io.BytesIO(content), _encoding(content) or "utf-8").read()
    except (UnicodeError, LookupError):
        raise InputError("this is not text; check the file, and save it as UTF-8") from None


def _encoding(content: bytes) -> str | None:
    """The library takes a tenth of a second to start, which plain ASCII need not wait for."""
    if content.isascii() and not any(mark in content for mark in b"\0\x1b"):
        return None
    import chardet

    era = chardet.EncodingEra.MODERN_WEB  # Else a short Windows file passes for an old Mac one.
    return chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1)["encoding"]
