"""One box on every core: the open parts of its search go to the workers, round after round.

A round's pieces and their work are fixed by the search alone, and their results are taken in order.
So the answer and its proof do not depend on the number of workers.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.outcome import Answer, Closed, Outcome
from relucert.model.query import Box, Point, Query
from relucert.model.rationals import ZERO
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.model.work import OutOfWorkError, Work
from relucert.plugins import describe_error
from relucert.prover.box_prover import box_provers, outcome_of
from relucert.prover.box_search import BoxSearch, Gaps, Part, Tree, preorder
from relucert.prover.costs import relaxation_cost
from relucert.prover.prover import Prover
from relucert.prover.routes import SEARCH, Routes
from relucert.runner.running import Runner

# About what it costs to load the compiled loops of the exact routes.
_WORK_TO_LOAD = 500_000.0
# Workers start after the first time, and have loaded by the second.
_SECONDS_TO_START_WORKERS, _SECONDS_WITHOUT_WORKERS = 0.4, 0.8
_FIRST_BATCHES, _BATCHES_IN_A_PIECE = 12, 4
_PARTS_IN_A_PIECE, _PIECES_IN_A_ROUND = 32, 64
# The other routes get a turn whenever the halving has done this many times its work at their last.
_GROWTH_BETWEEN_TURNS = 4
# On trained weights a unit of their work takes several times as long, and their budget doubles.
_SHARE_OF_THE_OTHERS = 1 / 128


class _Piece(NamedTuple):
    """Parts of a query to work on. With none, its start, or else the other routes' turn."""

    query: int
    parts: Sequence[Part] = ()
    turn: float = 0.0


@dataclass
class _Progress:
    """An outcome ends the query. So does a tie at its start, which is left to the exact routes."""

    outcome: Outcome | None = None
    is_tie: bool = False
    tree: Tree = field(default_factory=dict)
    pending: list[Part] = field(default_factory=list)


class _TieError(Exception):
    pass


def halve(
    runner: Runner, prover: Prover, queries: Mapping[int, Query]
) -> Iterator[tuple[int, Outcome]]:
    """Outcomes of the queries that floats settle. The others are left to a `Job`."""
    graph, settings = prover.graph, prover.settings
    is_cheap = len(queries) * relaxation_cost(graph, 1) <= _WORK_TO_LOAD + 10 * graph.terms
    if not is_cheap or settings.presolve is not Presolve.AUTO or settings.float32:
        return
    fit = {i: q for i, q in queries.items() if q.box.is_bounded and q.cases and all(q.cases)}
    pieces, clock = [_Piece(index) for index in fit], Deadline()
    states, last_turn = {index: _Progress() for index in fit}, dict.fromkeys(fit, _WORK_TO_LOAD)
    with threadpool_limits(1, "blas"):
        while pieces and clock.elapsed < settings.timeout:
            waiting = {index: len(state.pending) for index, state in states.items()}
            for (index, *_), found in _in_order(runner, _Round(prover, fit, pieces), clock):
                if index not in states:
                    continue
                states[index].tree |= found.tree
                states[index].pending[waiting[index] : waiting[index]] = found.pending
                if found.outcome:
                    yield index, found.outcome
                if found.outcome or found.is_tie:
                    del states[index]
                if not states:
                    return
            pieces = []
            for index in [index for index, state in states.items() if not state.pending]:
                proof = Closed(preorder(states.pop(index).tree), ZERO, *SEARCH)
                yield index, _outcome(prover, fit[index], proof, prover.network.evaluate)
            for index, state in states.items():
                done = relaxation_cost(graph, len(state.tree))
                if done > _GROWTH_BETWEEN_TURNS * last_turn[index]:
                    pieces.append(_Piece(index, turn=done * _SHARE_OF_THE_OTHERS))
                    last_turn[index] = done
                pieces += (_Piece(index, parts) for parts in _take(state.pending))


