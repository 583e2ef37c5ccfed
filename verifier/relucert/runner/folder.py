"""A run's folder: it belongs to one run, has one writer, and keeps each result as it comes."""

import hashlib
import json
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, Generic

from relucert.formats.files import writing
from relucert.model.errors import InputError
from relucert.runner.job import R, Records

_FORMAT = {"format": "relucert-run", "version": 1}
_IDENTITY = "run.json"
_JOURNAL = "results.jsonl"
_LOCK = ".lock"
_DRAFTS = ".*.part"


class Journal(Generic[R]):
    """Results by index. The stream gets a line for each one that a resumed run may take."""

    def __init__(
        self, records: Records[R], stream: BinaryIO | None = None, key: bytes = b""
    ) -> None:
        self._records, self._stream, self._key = records, stream, key
        self.results: dict[int, R] = {}
        if stream is None:
            return
        stream.seek(0)
        whole = 0
        for line in stream:
            checksum, _, text = line.partition(b" ")
            if checksum != self._checksum(text):
                break
            record = json.loads(text)
            index = record.pop("index")
            self.results[index] = records.load(record)
            whole += len(line)
        # A killed process or a full disk leaves half a line.
        stream.truncate(whole)

    def add(self, index: int, result: R) -> None:
        self.results[index] = result
        if self._stream is not None and (content := self._records.store(result)) is not None:
            record = json.dumps({"index": index, **content}, default=str).encode() + b"\n"
            self._stream.write(self._checksum(record) + b" " + record)
            self._stream.flush()

    def forget(self, is_stale: Callable[[R], bool]) -> None:
        stale = [index for index, result in self.results.items() if is_stale(result)]
        for index in stale:
            del self.results[index]
        if stale and self._stream is not None:
            notice = f"of those, proved again because another release wrote them: {len(stale):,}"
            print(f"relucert: {notice}", file=sys.stderr)

    def _checksum(self, record: bytes) -> bytes:
        """It covers the run's key too, so that a line from another run is never taken."""
        return b"%08x" % zlib.crc32(self._key + record)


def locked(folder: Path, name: str = _LOCK) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    try:
        return FileLock(folder / name).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here; wait, or change --out") from None


@contextmanager
def open_run(
    folder: Path, identity: Mapping[str, object], records: Records[R]
) -> Iterator[Journal[R]]:
    """Claim the folder for the run with this identity, or go on where that run stopped."""
    _refuse_other_content(folder, identity)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        # Another run may have come and gone since the first look.
        _refuse_other_content(folder, identity)
        for draft in folder.glob(_DRAFTS):
            draft.unlink()
        content = json.dumps({**_FORMAT, **identity}, indent=1).encode()
        with writing(folder / _IDENTITY) as stream:
            stream.write(content)
        try:
            with (folder / _JOURNAL).open("a+b") as journal:
                yield Journal(records, journal, hashlib.sha256(content).digest())
        except OSError as error:
            cause = error.strerror or error
            raise InputError(
                f"{folder}: {cause}; mend that, and the same command goes on"
            ) from None


def _refuse_other_content(folder: Path, identity: Mapping[str, object]) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; change --out")
    if not (folder / _IDENTITY).exists():
        if any(path.name != _LOCK and not path.match(_DRAFTS) for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files; give --out a new or empty folder")
        return
    try:
        stored = dict(json.loads((folder / _IDENTITY).read_bytes()))
    except (ValueError, TypeError):
        stored = {}
    wanted = {**_FORMAT, **identity}
    changed = [key for key in wanted | stored if stored.get(key) != wanted.get(key)]
    if changed:
        raise InputError(
            f"{folder} holds another run, with a different {', '.join(changed)}; "
            "give --out a new folder, or remove this one"
        )
