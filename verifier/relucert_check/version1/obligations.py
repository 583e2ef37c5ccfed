"""What steps claim of float bounds. Claims wait in a queue and are confirmed in batches."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert_check.errors import CheckError, within
from relucert_check.version1.blocks import Program
from relucert_check.version1.bounds import CELLS, Intervals, Relaxation
from relucert_check.version1.forms import ZERO, Box, Case, Form, combine
from relucert_check.version1.graph import Graph
from relucert_check.version1.slices import Hints

WeightedSum = list[tuple[mpq, Form]]


class _Closed(NamedTuple):
    place: str
    box: Box
    cases: dict[int, Case]


class _Relaxed(NamedTuple):
    place: str
    box: Box
    sums: dict[int, WeightedSum]
    hints: Hints


class Obligations:
    """Nothing is established until `discharge` has returned."""

    def __init__(self, graph: Graph, outputs: Sequence[Form]) -> None:
        self._graph, self._outputs = graph, outputs
        self._closed: list[_Closed] = []
        self._relaxed: list[_Relaxed] = []

    @cached_property
    def _program(self) -> Program:
        return Program(self._graph, self._outputs)

    def expect_closed(self, place: str, box: Box, cases: dict[int, Case]) -> None:
        self._closed.append(_Closed(place, box, cases))

    def expect_positive(self, place: str, box: Box, sums: dict[int, WeightedSum]) -> None:
        self._relaxed.append(_Relaxed(place, box, sums, {}))

    def expect_gaps(self, place: str, box: Box, hints: Hints) -> None:
        self._relaxed.append(_Relaxed(place, box, {}, hints))

    def discharge_if_full(self) -> None:
        waiting = self._closed or self._relaxed
        if waiting:
            with within(waiting[0].place):
                batch = min(256, CELLS // self._program.size)
            if max(len(self._closed), len(self._relaxed)) >= batch:
                self.discharge()

    def discharge(self) -> None:
        # Overflow and NaN are tested for where bounds are made, since BLAS raises no flag.
        with np.errstate(all="ignore"):
            if self._closed:
                self._confirm_closed(self._closed)
            if self._relaxed:
                self._confirm_relaxed(self._relaxed)
        self._closed, self._relaxed = [], []

    def _confirm_closed(self, batch: list[_Closed]) -> None:
        with within(f"{batch[0].place}, or a later one"):
            bounds = Intervals(self._program, [claim.box for claim in batch])
        for i, claim in enumerate(batch):
            for k, case in claim.cases.items():
                if not any(bounds.least(constraint.form, i) > 0 for constraint in case):
                    raise CheckError(f"{claim.place}: intervals do not close case {k}")

    def _confirm_relaxed(self, batch: list[_Relaxed]) -> None:
        sums = [(i, k, parts) for i, claim in enumerate(batch) for k, parts in claim.sums.items()]
        with within(f"{batch[0].place}, or a later one"):
            bounds = Relaxation(self._program, [claim.box for claim in batch])
            forms = [combine(ZERO, parts) for _, _, parts in sums]
            least = bounds.least_substituted(forms, [i for i, _, _ in sums])
        for (i, k, parts), bound in zip(sums, least, strict=True):
            if not (bound > 0 or sum(w * bounds.least(g, i) for w, g in parts) > 0):
                raise CheckError(f"{batch[i].place}: the bound {bound:.3g} does not close case {k}")
        for i, claim in enumerate(batch):
            for z, (low, high) in claim.hints.items():
                if z not in self._program.row_of:
                    raise CheckError(f"{claim.place}: no output needs the hint's node {z}")
                lo, minus_hi = bounds.gaps[self._program.row_of[z], :, i].tolist()
                if not (low <= mpq(lo) and -high <= mpq(minus_hi)):
                    raise CheckError(
                        f"{claim.place}: the hint for node {z} does not contain its gap "
                        f"[{lo!r}, {-minus_hi!r}]"
                    )
