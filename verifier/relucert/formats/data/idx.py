"""IDX, the format of MNIST and Fashion-MNIST, gzipped or not."""

import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.formats.data.arrays import from_arrays
from relucert.formats.data.table import Choices
from relucert.formats.files import reading
from relucert.formats.limits import check_table
from relucert.formats.text import unpacked
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

# A file starts with two zero bytes, one of these, and the number of its dimensions.
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
IDX_MAGIC = re.compile(b"\0\0[%b][\1-\10]" % bytes(_TYPES))


def read_images(path: Path, choices: Choices) -> DataSet:
    if (labels := choices.labels) is None:
        raise InputError("IDX images carry no labels; name the label file with --labels")
    with reading(Path(labels)):
        if (targets := _read_idx(Path(labels))).ndim != 1:
            raise InputError("this holds images, not labels; are the two files swapped?")
    return from_arrays(_read_idx(path), targets, choices, path.name.removesuffix(".gz"))


def _read_idx(path: Path) -> NDArray[Any]:
    """No more is unpacked than the header states, and the header is held to the limits."""
    with unpacked(path) as stream:
        if not IDX_MAGIC.match(magic := stream.read(4)):
            raise InputError("this is not an IDX file")
        if len(sizes := stream.read(4 * magic[3])) != 4 * magic[3]:
            raise InputError("the IDX header is cut short; fetch the file again")
        shape, dtype = struct.unpack(f">{magic[3]}I", sizes), np.dtype(_TYPES[magic[2]])
        check_table(shape[0], math.prod(shape[1:]))
        expected = math.prod(shape) * dtype.itemsize
        content = stream.read(expected + 1)
    if len(content) != expected:
        raise InputError(
            f"the IDX header states {'×'.join(map(str, shape))} values, but the file holds "
            f"{'more' if len(content) > expected else 'fewer'}; fetch the file again"
        )
    return np.frombuffer(content, dtype).reshape(shape)
