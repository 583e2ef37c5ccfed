"""The sparse data sets of the paper's proofs, and their files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from gmpy2 import mpq

from relucert.formats.data.loading import save_csv, save_data
from relucert.formats.limits import check_limit
from relucert.model.dataset import DataSet, sorted_labels
from relucert.model.errors import InputError
from relucert.model.rationals import ZERO

MAX_COORDINATES = 20_000_000

#: The nonzero coordinates of a point, and its label: 0 is negative, and 1 is positive.
SparseSample = tuple[Mapping[int, mpq], int]


def check_size(samples: int, features: int) -> None:
    check_limit(samples * features, MAX_COORDINATES, "coordinates in the data set")


def sparse_data(name: str, features: int, samples: Sequence[SparseSample]) -> DataSet:
    check_size(len(samples), features)
    values = sorted({ZERO, *(x for point, _ in samples for x in point.values())})
    code = {value: position for position, value in enumerate(values)}
    codes = np.full((len(samples), features), code[ZERO], dtype=np.int32)
    for row, (point, _) in enumerate(samples):
        codes[row, list(point)] = [code[x] for x in point.values()]
    targets = np.array([label for _, label in samples], dtype=np.int32)
    return DataSet(tuple(values), codes, sorted_labels(map(str, targets)), targets, name)


def write_data(data: DataSet, path: str | Path) -> None:
    """Exactly, in the format that the name asks for."""
    writer = {".csv": save_csv, ".npz": save_data}.get(Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: a data set's name must end in .csv or .npz")
    writer(data, path)


def keep_data(data: DataSet, path: str | Path | None, source: object) -> None:
    """Write a reduction's data set if that is asked for, but never over its input."""
    if path is not None:
        if isinstance(source, str | Path) and Path(path).exists() and Path(path).samefile(source):
            raise InputError(f"{path} is the input; give the data set another name")
        write_data(data, path)
