"""Two points side by side: a sample and its witness, or the closest pair."""

import heapq
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.dataset import DataSet
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO
from relucert.reports.png import png_uri

SHOWN_FEATURES = 6

WHITE = np.array([255, 255, 255])
BLACK = np.array([20, 24, 31])
BLUE = np.array([47, 109, 179])
ORANGE = np.array([204, 102, 20])


@dataclass(frozen=True)
class Comparison:
    """Image data has `images`: both points and their difference. Other data has `rows`."""

    images: tuple[str, ...] = ()
    #: The features that differ most: the name, and the value at each point.
    rows: tuple[tuple[str, mpq, mpq], ...] = ()


def feature_name(data: DataSet, feature: int) -> str:
    return data.feature_names[feature] if data.feature_names else f"feature {feature}"


def compare(data: DataSet, first: Point, second: Point) -> Comparison:
    changes = [b - a for a, b in zip(first, second, strict=True)]
    if data.image_shape is None:
        most = heapq.nlargest(SHOWN_FEATURES, range(len(changes)), key=lambda k: abs(changes[k]))
        rows = tuple((feature_name(data, k), first[k], second[k]) for k in sorted(most))
        return Comparison(rows=rows)
    least, span = data.values[0], data.values[-1] - data.values[0]
    shades = [[min(max((x - least) / span, ZERO), ONE) for x in point] for point in (first, second)]
    images = [_image(shade, data.image_shape, BLACK) for shade in shades]
    largest = max(map(abs, changes)) or ONE
    images.append(_image([change / largest for change in changes], data.image_shape, ORANGE))
    return Comparison(images=tuple(images))


def _image(shades: list[mpq], shape: tuple[int, int], ink: NDArray[np.int64]) -> str:
    """0 is white, 1 is the ink and -1 is blue."""
    amounts = np.array(shades, dtype=np.float64).reshape(*shape, 1)
    pixels = WHITE + np.abs(amounts) * (np.where(amounts < 0, BLUE, ink) - WHITE)
    return png_uri(pixels.round().astype(np.uint8))
