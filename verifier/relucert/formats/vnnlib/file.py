"""A VNN-LIB file's commands."""

import builtins
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from relucert.formats.files import reading
from relucert.formats.text import read_text
from relucert.formats.vnnlib.boxes import queries
from relucert.formats.vnnlib.declarations import (
    NumberedVariables,
    Tensor,
    TensorVariables,
    Variables,
)
from relucert.formats.vnnlib.formulas import Disjunction, all_of, expand
from relucert.formats.vnnlib.syntax import Group, parse, shown
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.query import Property

MAX_BYTES = 64_000_000

_DECLARING = ("declare-const", "declare-fun", "declare-network")
_SETTINGS = ("vnnlib-version", "set-logic", "set-info", "set-option")
_CLOSING = ("check-sat", "get-model", "get-value", "exit")


@dataclass(frozen=True)
class VnnlibFile:
    """`version` is "1.0" or "2.0". A 1.0 file counts as one vector X and one vector Y."""

    property: Property
    version: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    network_name: str | None = None
    #: The first line of a 2.0 file with a sum or a product, which a float type would round.
    computing_line: int | None = None

    @builtins.property
    def element_types(self) -> frozenset[str]:
        """Those declared, of "real", "float16", "float32" and "float64". In 1.0 all are real."""
        return frozenset(tensor.element_type.lower() for tensor in self.inputs + self.outputs)


def read_vnnlib(path: str | os.PathLike[str]) -> VnnlibFile:
    """The property, which is violated by a point that meets every assertion."""
    with reading(Path(path)):
        return _interpret(parse(read_text(Path(path), MAX_BYTES)))


def _interpret(commands: list[Group]) -> VnnlibFile:
    _check_commands(commands)
    variables = _variables([command for command in commands if command.head in _DECLARING])
    assertions = (command for command in commands if command.head == "assert")
    formula = all_of((_asserted(command, variables), command) for command in assertions)
    inputs, outputs = (sum(t.size for t in side) for side in (variables.inputs, variables.outputs))
    stated = Property(inputs, outputs, queries(formula, inputs))
    line = next(_computing_lines(commands), None) if variables.version != "1.0" else None
    return VnnlibFile(
        stated, variables.version, variables.inputs, variables.outputs, variables.name, line
    )


def _computing_lines(items: Iterable[Group | str]) -> Iterator[int]:
    for group in watched(item for item in items if isinstance(item, Group)):
        if group.head in ("+", "-", "*", "/") and len(group.arguments) > 1:
            yield group.line
        yield from _computing_lines(group.items)


def _check_commands(commands: list[Group]) -> None:
    if not commands:
        raise InputError("it is empty, or holds only comments")
    is_closed = False
    for command in commands:
        if command.head not in ("assert", *_DECLARING, *_SETTINGS, *_CLOSING):
            raise command.error(f"the command {shown(command.head)} is not supported")
        if is_closed and command.head == "assert":
            raise command.error("an assertion follows check-sat or exit; a file holds one query")
        is_closed = is_closed or command.head in _CLOSING
        if command.head == "vnnlib-version":
            words = "".join(item if isinstance(item, str) else "()" for item in command.arguments)
            if not re.fullmatch(r"<?[12](\.[0-9]+)*>?", words):
                raise command.error(f"version {shown(words)} is not supported, only 1.0 and 2.0")


def _variables(declarations: list[Group]) -> Variables:
    if not any(command.head == "declare-network" for command in declarations):
        return NumberedVariables(declarations)
    if len(declarations) > 1:
        raise declarations[1].error("only one network is supported, with no other declaration")
    return TensorVariables(declarations[0])


def _asserted(command: Group, variables: Variables) -> Disjunction:
    if len(command.arguments) != 1:
        raise command.error("assert takes one formula; check the parentheses")
    return expand(command.arguments[0], True, command, variables)
