"""The JSON exchange format for networks."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from relucert.formats.documents import (
    as_list,
    as_number,
    as_object,
    field,
    number_text,
    parse_document,
)
from relucert.formats.files import located, writing
from relucert.formats.limits import MAX_LAYERS, MAX_TEXT_BYTES, check_limit
from relucert.formats.network.header import (
    FORMAT,
    HEADER_KEYS,
    network_header,
    read_inputs,
    read_rule,
)
from relucert.formats.text import read_text
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.network import Layer, Matrix, Network
from relucert.model.values import ValueTable


def read_network_json(path: Path) -> Network:
    document = as_object(parse_document(read_text(path), FORMAT), (*HEADER_KEYS, "layers"))
    width, rule = read_inputs(document), read_rule(document)
    entries = as_list(field(document, "layers"), "'layers'")
    check_limit(len(entries), MAX_LAYERS, "layers")
    table = ValueTable()
    coded = lru_cache(maxsize=None, typed=True)(lambda value: table.code(as_number(value)))

    def code(value: object) -> int:
        # A list or an object cannot be a key of the cache; `as_number` refuses it.
        return coded(as_number(value) if isinstance(value, list | dict) else value)

    shared: dict[bytes, Matrix] = {}
    layers = []
    for number, entry in enumerate(entries):
        with located(f"layer {number}"):
            layer = as_object(entry, ("weights", "bias"))
            bias = np.array([code(b) for b in as_list(field(layer, "bias"), "'bias'")], np.int32)
            weights = as_list(field(layer, "weights"), "'weights'")
            matrix = _read_matrix(weights, (len(bias), width), code)
        layers.append(Layer(shared.setdefault(matrix.digest, matrix), bias))
        width = len(bias)
    return Network(tuple(table.values), tuple(layers), *rule)


def _read_matrix(
    weights: list[object], shape: tuple[int, int], code: Callable[[object], int]
) -> Matrix:
    triples = []
    for position, weight in enumerate(watched(weights)):
        match weight:
            case [row, column, value] if type(row) is int and type(column) is int:
                if not (0 <= row < shape[0] and 0 <= column < shape[1]):
                    raise InputError(
                        f"weight {position} lies outside the layer's {shape[0]}×{shape[1]} "
                        "matrix; indices count from 0, and there is one row for each bias"
                    )
                triples.append((row, column, code(value)))
            case _:
                raise InputError(f"weight {position} must be [row, column, value], with integers")
    return Matrix.from_triples(shape, *np.array(triples, dtype=np.int64).reshape(-1, 3).T)


def write_network_json(network: Network, path: Path) -> None:
    """One layer to a line."""
    header = {key: value for key, value in network_header(network).items() if value}
    with writing(path) as stream:
        texts = [f'"{number_text(value)}"' for value in network.values]
        weights: dict[bytes, str] = {}
        stream.write(f'{json.dumps(header)[:-1]}, "layers": ['.encode())
        for number, layer in enumerate(network.layers):
            key = layer.matrix.digest
            if key not in weights:
                weights[key] = _weights_text(layer.matrix, texts)
            bias = ", ".join(map(texts.__getitem__, layer.bias.tolist()))
            stream.write(b",\n" if number else b"\n")
            stream.write(f'{{"weights": [{weights[key]}], "bias": [{bias}]}}'.encode())
            if stream.tell() > MAX_TEXT_BYTES - 8:
                raise InputError(
                    f"as JSON it is past the limit of {MAX_TEXT_BYTES:,} bytes; use .npz"
                )
        stream.write(b"\n]}\n")


def _weights_text(matrix: Matrix, texts: Sequence[str]) -> str:
    rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
    triples = zip(rows.tolist(), matrix.indices.tolist(), matrix.entries.tolist(), strict=True)
    return ", ".join(f"[{row}, {column}, {texts[code]}]" for row, column, code in triples)
