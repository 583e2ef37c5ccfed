"""The steps of many rows, as one text with a blank for each thing in which they differ."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from relucert.model.outcome import Step
from relucert.model.values import Indices
from relucert.presolve.bulk.cohort import Cohort
from relucert.presolve.bulk.pending import Renumbering
from relucert.presolve.bulk.varying import Spelling

_BLANK = '"%s"'


class Telling:
    def __init__(self, cohort: Cohort, steps: Sequence[Step]) -> None:
        #: A number's text, or variables that are to rise, with the weights that go with them.
        self._blanks: list[tuple[Any, Sequence[str]]] = []
        self._text = f"[%d,{self._steps(cohort, steps)}]"

    def _steps(self, cohort: Cohort, steps: Sequence[Step]) -> str:
        return f"[{','.join(self._step(cohort, step) for step in steps)}]"

    def _step(self, cohort: Cohort, step: Step) -> str:
        match step:
            case "lift", node, form, factor, first, second:
                parts = [
                    self._variables(cohort, [node]),
                    self._form(cohort, form),
                    self._number(factor),
                ]
                parts += self._steps(cohort, first), self._steps(cohort, second)
            case "raise", node, side, form:
                parts = [self._variables(cohort, [node]), str(side), self._form(cohort, form)]
            case "lattice", listed, x, y, groups:
                cohort.require_lead((x, y))
                each = ",".join(self._variables(cohort, [variable]) for variable in listed)
                parts = [f"[{each}]", self._variables(cohort, (x, y))]
                lists = (
                    ",".join(f"[{','.join(map(self._number, plane))}]" for plane in group)
                    for group in groups
                )
                parts.append(f"[[{'],['.join(lists)}]]")
            case "name", listed:
                parts = [f"[{self._variables(cohort, listed)}]"]
            case _:
                parts = [self._variables(cohort, [node]) for node in step[1:]]
        return f"[{','.join([json.dumps(step[0]), *parts])}]"

    def _number(self, text: str) -> str:
        if not isinstance(text, Spelling):
            return json.dumps(text)
        self._blanks.append((None, [text]))
        return _BLANK

    def _variables(self, cohort: Cohort, variables: Sequence[int]) -> str:
        self._blanks.append((cohort.matrix(variables), ()))
        return ",".join(["%d"] * len(variables))

    def _form(self, cohort: Cohort, spelled: Sequence[Any]) -> str:
        parts, weights = [self._number(spelled[0])], spelled[2::2]
        # A Spelling is empty, and so equal to any other.
        is_fixed = len(set(weights)) == 1 and weights[0]
        self._blanks.append((cohort.matrix(spelled[1::2]), () if is_fixed else weights))
        parts += [f"%d,{json.dumps(weights[0]) if is_fixed else _BLANK}"] * len(weights)
        return f"[{','.join(parts)}]"

    def items(self, rows: Indices, renumbering: Renumbering) -> Iterator[str]:
        """Each row with its steps, as JSON."""
        columns = [rows.tolist()]
        for variables, numbers in self._blanks:
            texts = np.empty((len(rows), len(numbers)), object)
            for j, text in enumerate(numbers):
                texts[:, j] = text.numbers.each(str, object) if isinstance(text, Spelling) else text
            if variables is None:
                columns += texts.T.tolist()
                continue
            variables = renumbering.variables(variables)
            for order in np.argsort(variables, axis=1).T:
                place = np.arange(len(rows)), order
                columns += (part[place].tolist() for part in (variables, texts) if part.size)
        return map(self._text.__mod__, zip(*columns, strict=True))
