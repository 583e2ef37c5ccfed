"""An exact witness moved to a point that also fails when onnxruntime runs the file."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from gmpy2 import mpq

from relucert.formats.onnx.runtime import Runtime
from relucert.model.deadline import check_time
from relucert.model.errors import UndecidedError
from relucert.model.network import Network
from relucert.model.query import Box, Point, Property, Query
from relucert.model.rationals import nearest_float

_NEIGHBOURS = 200


def replays_in_runtime(path: str, claim: Property, witness: Point) -> bool:
    """Whether the floats that are fed for the witness, and what comes out, meet the claim."""
    try:
        runtime = Runtime(path)
        point, outputs = runtime.rounded(witness), runtime.run(witness)
    except UndecidedError:
        return False
    return bool(point and outputs and any(query.is_met(point, outputs) for query in claim.queries))


def replayable_witness(
    network: Network, path: str, query: Query, stated: Query, found: tuple[Point, Point]
) -> tuple[Point, Point]:
    """A witness and its outputs, moved if it can be to one that meets `stated` in onnxruntime."""
    with suppress(UndecidedError):
        for point, _ in runtime_witnesses(Runtime(path), stated, found[0]):
            if point == found[0]:
                break
            if query.is_met(point, outputs := network.evaluate(point)):
                return point, outputs
    return found


def runtime_witnesses(
    runtime: Runtime, query: Query, start: Point
) -> Iterator[tuple[Point, Point]]:
    """Floats around the start that meet the query in onnxruntime, each with its outputs."""
    for near in _neighbours(query.box, start, runtime.dtype):
        check_time()
        point, outputs = runtime.rounded(near), runtime.run(near)
        if point and outputs and query.is_met(point, outputs):
            yield point, outputs


def _neighbours(box: Box, witness: Point, dtype: np.dtype) -> Iterator[Point]:
    """The nearest floats first, then random ones ever farther away."""
    random = np.random.default_rng(0)
    centre, lower, upper = (
        np.array(list(map(nearest_float, point))) for point in (witness, box.lower, box.upper)
    )
    widths = np.where(np.isfinite(upper - lower), upper - lower, 1 + np.abs(centre))
    for reach in (0.0, *np.geomspace(1e-7, 0.1, _NEIGHBOURS)):
        with np.errstate(all="ignore"):
            moved = centre + reach * widths * random.standard_normal(len(centre))
            floats = np.clip(moved, lower, upper).astype(dtype)
        if np.isfinite(floats).all():
            yield tuple(map(_inside, floats, box.lower, box.upper))


def _inside(value: np.floating, low: mpq, high: mpq) -> mpq:
    """The float or its neighbour. A range that holds neither keeps a number of its own."""
    exact = mpq(float(value))
    if low <= exact <= high:
        return exact
    towards = type(value)(np.inf if exact < low else -np.inf)
    return min(max(mpq(float(np.nextafter(value, towards))), low), high)
