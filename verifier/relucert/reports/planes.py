"""Flat windows into the input space, and where they cut the balls. All in floats."""

from dataclasses import dataclass, replace

import numpy as np

from relucert.model.values import Floats

#: A window's width over its height.
ASPECT = 1.5


@dataclass(frozen=True, eq=False)
class Window:
    """The points `origin + place @ basis` for `low ≤ place ≤ high`, on a line or a plane.

    The rows of `basis` share no coordinate, so the window cuts each ball in an upright rectangle.
    """

    origin: Floats
    basis: Floats
    low: Floats
    high: Floats

    @property
    def is_line(self) -> bool:
        return len(self.basis) == 1

    @property
    def sides(self) -> Floats:
        return self.high - self.low

    def cell_centres(self, cells: tuple[int, ...]) -> list[Floats]:
        """Along each axis, the middles of that many equal cells."""
        ranges = zip(self.low, self.high, cells, strict=True)
        return [low + (high - low) * ((np.arange(n) + 0.5) / n) for low, high, n in ranges]

    def place(self, point: Floats) -> Floats:
        """Where a point that lies in the window's plane is."""
        leading = np.abs(self.basis).argmax(axis=1)
        places: Floats = (point - self.origin)[..., leading] / self.basis[:, leading].diagonal()
        return places

    def on_own_numbers(self, units: Floats) -> "Window":
        """From a window on the data in these units. An axis that is a feature keeps its numbers."""
        if len(units) <= 2:
            return replace(self, low=self.low * units, high=self.high * units)
        return replace(self, origin=self.origin * units, basis=self.basis * units)

    def cuts(self, centres: Floats, reach: Floats, clip: Floats) -> tuple[Floats, Floats]:
        """Each ball's rectangle within the window. A ball that is missed has low > high."""
        low, high = (np.tile(end, (len(centres), 1)) for end in (self.low, self.high))
        for feature, steps in enumerate(self.basis.T):
            sides = centres[:, feature] + np.array([[-1], [1]]) * reach[feature]
            ends = np.clip(sides, *clip) - self.origin[feature]
            axis = np.abs(steps).argmax()
            if steps[axis] == 0:
                low[(ends[0] > 0) | (ends[1] < 0)] = np.inf
                continue
            first, last = (ends / steps[axis])[:: 1 if steps[axis] > 0 else -1]
            low[:, axis] = np.maximum(low[:, axis], first)
            high[:, axis] = np.minimum(high[:, axis], last)
        return low, high


def _framing(origin: Floats, basis: Floats, places: Floats, room: float) -> Window:
    """The least window of the usual shape that has `room` around each of the places."""
    least, most = places.min(axis=0), places.max(axis=0)
    shape = np.array([ASPECT, 1.0])[: len(basis)]
    half = shape * (((most - least) / 2 + room) / shape).max()
    middle = (least + most) / 2
    return Window(origin, basis, middle - half, middle + half)


def upright(points: Floats, room: float) -> Window:
    """For one or two features: the input space itself, around these points."""
    features = points.shape[1]
    return _framing(np.zeros(features), np.eye(features), points, room)


def fitted(points: Floats, room: float) -> Window:
    """As `upright`, but each axis has the scale of its own feature."""
    least, most, features = points.min(axis=0), points.max(axis=0), points.shape[1]
    spread = most - least
    varies = spread > 1e-9 * np.abs(points).max(axis=0) + 1e-280
    pad = np.where(varies, np.clip(room, spread / 25, spread), room)
    return Window(np.zeros(features), np.eye(features), least - pad, most + pad)


def line_through(first: Floats, second: Floats, room: float) -> Window:
    distance = np.abs(second - first).max()
    return _framing(first, (second - first)[None] / distance, np.array([[0], [distance]]), room)


def upward_feature(points: Floats, first: Floats, second: Floats) -> int:
    """Of the features in which the pair differs least, the one in which the data spread most."""
    order = np.lexsort((-np.ptp(points, axis=0), np.abs(second - first)))
    return int(order[0])


def plane_through(first: Floats, second: Floats, feature: int, room: float) -> Window:
    """Upwards only `feature` changes. Rightwards the others go from `first` to `second`."""
    basis = np.array([second - first, np.zeros(len(first))])
    basis[:, feature] = 0, 1
    distance = np.abs(basis[0]).max()
    basis[0] /= distance
    places = np.array([[0, 0], [distance, second[feature] - first[feature]]])
    return _framing(first, basis, places, room)
