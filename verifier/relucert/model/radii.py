"""What `radius` found."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.display import Brief, Result
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import ZERO, exact
from relucert.model.results import BallResult, Verdict, sample_record

#: A place on the axis of radii: at the number, or with True just past it.
Edge = tuple[mpq, bool]


@dataclass(frozen=True)
class SampleRadius(Brief):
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
    #: Why the search stopped short of what was asked.
    reason: str | None = None
    seconds: float = 0.0
    #: A radius whose closed ball the run's certificate proves: `lower`, or else just under it.
    certified: mpq | None = None
    #: Whether the closed ball of radius `lower` is robust too, and not only the open one.
    closed: bool = False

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

    def status_at(self, radius: mpq) -> str:
        """Of the closed ball. A sample that is wrong at its centre is `mislabelled`."""
        if self.upper is not None and (self.upper, self.witness != self.nearest) <= (radius, False):
            return "refuted" if self.upper or not self.attained else "mislabelled"
        is_robust = self.lower is None or (self.lower, self.closed) > (radius, False)
        return "robust" if is_robust else "unknown"


@dataclass(frozen=True)
class Accuracy(Brief):
    """How many samples' closed balls of this radius have each status."""

    radius: mpq
    robust: int = 0
    refuted: int = 0
    unknown: int = 0
    mislabelled: int = 0


@dataclass(frozen=True)
class AccuracyCurve:
    """How many samples' closed balls are robust, as the radius grows. Both lists are sorted."""

    samples: int
    #: From each of these edges on, one ball fewer is proved.
    proved_until: Sequence[Edge]
    #: From each of these edges on, one ball more is refuted.
    refuted_from: Sequence[Edge]

    @classmethod
    def of_radii(cls, balls: Sequence[SampleRadius]) -> "AccuracyCurve":
        until = [(b.lower, b.closed or b.attained is False) for b in balls if b.lower is not None]
        start = [(b.upper, b.witness != b.nearest) for b in balls if b.upper is not None]
        return cls(len(balls), sorted(until), sorted(start))

    @classmethod
    def of_balls(cls, balls: Sequence[BallResult], radius: mpq, is_open: bool) -> "AccuracyCurve":
        """A proof holds for smaller balls too, and a witness for larger ones."""
        edge = radius, not is_open
        until = [edge if b.verdict is Verdict.PROVED else (ZERO, False) for b in balls]
        start = [(radius, False) for b in balls if b.verdict is Verdict.REFUTED]
        return cls(len(balls), sorted(until), start)

    def counts(self, radius: mpq, past: bool = False) -> dict[str, int]:
        robust = self.samples - bisect_right(self.proved_until, (radius, past))
        refuted = bisect_right(self.refuted_from, (radius, past))
        return {"robust": robust, "refuted": refuted, "unknown": self.samples - robust - refuted}

    @property
    def edges(self) -> list[Edge]:
        """The radius 0, and each place where a count changes."""
        return sorted({(ZERO, False), *self.proved_until, *self.refuted_from})


@dataclass(frozen=True)
class Radii(Result):
    """A finished `radius`."""

    data: DataSet
    network: Network
    #: The construction's name, or the network file's.
    source: str
    balls: tuple[SampleRadius, ...]
    seconds: float = 0.0
    #: The words of a command that repeats the run.
    command: tuple[str, ...] = ()
    space: Space = Space()  # noqa: RUF009
    #: The radii that were asked about, in place of the exact ones.
    at: tuple[mpq, ...] = ()
    #: Of the construction's file, or of the network's.
    source_sha256: str | None = None

    @property
    def verdict(self) -> Verdict:
        """Proved when every radius is exact, even if some are 0, or with `at` no ball unknown."""
        is_open = [row.unknown for row in self.accuracy] or [not b.is_exact for b in self.balls]
        return Verdict.UNKNOWN if any(is_open) else Verdict.PROVED

    @property
    def accuracy(self) -> tuple[Accuracy, ...]:
        return tuple(Accuracy(r, **Counter(b.status_at(r) for b in self.balls)) for r in self.at)

    @property
    def least(self) -> SampleRadius:
        """The sample with the least lower bound. Every ball of a smaller radius is robust."""
        return min(self.balls, key=lambda b: (b.lower is None, b.lower or 0, not b.is_exact))

    def counts_at(self, radius: object) -> dict[str, int]:
        """How many closed balls of this radius are `robust`, `refuted` and `unknown`."""
        return AccuracyCurve.of_radii(self.balls).counts(exact(radius))

    def _facts(self) -> Mapping[str, object]:
        return {
            "data": self.data.name,
            "source": self.source,
            "samples": len(self.balls),
            "exact_radii": sum(ball.is_exact for ball in self.balls),
            "least_lower_bound": math.inf if self.least.lower is None else self.least.lower,
        } | {f"robust_at_{row.radius}": row.robust for row in self.accuracy}

    def _records(self) -> list[Mapping[str, object]]:
        return [
            sample_record(self.data, ball.index)
            | vars(ball)
            | {end: math.inf for end in ("lower", "upper") if getattr(ball, end) is None}
            | {"is_exact": ball.is_exact}
            for ball in self.balls
        ]
