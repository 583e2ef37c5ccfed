"""What a picture of the decision regions shows. It is all in floats, and no verdict rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from gmpy2 import mpq
from threadpoolctl import threadpool_limits

from relucert.formats.data.labels import match_labels
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.float_network import BATCH_NUMBERS, NO_LABEL, FloatNetwork
from relucert.model.network import Network
from relucert.model.rationals import ONE, doubles, nearest_float
from relucert.model.results import BallResult, Verdict
from relucert.model.values import Floats, Indices
from relucert.reports.views import View, affordable_points, choose_views, work_budget

#: Doubles must resolve λ beside the largest coordinate, with digits to spare.
RESOLUTION = 1e-11
LARGEST = 1e280

TOO_LARGE = "The network is too large to draw its regions within the report's work budget."
TOO_ROUGH = "The regions are left out: rounding in floats changes labels that are proved."


@dataclass(frozen=True)
class Cut:
    """The part of a ball that a window shows, and the position of the ball's label."""

    ball: BallResult
    label: int
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Picture:
    """Points are places in the view's window, and labels are positions among the network's."""

    view: View
    #: The label at each cell's centre, by column and then by row from the bottom; or why not.
    grid: Indices | str
    cuts: list[Cut]
    pair: dict[int, Floats]
    #: With more than two features these two are empty: they lie outside the window's plane.
    samples: list[Floats]
    witnesses: list[Floats]
    #: The name of each label that occurs.
    names: dict[int, str]


def region_pictures(
    data: DataSet,
    network: Network,
    radius: mpq,
    space: Space,
    balls: Sequence[BallResult],
    budget: int | None = None,
) -> list[Picture]:
    """None at all without a closest pair, or when floats cannot hold the data."""
    if (closest := space.separation(data)) is None:
        return []
    values, units = doubles(data.values), doubles(space.units or [ONE] * data.features)
    # A feature that does not move is drawn in its own numbers.
    scales = np.where(np.array(space.units or [1]) == 0, 1, units)
    distance, mu = nearest_float(closest.distance), nearest_float(radius)
    sizes = np.maximum(*(np.abs(values[end]) for end in (data.codes.min(0), data.codes.max(0))))
    with np.errstate(all="ignore"):
        reach, extent = mu * units, max((sizes / scales).max(), mu)
        spans = np.array([extent, distance]) * [[scales.max()], [scales.min()], [1]]
    if not (spans.max() < LARGEST and spans.min() > 1 / LARGEST and distance > extent * RESOLUTION):
        return []
    points, labels = values[data.codes], match_labels(data, network)
    clip = np.array([nearest_float(end) for end in space.clip or (-np.inf, np.inf)])
    names = dict(enumerate(network.labels)) | {NO_LABEL: "no label"}
    names |= zip(labels, data.class_names or data.classes, strict=True)
    affordable = affordable_points(network, work_budget(data) if budget is None else budget)
    pictures = []
    scaled = points / scales if space.units else points
    for unitless in choose_views(data, scaled, closest.pair, affordable, max(distance, 2 * mu)):
        view = replace(unitless, window=unitless.window.on_own_numbers(scales))
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = view.window.cuts(points, reach, clip)
        seen = np.flatnonzero((low <= high).all(axis=1)).tolist()
        cuts = [Cut(balls[i], labels[data.targets[i]], low[i], high[i]) for i in seen]
        grid = _regions(network, view, cuts)
        drawn = set() if isinstance(grid, str) else set(np.unique(grid))
        present = {cut.label for cut in cuts} | drawn
        flat = [cut.ball for cut in cuts if data.features <= 2]
        pair = {i: view.window.place(points[i]) for i in closest.pair}
        samples = [points[ball.index] for ball in flat]
        witnesses = [doubles(ball.witness) for ball in flat if ball.witness]
        shown = {k: name for k, name in names.items() if k in present}
        pictures.append(Picture(view, grid, cuts, pair, samples, witnesses, shown))
    return pictures


def _regions(network: Network, view: View, cuts: list[Cut]) -> Indices | str:
    if not view.cells:
        return TOO_LARGE
    window, floats = view.window, FloatNetwork(network)
    centres = window.cell_centres(view.cells)
    places = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1).reshape(-1, len(centres))
    parts = np.array_split(places, 1 + len(places) * network.inputs // BATCH_NUMBERS)
    # On small matrices, threads would spend most of their time waiting for each other.
    with threadpool_limits(1, "blas"):
        labels = [floats.labels(window.origin + part @ window.basis) for part in parts]
    grid = np.concatenate(labels).reshape(view.cells)
    proved = (cut for cut in cuts if cut.ball.verdict is Verdict.PROVED)
    return TOO_ROUGH if any(_strays(grid, centres, cut) for cut in proved) else grid


def _strays(grid: Indices, centres: list[Floats], cut: Cut) -> bool:
    """Whether a cell well inside the ball has another label."""
    slack = (cut.high - cut.low) / 1000
    inside = zip(centres, cut.low + slack, cut.high - slack, strict=True)
    block = grid[tuple(slice(*np.searchsorted(axis, ends)) for axis, *ends in inside)]
    return bool((block != cut.label).any())
