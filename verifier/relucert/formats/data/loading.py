"""A checked data set from a name, a file, a data frame or arrays."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from relucert.formats.data.arrays import from_arrays
from relucert.formats.data.bundled import BUNDLED, read_bundled
from relucert.formats.data.csv_file import read_csv, save_csv
from relucert.formats.data.frames import read_arff, read_frame, read_parquet
from relucert.formats.data.idx import IDX_MAGIC, read_images
from relucert.formats.data.labels import as_items, two_classes
from relucert.formats.data.npz import read_data_npz, save_data
from relucert.formats.data.table import Choices, Column
from relucert.formats.files import file_sha256, located, reading
from relucert.formats.text import unpacked
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

__all__ = ["DATA_OPTIONS", "DataSource", "load_data", "save_csv", "save_data"]

DATA_OPTIONS = ("label", "labels", "positive", "drop", "one_hot", "skip_missing", "skip_conflicts")
_READERS = {".npz": read_data_npz, ".parquet": read_parquet, ".arff": read_arff}


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...


DataSource = DataSet | str | Path | tuple[Any, Any] | Frame


def load_data(
    source: DataSource,
    *,
    label: Column | None = None,
    labels: str | Path | None = None,
    positive: str | int | Iterable[object] | None = None,
    drop: Column | Iterable[Column] = (),
    one_hot: Column | Iterable[Column] = (),
    skip_missing: bool = False,
    skip_conflicts: bool = False,
) -> DataSet:
    """Read a bundled name, a CSV, Parquet, ARFF, .npz or IDX file, a data frame or a pair (X, y).

    `label`, `drop` and `one_hot` take columns by name or by number from 0. `labels` is the label
    file of IDX images. `positive` names the classes that become "1"; the rest become "0".
    `skip_missing` omits rows with a gap, and `skip_conflicts` equal points whose labels differ.
    """
    data = _read(source, Choices(label, labels, as_items(drop), as_items(one_hot), skip_missing))
    with located(data.name):
        data = data if positive is None else two_classes(data, positive)
        data = data.without_conflicts() if skip_conflicts else data
    # Found once here, λ travels to the workers. A task that needs it and lacks it says why.
    with suppress(InputError):
        _ = data.separation
    return data


def _read(source: DataSource, choices: Choices) -> DataSet:
    if isinstance(source, str) and (name := source.lower().replace("_", "-")) in BUNDLED:
        with reading(Path(name)):
            return read_bundled(name, choices)
    if isinstance(source, str | os.PathLike):
        with reading(Path(source)):
            return _read_file(Path(source), choices)
    choices.refuse("labels")
    if isinstance(source, DataSet):
        choices.refuse("label", "drop", "one_hot")
        return source
    if isinstance(source, tuple | list) and len(source) == 2:
        return from_arrays(source[0], source[1], choices)
    return read_frame(source, choices)


def _read_file(path: Path, choices: Choices) -> DataSet:
    if not path.exists():
        raise InputError(f"there is no such file; the bundled names are {', '.join(BUNDLED)}")
    if (reader := _reader(path)) is not read_images:
        choices.refuse("labels")
    return replace(reader(path, choices), source_sha256=file_sha256(path))


def _reader(path: Path) -> Callable[[Path, Choices], DataSet]:
    """By the file's first bytes, or else by its name."""
    named = _READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix, read_csv)
    if not path.is_file():  # A look at a pipe would use up its start.
        return named
    with unpacked(path) as stream:
        start = stream.read(5)
    if start.startswith(b"PK\3\4") and named is read_csv:
        raise InputError("this is a ZIP archive or a workbook; unpack it, or save the sheet as CSV")
    # A header such as PAR1,PAR2 is text.
    return (
        read_images if IDX_MAGIC.match(start) else read_parquet if start == b"PAR1\x15" else named
    )
