"""Late imports of the solvers' packages."""

import importlib


def missing_package(module: str, package: str) -> str | None:
    """Import the module now, so that the first ball's time limit does not pay for it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        return f"{error}: install {package}, or choose another --backend"
    return None
