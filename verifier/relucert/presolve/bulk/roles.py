"""The neurons that rows read, in an order and at a scale that no shuffle or rescaling changes."""

from typing import Any, NamedTuple

import numpy as np

from relucert.model.rationals import ONE, ZERO, nearest_float
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import distinct, groups
from relucert.presolve.bulk.forms import ABSENT, FormTable
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.store import RELU, Store


class Roles(NamedTuple):
    """By row and place."""

    weights: Numbers
    #: Forms with no constant, whose largest weight is ±1.
    units: Any
    #: The first place that the layer reads as one with this.
    first_alike: Any

    @classmethod
    def of(cls, store: Store, weights: Numbers, sources: Any, first_alike: Any) -> "Roles":
        used, places = distinct(sources, store.table.rows.count)
        sizes, units = _units(store.table, used)
        weights, looks = weights * sizes[places], _looks(store, units)[:, places]
        floats, is_alike = (
            weights.each(nearest_float, float),
            first_alike[:, None] == first_alike[..., None],
        )
        own = [*looks, np.abs(floats), np.sign(floats)]
        of_group = [
            (is_alike * trait[:, None]).sum(axis=2) for trait in (looks[-1], own[-1], floats == 0)
        ]
        rows = np.arange(len(sources))[:, None]
        order = rows, np.lexsort([*own, first_alike, is_alike.sum(axis=2), *of_group])
        marks = first_alike[order]
        return cls(
            weights[order], units[places][order], (marks[:, None] == marks[..., None]).argmax(2)
        )


def _units(table: FormTable, numbers: Indices) -> tuple[Numbers, Indices]:
    sizes, units = [], np.empty_like(numbers)
    for group in groups(table.lengths(numbers)):
        forms = table.forms(numbers[group])
        zero = size = forms.constant.replaced(np.True_, ZERO)
        magnitudes = forms.weights.mapped(abs)
        for j in range(forms.variables.shape[1]):
            size = size.combined(np.maximum, magnitudes[:, j])
        size = size.replaced(size.signs == 0, ONE)
        sizes.append((group, size))
        units[group] = table.numbers(forms.scaled(size.mapped(ONE.__truediv__), zero))
    return Numbers.joined(sizes), units


def _looks(store: Store, units: Indices) -> Any:
    """What tells neurons apart, from the least to the most telling: a ReLU's side, and lengths."""
    table, looks = store.table, np.zeros((5, len(units)), np.int64)
    looks[-1] = table.lengths(units)
    alone = np.flatnonzero(looks[-1] == 1)
    variables = table.terms(units[alone])[1]
    nodes = store.records[variables]
    looks[-2, alone], sides = nodes["kind"], nodes["forms"][:, 1]
    is_bend = (nodes["kind"] & RELU > 0) & (table.lengths(np.maximum(sides, 0)) > 0)
    constants, _, weights = table.terms(sides[is_bend])
    lengths = table.lengths(sides[is_bend])
    # By their size, since the hinges of a curve are taken from left to right.
    kinks = Numbers.among(table.values.values, constants).each(nearest_float, float)
    ranks = np.unique(kinks, return_inverse=True)[1]
    looks[:3, alone[is_bend]] = ranks, weights[np.cumsum(lengths) - 1], lengths
    # Twins go side by side, the older first.
    twins, own = nodes["twin"], np.flatnonzero(nodes["twin"] != ABSENT)
    looks[:3, alone[own]] = variables[own], np.minimum(variables, twins)[own], 0 * own
    return looks
