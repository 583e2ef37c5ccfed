"""The caller's options, checked and turned into Settings."""

from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.float_mode import set_default_mode
from relucert.model.settings import Presolve, Settings
from relucert.plugins import load_solver

# Loading libraries and compiling loops must not use up a short run's time.
_LEAST_SECONDS_TO_PREPARE = 10.0


def preparation(timeout: float | None, queries: int) -> Deadline:
    """Where `timeout` is for each query, what they share may take as long as all of them."""
    return Deadline.of(timeout and max(timeout * queries, _LEAST_SECONDS_TO_PREPARE))


def checked_settings(
    backend: str,
    presolve: str,
    timeout: float,
    *,
    encoding: str | None = None,
    exact_margin: bool = False,
    float32: bool = False,
) -> Settings:
    if presolve not in tuple(Presolve):
        raise InputError(f"--presolve must be one of {', '.join(Presolve)}, not {presolve!r}")
    Deadline.of(timeout)
    if float32 and exact_margin:
        raise InputError("a float32 margin depends on the order of summation; drop --exact-margin")
    if float32 and presolve == Presolve.NONE:
        raise InputError("--float32 bounds the rounding while it flattens; drop --presolve none")
    if reason := load_solver(backend, encoding).backend.unavailable():
        raise InputError(f"the back end '{backend}' cannot run: {reason}")
    set_default_mode()
    return Settings(backend, Presolve(presolve), exact_margin, float32, float(timeout), encoding)
