"""What `radius` found."""

from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.results import Verdict


@dataclass(frozen=True)
class SampleRadius:
    """A sample's ℓ∞ distance from the points that miss its label: lower ≤ radius ≤ upper.

    None stands for ∞, so `lower` is None just when no point of Rⁿ misses the label.
    """

    index: int
    label: str
    lower: mpq | None
    upper: mpq | None
    #: A point at the distance `upper` whose margin is at most 0.
    nearest: Point | None = None
    #: A mislabelled point. It is `nearest`, unless that still has the label and lies on the edge.
    witness: Point | None = None
    #: The label at the witness. None for a tie or no label.
    found_label: str | None = None
    #: Why the bounds do not meet.
    reason: str | None = None
    seconds: float = 0.0
    #: The radius of the closed ball that the run's certificate proves, if it has one.
    certified: mpq | None = None

    @property
    def is_exact(self) -> bool:
        return bool(self.lower == self.upper)

    @property
    def radius(self) -> mpq | None:
        """The exact radius. None if it is infinite or unknown."""
        return self.lower if self.is_exact else None

    @property
    def attained(self) -> bool | None:
        """Whether the closed ball of the exact radius holds a mislabelled point."""
        return None if self.radius is None else self.witness == self.nearest


@dataclass(frozen=True)
class Radii:
    """A finished `radius`."""

    data: DataSet
    network: Network
    #: The construction's name, or the network file's.
    source: str
    balls: tuple[SampleRadius, ...]
    seconds: float = 0.0
    #: The words of a command that repeats the run.
    command: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """Proved when every radius is exact, even if some are 0."""
        return Verdict.PROVED if all(ball.is_exact for ball in self.balls) else Verdict.UNKNOWN

    @property
    def least(self) -> SampleRadius:
        """The sample with the least lower bound. Every ball of a smaller radius is robust."""
        return min(self.balls, key=lambda b: (b.lower is None, b.lower or 0, not b.is_exact))
