"""The compact format for networks."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.formats.archive import Archive, header_array, packed, values_array, write_archive
from relucert.formats.documents import as_object
from relucert.formats.files import located
from relucert.formats.limits import MAX_ARRAY_ENTRIES, MAX_LAYERS, check_limit
from relucert.formats.network.header import (
    FORMAT,
    HEADER_KEYS,
    network_header,
    read_inputs,
    read_rule,
)
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.network import Layer, Matrix, Network
from relucert.model.values import Codes, ValueTable


def write_network_npz(network: Network, path: Path) -> None:
    matrices = list({layer.matrix.digest: layer.matrix for layer in network.layers}.values())
    position = {matrix.digest: k for k, matrix in enumerate(matrices)}
    widest = max(max(matrix.rows, matrix.columns) for matrix in matrices)
    # A network may list a number twice, which the format forbids.
    table = ValueTable()
    recode = packed([table.codes(network.values)], len(network.values) - 1)

    def codes(parts: list[Codes]) -> NDArray[Any]:
        joined = packed(parts, len(network.values) - 1)
        return joined if len(table.values) == len(network.values) else recode[joined]

    with located(path):
        values = values_array(table.values)
    used = [position[layer.matrix.digest] for layer in network.layers]
    arrays = {
        "header": header_array(network_header(network)),
        "values": values,
        "matrix_rows": packed([[matrix.rows for matrix in matrices]], widest),
        "matrix_columns": packed([[matrix.columns for matrix in matrices]], widest),
        "row_lengths": packed([np.diff(matrix.indptr) for matrix in matrices], widest),
        "columns": packed([matrix.indices for matrix in matrices], widest),
        "entries": codes([matrix.entries for matrix in matrices]),
        "layer_matrix": packed([used], len(matrices)),
        "bias": codes([layer.bias for layer in network.layers]),
    }
    write_archive(path, arrays)


def read_network_npz(path: Path) -> Network:
    with Archive(path) as archive:
        header, values = as_object(archive.header(FORMAT), HEADER_KEYS), archive.values()
        inputs, rule = read_inputs(header), read_rule(header)
        if len(ValueTable(values)) != len(values):
            raise InputError("the array 'values' lists a number twice")
        matrices = _read_matrices(archive, len(values) - 1)
        used = archive.integers("layer_matrix", len(matrices) - 1, MAX_LAYERS)
        rows = np.array([matrix.rows for matrix in matrices], dtype=np.int64)
        biases = _pieces(archive, "bias", rows[used], len(values) - 1)
    # Equal biases are shared too: in a deep network most layers repeat a few of them.
    shared: dict[bytes, Codes] = {}
    layers = []
    for k, bias in watched(zip(used.tolist(), biases, strict=True)):
        if (key := bias.tobytes()) not in shared:
            shared[key] = bias.astype(np.int32)
        layers.append(Layer(matrices[k], shared[key]))
    network = Network(values, tuple(layers), *rule)
    if network.inputs != inputs:
        raise InputError(f"'inputs' is {inputs}, but the first layer takes {network.inputs}")
    return network


def _read_matrices(archive: Archive, largest_code: int) -> list[Matrix]:
    rows = archive.integers("matrix_rows", MAX_ARRAY_ENTRIES, MAX_LAYERS)
    widths = archive.integers("matrix_columns", MAX_ARRAY_ENTRIES, MAX_LAYERS).tolist()
    if len(rows) != len(widths):
        raise InputError("the arrays 'matrix_rows' and 'matrix_columns' differ in length")
    widest = max(widths, default=0)
    lengths = _pieces(archive, "row_lengths", rows, widest)
    counts = np.array([part.sum(dtype=np.int64) for part in lengths], dtype=np.int64)
    columns = _pieces(archive, "columns", counts, widest)
    entries = _pieces(archive, "entries", counts, largest_code)
    shared: dict[bytes, Matrix] = {}
    matrices = []
    for number, parts in enumerate(watched(zip(widths, lengths, columns, entries, strict=True))):
        with located(f"matrix {number}"):
            matrix = _checked_matrix(*parts)
        matrices.append(shared.setdefault(matrix.digest, matrix))
    return matrices


def _pieces(archive: Archive, name: str, sizes: NDArray[Any], largest: int) -> list[NDArray[Any]]:
    """The array, cut into pieces of these sizes."""
    ends = [0, *np.cumsum(sizes, dtype=np.int64).tolist()]
    check_limit(ends[-1], MAX_ARRAY_ENTRIES, f"entries of '{name}'")
    array = archive.integers(name, largest)
    if len(array) != ends[-1]:
        raise InputError(f"the array '{name}' has {len(array)} entries, but needs {ends[-1]}")
    return [array[start:end] for start, end in pairwise(ends)]


def _checked_matrix(
    width: int, lengths: NDArray[Any], columns: NDArray[Any], entries: NDArray[Any]
) -> Matrix:
    indices = columns.astype(np.int32)
    rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths.astype(np.int64))
    if (indices >= width).any():
        raise InputError(f"a weight lies outside its {width} columns")
    if ((np.diff(rows) == 0) & (np.diff(indices) <= 0)).any():
        raise InputError("the columns must rise within each row, and none may be given twice")
    kept = entries != 0
    indptr = np.searchsorted(rows[kept], np.arange(len(lengths) + 1, dtype=np.int32))
    return Matrix(width, indptr.astype(np.int32), indices[kept], entries[kept].astype(np.int32))
