"""Errors that name their place, and writes that happen wholly or not at all."""

import hashlib
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from relucert.model.errors import InputError


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with the file is an InputError that names it."""
    with located(path):
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None
        except (EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise InputError(f"is damaged, or not what its name says: {error}") from None


def file_sha256(path: Path) -> str | None:
    """None unless it is a regular file: a pipe cannot be read twice."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file, or the one it links to, once it is complete."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device must not be replaced.
            with located(path), path.open("wb") as stream:
                yield stream
            return
        with located(path), draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
