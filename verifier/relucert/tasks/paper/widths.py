"""`min_width` and `robust_network`: the paper's problems MinRob and RobM, for two-class data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.data.loading import DataSource, load_data
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline, Timeout
from relucert.model.display import Result
from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.results import Run, Verdict
from relucert.runner.running import Runner
from relucert.tasks.build import DEFAULT_RADIUS, resolve_radius
from relucert.tasks.certify import certify
from relucert.tasks.paper.data_sets import check_size
from relucert.tasks.paper.neurons import network_of
from relucert.tasks.paper.width_search import Bounds, Obstacle, narrowing_bounds

_BY_CONFLICTS = (
    "sets of points or balls that no one neuron can cover, each confirmed in rationals, and Z3's "
    "proof that fewer neurons cannot avoid them all"
)
_BY_OBSTACLE = "a positive ball meets the convex hull of the negative balls, checked in rationals"


@dataclass(frozen=True)
class WidthResult(Result):
    """Proved bounds on the least width of a robust network ψ(Σ relu(U_j·x + b_j))."""

    data: DataSet
    radius: mpq
    #: No robust network has fewer neurons.
    lower: int
    #: The certification of the narrowest robust network found.
    run: Run | None = None
    #: Why no width at all is enough.
    obstacle: Obstacle | None = None
    #: Why the search ended early.
    reason: str | None = None

    @property
    def network(self) -> Network | None:
        return None if self.run is None else self.run.network

    @property
    def upper(self) -> int | None:
        return None if self.run is None else self.run.network.size.width

    @property
    def width(self) -> int | None:
        """The least width, when the bounds meet."""
        return self.lower if self.lower == self.upper else None

    @property
    def lower_rests_on(self) -> str:
        if self.obstacle is not None:
            return _BY_OBSTACLE
        return _BY_CONFLICTS if self.lower > 1 else "a positive sample needs a neuron"

    @property
    def upper_rests_on(self) -> str | None:
        if self.run is None:
            return None
        return f"a network that the verifier proved on all {len(self.data):,} balls"

    def document(self) -> dict[str, object]:
        obstacle = self.obstacle and {
            "sample": self.obstacle.sample,
            "weights": [[i, str(weight)] for i, weight in sorted(self.obstacle.weights.items())],
        }
        return {
            "format": "relucert-width",
            "version": 1,
            "radius": str(self.radius),
            "positive": self.data.classes[1],
            "width": self.width,
            "lower": None if obstacle else self.lower,
            "upper": self.upper,
            "lower_rests_on": self.lower_rests_on,
            "upper_rests_on": self.upper_rests_on,
            "obstacle": obstacle,
            "reason": self.reason,
        }


def min_width(
    data: DataSource,
    *,
    radius: object = DEFAULT_RADIUS,
    timeout: Timeout = None,
    out: str | Path | None = None,
    command: Sequence[str] = (),
) -> WidthResult:
    """The least width of a robust one-hidden-layer network. The second label is the positive one.

    With a `timeout` the search runs in a process that is killed then, and the bounds reached are
    returned. The best network is certified afterwards, into `out` if that is given.
    """
    return _solve(data, radius, None, timeout, out, command)


def robust_network(
    data: DataSource,
    width: int,
    *,
    radius: object = DEFAULT_RADIUS,
    timeout: Timeout = None,
    out: str | Path | None = None,
    command: Sequence[str] = (),
) -> WidthResult:
    """As `min_width`, but only whether this width is enough.

    It is when the result has a `network`. It is not when there is neither that nor a `reason`.
    """
    if width < 1:
        raise InputError(f"the width must be at least 1, not {width}")
    return _solve(data, radius, width, timeout, out, command)


def _solve(
    source: DataSource,
    radius: object,
    width: int | None,
    timeout: Timeout,
    out: str | Path | None,
    command: Sequence[str],
) -> WidthResult:
    deadline = Deadline.of(timeout)
    data = _two_class_data(
        deadline.read(load_data, source) if isinstance(source, str | Path) else source
    )
    alpha = deadline.read(partial(resolve_radius, radius), data)
    _refuse_foreign_folder(out)
    bounds, reason = Bounds(), None
    try:
        with Runner(1, isolated=deadline.seconds < math.inf, deadline=deadline) as runner:
            for tighter in runner.steps(partial(narrowing_bounds, data, alpha, width)):
                bounds = tighter
    except UndecidedError as error:
        reason = str(error)
    if bounds.neurons is None:
        return WidthResult(data, alpha, bounds.lower, obstacle=bounds.obstacle, reason=reason)
    network = network_of(bounds.neurons, data.classes)
    run = certify(data, network=network, radius=alpha, out=out, command=command)
    if run.verdict is Verdict.REFUTED or len(bounds.neurons) < bounds.lower:
        raise InternalError("the width search and the verifier contradict each other")
    if run.verdict is Verdict.UNKNOWN:
        return WidthResult(data, alpha, bounds.lower, reason="the network was not certified")
    is_settled = len(bounds.neurons) == bounds.lower or width is not None
    return WidthResult(data, alpha, bounds.lower, run, reason=None if is_settled else reason)


def _two_class_data(source: DataSource) -> DataSet:
    data = load_data(source)
    if len(data.classes) > 2:
        raise InputError(
            f"{data.name} has {len(data.classes)} classes, but these networks tell two apart; "
            "choose the positive ones with --positive LABEL[,LABEL]"
        )
    check_size(len(data), data.features)
    _ = data.separation  # One class, or a conflict, is refused here.
    return data


def _refuse_foreign_folder(out: str | Path | None) -> None:
    """Before the search, and so that no old certificate passes for this answer's."""
    if out is not None and Path(out).exists() and not (Path(out).is_dir() and _is_empty(Path(out))):
        raise InputError(f"{out} is in use; give --out a new or empty folder")


def _is_empty(folder: Path) -> bool:
    return next(folder.iterdir(), None) is None
