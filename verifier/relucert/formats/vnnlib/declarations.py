"""The variables of a property: X_0 and Y_0 in version 1.0, named tensors in 2.0."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relucert.formats.vnnlib.syntax import Group, shown
from relucert.model.deadline import watched
from relucert.model.errors import InputError

MAX_VARIABLES = 1_000_000

_NUMBERED = re.compile(r"([XY])_([0-9]{1,9})", re.IGNORECASE)
_INDEXED = re.compile(r"([A-Za-z][\w.-]*)(?:\[\s*((?:[0-9]{1,9}\s*,\s*)*[0-9]{1,9})?\s*\])?")
_ELEMENT_TYPES = ("real", "float16", "float32", "float64")


class Variable(NamedTuple):
    is_output: bool
    position: int


@dataclass(frozen=True)
class Tensor:
    name: str
    element_type: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _split(word: str) -> tuple[str, tuple[int, ...]] | None:
    match = _INDEXED.fullmatch(word)
    if match is None:
        return None
    return match[1], tuple(map(int, match[2].split(","))) if match[2] else ()


class NumberedVariables:
    """Version 1.0: `(declare-const X_0 Real)`."""

    version, name = "1.0", None

    def __init__(self, commands: Sequence[Group]) -> None:
        self._variables: dict[str, Variable] = {}
        declared: set[Variable] = set()
        for command in watched(commands):
            name, variable = self._declared(command)
            if variable in declared:
                raise command.error(f"{name} is declared twice")
            declared.add(variable)
            self._variables[name] = variable
        self.inputs = (self._tensor("X", {v.position for v in declared if not v.is_output}),)
        self.outputs = (self._tensor("Y", {v.position for v in declared if v.is_output}),)

    @staticmethod
    def _declared(command: Group) -> tuple[str, Variable]:
        match command.head, command.arguments:
            case ("declare-const", [str(name), str(sort)]) | (
                "declare-fun",
                [str(name), Group(items=[]), str(sort)],
            ) if sort.lower() == "real":
                if numbered := _NUMBERED.fullmatch(name):
                    return name, Variable(numbered[1].upper() == "Y", int(numbered[2]))
                raise command.error(
                    f"name inputs X_0, X_1, … and outputs Y_0, …, not {shown(name)}"
                )
        raise command.error("expected a declaration such as (declare-const X_0 Real)")

    @staticmethod
    def _tensor(letter: str, positions: set[int]) -> Tensor:
        missing = min(set(range(len(positions) + 1)) - positions)
        if not positions or missing < len(positions):
            raise InputError(f"{letter}_{missing} is not declared; number from 0 without gaps")
        return Tensor(letter, "Real", (len(positions),))

    def find(self, word: str) -> Variable:
        if word not in self._variables:
            raise InputError(f"{shown(word)} is neither a number nor a declared variable")
        return self._variables[word]


class TensorVariables:
    """Version 2.0: `(declare-network f (declare-input X float32 [1,5]) …)`."""

    version = "2.0"

    def __init__(self, network: Group) -> None:
        self._places: dict[str, tuple[Tensor, Variable]] = {}
        sides: tuple[list[Tensor], list[Tensor]] = ([], [])
        counts = [0, 0]
        if not network.arguments or not isinstance(network.arguments[0], str):
            raise network.error("declare-network needs a name")
        self.name = network.arguments[0]
        for item in network.arguments[1:]:
            if isinstance(item, str) or item.head not in ("declare-input", "declare-output"):
                where = network if isinstance(item, str) else item
                raise where.error("only declare-input and declare-output are supported here")
            tensor, is_output = self._tensor(item), item.head == "declare-output"
            if tensor.name in self._places:
                raise item.error(f"{shown(tensor.name)} is declared twice")
            self._places[tensor.name] = tensor, Variable(is_output, counts[is_output])
            sides[is_output].append(tensor)
            counts[is_output] += tensor.size
            if sum(counts) > MAX_VARIABLES:
                raise item.error(f"there are more than the limit of {MAX_VARIABLES:,} variables")
        if not all(sides):
            raise network.error("the network needs an input and an output")
        self.inputs, self.outputs = tuple(sides[0]), tuple(sides[1])

    @staticmethod
    def _tensor(item: Group) -> Tensor:
        match item.arguments:
            case [str(name), str(typed)] if "[" not in name and (parts := _split(typed)):
                if parts[0].lower() not in _ELEMENT_TYPES:
                    raise item.error(f"the element type {shown(parts[0])} is not supported")
                if 0 in parts[1] or len(parts[1]) > 32:
                    raise item.error("a tensor has at most 32 axes, and none of size 0")
                return Tensor(name, *parts)
        raise item.error(f"expected a declaration such as ({item.head} X float32 [1,5])")

    def find(self, word: str) -> Variable:
        parts = _split(word)
        if parts is None or parts[0] not in self._places:
            raise InputError(f"{shown(word)} is neither a number nor a declared variable")
        (tensor, first), indices = self._places[parts[0]], parts[1]
        shape = tensor.shape or (1,) * len(indices)
        if len(indices) != len(shape) or any(map(int.__ge__, indices, shape)):
            raise InputError(f"{shown(word)} is no element of the shape {list(tensor.shape)}")
        offset = 0
        for index, size in zip(indices, shape, strict=True):
            offset = offset * size + index
        return Variable(first.is_output, first.position + offset)


Variables = NumberedVariables | TensorVariables
