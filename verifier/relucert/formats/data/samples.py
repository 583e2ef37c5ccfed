"""Exact coordinates in arrays, and a data set that remembers how its source numbers the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.values import Codes

RowName = Callable[[int], str]


def sample_name(index: int) -> str:
    return f"sample {index}"


@dataclass(frozen=True)
class Samples:
    data: DataSet
    row_name: RowName = sample_name


def rising(values: Sequence[mpq], codes: Codes) -> tuple[tuple[mpq, ...], Codes]:
    """The same points, coded by a table that rises strictly."""
    distinct = sorted(set(values))
    position = {value: code for code, value in enumerate(distinct)}
    return tuple(distinct), np.array([position[value] for value in values], dtype=np.int32)[codes]
