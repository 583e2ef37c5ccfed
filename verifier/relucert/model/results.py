"""What a run found."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.display import Brief, Result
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
class BallResult(Brief):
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
    #: A solver's name where that solver decided, else "presolve", "filter", "bounds" or "search".
    closed_by: str | None = None
    #: The exact or rigorous reasoning that the verdict rests on.
    confirmed_by: str | None = None
    #: Why the verdict is unknown.
    reason: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class PromiseCheck(Brief):
    """`name` is margin, depth, width or parameters. `measured` is None if a ball is not proved."""

    name: str
    promised: mpq | int
    measured: mpq | int | None
    kept: bool


@dataclass(frozen=True)
class Run(Result):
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
    #: Its `clip` and `units`. The radius and λ are in those units.
    space: Space = Space()  # noqa: RUF009
    #: The balls are open, so the run is about every radius below `radius`, and has no margin.
    is_open: bool = False
    #: SHA-256 of the file that defines the construction, or of the network's file.
    source_sha256: str | None = None

    @property
    def verdict(self) -> Verdict:
        return Verdict.of_all(ball.verdict for ball in self.balls)

    @property
    def separation(self) -> mpq | None:
        """None for one class only, or for equal points with different labels."""
        closest = self.space.separation(self.data)
        return closest and closest.distance

    @property
    def mislabelled(self) -> tuple[int, ...] | None:
        """The refuted samples that miss their label with no change. Not counted in float32."""
        if self.settings.float32:
            return None
        refuted = (ball for ball in self.balls if ball.witness is not None)
        return tuple(b.index for b in refuted if b.witness == self.data.point(b.index))

    @property
    def margin(self) -> mpq | None:
        """The least proved margin, when every ball is proved."""
        margins = [ball.margin for ball in self.balls if ball.margin is not None]
        return min(margins, default=None) if self.verdict is Verdict.PROVED else None

    @property
    def broken_promises(self) -> tuple[PromiseCheck, ...]:
        return tuple(p for p in self.promises if p.measured is not None and not p.kept)

    def _facts(self) -> Mapping[str, object]:
        return {
            "verdict": self.verdict,
            "data": self.data.name,
            "source": self.source,
            "radius": self.radius,
            "open": self.is_open or None,
            **vars(self.space),
            "margin": self.margin,
            **Counter(ball.verdict.value for ball in self.balls),
            "mislabelled": len(self.mislabelled or ()) or None,
            "broken_promises": [promise.name for promise in self.broken_promises] or None,
        }

    def _records(self) -> list[Mapping[str, object]]:
        wrong = None if self.mislabelled is None else set(self.mislabelled)
        return [
            sample_record(self.data, ball.index)
            | vars(ball)
            | {"mislabelled": None if wrong is None else ball.index in wrong}
            for ball in self.balls
        ]


def sample_record(data: DataSet, index: int) -> dict[str, object]:
    """The first columns of a sample's row in a frame."""
    label = data.label(index)
    row = {"row": data.rows[index]} if data.rows else {}
    return {"index": index, **row, "label": label, "class_name": data.class_name(label)}
