"""Float32 execution: rounding errors as variables of the graph, and the replay of a witness."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, Q, is_finite
from relucert_check.forms import NOTHING, Box, Form, combine, variable
from relucert_check.graph import Graph, Products
from relucert_check.network import Network
from relucert_check.parsing import Array

UNIT, TINY, LARGEST = Q(1, 2**24), Q(1, 2**149), Q((2**24 - 1) * 2**104)


def _power_above(x: Q) -> Q:
    """The least power of two that is at least x > 0."""
    power = Q(2) ** (x.numerator.bit_length() - x.denominator.bit_length())
    return power if power >= x else 2 * power


def _next_float32(x: Q) -> Q:
    """The least float32 that is at least x, were there no overflow."""
    spacing = max(_power_above(abs(x)) * UNIT, TINY) if x else TINY
    return -(-x // spacing) * spacing


def is_float32(x: Q) -> bool:
    return bool(abs(x) <= LARGEST and _next_float32(x) == x)


def require_point_in(box: Box) -> None:
    for j, (low, high) in enumerate(zip(box.lower, box.upper, strict=True)):
        x = _next_float32(
            max(low + TINY / 2 if j in box.open_lower and is_float32(low) else low, -LARGEST)
        )
        inside = x <= LARGEST and (x < high if j in box.open_upper else x <= high)
        require(inside, "the box holds no float32 point")


def weights_of(network: Network) -> Array:
    values = np.array([float(v) if is_float32(v) else np.nan for v in network.values], np.float32)
    for codes in (network.bias, *(matrix.codes for matrix in set(network.matrices))):
        require(not np.isnan(values[codes]).any(), "a weight or bias is no float32")
    return values


def replay(network: Network, weights: Array, point: Sequence[Q]) -> list[Q]:
    require(all(map(is_float32, point)), "the witness is no float32 point")
    with np.errstate(all="ignore"):
        for total in network.sums(np.array([float(x) for x in point], np.float32), weights):
            require(np.isfinite(total).all(), "the witness overflows float32")
    return [Q(y) for y in total.tolist()]


class Float32Graph(Graph):
    def __init__(self, hull: Box) -> None:
        super().__init__(hull)
        self._shared: dict[Form, int] = {}

    def passes(self, weight: Q) -> bool:
        return bool(weight == 1)

    def neuron(self, bias: Q, products: Products, steps: Any, hidden: bool) -> Form:
        p = self.preactivation(combine(bias, products), steps)
        operands = [(w, form) for w, form in [(ONE, Form(bias)), *products] if form != NOTHING]
        p = p.plus(self._error(p, operands, hidden))
        return self.relu(p) if hidden else p

    def _error(self, p: Form, operands: Products, hidden: bool) -> Form:
        ranges = [sorted((w * self.lo(form), w * self.hi(form))) for w, form in operands]
        k, magnitude = len(operands), sum(max(-low, high) for low, high in ranges)
        require(magnitude <= 2**126 and k <= 2**22, "the sum may overflow float32")
        if k <= 2 and all(abs(w) == 1 for w, _ in operands):
            if k <= 1:
                return NOTHING
            # One rounding, which is an odd function of the exact sum alone.
            sign = -ONE if (p.weights[-1] if p.weights else p.constant) < 0 else ONE
            if (key := p.times(sign)) not in self._shared:
                self._shared[key] = self._variable(UNIT * max(-self.lo(p), self.hi(p)) + TINY)
            return variable(self._shared[key], sign)
        if hidden:
            magnitude = min(magnitude, 2 * sum(max(high, ZERO) for _, high in ranges))
        gamma = k * UNIT / (1 - k * UNIT)
        return variable(self._variable((gamma * magnitude + k * TINY) / (1 - gamma)))

    def _variable(self, error: Q) -> int:
        require(is_finite(error), "the rounding error has no bound")
        return self.add(None, -_power_above(error), _power_above(error))
