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
    """`timeout` is in seconds for each query. Without an `encoding`, the solver's usual one."""

    backend: str = "z3"
    presolve: Presolve = Presolve.AUTO
    exact_margin: bool = False
    float32: bool = False
    timeout: float = DEFAULT_TIMEOUT
    encoding: str | None = None

    @property
    def solver_choice(self) -> dict[str, str]:
        """As a run's folder and report record it. They name an encoding only if one was chosen."""
        return {"backend": self.backend} | ({"encoding": self.encoding} if self.encoding else {})
