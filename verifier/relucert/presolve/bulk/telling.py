"""The steps of many rows, as one text with a blank for each thing in which they differ."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from relucert.model.outcome import Step
from relucert.model.values import Indices
from relucert.presolve.bulk.cohort import Cohort
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.pending import Renumbering
from relucert.presolve.bulk.varying import Spelling


class Telling:
    def __init__(self, cohort: Cohort, steps: Sequence[Step]) -> None:
        self._blanks: list[Indices | Numbers] = []
        self._text = f"[%d,{self._spelled(cohort, steps)}]"

    def _spelled(self, cohort: Cohort, item: Any) -> str:
        if isinstance(item, Spelling):
            self._blanks.append(item.numbers)
            return '"%s"'
        if isinstance(item, str):
            return json.dumps(item)
        if isinstance(item, int):
            self._blanks.append(cohort.columns[item])
            return "%d"
        if item and item[0] == "raise":
            _, node, side, form = item
            return f'["raise",{self._spelled(cohort, node)},{side},{self._spelled(cohort, form)}]'
        # Wherever a step lists variables, they rise.
        cohort.require_rising([part for part in item if isinstance(part, int)])
        return f"[{','.join(self._spelled(cohort, part) for part in item)}]"

    def items(self, rows: Indices, renumbering: Renumbering) -> Iterator[str]:
        """Each row with its steps, as JSON."""
        columns = (
            blank.each(str, object) if isinstance(blank, Numbers) else renumbering.variables(blank)
            for blank in self._blanks
        )
        return map(self._text.__mod__, zip(*(c.tolist() for c in (rows, *columns)), strict=True))
