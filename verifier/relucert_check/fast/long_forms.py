"""Long forms with few distinct weights. They equal and hash as the plain ones do."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from relucert_check.exact import ZERO, End, Q
from relucert_check.forms import Ends, Form
from relucert_check.parsing import Array

FEW = 16


class Weights(tuple[Q, ...]):
    """Weight i is `distinct[which[i]]`."""

    distinct: Sequence[Q]
    which: Array

    def __new__(cls, distinct: Sequence[Q], which: Array) -> Self:
        weights = super().__new__(cls, np.array(distinct, object)[which].tolist())
        weights.distinct, weights.which = distinct, which
        return weights

    @cached_property
    def groups(self) -> list[tuple[Q, bytes]]:
        """Each weight that occurs, with a flag for each term."""
        flags = ((w, self.which == i) for i, w in enumerate(self.distinct))
        return [(w, where.tobytes()) for w, where in flags if where.any()]


class LongForm(Form):
    __slots__ = ()
    weights: Weights

    def times(self, k: Q) -> Form:
        if k == 1:
            return self
        weights = Weights([k * w for w in self.weights.distinct], self.weights.which)
        return LongForm(k * self.constant, self.variables, weights)

    def shifted(self, c: Q) -> Form:
        return LongForm(self.constant + c, self.variables, self.weights)

    def without(self, listed: Collection[int]) -> Form:
        if len(listed) > FEW:
            return super().without(listed)
        variables, stays = list(self.variables), np.ones(len(self.variables), bool)
        for v in sorted(listed, reverse=True):
            if (i := self.position(v)) is not None:
                stays[i] = False
                del variables[i]
        weights = Weights(self.weights.distinct, self.weights.which[stays])
        return LongForm(ZERO, tuple(variables), weights)

    def lo(self, lower: Ends, upper: Ends) -> End:
        total: Any = self.constant
        for w, where in self.weights.groups:
            ends = map((lower if w > 0 else upper).__getitem__, compress(self.variables, where))
            total += w * sum(filter(None, ends), ZERO)
        return total
