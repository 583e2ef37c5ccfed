"""Hold a network to its promised Lipschitz constant, and show the two points that break it."""

from dataclasses import dataclass

from gmpy2 import mpq

from relucert.gate.witness import point_text
from relucert.model.dataset import DataSet
from relucert.model.network import Network
from relucert.model.results import Run
from relucert.reports.text import short
from relucert.tasks.lipschitz.task import LipschitzBounds, lipschitz_bounds

# The search for a steep pair grows exponentially, so a wrong network could use up the time limit.
_MOST_COORDINATES_BY_DEFAULT = 16


def checked_by_default(data: DataSet) -> bool:
    return data.codes.size <= _MOST_COORDINATES_BY_DEFAULT


@dataclass(frozen=True)
class SlopeCheck:
    """Neither kept nor broken while the promised constant lies between the bounds."""

    promised: mpq
    bounds: LipschitzBounds

    @property
    def kept(self) -> bool:
        return bool(self.bounds.upper <= self.promised)

    @property
    def broken(self) -> bool:
        return bool(self.bounds.lower > self.promised)

    def complaint(self) -> str:
        promise = f"promised a Lipschitz constant of at most {short(self.promised)}"
        lower, upper = short(self.bounds.lower), short(self.bounds.upper)
        if self.broken:
            return f"{promise}, but found the slope {lower}"
        return (
            f"{promise}, but its bounds are {lower} and {upper}: {self.bounds.reason}; "
            "raise timeout, or set lipschitz to false"
        )

    def witness_lines(self, network: Network) -> list[str]:
        first, second = self.bounds.points
        return [f"from {point_text(network, first)}", f"to   {point_text(network, second)}"]


def check_slope(run: Run) -> SlopeCheck | None:
    """None if no constant was promised."""
    promised = run.promised_lipschitz
    if promised is None:
        return None
    bounds = lipschitz_bounds(run.network, timeout=run.settings.timeout, threshold=promised)
    return SlopeCheck(promised, bounds)
