"""How a run is carried out."""

from dataclasses import dataclass
from enum import StrEnum

DEFAULT_TIMEOUT = 60.0


class Presolve(StrEnum):
    AUTO = "auto"
    NONE = "none"
    SLICE = "slice"
    FULL = "full"


@dataclass(frozen=True)
class Settings:
    """`timeout` is in seconds for each query."""

    backend: str = "z3"
    presolve: Presolve = Presolve.AUTO
    exact_margin: bool = False
    float32: bool = False
    timeout: float = DEFAULT_TIMEOUT
