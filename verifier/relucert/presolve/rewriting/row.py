"""What the rewriter is told of a row, beside its sum."""

from collections.abc import Callable
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.presolve.rewriting.groups import Signal


class Row(NamedTuple):
    #: Groups of a few of its neurons, which the layer only ever reads together.
    signals: list[Signal]
    #: Whether its sum is an output, or also that of other rows.
    is_shared: bool
    #: Whether its ReLU would pass this spelling of the sum on.
    is_on: Callable[[Form], bool]
    #: Whether it is a − b or a + b, in a layer that compares the sums a and b. The hinges of the
    #: two are then no steps of one curve, and must stay as they are to cancel later.
    compares: Callable[[], bool] = bool
    #: Whether another row has the negated sum, as when a pair of ReLUs carries it.
    is_mirrored: Callable[[], bool] = bool
    #: Whether a weight raises its sum, and its ReLU would clip all of a form.
    may_drop: Callable[[mpq, Form], bool] = lambda _weight, _form: False
    #: If it is in a round of a loop, the number of its last terms that are the state.
    state_terms: int = 0
    #: If it is one of a loop's values, the constant that goes with its terms.
    value_shift: mpq | None = None
    #: If it is an output with a lookup sum, the places of its other terms.
    beside_tables: list[int] | None = None
