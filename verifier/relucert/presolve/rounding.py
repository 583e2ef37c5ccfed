"""Float32 execution as exact arithmetic plus small free variables. See docs/float32.md."""

from collections.abc import Sequence

from gmpy2 import mpq

from relucert.model.errors import UndecidedError
from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.nodes import Nodes

_UNIT_ROUNDOFF = mpq(1, 2**24)
_LEAST_SUBNORMAL = mpq(1, 2**149)
_SAFE_MAGNITUDE = mpq(2**126)
_MOST_OPERANDS = 2**22


class Rounding:
    """Adds to a neuron's exact sum a variable that covers every way to compute it in float32."""

    def __init__(self, graph: Nodes) -> None:
        self._graph = graph
        self._errors: dict[object, Form] = {}

    def perturbed(
        self, total: Form, products: Sequence[tuple[mpq, Form]], bias: mpq, hidden: bool
    ) -> tuple[Form, bool]:
        """The sum with its error, and whether every neuron with this row gets the same value."""
        # A dead unit is exactly 0, and adding 0 is exact.
        products = [(weight, form) for weight, form in products if form.weights or form.constant]
        ranges = [sorted(w * end for end in self._graph.interval(form)) for w, form in products]
        if bias:
            ranges.append([bias, bias])
        count = len(ranges)
        magnitude = sum((max(-low, high) for low, high in ranges), ZERO)
        if magnitude > _SAFE_MAGNITUDE or count > _MOST_OPERANDS:
            raise UndecidedError("a sum in the network may overflow in float32")
        if count <= 2 and all(abs(weight) == ONE for weight, _ in products):
            return (total if count < 2 else total + self._addition_error(total)), True
        gamma = count * _UNIT_ROUNDOFF / (1 - count * _UNIT_ROUNDOFF)
        if hidden:
            # Where the negative operands outweigh the positive ones, ReLU gives exactly 0.
            magnitude = min(magnitude, 2 * sum((max(high, ZERO) for _, high in ranges), ZERO))
        radius = (gamma * magnitude + count * _LEAST_SUBNORMAL) / (1 - gamma)
        return total + self._graph.free_variable(_power_of_two_above(radius)), False

    def _addition_error(self, total: Form) -> Form:
        """One rounding is an odd function of the exact sum, so ±total share a variable."""
        sign = ONE if (total.weights[-1] if total.weights else total.constant) >= 0 else -ONE
        key = total.scaled(sign).key
        if key not in self._errors:
            low, high = self._graph.interval(total)
            radius = _UNIT_ROUNDOFF * max(-low, high) + _LEAST_SUBNORMAL
            self._errors[key] = self._graph.free_variable(_power_of_two_above(radius))
        return self._errors[key].scaled(sign)


def _power_of_two_above(value: mpq) -> mpq:
    """Keeps the numbers short: exact radii would grow by 24 bits with every layer."""
    power = mpq(2) ** (value.numerator.bit_length() - value.denominator.bit_length())
    return power if power >= value else 2 * power
