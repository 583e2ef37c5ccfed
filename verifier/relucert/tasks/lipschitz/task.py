"""`lipschitz_bounds`: proved bounds on a network's global Lipschitz constant, from its weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.files import writing
from relucert.formats.network.loading import load_network
from relucert.formats.proof import Fields, Rewrites, write_proof
from relucert.model.balls import Space
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO, exact
from relucert.model.results import Verdict
from relucert.model.settings import DEFAULT_TIMEOUT, Settings
from relucert.runner.progress import stage
from relucert.runner.running import Runner
from relucert.tasks.job import prepare_prover
from relucert.tasks.lipschitz.caps import Capping, Item
from relucert.tasks.lipschitz.slope_search import SlopeSearch, Tree
from relucert.tasks.lipschitz.slopes import play_on, product_of_norms
from relucert.tasks.lipschitz.steep_pairs import Function, Pair, steep_candidate
from relucert.tasks.records import OutcomeRecords, store_network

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
    out: str | Path | None = None,
) -> LipschitzBounds:
    """Tighten both bounds until they meet, or for `timeout` seconds. `out` gets their certificate.

    With a `threshold`, stop as soon as they show whether the constant is above it.
    """
    deadline = Deadline.of(timeout)
    limit = None if threshold is None else exact(threshold)
    # A worker can be stopped in any stage.
    with Runner(1, isolated=not isinstance(network, Network), deadline=deadline) as runner:
        model = network if isinstance(network, Network) else deadline.read(load_network, network)
        if out is not None:
            runner.journal(out, {"command": "lipschitz", "network": model.digest}, OutcomeRecords())
            store_network(model, network, Path(out))
        upper = crude = product_of_norms(model)
        pair, reason, proof = _any_pair(model), None, _Proof()
        gains = runner.steps(partial(_tightening, model, deadline))
        try:
            with stage("tightening bounds", None, progress) as tick:
                for bound, pair, more in gains:
                    upper = min(upper, bound)
                    if out is not None:
                        proof.add(more)
                    tick()
                    if upper <= pair.slope:
                        break
                    if limit is not None and not pair.slope <= limit < upper:
                        reason = "both bounds lie on one side of the threshold"
                        break
        except UndecidedError as error:
            reason = str(error)
        outputs = model.evaluate(pair.points[0]), model.evaluate(pair.points[1])
        lower = Space().distance(*outputs) / Space().distance(*pair.points)
        if not pair.slope <= lower <= upper:
            raise InternalError("the replay of the steepest pair contradicts the Lipschitz bounds")
        reason = None if lower == upper else reason
        found = LipschitzBounds(lower, upper, pair.points, outputs, reason, deadline.elapsed)
        if out is not None:
            (proof if upper < crude else _Proof()).write(Path(out), found)
    return found


@dataclass
class _Proof:
    """It comes from the worker in parts, so that what was reached outlasts the deadline."""

    steps: Tree = field(default_factory=dict)
    caps: list[Item] = field(default_factory=list)
    rewrites: Rewrites = field(default_factory=dict)

    def add(self, more: "_Proof") -> None:
        self.steps |= more.steps
        self.caps += more.caps
        self.rewrites = self.rewrites or more.rewrites

    def write(self, folder: Path, found: LipschitzBounds) -> None:
        bounds = {"lower": found.lower, "upper": found.upper, "pair": found.points}
        steps = sorted(self.steps.items())
        entries: dict[int, Fields] = {
            output: {"steps": [step for place, step in steps if place[0] == output] or None}
            for output in range(len(found.outputs[0]))
        }
        claim = {"claim": "lipschitz", **bounds, "caps": self.caps}
        write_proof(folder, claim, Box.everywhere(len(found.points[0])), self.rewrites, entries)
        with writing(folder / "report.json") as stream:
            stream.write(json.dumps(found.document(), indent=1).encode())


def _any_pair(network: Network) -> Pair:
    return Pair(ZERO, ((ZERO,) * network.inputs, (ONE,) * network.inputs))


def _tightening(network: Network, deadline: Deadline) -> Iterator[tuple[mpq, Pair, _Proof]]:
    """An upper bound, the steepest pair so far, and what the proof has gained."""
    with deadline.in_force():
        pairs = _Pairs(network, deadline)
        capping = Capping(pairs.prover)
        search = SlopeSearch(pairs.prover, capping.caps, pairs.report, deadline)
    more = _Proof(caps=capping.items, rewrites=pairs.prover.graph.rewrites)
    tries = pairs.tries(capping)
    while True:
        more.steps, search.steps = search.steps, {}
        yield search.bound, pairs.best, more
        more = _Proof()
        with deadline.in_force():
            if not next(tries, False):
                search.refine()


class _Pairs:
    def __init__(self, network: Network, deadline: Deadline) -> None:
        settings, hull = Settings(timeout=deadline.seconds), Box.everywhere(network.inputs)
        self.prover = prepare_prover(network, hull, settings, wants_proof=True)
        self.best, self._deadline = _any_pair(network), deadline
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
