"""Branch and bound on the units of a slice, under a budget and in a certificate's terms."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from relucert.model.form import Conjunction, Form, Inequality
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.query import Box
from relucert.model.rationals import ONE
from relucert.model.work import Work
from relucert.presolve.slice import Slice
from relucert.presolve.slicing import Slicer
from relucert.prover.costs import LP_CALL, slice_size
from relucert.prover.kinks import merged
from relucert.prover.prover import Prover
from relucert.prover.solving import CaseSearch


class UnitSearch:
    """If the work runs out, a later call goes on."""

    def __init__(self, prover: Prover, slicer: Slicer, work: Work) -> None:
        self._prover, self.slicer, self._work = prover, slicer, work
        self._searches: dict[int, tuple[list[Step], CaseSearch]] = {}

    def cut(self, cases: Mapping[int, Conjunction]) -> Slice:
        return self.slicer.cut(with_faces(case, self.slicer.box) for case in cases.values())

    def subtrees(self, cases: Mapping[int, Conjunction]) -> Met | dict[int, list[Step]]:
        """They rest on the slicer's steps."""
        whole, work, found = self.cut(cases), self._work, {}
        for number, case in zip(cases, whole.cases, strict=True):
            part = whole.restricted([case])
            if number not in self._searches:
                work.spend(5 * slice_size(part))
                fewer, trades = merged(part)
                search = CaseSearch(fewer, fewer.cases[0], lambda: self._prover.lp, work.deadline)
                self._searches[number] = trades, search
            trades, search = self._searches[number]
            answer = search.run(partial(work.spend, LP_CALL + slice_size(part)))
            if isinstance(answer, Met):
                return replace(answer, open_units=part.open_units)
            told = (self.slicer.in_graph_terms(step, len(cases[number])) for step in answer.steps)
            found[number] = [*trades, *told]
        return found

    def decide(self, cases: Mapping[int, Conjunction]) -> Answer:
        """With a box subtree."""
        if isinstance(found := self.subtrees(cases), Met):
            return found
        steps = (step for number, own in found.items() for step in (("case", number), *own))
        return Closed((*self.slicer.steps, *steps))


def with_faces(case: Conjunction, box: Box) -> Conjunction:
    """A slice is closed, so a case on it says that the point is off each open face."""
    ends = box.lower, box.upper
    faces = (
        Form(-ends[top][j], (j,), (ONE,)).scaled(ONE if top else -ONE)
        for j, top in sorted(box.open_faces)
        if abs(ends[top][j]) != math.inf
    )
    return (*case, *(Inequality(face, strict=True) for face in faces))
