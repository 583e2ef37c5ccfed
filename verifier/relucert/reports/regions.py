"""Pictures of the decision regions with the balls."""

import colorsys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.formats.data.labels import match_labels
from relucert.model.rationals import nearest_float
from relucert.model.results import BallResult, Run, Verdict
from relucert.reports.charts import Axis, Tick
from relucert.reports.float_labels import (
    NO_LABEL,
    Floats,
    Positions,
    affordable_points,
    doubles,
    float_labels,
)
from relucert.reports.planes import Window
from relucert.reports.png import png_uri
from relucert.reports.views import View, choose_views

#: Doubles must resolve λ beside the largest coordinate, with digits to spare.
RESOLUTION = 1e-11
LARGEST = 1e290

PLANE_SIZE, LINE_SIZE = (480, 320), (480, 56)
#: On a line, a ball is drawn as a bar that leaves this much above and below.
LINE_INSET = 14
SHOWN_WITNESSES = 200
COLOURS = ("2f6db3", "d9822b", "3b9a6d", "8a5fb8", "56657a", "2a9db0", "9a8a1e", "8c5a3c")
TINT = 0.3

TOO_LARGE = "The network is too large to draw its regions within the report's work budget."
TOO_ROUGH = "The regions are left out: rounding in floats changes labels that are proved."

Spot = tuple[float, float]


@dataclass(frozen=True)
class Picture:
    """Paths and spots are in SVG units."""

    view: View
    size: tuple[int, int]
    #: The regions, or why they are missing.
    image: str | None
    missing: str | None
    #: A path of rectangles for each colour and verdict.
    balls: dict[tuple[str, Verdict], str]
    pair: dict[int, Spot]
    witnesses: list[Spot]
    legend: list[tuple[str | None, str]]
    ticks: list[list[Tick]]


@dataclass(frozen=True)
class _Cut:
    """The part of a ball that a window shows, and the position of the ball's label."""

    ball: BallResult
    label: int
    low: Floats
    high: Floats


def colour(position: int) -> str:
    if position < len(COLOURS):
        return "#" + COLOURS[position]
    # Steps of the golden ratio keep neighbouring hues apart.
    channels = colorsys.hls_to_rgb(position * 0.618034 % 1, 0.3 + position % 3 / 10, 0.45)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def region_pictures(run: Run, budget: int) -> list[Picture]:
    """None at all when floats cannot hold the data."""
    values = doubles(run.data.values)
    separation, radius = nearest_float(run.separation), nearest_float(run.radius)
    extent = max(np.abs(values).max(), radius)
    if not (extent < LARGEST and separation > max(extent * RESOLUTION, 1 / LARGEST)):
        return []
    points = values[run.data.codes]
    affordable = affordable_points(run.network, budget)
    views = choose_views(run.data, points, affordable, max(separation, 2 * radius))
    with np.errstate(over="ignore", invalid="ignore"):
        return [_picture(run, points, view) for view in views]


def _picture(run: Run, points: Floats, view: View) -> Picture:
    window = view.window
    cuts = _cuts(run, *window.cuts(points, nearest_float(run.radius)))
    grid, missing = _regions(run, view, cuts)
    present = {cut.label for cut in cuts}.union(() if grid is None else np.unique(grid).tolist())
    # With more features a witness lies outside the window's plane.
    witnesses = [cut.ball.witness for cut in cuts if cut.ball.witness and run.data.features <= 2]
    return Picture(
        view=view,
        size=_size(window),
        image=None if grid is None else _image(grid),
        missing=missing,
        balls=_ball_paths(window, cuts),
        pair={i: _spot(window, window.place(points[i])) for i in run.data.separation.pair},
        witnesses=[_spot(window, doubles(point)) for point in witnesses[:SHOWN_WITNESSES]],
        legend=[
            (None, "#ffffff") if k == NO_LABEL else (run.network.labels[k], colour(k))
            for k in sorted(present, key=lambda k: (k == NO_LABEL, k))
        ],
        ticks=[Axis(mpq(a), mpq(b)).ticks() for a, b in zip(window.low, window.high, strict=True)],
    )


def _cuts(run: Run, low: Floats, high: Floats) -> list[_Cut]:
    position = dict(zip(run.data.classes, match_labels(run.data, run.network), strict=True))
    seen = np.asarray((low <= high).all(axis=1))
    return [
        _Cut(ball, position[ball.label], low[ball.index], high[ball.index])
        for ball in run.balls
        if seen[ball.index]
    ]


def _regions(run: Run, view: View, cuts: list[_Cut]) -> tuple[Positions | None, str | None]:
    """The label at each cell's centre, by column and then by row from the bottom; or why not."""
    if not view.cells:
        return None, TOO_LARGE
    window = view.window
    centres = window.cell_centres(view.cells)
    places = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1).reshape(-1, len(centres))
    grid = float_labels(run.network, window.origin, window.basis, places).reshape(view.cells)
    if any(_strays(grid, centres, cut) for cut in cuts if cut.ball.verdict is Verdict.PROVED):
        return None, TOO_ROUGH
    return grid, None


def _strays(grid: Positions, centres: list[Floats], cut: _Cut) -> bool:
    """Whether a cell well inside the ball has another label."""
    slack = (cut.high - cut.low) / 1000
    inside = zip(centres, cut.low + slack, cut.high - slack, strict=True)
    block = grid[tuple(slice(*np.searchsorted(axis, ends)) for axis, *ends in inside)]
    return bool((block != cut.label).any())


def _size(window: Window) -> tuple[int, int]:
    return LINE_SIZE if window.is_line else PLANE_SIZE


def _spot(window: Window, place: Floats) -> Spot:
    width, height = _size(window)
    shares = window.shares(place)
    up = 0.5 if window.is_line else float(shares[1])
    return round(float(shares[0]) * width, 1), round((1 - up) * height, 1)


def _ball_paths(window: Window, cuts: list[_Cut]) -> dict[tuple[str, Verdict], str]:
    rectangles = defaultdict(list)
    for cut in cuts:
        (left, bottom), (right, top) = _spot(window, cut.low), _spot(window, cut.high)
        if window.is_line:
            bottom, top = LINE_SIZE[1] - LINE_INSET, LINE_INSET
        style = colour(cut.label), cut.ball.verdict
        rectangles[style].append(f"M{left} {bottom}H{right}V{top}H{left}z")
    return {style: "".join(parts) for style, parts in rectangles.items()}


def _image(grid: Positions) -> str:
    inks = [list(bytes.fromhex(colour(k)[1:])) for k in range(grid.max() + 1)]
    # NO_LABEL is -1, and so takes the white at the end.
    tints = 255 - TINT * (255 - np.array([*inks, [255] * 3]))
    return png_uri(tints.astype(np.uint8)[grid.reshape(len(grid), -1).T[::-1]])
