"""`lipschitz_bounds`: proved bounds on a network's global Lipschitz constant, from its weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.network.loading import load_network
from relucert.model.balls import Space
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.form import NOTHING
from relucert.model.network import Network
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO, exact
from relucert.model.results import Verdict
from relucert.model.settings import DEFAULT_TIMEOUT, Settings
from relucert.runner.progress import stage
from relucert.runner.running import Runner
from relucert.tasks.job import prepare_prover
from relucert.tasks.lipschitz.caps import Capping
from relucert.tasks.lipschitz.reached import Reached, ReachedRecords
from relucert.tasks.lipschitz.slope_search import SlopeSearch, Tree
from relucert.tasks.lipschitz.slopes import play_on, product_of_norms
from relucert.tasks.lipschitz.steep_pairs import Function, Pair, steep_candidate
from relucert.tasks.records import store_network, store_report

_MOST_BOXES_TO_TRY = 30
_SHARE_FOR_FLOATS = 0.15


@dataclass(frozen=True)
class LipschitzBounds(Result):
    """lower ≤ L ≤ upper, for the least L with ‖F(x) − F(y)‖∞ ≤ L·‖x − y‖∞ on all of Rⁿ."""

    lower: mpq
    upper: mpq
    #: Two points with the ratio `lower`, and their outputs through the original layers.
    points: tuple[Point, Point]
    outputs: tuple[Point, Point]
    #: Why the bounds do not meet.
    reason: str | None = None
    seconds: float = 0.0

    @property
    def verdict(self) -> Verdict:
        """Proved when the constant is known exactly. Both bounds are proved either way."""
        return Verdict.PROVED if self.lower == self.upper else Verdict.UNKNOWN

    def document(self) -> dict[str, object]:
        return {
            "format": "relucert-lipschitz",
            "version": 1,
            "verdict": self.verdict.value,
            "covers": "real",
            "lower": str(self.lower),
            "upper": str(self.upper),
            "points": [list(map(str, point)) for point in self.points],
            "outputs": [list(map(str, outputs)) for outputs in self.outputs],
            "reason": self.reason,
            "seconds": self.seconds,
            "unchecked": ["reason", "seconds"],
        }


def lipschitz_bounds(
    network: Network | str | Path,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    threshold: object = None,
    progress: bool = False,
    out: str | Path | None = None,
) -> LipschitzBounds:
    """Tighten both bounds until they meet, or for `timeout` seconds. `out` gets their certificate.

    With a `threshold`, stop as soon as they show whether the constant is above it. A later run into
    the same folder starts from its steepest pair, and never ends with worse bounds.
    """
    deadline = Deadline.of(timeout)
    limit = None if threshold is None else exact(threshold)
    start = _start if isinstance(network, Network) else partial(deadline.read, _start)
    model, best, replay = start(network)
    with Runner(1, deadline=deadline) as runner:
        identity = {"command": "lipschitz", "network": out and model.digest}
        journal = runner.journal(out, identity, ReachedRecords())
        if out is not None:
            store_network(model, network, Path(out))
        best = earlier = journal.results.get(0, best)
        gains, steps = runner.steps(partial(_tightening, model, best.pair, deadline)), Tree()
        reason = "both bounds lie on one side of the threshold"
        try:
            with stage("tightening bounds", None, progress) as tick:
                while best.pair.slope < best.upper and (
                    limit is None or best.pair.slope <= limit < best.upper
                ):
                    gain = next(gains)
                    steps |= gain.steps if out else {}
                    is_lower = gain.upper < earlier.upper
                    best = replace(gain, steps=steps) if is_lower else replace(best, pair=gain.pair)
                    tick()
        except UndecidedError as error:
            reason = str(error)
        finally:
            if best is not earlier:
                journal.add(0, best)
        points = best.pair.points
        outputs = replay(points[0]), replay(points[1])
        lower = Space().distance(*outputs) / Space().distance(*points)
        if not best.pair.slope <= lower <= best.upper:
            raise InternalError("the replay of the steepest pair contradicts the Lipschitz bounds")
        why = None if lower == best.upper else reason
        found = LipschitzBounds(lower, best.upper, points, outputs, why, deadline.elapsed)
        if out is not None:
            best.write_proof(Path(out), lower, model.outputs)
            store_report(found.document(), Path(out))
    return found


def _start(source: Network | str | Path) -> tuple[Network, Reached, Callable[[Point], Point]]:
    """Bounds that need no graph. Their replay is made now, so that it counts as time spent."""
    network = load_network(source)
    replay, points = cache(network.evaluate), ((ZERO,) * network.inputs, (ONE,) * network.inputs)
    pair = Pair(Space().distance(*map(replay, points)), points)
    return network, Reached(product_of_norms(network), pair), replay


def _tightening(network: Network, pair: Pair, deadline: Deadline) -> Iterator[Reached]:
    """Ever tighter bounds. Each has only the steps that are new."""
    pairs = _Pairs(network, pair, deadline)
    capping, told = (
        Capping(pairs.prover),
        pairs.prover.graph.told._replace(tilts=NOTHING, loop=None),
    )
    search = SlopeSearch(pairs.prover, capping.caps, pairs.report, deadline)
    tries = pairs.tries(capping)
    while True:
        steps, search.steps = search.steps, {}
        yield Reached(search.bound, pairs.best, steps, capping.items, told)
        if not next(tries, False):
            search.refine()


class _Pairs:
    def __init__(self, network: Network, pair: Pair, deadline: Deadline) -> None:
        settings, hull = Settings(timeout=deadline.seconds), Box.everywhere(network.inputs)
        self.prover = prepare_prover(network, hull, settings, wants_proof=True)
        self.best, self._deadline = pair, deadline
        self._everywhere = cache(partial(self._function, hull))

    def tries(self, capping: Capping) -> Iterator[bool]:
        """Where a link of a chain acts, the output changes between the centre and a corner."""
        for box in islice(capping.steepest_boxes(), _MOST_BOXES_TO_TRY):
            for output in range(self.prover.network.outputs):
                function = self._function(box, output)
                for corner in (box.lower, box.upper):
                    point = function.steep_point(box.centre, corner)
                    self._offer(function.pair_at(point, function.gradient(point)))
                    yield True
        budget = Deadline(_SHARE_FOR_FLOATS * self._deadline.check())
        output, point = steep_candidate(self.prover.network, budget)
        self.report(output, point, self._everywhere(output).gradient(point))
        yield True

    def report(self, output: int, point: Point, gradient: Point) -> mpq:
        if sum(map(abs, gradient)) > self.best.slope:
            self._offer(self._everywhere(output).pair_at(point, gradient))
        return self.best.slope

    def _function(self, box: Box, output: int) -> Function:
        form = self.prover.graph.outputs[output]
        return Function(play_on(self.prover, box, form, {}), form, box)

    def _offer(self, pair: Pair) -> None:
        if pair.slope > self.best.slope:
            self.best = pair
