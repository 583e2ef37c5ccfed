"""What a run found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.settings import Settings


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"

    @classmethod
    def of_all(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """One refutation refutes the whole. Nothing at all proves nothing."""
        found = set(verdicts)
        if cls.REFUTED in found:
            return cls.REFUTED
        return cls.PROVED if found == {cls.PROVED} else cls.UNKNOWN


@dataclass(frozen=True)
class BallResult:
    index: int
    label: str
    verdict: Verdict
    #: A proved lower bound on the margin, for a proved ball. With `worst_point` it is the exact
    #: worst-case margin, and a refuted ball has one too.
    margin: mpq | None = None
    worst_point: Point | None = None
    #: A point of the ball that misses the label, and the label there (None: a tie or no label).
    witness: Point | None = None
    found_label: str | None = None
    #: The undecided max units that the solver faced.
    open_units: int = 0
    #: A back end's name, or "presolve", "filter", "bounds" or "search".
    closed_by: str | None = None
    #: The exact or rigorous reasoning that the verdict rests on.
    confirmed_by: str | None = None
    #: Why the verdict is unknown.
    reason: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class PromiseCheck:
    """`name` is margin, depth, width or parameters. `measured` is None if a ball is not proved."""

    name: str
    promised: mpq | int
    measured: mpq | int | None
    kept: bool


@dataclass(frozen=True)
class Run:
    """A finished `certify`. With `settings.float32`, `network` has the rounded weights."""

    data: DataSet
    network: Network
    #: The construction's name, or the network file's.
    source: str
    radius: mpq
    settings: Settings
    balls: tuple[BallResult, ...]
    promises: tuple[PromiseCheck, ...] = ()
    #: The largest radius found at which this construction or network is proved in float32.
    float32_radius: mpq | None = None
    seconds: float = 0.0
    #: The words of a command that repeats the run.
    command: tuple[str, ...] = ()
    #: The Lipschitz constant that the construction promised. The run does not check it.
    promised_lipschitz: mpq | None = None

    @property
    def verdict(self) -> Verdict:
        return Verdict.of_all(ball.verdict for ball in self.balls)

    @property
    def separation(self) -> mpq:
        return self.data.separation.distance

    @property
    def margin(self) -> mpq | None:
        """The least proved margin, when every ball is proved."""
        margins = [ball.margin for ball in self.balls if ball.margin is not None]
        return min(margins) if self.verdict is Verdict.PROVED else None

    @property
    def broken_promises(self) -> tuple[PromiseCheck, ...]:
        return tuple(p for p in self.promises if p.measured is not None and not p.kept)
