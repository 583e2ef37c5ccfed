"""A data set from arrays or lists X and y."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.formats.data.labels import code_labels, is_missing, label_text
from relucert.formats.data.table import Choices, Row, Table
from relucert.formats.limits import MAX_DISTINCT, check_limit, check_table
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import exact
from relucert.model.values import Codes


def from_arrays(points: Any, labels: object, choices: Choices, name: str = "data") -> DataSet:
    """X has one row, or one image, for each sample. A flat X is one feature."""
    choices.refuse("label")
    x, y = _as_array(points, "X"), _as_array(labels, "y")
    if x.ndim == 1 and x.dtype == object:
        lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in x]
        if k := next((k for k, length in enumerate(lengths) if length != lengths[0]), 0):
            raise InputError(f"sample {k} has {lengths[k]} features, but sample 0 has {lengths[0]}")
    check_table(len(x), math.prod(x.shape[1:]))
    if y.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"there are {len(x)} samples, but the labels have the shape {y.shape}; "
            "give one label for each sample"
        )
    cells, is_whole = x.reshape(len(x), -1), not (choices.drop or choices.one_hot)
    texts = list(map(label_text, y.ravel()))
    if len({isinstance(k, bool | np.bool_) for k in y.ravel() if not is_missing(k)}) > 1:
        raise InputError("the labels mix True or False with other values; use one kind")
    if is_whole and x.dtype.kind in "biuf" and not choices.skip_missing and np.isfinite(x).all():
        places = [f"sample {k}" for k in range(len(x))]
        data = DataSet(*_code_numbers(cells), *code_labels(texts, places), name)
    else:
        # A data frame as X keeps its columns' names.
        names = [*map(str, getattr(points, "column_names", getattr(points, "columns", ())))]
        table = Table(names, range(cells.shape[1]), choices, "sample")
        data = table.read(name, (Row(k, [*row.tolist(), texts[k]]) for k, row in enumerate(cells)))
    return replace(data, image_shape=x.shape[1:]) if x.ndim == 3 and is_whole else data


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


def _code_numbers(table: NDArray[Any]) -> tuple[tuple[mpq, ...], Codes]:
    """In pieces, so that nothing but the codes is as large as the table."""
    table = table.view(np.uint8) if table.dtype == np.bool_ else table
    step = max(1, 2**20 // table.shape[1])
    pieces = [slice(start, start + step) for start in range(0, len(table), step)]
    distinct, codes = np.unique(table[:0]), np.empty(table.shape, dtype=np.int32)
    for piece in pieces:
        distinct = np.union1d(distinct, table[piece])
        check_limit(len(distinct), MAX_DISTINCT, "distinct numbers")
    # Bytes are looked up in a table of all 256, which is far quicker than a search.
    known = distinct.searchsorted(np.arange(256)) if table.dtype == np.uint8 else None
    for piece in pieces:
        codes[piece] = distinct.searchsorted(table[piece]) if known is None else known[table[piece]]
    return tuple(map(exact, distinct.tolist())), codes
