"""An export's folder. It replaces an earlier export that nobody has touched, and nothing else."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relucert.formats.files import file_sha256
from relucert.model.display import Result
from relucert.model.errors import InputError
from relucert.runner.folder import locked

MANIFEST = "manifest.json"
_FORMAT = {"format": "relucert-export", "version": 1}
_DRAFT_PREFIX = ".relucert-draft-"


@dataclass(frozen=True)
class Export(Result):
    """`manifest` is the content of the folder's manifest.json."""

    folder: Path
    manifest: Mapping[str, Any]

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.manifest["warnings"])


@dataclass(frozen=True)
class Draft:
    """Files that wait in `root` until all of them are written."""

    root: Path
    folder: Path

    def path(self, name: str) -> Path:
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        return path

    def write(self, name: str, text: str) -> None:
        self.path(name).write_bytes(text.encode())

    def publish(self, description: Mapping[str, Any]) -> Export:
        hashes = {name: file_sha256(path) for name, path in sorted(_walk(self.root))}
        manifest = {**_FORMAT, **description, "sha256": hashes}
        self.write(MANIFEST, json.dumps(manifest, indent=1) + "\n")
        # In this order a manifest lists all files present, wherever the process is stopped.
        for path in replaceable_files(self.folder):
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
        for name in (MANIFEST, *hashes):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.root / name).replace(self.folder / name)
        return Export(self.folder, manifest)


@contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """It also removes what a killed export left."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder / f"{_DRAFT_PREFIX}lock"
    with locked(folder, lock.name):
        try:
            for stale in folder.glob(f"{_DRAFT_PREFIX}*/"):
                shutil.rmtree(stale, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=folder) as root:
                yield Draft(Path(root), folder)
        finally:
            with suppress(OSError):
                lock.unlink()


def replaceable_files(folder: Path) -> list[Path]:
    """An earlier export's files, without its manifest. Any other content is an InputError."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; change --out")
    hashes = _listed_hashes(folder / MANIFEST)
    found = []
    for name, path in _walk(folder):
        if hashes and name == MANIFEST:
            continue
        if name not in hashes or path.is_symlink() or file_sha256(path) != hashes[name]:
            state = "has changed since it was exported" if name in hashes else "no export wrote"
            raise InputError(
                f"{folder} holds {name!r}, which {state}; give --out a new or empty folder"
            )
        found.append(path)
    return found


def _listed_hashes(manifest: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        stored = json.loads(manifest.read_bytes())
        if all(stored[key] == value for key, value in _FORMAT.items()):
            return dict(stored["sha256"])
    return {}


def _walk(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if not name.startswith(_DRAFT_PREFIX) and (path.is_symlink() or not path.is_dir()):
            yield name, path
