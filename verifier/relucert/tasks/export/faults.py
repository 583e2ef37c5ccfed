"""A narrow fault, planted in a network with weights that float32 holds exactly."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.errors import UndecidedError
from relucert.model.float_weights import float32_above, float32_below, nearest_float32, recoded
from relucert.model.network import Layer, Matrix, Network
from relucert.model.query import Point, Query
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes, ValueTable

Triples = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]

# The fault needs two hidden layers to grow in.
_LEAST_DEPTH = 3
# The least and the greatest power of two that float32 holds as a normal number.
_NORMAL = mpq(1, 2**126), mpq(2**127)


@dataclass(frozen=True)
class Fault:
    """Adds height · max(0, 1 − ‖x − centre‖₁ / reach) to one output.

    `reach` and ±`height` are powers of two, and `centre` is a float32 point.
    """

    centre: Point
    reach: mpq
    output: int
    height: mpq


def choose_fault(network: Network, query: Query, share: mpq, random: Random) -> Fault:
    """A fault inside the box, at most this share of its side wide, that meets one of the cases."""
    sides = list(zip(query.box.lower, query.box.upper, strict=True))
    reach = _power_below(share * min((b - a for a, b in sides if a < b), default=ONE) / 2)
    # A feature that does not move needs no room.
    inner = [(low + reach, high - reach) if low < high else (low, high) for low, high in sides]
    centre = tuple(_float32_between(low, high, random) for low, high in inner)
    outputs = network.evaluate(centre)
    piece = min((piece for (piece,) in query.cases), key=lambda p: p.value(centre, outputs))
    output, weight = next(iter(piece.outputs.items()))
    # About twice the margin: it ends up near its own negative, well clear of any rounding.
    size = _power_below(3 * abs(piece.value(centre, outputs)) or ONE)
    if not all(_NORMAL[0] <= x <= _NORMAL[1] for x in (reach, size, size / reach)):
        raise UndecidedError("a fault of this width and height does not fit into float32")
    return Fault(centre, reach, output, -size if weight > 0 else size)


def _power_below(value: mpq) -> mpq:
    power = mpq(2) ** (value.numerator.bit_length() - value.denominator.bit_length())
    return power if power <= value else power / 2


def _float32_between(low: mpq, high: mpq, random: Random) -> mpq:
    least, most = float32_above(low), float32_below(high)
    if least > most:
        raise UndecidedError("the ball holds no float32 point with room for a fault around it")
    return nearest_float32(least + (most - least) * mpq(random.random()))


def plant(network: Network, fault: Fault) -> Network:
    """The network plus the fault: 2n neurons in the first layer, and one in each later one."""
    table = ValueTable()
    layers = list(recoded(network.layers, table.codes(network.values)))
    while len(layers) < _LEAST_DEPTH:
        layers[:1] = _behind_split_inputs(layers[0], table)
    split = _split(network.inputs, table)
    distances = split.matrix.rows
    one, minus_one = table.codes([ONE, -ONE])
    slope = table.code(fault.height / fault.reach)

    offsets = table.codes([*(-c for c in fault.centre), *fault.centre])
    planted = [_grown(layers[0], 0, offsets, _triples(split.matrix), (len(layers[0].bias), 0))]
    peak = np.zeros(distances, int), np.arange(distances), np.full(distances, minus_one)
    planted.append(_beside(layers[1], distances, table.codes([fault.reach]), peak))
    carried: dict[Matrix, Matrix] = {}
    for layer in layers[2:-1]:
        if layer.matrix not in carried:
            carried[layer.matrix] = _beside(layer, 1, table.codes([ZERO]), _single(one)).matrix
        planted.append(Layer(carried[layer.matrix], np.append(layer.bias, np.int32(0))))
    corner = fault.output, layers[-1].matrix.columns
    planted.append(_grown(layers[-1], 1, table.codes([]), _single(slope), corner))
    return replace(network, values=tuple(table.values), layers=tuple(planted))


def _split(inputs: int, table: ValueTable) -> Layer:
    """relu(x), then relu(−x)."""
    rows, signs = np.arange(2 * inputs), np.repeat(table.codes([ONE, -ONE]), inputs)
    matrix = Matrix.from_triples((2 * inputs, inputs), rows, rows % inputs, signs)
    return Layer(matrix, np.zeros(2 * inputs, dtype=np.int32))


def _behind_split_inputs(layer: Layer, table: ValueTable) -> list[Layer]:
    """The same function one layer deeper, since x = relu(x) − relu(−x)."""
    inputs = layer.matrix.columns
    rows, columns, entries = _triples(layer.matrix)
    negated = rows, columns, table.codes([-table.values[code] for code in entries.tolist()])
    return [_split(inputs, table), _grown(layer, inputs, table.codes([]), negated, (0, inputs))]


def _triples(matrix: Matrix) -> Triples:
    return np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr)), matrix.indices, matrix.entries


def _single(code: int) -> Triples:
    return np.array([0]), np.array([0]), np.array([code])


def _beside(layer: Layer, columns: int, bias: Codes, block: Triples) -> Layer:
    """With new neurons that read only the new columns."""
    return _grown(layer, columns, bias, block, (layer.matrix.rows, layer.matrix.columns))


def _grown(
    layer: Layer, columns: int, bias: Codes, block: Triples, corner: tuple[int, int]
) -> Layer:
    """With more columns, a row for each new bias, and the block's weights from the corner on."""
    matrix = layer.matrix
    moved = block[0] + corner[0], block[1] + corner[1], block[2]
    parts = (np.concatenate(pair) for pair in zip(_triples(matrix), moved, strict=True))
    shape = matrix.rows + len(bias), matrix.columns + columns
    return Layer(Matrix.from_triples(shape, *parts), np.concatenate([layer.bias, bias]))
