"""What a construction plug-in offers, and what it promises about its network."""

from dataclasses import dataclass
from typing import Protocol

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.rationals import exact

RATIONAL_PROMISES = ("margin", "lipschitz")


@dataclass(frozen=True)
class Promise:
    """The least margin on any ball, and the most depth, width and parameters. None: no promise."""

    margin: mpq | None = None
    depth: int | None = None
    width: int | None = None
    parameters: int | None = None
    #: The most that the global ℓ∞ Lipschitz constant may be. `certify` does not check it.
    lipschitz: mpq | None = None

    def __post_init__(self) -> None:
        for name in RATIONAL_PROMISES:
            if (bound := getattr(self, name)) is not None:
                object.__setattr__(self, name, exact(bound))


class Construction(Protocol):
    """Both methods are called with 0 ≤ radius < λ/2. Data that does not suit is an InputError."""

    def build(self, data: DataSet, radius: mpq) -> Network:
        """A network that gives each sample's label on its whole closed ball."""

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        """What the theorem says of that network. Every run checks its margin and sizes."""
