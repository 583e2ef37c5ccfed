"""Late imports of the solvers' packages."""

from importlib import import_module
from importlib.util import find_spec


def missing_package(module: str, package: str, *, load: bool = True) -> str | None:
    """With `load` it is imported now, so that the first ball's time limit does not pay for it."""
    try:
        if load or not find_spec(module):
            import_module(module)
    except ImportError as error:
        return f"{error}: install {package}, or choose another --backend"
    return None
