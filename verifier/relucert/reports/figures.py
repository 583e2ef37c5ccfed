"""The figures, each drawn once for both the page and the paper."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq

from relucert.model.radii import AccuracyCurve
from relucert.model.rationals import ONE, ZERO
from relucert.model.results import BallResult, Verdict
from relucert.reports.canvas import HEIGHT, INK, Chart, Scale, colour, wrapped
from relucert.reports.regions import Picture
from relucert.reports.text import duration

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREEN, RED, AMBER = "#17704a", "#b3261e", "#c98a00"
#: More marks than this go into one image, which bounds a figure's size.
MOST_VECTORS = 500

#: A name, a colour and the balls.
Group = tuple[str, str, Sequence[BallResult]]
Curves = Sequence[tuple[str, AccuracyCurve]]


def by_verdict(balls: Sequence[BallResult]) -> list[Group]:
    inks = zip(Verdict, (GREEN, RED, AMBER), strict=True)
    return [(v.value, ink, [ball for ball in balls if ball.verdict is v]) for v, ink in inks]


def margins(groups: Sequence[Group], promised: mpq | None = None) -> Chart | None:
    known = [(n, ink, [b for b in balls if b.margin is not None]) for n, ink, balls in groups]
    ends: list[mpq] = [ball.margin for _, _, balls in known for ball in balls]
    if not ends:
        return None
    ends += [ZERO, promised or ZERO]
    scale = Scale(min(ends), max(ends))

    def draw(axes: "Axes") -> None:
        _dots(axes, known, lambda ball: scale(ball.margin))
        axes.set_ylabel(scale.title("margin"))
        axes.axhline(0, color="#8a929e", linewidth=0.8)
        if promised is not None:
            axes.axhline(scale(promised), color=INK, linewidth=0.8, linestyle="--")

    return Chart(draw, _legend(known), 2.4)


def times(groups: Sequence[Group]) -> Chart | None:
    known = [(name, ink, [b for b in balls if b.seconds > 0]) for name, ink, balls in groups]
    powers = [math.floor(math.log10(ball.seconds)) for _, _, balls in known for ball in balls]
    if not powers:
        return None
    ticks = range(min(powers), max(powers) + 2)

    def draw(axes: "Axes") -> None:
        _dots(axes, known, lambda ball: math.log10(ball.seconds))
        axes.set_yticks(ticks, [duration(10.0**power) for power in ticks])
        axes.set_ylabel("time")

    return Chart(draw, _legend(known), 2.4)


def _legend(groups: Sequence[Group]) -> list[tuple[str, str]]:
    return [(name, ink) for name, ink, balls in groups if balls]


def _dots(axes: "Axes", groups: Sequence[Group], height: Any) -> None:
    for position, (_, ink, balls) in enumerate(groups):
        spots = [ball.index for ball in balls], list(map(height, balls))
        marker, is_many = "os^Dv"[position % 5], len(balls) > MOST_VECTORS
        axes.plot(*spots, marker, color=ink, markersize=3, mew=0, alpha=0.7, rasterized=is_many)
    axes.locator_params("x", integer=True)
    axes.set_xlabel("sample")
    axes.grid(axis="y")


def accuracy(curves: Curves, half: mpq | None) -> Chart:
    """Certified accuracy by radius. `half` is λ/2."""
    return _steps(curves, half, ZERO, _reach(curves, half))


def close_up(curves: Curves, half: mpq | None) -> Chart:
    """The same curves, where most of their steps are."""
    low, high = _busy(curves)
    room = (high - low or high or ONE) / 20
    return _steps(curves, half, max(low - room, ZERO), high + room)


def is_steep(curves: Curves, half: mpq | None) -> bool:
    low, high = _busy(curves)
    return bool(0 < 4 * (high - low) < _reach(curves, half))


def _reach(curves: Curves, half: mpq | None) -> mpq:
    return max(half or ZERO, *(curve.edges[-1][0] for _, curve in curves)) * mpq(11, 10) or ONE


def _busy(curves: Curves) -> tuple[mpq, mpq]:
    """Where the steps are, without those that lie far from the middle three quarters."""
    radii = sorted({radius for _, curve in curves for radius, _ in curve.edges} - {0}) or [ZERO]
    low, high = radii[len(radii) // 8], radii[-1 - len(radii) // 8]
    near = [r for r in radii if low - (high - low) <= r <= high + (high - low)]
    return near[0], near[-1]


def _steps(curves: Curves, half: mpq | None, low: mpq, high: mpq) -> Chart:
    scale = Scale(low, high)

    def draw(axes: "Axes") -> None:
        for position, (_, curve) in enumerate(curves):
            edges = [(low, False), *(e for e in curve.edges if low <= e[0] < high), (high, False)]
            counts = [curve.counts(*edge) for edge in edges]
            radii, ink = [scale(radius) for radius, _ in edges], colour(position)
            least = [100 * count["robust"] / curve.samples for count in counts]
            most = [100 - 100 * count["refuted"] / curve.samples for count in counts]
            if any(count["unknown"] for count in counts):
                axes.step(radii, most, where="post", color=ink, linewidth=1, linestyle=":")
            axes.step(radii, least, where="post", color=ink, linewidth=1.3)
        if half is not None and low <= half <= high:
            axes.axvline(scale(half), color=INK, linewidth=0.8, linestyle="--")
            axes.text(scale(half), 1.02, "λ/2", transform=axes.get_xaxis_transform(), ha="center")
        axes.set(xlim=(scale(low), scale(high)), ylim=(-3, 103), ylabel="certified accuracy (%)")
        axes.set_xlabel(scale.title("radius μ"))
        axes.set_yticks(range(0, 101, 25))
        axes.grid()

    return Chart(draw, [(name, colour(k)) for k, (name, _) in enumerate(curves)])


def regions(picture: Picture) -> Chart:
    view, cuts = picture.view, picture.cuts
    is_line = view.window.is_line

    def planar(places: Any, height: float = 0.5) -> Any:
        """A line is drawn as a strip of height 1."""
        rows = np.reshape(places, (-1, len(view.window.low)))
        return np.column_stack([rows, np.full(len(rows), height)]) if is_line else rows

    def draw(axes: "Axes") -> None:
        from matplotlib.collections import PolyCollection
        from matplotlib.colors import to_rgba_array

        [(left, bottom)], [(right, top)] = planar(view.window.low, 0), planar(view.window.high, 1)
        # NO_LABEL is -1, and so takes the white at the end.
        inks = to_rgba_array([*map(colour, range(max(picture.names) + 1)), "white"])[:, :3]
        if not isinstance(picture.grid, str):
            pixels = 1 - 0.3 * (1 - inks[picture.grid.reshape(len(picture.grid), -1).T[::-1]])
            extent = left, right, bottom, top
            axes.imshow(pixels, extent=extent, aspect="auto", interpolation="none")
        many: dict[str, Any] = {"rasterized": len(cuts) > MOST_VECTORS}
        for verdict, edge in zip(Verdict, (None, RED, INK), strict=True):
            chosen = [cut for cut in cuts if cut.ball.verdict is verdict]
            low = planar([cut.low for cut in chosen], 0.25)
            high = planar([cut.high for cut in chosen], 0.75)
            corners = np.where([[0, 0], [1, 0], [1, 1], [0, 1]], high[:, None], low[:, None])
            fill = inks[[cut.label for cut in chosen]]
            dashes = "--" if verdict is Verdict.UNKNOWN else "-"
            boxes = PolyCollection(list(corners), edgecolors=edge or fill, linestyles=dashes)
            boxes.set(facecolor=np.insert(fill, 3, 0.16, axis=1), **many)
            axes.add_collection(boxes, autolim=False)
        if picture.samples:
            fill = inks[[cut.label for cut in cuts]]
            x, y = planar(picture.samples).T
            axes.scatter(x, y, s=8, c=fill, linewidths=0, **many)
        axes.plot(*planar(picture.witnesses).T, "x", color=RED, markersize=4.5, **many)
        axes.plot(*planar(list(picture.pair.values())).T, "o", color=INK, markersize=3)
        for index, place in picture.pair.items() if view.kind != "space" else ():
            axes.annotate(str(index), planar(place)[0], (4, 3), textcoords="offset points")
        axes.set(xlim=(left, right), ylim=(bottom, top), xlabel=wrapped(view.axis_names[0], 44))
        if is_line:
            axes.set_yticks([])
        else:
            axes.set_ylabel(wrapped(view.axis_names[1], 32))

    legend = [(name, colour(position)) for position, name in picture.names.items()]
    return Chart(draw, legend, 1.3 if is_line else HEIGHT)
