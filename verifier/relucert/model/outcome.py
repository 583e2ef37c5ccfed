"""What the provers return."""

from dataclasses import dataclass
from typing import Any

from gmpy2 import mpq

from relucert.model.form import Assignment
from relucert.model.query import Point
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict

#: One step of docs/certificate.md, ready for JSON.
Step = tuple[Any, ...]


@dataclass(frozen=True)
class Met:
    """Values of the free variables at which a case holds. Those left out do not matter."""

    point: Assignment
    found_by: str = "search"
    open_units: int = 0


@dataclass(frozen=True)
class Closed:
    """No point meets any case. An outside solver's word comes with no steps."""

    steps: tuple[Step, ...] = ()
    #: Every case is missed by at least this much, and the steps show it.
    room: mpq = ZERO
    closed_by: str = "search"
    confirmed_by: str = "branch and bound, each leaf confirmed in rationals"
    open_units: int = 0


Answer = Met | Closed


@dataclass(frozen=True)
class Outcome:
    """The result of one query. The fields are those of BallResult, and the proof's steps."""

    verdict: Verdict
    margin: mpq | None = None
    worst_point: Point | None = None
    witness: Point | None = None
    #: The network's outputs at the witness.
    outputs: Point | None = None
    open_units: int = 0
    closed_by: str | None = None
    confirmed_by: str | None = None
    #: Why it is unknown, or else why it was slow.
    reason: str | None = None
    seconds: float = 0.0
    steps: tuple[Step, ...] = ()
    #: The fingerprint of the graph whose nodes the steps name.
    graph: str | None = None
