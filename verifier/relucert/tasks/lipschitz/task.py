"""`lipschitz_bounds`: proved bounds on a network's global Lipschitz constant, from its weights."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.network.loading import load_network
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.form import Inequality
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO, exact
from relucert.model.results import Verdict
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.presolve.slice import Unit
from relucert.presolve.slicing import Slicer
from relucert.runner.progress import stage
from relucert.runner.running import Runner
from relucert.tasks.lipschitz.slope_search import SlopeSearch
from relucert.tasks.lipschitz.slopes import product_of_norms, slopes_in_context
from relucert.tasks.lipschitz.steep_pairs import Function, Pair
from relucert.tasks.radius.graphs import distance, everywhere, flatten_everywhere
from relucert.tasks.radius.reach import Reach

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
        }


def lipschitz_bounds(
    network: Network | str | Path,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    threshold: object = None,
    progress: bool = False,
) -> LipschitzBounds:
    """Tighten both bounds until they meet, or for `timeout` seconds.

    With a `threshold`, stop as soon as they show whether the constant is above it.
    """
    deadline = Deadline.of(timeout)
    limit = None if threshold is None else exact(threshold)
    # A worker can be stopped in any stage.
    with Runner(1, isolated=not isinstance(network, Network), deadline=deadline) as runner:
        model = network if isinstance(network, Network) else deadline.read(load_network, network)
        upper, pair, reason = product_of_norms(model), _Search(model, deadline).pair, None
        steps = runner.steps(partial(_tightening, model, deadline))
        try:
            with stage("tightening bounds", None, progress) as tick:
                for bound, steepest in steps:
                    upper, pair = min(upper, bound), steepest
                    tick()
                    if upper <= pair.slope:
                        break
                    if limit is not None and not pair.slope <= limit < upper:
                        reason = "both bounds lie on one side of the threshold"
                        break
        except UndecidedError as error:
            reason = str(error)
    first, second = pair.points
    outputs = model.evaluate(first), model.evaluate(second)
    lower = distance(*outputs) / distance(first, second)
    if not pair.slope <= lower <= upper:
        raise InternalError("the replay of the steepest pair contradicts the Lipschitz bounds")
    reason = None if lower == upper else reason
    return LipschitzBounds(lower, upper, (first, second), outputs, reason, deadline.elapsed)


def _tightening(network: Network, deadline: Deadline) -> Iterator[tuple[mpq, Pair]]:
    search = _Search(network, deadline)
    return ((bound, search.pair) for bound in search.upper_bounds())


class _Search:
    """Cheap methods come first. `pair` is the steepest so far."""

    def __init__(self, network: Network, deadline: Deadline) -> None:
        self._network, self._deadline = network, deadline
        self._everywhere = everywhere(network.inputs)
        self.pair = Pair(ZERO, ((ZERO,) * network.inputs, (ONE,) * network.inputs))

    def upper_bounds(self) -> Iterator[mpq]:
        """The latest bound also comes again after each step that may have raised the lower one."""
        deadline = self._deadline
        self._graph = graph = flatten_everywhere(self._network, deadline.check)
        nodes = needed_variables(graph)[1]
        self._units = [Unit(v, *graph.node_sides(v), -math.inf, math.inf) for v in nodes]
        reach = Reach.of(graph, deadline.check)
        slopes, in_box = slopes_in_context(graph, self._units, reach, deadline)
        bounds = list(map(slopes.of_form, graph.outputs))
        yield max(bounds)
        for _ in self._try_boxes(reach, in_box):
            yield max(bounds)
        self._try_floats()
        yield max(bounds)
        for output, form in enumerate(graph.outputs):
            if bounds[output] > self.pair.slope:
                bounds[output] = slopes.of_output(form, deadline)[0]
                yield max(bounds)
        search = SlopeSearch(graph, slopes.bounds, self._report, deadline)
        yield from search.upper_bounds(bounds, self._everywhere, self.pair.slope)

    def _try_boxes(self, reach: Reach, bounds: Mapping[int, mpq]) -> Iterator[None]:
        """Where a link of a chain acts, the output changes between the centre and a corner."""
        boxes = (reach.boxes[node] for node in sorted(bounds, key=lambda node: -bounds[node]))
        finite = [box for box in boxes if distance(box.lower, box.upper) < math.inf]
        cases = [(Inequality(form),) for form in self._graph.outputs]
        for box in finite[:_MOST_BOXES_TO_TRY]:
            part = Slicer(self._graph, box, reach.facts(box), self._deadline).cut(cases)
            for (output,) in part.cases:
                function = Function(part.units, output.form, box, self._deadline)
                for corner in (box.lower, box.upper):
                    point = function.steep_point(box.centre, corner)
                    self._offer(function.pair_at(point, function.gradient(point)))
                    yield

    def _try_floats(self) -> None:
        from relucert.tasks.lipschitz.float_climb import steep_candidate

        budget = Deadline(_SHARE_FOR_FLOATS * self._deadline.check())
        output, point = steep_candidate(self._network, budget)
        self._report(output, point, self._function(output).gradient(point))

    def _report(self, output: int, point: Point, gradient: Point) -> mpq:
        if sum(map(abs, gradient)) > self.pair.slope:
            self._offer(self._function(output).pair_at(point, gradient))
        return self.pair.slope

    def _function(self, output: int) -> Function:
        return Function(self._units, self._graph.outputs[output], self._everywhere, self._deadline)

    def _offer(self, pair: Pair) -> None:
        if pair.slope > self.pair.slope:
            self.pair = pair