def _take(pending: list[Part]) -> list[list[Part]]:
    """A round's share, from the end, where the parts nearest to a witness are."""
    size = max(_PARTS_IN_A_PIECE, min(math.isqrt(8 * len(pending)), 8 * _PARTS_IN_A_PIECE))
    taken: list[list[Part]] = []
    while pending and len(taken) < _PIECES_IN_A_ROUND:
        taken.append(pending[-size:])
        del pending[-size:]
    return taken


def _in_order(runner: Runner, job: "_Round", clock: Deadline) -> Iterator[tuple[_Piece, _Progress]]:
    """The first pieces run here, until one needs a solver. Most queries then need no worker."""
    done = 0
    with suppress(_TieError):
        for piece in job.pieces:
            if piece.turn or clock.elapsed > _SECONDS_WITHOUT_WORKERS:
                break
            if clock.elapsed > _SECONDS_TO_START_WORKERS and runner.local_jobs > 1:
                runner.start_workers(runner.jobs)
            yield piece, runner.deadline.call(partial(job.progress, done, may_solve=False))
            done += 1
    results, early = runner.run(job, range(done, len(job.pieces)), batch=1), dict[int, _Progress]()
    for number, piece in enumerate(job.pieces[done:], done):
        while number not in early:
            early.update([next(results)])
        yield piece, early.pop(number)


@dataclass(frozen=True, eq=False)
class _Round:
    prover: Prover
    queries: Mapping[int, Query]
    pieces: Sequence[_Piece]

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object]
    ) -> Iterator[tuple[int, _Progress]]:
        for index in indices:
            on_start(index)
            yield index, self.progress(index)

    def progress(self, index: int, may_solve: bool = True) -> _Progress:
        try:
            return self._work_on(self.pieces[index], may_solve)
        except (UndecidedError, InternalError, _TieError):
            raise
        except Exception as error:
            return self.unknown(index, f"crashed: {describe_error(error)}", 0.0)

    def unknown(self, index: int, reason: str, seconds: float) -> _Progress:
        return _Progress(Outcome(Verdict.UNKNOWN, reason=reason, seconds=seconds))

    def _work_on(self, piece: _Piece, may_solve: bool) -> _Progress:
        prover, query = self.prover, self.queries[piece.query]
        outputs_at = cache(prover.network.evaluate)

        @cache
        def routes() -> Routes:
            return next(box_provers(prover, [query.box])).routes(query)

        def exact_leaf(box: Box, numbers: Sequence[int], gaps: Gaps) -> Answer:
            if not (may_solve and piece.parts):
                raise _TieError
            return routes().exact_leaf(box, numbers, gaps)

        if piece.turn:
            with suppress(OutOfWorkError):
                answer = routes().by_intervals() or routes().run(most=piece.turn)
                return _Progress(_outcome(prover, query, answer, outputs_at))
            return _Progress()
        search = BoxSearch(
            prover.matrices,
            query.box,
            list(map(prover.graph.conjunction, query.cases)),
            range(len(query.cases)),
            lambda point: query.is_met(point, outputs_at(point)),
            Work(Deadline(prover.settings.timeout)),
        )
        if piece.parts:
            search.pending = list(piece.parts)
            met = search.run(exact_leaf, _BATCHES_IN_A_PIECE) or search.attack()
        else:
            try:
                met = search.run(exact_leaf, 1) or search.attack()
                met = met or search.run(exact_leaf, _FIRST_BATCHES)
            except _TieError:
                if not (met := search.attack()):
                    return _Progress(is_tie=True)
        if met:
            return _Progress(_outcome(prover, query, met, outputs_at))
        return _Progress(tree=search.tree, pending=search.pending)


def _outcome(
    prover: Prover, query: Query, answer: Answer, outputs_at: Callable[[Point], Point]
) -> Outcome:
    outcome = outcome_of(prover, query, answer, outputs_at)
    if prover.wants_proof:
        return replace(outcome, graph=prover.graph.fingerprint)
    return replace(outcome, steps=())
