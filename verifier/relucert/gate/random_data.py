"""Seeded random data sets, the same on every machine and in every release."""

import random

from relucert.formats.documents import as_integer, as_number, as_object, field
from relucert.formats.limits import check_limit
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import ONE, ZERO

KEYS = ("seed", "samples", "features", "classes", "grid", "step", "offset")
MAX_COORDINATES = 1_000_000


def random_data(table: object, name: str) -> DataSet:
    """Each coordinate is offset + step·k for an integer k from −grid to grid.

    New points take the classes in turn, and a point that is drawn again keeps its class. So a
    coarse grid gives duplicates, and many pairs at exactly λ.
    """
    keys = as_object(table, KEYS)
    seed = as_integer(field(keys, "seed"), "seed", 0, 2**63 - 1)
    samples = as_integer(field(keys, "samples"), "samples", 2, MAX_COORDINATES)
    features = as_integer(field(keys, "features"), "features", 1, MAX_COORDINATES)
    classes = as_integer(keys.get("classes", 2), "classes", 2, samples)
    grid = as_integer(keys.get("grid", 100), "grid", 1, 10**12)
    step, offset = as_number(keys.get("step", ONE)), as_number(keys.get("offset", ZERO))
    check_limit(samples * features, MAX_COORDINATES, "random coordinates")

    # Python keeps the sequence of random() stable for a seed, but not that of randint().
    draw = random.Random(seed).random
    points = [
        tuple(offset + step * (int(draw() * (2 * grid + 1)) - grid) for _ in range(features))
        for _ in range(samples)
    ]
    labels = {point: k % classes for k, point in enumerate(dict.fromkeys(points))}
    if len(labels) < classes:
        raise InputError(f"too few distinct points for {classes} classes; use a larger grid")
    return DataSet.from_points(points, [labels[point] for point in points], name)
