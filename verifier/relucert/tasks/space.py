"""The caller's `clip` and `scale`, checked against the data and turned into a Space."""

import math
from collections.abc import Iterable
from typing import cast

import numpy as np
from gmpy2 import mpq

from relucert.formats.data.labels import as_items
from relucert.formats.files import located
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.form import Interval
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO, exact, readable

#: "LOW:HIGH" or (low, high). An end that is empty, None or infinite does not bind.
Clip = str | Iterable[object] | None
#: "range", one unit for all features, or a unit for each, as "U1,U2,..." or as numbers.
Scale = object


def checked_space(data: DataSet, clip: Clip = None, scale: Scale = None) -> Space:
    with located("--clip"):
        valid = None if clip is None else _valid_range(data, clip)
    with located("--scale"):
        units = None if scale is None else _units(data, scale)
    return Space(valid, units)


def _valid_range(data: DataSet, clip: Clip) -> Interval | None:
    ends = clip.split(":") if isinstance(clip, str) else as_items(clip)
    if len(ends) != 2:
        raise InputError("give two ends, LOW:HIGH, such as 0:255")
    low, high = _end(ends[0], -math.inf), _end(ends[1], math.inf)
    if low > high:
        raise InputError(f"{readable(low)} is above {readable(high)}; give the lower end first")
    for code in (data.codes.min(), data.codes.max()):
        if not low <= (value := data.values[code]) <= high:
            sample, feature = np.argwhere(data.codes == code)[0].tolist()
            raise InputError(
                f"{data.row_name(sample)} of {data.name} has {_name(data, feature)} = "
                f"{readable(value)}, outside the range; every sample must lie in it, in the "
                "data's own numbers"
            )
    return None if (low, high) == (-math.inf, math.inf) else (low, high)


def _end(given: object, infinite: float) -> mpq:
    is_free = given is None or str(given).strip().lstrip("+") in ("", str(infinite))
    return cast(mpq, infinite) if is_free else exact(given)


def _units(data: DataSet, scale: Scale) -> Point | None:
    hull = data.hull(ZERO)
    ranges = tuple(high - low for low, high in zip(hull.lower, hull.upper, strict=True))
    if isinstance(scale, str) and scale == "range":
        return ranges
    try:
        units = tuple(map(exact, scale.split(",") if isinstance(scale, str) else as_items(scale)))
    except InputError as error:
        raise InputError(f"{error}; give 'range', one unit for all, or U1,U2,...") from None
    units *= data.features if len(units) == 1 else 1
    if len(units) != data.features:
        raise InputError(f"there are {len(units)} units for {data.features} features")
    for feature, unit in enumerate(units):
        if unit < 0 or unit == 0 < ranges[feature]:
            raise InputError(
                f"the unit of {_name(data, feature)} is {readable(unit)}; a unit must be above 0, "
                "or 0 for a feature that is the same in all samples"
            )
    return None if set(units) == {ONE} else units


def _name(data: DataSet, feature: int) -> str:
    return repr(data.feature_names[feature]) if data.feature_names else f"feature {feature}"
