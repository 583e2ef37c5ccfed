"""A run's folder: it belongs to one run, has one writer, and keeps each result as it comes."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

from gmpy2 import mpq

from relucert.formats.files import writing
from relucert.formats.network.loading import save_network
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.results import Verdict

_FORMAT = {"format": "relucert-run", "version": 1}
_IDENTITY = "run.json"
_JOURNAL = "results.jsonl"
_LOCK = ".lock"
_DRAFTS = ".*.part"
_POINTS = ("worst_point", "witness", "outputs")


class Journal:
    """One line for each decided query. Unknown ones are not kept, so a resumed run tries again."""

    def __init__(self, stream: BinaryIO, key: bytes) -> None:
        self._stream, self._key = stream, key
        self.outcomes: dict[int, Outcome] = {}
        stream.seek(0)
        whole = 0
        for line in stream:
            checksum, _, record = line.partition(b" ")
            if checksum != self._checksum(record):
                break
            index, outcome = _from_record(json.loads(record))
            self.outcomes[index] = outcome
            whole += len(line)
        # A killed process or a full disk leaves half a line.
        stream.truncate(whole)

    def add(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        if outcome.verdict is not Verdict.UNKNOWN:
            content = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
            record = json.dumps({"index": index, **content}, default=str).encode() + b"\n"
            self._stream.write(self._checksum(record) + b" " + record)
            self._stream.flush()

    def _checksum(self, record: bytes) -> bytes:
        """It covers the run's key too, so that a line from another run is never taken."""
        return b"%08x" % zlib.crc32(self._key + record)


def _from_record(record: dict[str, Any]) -> tuple[int, Outcome]:
    for name in _POINTS:
        record[name] = record[name] and tuple(map(mpq, record[name]))
    record["margin"] = record["margin"] and mpq(record["margin"])
    record["verdict"] = Verdict(record["verdict"])
    record["steps"] = tuple(map(tuple, record["steps"]))
    return record.pop("index"), Outcome(**record)


@contextmanager
def open_run(folder: Path, identity: Mapping[str, object]) -> Iterator[Journal]:
    """Claim the folder for the run with this identity, or go on where that run stopped."""
    from filelock import FileLock, Timeout

    _refuse_other_content(folder, identity)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here; wait, or change --out") from None
    with lock:
        # Another run may have come and gone since the first look.
        _refuse_other_content(folder, identity)
        for draft in folder.glob(_DRAFTS):
            draft.unlink()
        content = json.dumps({**_FORMAT, **identity}, indent=1).encode()
        with writing(folder / _IDENTITY) as stream:
            stream.write(content)
        try:
            with (folder / _JOURNAL).open("a+b") as journal:
                yield Journal(journal, hashlib.sha256(content).digest())
        except OSError as error:
            cause = error.strerror or error
            raise InputError(
                f"{folder}: {cause}; mend that, and the same command goes on"
            ) from None


def store_network(network: Network, source: object, folder: Path) -> None:
    """A network that was given as JSON stays JSON."""
    was_json = isinstance(source, str | Path) and Path(source).suffix.lower() == ".json"
    name, other = ("network.json", "network.npz") if was_json else ("network.npz", "network.json")
    # A resumed run may have read the same network from a file of the other kind.
    save_network(network, folder / (other if (folder / other).exists() else name))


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
    changed = [key for key, value in {**_FORMAT, **identity}.items() if stored.get(key) != value]
    if changed:
        raise InputError(
            f"{folder} holds another run, with a different {', '.join(changed)}; "
            "give --out a new folder, or remove this one"
        )
