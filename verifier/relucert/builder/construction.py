"""What a construction plug-in offers, and what it promises about its network."""

from dataclasses import dataclass
from numbers import Real
from typing import Protocol

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.rationals import ZERO, exact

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
    """Both methods are called with 0 ≤ radius < λ/2. Data that does not suit is an InputError.

    A construction may also have a method `radius_limit(data)`, whose number takes the place of λ/2
    if it is smaller, and may set `depends_on_radius = False` if one network serves every radius.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        """A network that gives each sample's label on its whole closed ball."""

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        """What the theorem says of that network. Every run checks its margin and sizes."""


def radius_limit(construction: Construction | None, data: DataSet) -> mpq:
    """What a radius must stay below, and what a percentage is a share of."""
    half = data.separation.distance / 2
    stated = getattr(construction, "radius_limit", None)
    if stated is None:
        return half
    limit = stated(data.copy()) if callable(stated) else stated
    if not (isinstance(limit, Real) and limit > ZERO):
        raise InputError(f"the construction's radius_limit must be a number above 0, not {limit}")
    return half if limit >= half else exact(limit)


def depends_on_radius(construction: Construction) -> bool:
    """A construction that says nothing is taken to depend on it."""
    return getattr(construction, "depends_on_radius", True) is not False
