"""Exact, checkable robustness proofs for ReLU networks. The names here are the public API.

Each loads on first use, since every command and every worker process imports this package.
"""

import ast
import inspect
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING

from relucert.model.float_mode import default_float_mode

if TYPE_CHECKING:
    from relucert._public import *  # noqa: F403
else:
    _MODULE_OF = {
        alias.name: line.module
        for line in ast.parse(Path(__file__).with_name("_public.py").read_bytes()).body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'relucert' has no attribute {name!r}")
        with default_float_mode():
            value = getattr(import_module(_MODULE_OF[name]), name)
        return globals().setdefault(name, _wrapped(value))

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]


def _wrapped(value: object) -> object:
    """Every public function runs in the default floating-point mode."""
    if isinstance(value, FunctionType):
        if next(iter(inspect.signature(value).parameters), None) == "data":
            from relucert.api import with_data_options

            value = with_data_options(value)
        value = default_float_mode()(value)
        # Pickle finds a function by its module and name.
        value.__module__ = __name__
    return value
