"""A data set from arrays or lists X and y."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.formats.data.labels import code_labels, label_text
from relucert.formats.data.samples import rising, sample_name
from relucert.formats.limits import MAX_DISTINCT, check_limit, check_table
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import exact
from relucert.model.values import Codes, ValueTable

_CHUNK = 2**20


def from_arrays(points: object, labels: object, name: str = "data") -> DataSet:
    """X has one row, or one image, for each sample. A flat X is one feature."""
    x, y = _as_array(points, "X"), _as_array(labels, "y")
    if x.ndim == 1 and x.dtype == object:
        _check_equal_lengths(x)
    check_table(len(x), math.prod(x.shape[1:]))
    if y.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"there are {len(x)} samples, but the labels have the shape {y.shape}; "
            "give one label for each sample"
        )
    classes, targets = code_labels(_label_texts(y.ravel()), sample_name)
    table = x.reshape(len(x), -1)
    values, codes = _code_numbers(table) if x.dtype.kind in "biuf" else _code_objects(table)
    image = (x.shape[1], x.shape[2]) if x.ndim == 3 else None
    return DataSet(values, codes, classes, targets, name, image_shape=image)


def _as_array(source: Any, name: str) -> NDArray[Any]:
    if np.ma.isMaskedArray(source) and np.ma.is_masked(source):
        raise InputError(f"{name} has masked entries; fill them in, or leave their samples out")
    # NumPy would give a list one type for all its items: 2**60 + 1 beside 0.5 would be rounded.
    parts = source if isinstance(source, list | tuple) else [source]
    kinds = {str(getattr(part, "dtype", object)) for part in parts}
    is_typed = len(kinds) == 1 and all(hasattr(part, "dtype") for part in parts)
    try:
        array = np.asarray(source, dtype=None if is_typed else object)
    except ValueError:
        raise InputError(f"the samples of {name} differ in shape; give them all one") from None
    if array.ndim == 0 or array.dtype.kind not in "biufOUST":
        raise InputError(f"{name} must be a dense array or a list, of real numbers or of text")
    return array


def _check_equal_lengths(rows: NDArray[Any]) -> None:
    lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    for index, length in enumerate(lengths):
        if length != lengths[0]:
            raise InputError(f"sample {index} has {length} features, but sample 0 has {lengths[0]}")


def _label_texts(labels: NDArray[Any]) -> list[str]:
    texts = []
    for index, label in enumerate(labels):
        try:
            texts.append(label_text(label))
        except InputError as error:
            raise InputError(f"the label of sample {index}: {error}") from None
    if labels.dtype == object and len({isinstance(k, bool | np.bool_) for k in labels}) > 1:
        raise InputError("the labels mix True or False with other values; use one kind")
    return texts


def _code_numbers(table: NDArray[Any]) -> tuple[tuple[mpq, ...], Codes]:
    """In pieces, so that nothing but the codes is as large as the table."""
    if table.dtype == np.bool_:
        table = table.astype(np.uint8)
    step = max(1, _CHUNK // table.shape[1])
    pieces = [slice(start, start + step) for start in range(0, len(table), step)]
    distinct = np.unique(table[:0])
    for piece in pieces:
        distinct = np.union1d(distinct, table[piece])
        check_limit(len(distinct), MAX_DISTINCT, "distinct numbers")
    if not np.isfinite(distinct).all():
        index, feature = np.unravel_index(np.isfinite(table).argmin(), table.shape)
        raise InputError(
            f"sample {index}, feature {feature}: {table[index, feature]} is not a finite number"
        )
    codes = np.empty(table.shape, dtype=np.int32)
    # Bytes are looked up in a table of all 256, which is far quicker than a search.
    byte_codes = np.searchsorted(distinct, np.arange(256)) if table.dtype == np.uint8 else None
    for piece in pieces:
        part = table[piece]
        codes[piece] = np.searchsorted(distinct, part) if byte_codes is None else byte_codes[part]
    return tuple(map(exact, distinct.tolist())), codes


def _code_objects(table: NDArray[Any]) -> tuple[tuple[mpq, ...], Codes]:
    values = ValueTable()
    codes = np.empty(table.shape, dtype=np.int32)
    for index, row in enumerate(table):
        for feature, cell in enumerate(row.tolist()):
            try:
                codes[index, feature] = values.code(_exact_cell(cell))
            except InputError as error:
                cause = str(error).splitlines()[0][:200]
                raise InputError(f"sample {index}, feature {feature}: {cause}") from None
        check_limit(len(values.values), MAX_DISTINCT, "distinct numbers")
    # The table starts with zero, which the data may lack.
    unused = int(codes.all())
    return rising(values.values[unused:], codes - unused)


def _exact_cell(cell: object) -> mpq:
    if isinstance(cell, bytes):
        return exact(cell.decode(errors="replace"))
    return exact(int(cell) if isinstance(cell, np.bool_) else cell)
