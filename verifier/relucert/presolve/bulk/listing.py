"""The store's nodes in the arrays of a `Graph`."""

from typing import Any

import numpy as np

from relucert.model.values import Indices, ValueTable
from relucert.presolve.bulk.arrays import groups
from relucert.presolve.bulk.forms import FormTable
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.store import Store
from relucert.presolve.columns import NO_FORM, Columns


def listed_from(
    store: Store, nodes: Indices, start: int, numbers: ValueTable
) -> tuple[Any, Columns]:
    """The places of each node's forms, which are counted from `start`, and those forms."""
    table, forms = store.table, store.records["forms"][nodes]
    is_sum, is_listed = forms[:, 0] == forms[:, 1], forms != 0
    tells = ~is_sum & _tells(table, forms)
    is_listed[:, 1] &= ~is_sum
    is_listed[:, 2] &= tells
    places = np.zeros(forms.shape, np.int32)
    places[is_listed] = start + np.arange(np.count_nonzero(is_listed))
    places[is_sum, 1], places[~tells, 2] = places[is_sum, 0], NO_FORM
    constants, variables, weights = table.terms(own := forms[is_listed])
    starts = np.append(0, np.cumsum(table.lengths(own)))
    weights, constants = (
        Numbers.among(table.values.values, codes).codes(numbers) for codes in (weights, constants)
    )
    return places, Columns(starts, variables.astype(np.int32), starts[:-1], weights, constants)


def _tells(table: FormTable, forms: Any) -> Any:
    """Whether the gap's interval says more than those of the sides."""
    lengths = table.lengths(forms)
    tells = lengths[:, 0] + lengths[:, 1] != lengths[:, 2]
    alike = np.flatnonzero(~tells & (forms[:, 1] != forms[:, 2]))
    for group in groups(*lengths[alike].T):
        first, second, gap = (table.codes(own)[1] for own in forms[alike[group]].T)
        tells[alike[group]] = (np.sort(np.hstack([first, second])) != gap).any(axis=1)
    return tells
