"""A checked data set from a name, a file or arrays."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from relucert.formats.data.arrays import from_arrays
from relucert.formats.data.bundled import BUNDLED, read_bundled
from relucert.formats.data.csv_file import read_csv, save_csv
from relucert.formats.data.idx import is_idx, read_idx
from relucert.formats.data.labels import two_classes
from relucert.formats.data.npz import read_data_npz, save_data
from relucert.formats.data.samples import Samples
from relucert.formats.files import located, reading
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.separation import EqualPointsError

__all__ = ["DataSource", "load_data", "save_csv", "save_data"]

DataSource = DataSet | str | Path | tuple[Any, Any]


def load_data(
    source: DataSource,
    *,
    label: str | int | None = None,
    labels: str | Path | None = None,
    positive: str | int | Iterable[object] | None = None,
) -> DataSet:
    """Read a bundled name, a CSV, .npz or IDX file, or a pair (X, y), and find its λ.

    `label` is a CSV's label column, by name or by number from 0. `labels` is the label file of
    IDX images. `positive` names the labels that become class "1"; the rest become "0".
    """
    if isinstance(source, str) and (name := source.lower().replace("_", "-")) in BUNDLED:
        with reading(Path(name)):
            _refuse_options(label=label, labels=labels)
            return _checked(Samples(read_bundled(name)), positive)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        with reading(path):
            return _checked(_read_file(path, label, labels), positive)
    _refuse_options(label=label, labels=labels)
    if isinstance(source, DataSet):
        with located(source.name):
            return _checked(Samples(source), positive)
    if isinstance(source, tuple | list) and len(source) == 2:
        return _checked(Samples(from_arrays(*source)), positive)
    raise InputError(
        f"the data must be a name, a path or a pair (X, y), not this {type(source).__name__}"
    )


def _read_file(path: Path, label: str | int | None, labels: str | Path | None) -> Samples:
    if not path.exists():
        raise InputError(f"there is no such file; the bundled names are {', '.join(BUNDLED)}")
    if path.suffix.lower() == ".npz":
        _refuse_options(label=label, labels=labels)
        return Samples(read_data_npz(path))
    if is_idx(path):
        _refuse_options(label=label)
        return Samples(_read_images(path, labels))
    _refuse_options(labels=labels)
    return read_csv(path, label)


def _read_images(path: Path, labels: str | Path | None) -> DataSet:
    if labels is None:
        raise InputError("IDX images carry no labels; name the label file with --labels")
    with reading(Path(labels)):
        targets = read_idx(Path(labels))
        if targets.ndim != 1:
            raise InputError("this holds images, not labels; are the two files swapped?")
    return from_arrays(read_idx(path), targets, path.name.removesuffix(".gz"))


def _refuse_options(**options: object) -> None:
    uses = {"label": "names a column of a CSV file", "labels": "goes with IDX images only"}
    for option, value in options.items():
        if value is not None:
            raise InputError(f"--{option} {uses[option]}; leave it out for this data")


def _checked(samples: Samples, positive: object) -> DataSet:
    data = samples.data
    if len(data.classes) == 1:
        raise InputError(
            f"there is one class only, {data.classes[0]!r}; two or more are needed, "
            "so check that the labels are the right ones"
        )
    if positive is not None:
        data = two_classes(data, positive)
    try:
        _ = data.separation
    except EqualPointsError as error:
        first, second = error.pair
        raise InputError(
            f"{samples.row_name(first)} and {samples.row_name(second)} are equal points with "
            f"different labels, {samples.data.label(first)!r} and {samples.data.label(second)!r}; "
            "remove or relabel one"
        ) from None
    return data
