"""The paper's class H(n, k): a point is positive when Σ relu(U_j·x + b_j) > 0.

So a network is robust just when every neuron is *safe*, that is at most 0 on all negative balls,
and at each point of each positive ball some neuron is positive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.form import Form
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import ZERO

Rationals = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Target:
    """A neuron covers it when U·centre + b > Σ radii[d]·|U_d|.

    With radii ≥ 0 that says the neuron is positive on a whole box. With radii ≤ 0 it says the
    neuron is positive somewhere in one.
    """

    centre: Point
    radii: Point

    @classmethod
    def ball(cls, centre: Sequence[mpq], radius: mpq) -> "Target":
        return cls(tuple(centre), (radius,) * len(centre))


@dataclass(frozen=True)
class Neuron:
    weights: Point
    bias: mpq

    @cached_property
    def form(self) -> Form:
        return Form.from_terms(self.bias, dict(enumerate(self.weights)))

    @cached_property
    def norm(self) -> mpq:
        """‖U‖₁, the most that the neuron changes over a distance of 1 in ℓ∞."""
        return sum(map(abs, self.form.weights), ZERO)

    def covers(self, target: Target) -> bool:
        spread = sum(target.radii[d] * abs(weight) for d, weight in self.form.terms())
        return bool(self.form.value(target.centre) > spread)

    def values(self, points: Rationals) -> Rationals:
        weights = np.array(self.form.weights, dtype=object)
        values: Rationals = points[:, list(self.form.variables)] @ weights + self.bias
        return values

    def in_integers(self) -> "Neuron":
        """The least positive multiple that has whole weights and bias."""
        numbers = (*self.weights, self.bias)
        factor = mpq(
            math.lcm(*(x.denominator for x in numbers)), math.gcd(*(x.numerator for x in numbers))
        )
        return Neuron(tuple(factor * x for x in self.weights), factor * self.bias)


def simple_fraction(value: mpq, denominator: int) -> mpq:
    """The nearest fraction whose denominator is at most this one."""
    exact = Fraction(int(value.numerator), int(value.denominator))
    return mpq(exact.limit_denominator(denominator))


def network_of(neurons: Sequence[Neuron], labels: Sequence[str] = ("0", "1")) -> Network:
    """The second label is the positive one."""
    hidden = [neuron.weights for neuron in neurons], [neuron.bias for neuron in neurons]
    return Network.from_dense([hidden, ([[1] * len(neurons)], [0])], Decision.POSITIVE, labels)


def neurons_of(network: Network, inputs: int) -> list[Neuron]:
    """The hidden neurons of a network of the class. A positive output weight only rescales one."""
    if network.inputs != inputs:
        raise InputError(f"the network takes {network.inputs} inputs, but the data has {inputs}")
    hidden, output = network.layers[0], network.layers[-1]
    signs = [network.values[code] > 0 for code in output.matrix.entries]
    is_sum = len(signs) == hidden.matrix.rows and all(signs) and not output.bias.any()
    if len(network.layers) != 2 or network.outputs != 1 or not is_sum:
        raise InputError(
            "the network must be one hidden layer summed into one output, "
            "with positive output weights and no output bias"
        )
    matrix, values = hidden.matrix, np.array(network.values, dtype=object)
    codes = np.zeros((matrix.rows, inputs), dtype=np.int32)
    rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
    codes[rows, matrix.indices] = matrix.entries
    return [Neuron(tuple(w), b) for w, b in zip(values[codes], values[hidden.bias], strict=True)]
