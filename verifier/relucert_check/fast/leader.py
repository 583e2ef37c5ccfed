"""The lags of the step `leader`, in floats. They rule out the scores that they confirm."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from relucert_check.exact import INF, ZERO, End, Q, Range
from relucert_check.fast import leader_loops as loops
from relucert_check.fast.kernels import MAXIMUM, RELU, SUM, Forms
from relucert_check.fast.lanes import FEW
from relucert_check.fast.memory import require_room
from relucert_check.fast.tables import nearest
from relucert_check.forms import NOTHING, Case, Form, variable
from relucert_check.graph import Graph
from relucert_check.leader import LEADER, Loop, Stages
from relucert_check.parsing import Array
from relucert_check.region import Ranges


def _rounded(x: Q) -> float:
    """NaN unless the loops can hold it."""
    if not x:
        return 0.0
    return near if 1 / loops.WIDE < abs(near := nearest(x)) < loops.WIDE else math.nan


@lru_cache(maxsize=2**14)
def _above(x: End) -> float:
    """An end for the loops."""
    above = math.nextafter(nearest(x), math.inf)
    return above if abs(above) >= loops.NEAR else loops.NEAR * (x > 0)


def _ends(ranges: Iterable[Range]) -> Array:
    return np.array([(_above(-low), _above(high)) for low, high in ranges]).reshape(-1, 2)


def _groups(cuts: list[Q]) -> Array:
    """The pieces of the whole line, by group, end and lane. The last one fills its group."""
    pieces = [*zip([-INF, *cuts], [*cuts, INF], strict=True)]
    pieces += pieces[-1:] * (-len(pieces) % FEW)
    return _ends(pieces).reshape(-1, FEW, 2).transpose(0, 2, 1)


class Goals(NamedTuple):
    """The constraints of all cases in turn, each beside 0."""

    forms: Forms
    strict: Array
    cases: Array


class LoopTables:
    """The rows are R, the scores, the variables that do not move, and then the stages' nodes.

    A score's row holds Sᵢ − R in place of its variable's lag, so its constant cancels exactly.
    Nodes that only their own stage reads share the last rows, which then stay in the cache.
    """

    def __init__(self, graph: Graph, loop: Loop, outputs: list[Form]) -> None:
        self._loop, self._scores = loop, {s.variables[0]: s for s in loop.scores}
        stages = loop.stages(graph, outputs)
        outside = {*stages, *range(graph.inputs), *(v for f in outputs for v in f.variables)}
        for stage in stages.values():
            read = {v for sides in stage.values() for side in sides for v in side.variables}
            outside |= read - stage.keys()
        self._still = sorted(outside - loop.drifts.keys() - {LEADER})
        self._rows = {v: row for row, v in enumerate([LEADER, *self._scores, *self._still])}
        self._given = len(self._rows)
        self._nodes = self._pack(stages, outside)
        self._whole = np.empty((max(self._rows.values()) + 1, 2))
        # A goal must never read a shared row.
        self._rows = {v: row for v, row in self._rows.items() if v in outside or row < self._given}
        floats = np.empty(FEW * self._whole.size + 8)
        aligned = floats[-floats.ctypes.data % 64 // 8 :][: FEW * self._whole.size]
        self._lanes = aligned.reshape(-1, FEW)
        self._columns, self._opened = _dense([graph.opened(s) for s in loop.scores])

    def _pack(self, stages: Stages, outside: set[int]) -> loops.Nodes:
        """Also gives each node its row."""
        rows, places, made = self._rows, [], 0
        first_shared = self._given + sum(z in outside for stage in stages.values() for z in stage)
        kept_stop, groups = self._given, list[Array]()
        for y, stage in stages.items():
            kept, own = ([z for z in stage if (z in outside) == side] for side in (True, False))
            rows |= {z: row for row, z in enumerate(kept, kept_stop)}
            rows |= {z: row for row, z in enumerate(own, first_shared)}
            starts = made, kept_stop, len(groups)
            made, kept_stop = made + len(stage), kept_stop + len(kept)
            groups.extend(_groups(self._loop.cuts[y]))
            spans = zip(starts, (made, kept_stop, len(groups)), strict=True)
            places.append([rows[y], *(place for span in spans for place in span)])
        nodes = {z: sides for stage in stages.values() for z, sides in stage.items()}
        kinds = [SUM if a == b else RELU if a == NOTHING else MAXIMUM for a, b in nodes.values()]
        sides = (
            side
            for kind, (a, b) in zip(kinds, nodes.values(), strict=True)
            for side in (a if kind == MAXIMUM else NOTHING, b)
        )
        by_node = np.array(kinds, np.int8), np.array([rows[z] for z in nodes], np.uint32)
        return loops.Nodes(self._forms(sides), *by_node, np.array(places), np.array(groups))

    def _forms(self, forms: Iterable[Form]) -> Forms:
        starts, reads, weights, constants = [0], [], [], []
        for form in forms:
            constant = form.constant
            for v, w in form.terms():
                if score := self._scores.get(v):
                    w /= score.weights[0]
                    constant -= w * score.constant
                reads.append(2 * self._rows[v] + (w > 0))
                weights.append(abs(_rounded(w)))
            starts.append(len(reads))
            constants.append(_rounded(constant))
        by_term = np.array(reads, np.uint32), np.array(weights, float)
        return np.array(starts), *by_term, np.array(constants, float)

    def goals(self, cases: list[Case]) -> Goals:
        """For constraints on the inputs and the outputs."""
        return Goals(
            self._forms(self._loop.beside(g, ZERO) for case in cases for g, _ in case),
            np.array([strict for case in cases for _, strict in case], bool),
            np.array([i for i, case in enumerate(cases) for _ in case], int),
        )

    def floors(self, ranges: Ranges, k: int, goals: Goals) -> Iterator[tuple[int, Array]]:
        """Each score that may lead, with floors that are at most `lag_floors`."""
        scores, whole, box = self._loop.scores, self._whole, ranges.box

        def range_of(v: int) -> Range:
            return (box.lower[v], box.upper[v]) if v < len(box.lower) else ranges.of(variable(v))

        leads, sizes = np.empty((2, len(scores)))
        still = _ends(map(range_of, self._still))
        columns = still if self._columns == self._still else _ends(map(range_of, self._columns))
        loops.find_leads(self._opened, k, np.vstack([(-1.0, 1.0), columns]), leads, sizes)
        behind = whole[1 : 1 + len(scores)]
        whole[1 + len(scores) : self._given] = still
        for j in np.flatnonzero(leads >= 0).tolist():
            behind[:, 0], behind[:, 1] = np.inf, np.minimum(leads, 0.0)
            whole[0], behind[j] = _ends([ranges.of(scores[j])])[0], 0.0
            floors = np.empty((len(goals.cases), FEW))
            loops.make_lags(self._nodes, whole.reshape(-1), self._given, self._lanes)
            loops.find_floors(goals.forms, self._lanes, floors)
            yield j, floors[:, 0]

    def doubtful(self, ranges: Ranges, k: int, goals: Goals, cases: list[int]) -> list[int]:
        """The scores that may lead, and then may leave one of these cases open."""
        return [
            j
            for j, floors in self.floors(ranges, k, goals)
            if set(cases)
            - set(goals.cases[np.where(goals.strict, floors >= 0, floors > 0)].tolist())
        ]


def _dense(forms: Sequence[Form]) -> tuple[list[int], Array]:
    """The variables, and by form a row of the constants and then one for each variable."""
    variables = sorted({v for form in forms for v in form.variables})
    rows = {v: row for row, v in enumerate(variables, 1)}
    require_room(8 * len(forms) * len(variables))
    table = np.zeros((1 + len(variables), len(forms)))
    for i, form in enumerate(forms):
        own = [0, *map(rows.__getitem__, form.variables)]
        table[own, i] = [*map(_rounded, (form.constant, *form.weights))]
    return variables, table
