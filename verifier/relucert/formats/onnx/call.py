"""What an operator sees of its node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from relucert.formats.onnx.circuit import Circuit, Signal, Value
from relucert.formats.onnx.graph import Array, Node
from relucert.model.errors import InputError
from relucert.model.float_weights import exact_array


@dataclass(frozen=True)
class Call:
    """Records which attributes were read, so that none can be ignored by oversight."""

    circuit: Circuit
    node: Node
    opset: int
    operands: Sequence[Value | None]
    _read: set[str] = field(default_factory=set)

    def has(self, position: int) -> bool:
        return position < len(self.operands) and self.operands[position] is not None

    def __getitem__(self, position: int) -> Value:
        value = self.operands[position] if self.has(position) else None
        if value is None:
            raise InputError(f"its input {position} is missing")
        return value

    @property
    def values(self) -> list[Value]:
        return [self[position] for position in range(len(self.operands))]

    def constant(self, position: int) -> Array:
        value = self[position]
        if isinstance(value, Signal):
            raise InputError(
                f"'{self.node.inputs[position]}' depends on the network's input, "
                "but only a constant is supported here"
            )
        return value

    def attribute(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        return self.node.attributes.get(name, default)

    def flag(self, name: str, default: bool = False) -> bool:
        """Runtimes differ on whether 2 is true, so only 0 and 1 are read."""
        value = self.attribute(name, default)
        if value not in (0, 1):
            raise InputError(f"'{name}' must be 0 or 1, not {value}")
        return bool(value)

    def required(self, name: str) -> Any:
        if name not in self.node.attributes:
            raise InputError(f"the attribute '{name}' is missing")
        return self.attribute(name)

    def integers(self, position: int, name: str = "") -> list[int] | None:
        """A list that older operator sets give as an attribute, and newer ones as an input."""
        if not self.has(position):
            listed: list[int] | None = self.attribute(name)
            return listed
        array = self.constant(position)
        if array.dtype.kind != "i":
            raise InputError(f"'{self.node.inputs[position]}' must hold integers")
        return [int(number) for number in array.flat]

    def required_integers(self, position: int, name: str = "") -> list[int]:
        listed = self.integers(position, name)
        if listed is None:
            raise InputError(f"its input {position} is missing")
        return listed

    def scalar(self, position: int, name: str) -> Array | None:
        """Likewise for one number, made exact."""
        value = self.constant(position) if self.has(position) else self.attribute(name)
        return None if value is None else exact_array(value).reshape(())

    def choice(self, name: str, *options: str) -> str:
        """The first option is the default."""
        value: str = self.attribute(name, options[0])
        if value not in options:
            raise InputError(f"{name} = {value} is not supported")
        return value

    def check_all_read(self) -> None:
        for name in sorted(self.node.attributes.keys() - self._read):
            raise InputError(f"the attribute '{name}' is not supported")


Operator = Callable[[Call], Value | list[Value]]
