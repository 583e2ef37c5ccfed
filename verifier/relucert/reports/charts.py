"""The geometry of the plots. Axes are exact, so numbers past the float range plot as well."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.rationals import ONE, ZERO
from relucert.model.results import BallResult, Verdict
from relucert.reports.text import duration, short_decimal

#: The plotting area, in SVG units.
WIDTH, HEIGHT = 360, 150
CURVE_WIDTH, CURVE_HEIGHT = 680, 220

#: A share of the way along an axis, and the text there.
Tick = tuple[float, str]


@dataclass(frozen=True)
class Axis:
    low: mpq
    high: mpq

    @classmethod
    def around(cls, values: Iterable[mpq]) -> "Axis":
        """An axis with round ends that holds 0 and the values."""
        ends = [ZERO, *values]
        tight = cls(min(ends), max(ends) if any(ends) else ONE)
        step = tight.step
        return cls(math.floor(tight.low / step) * step, math.ceil(tight.high / step) * step)

    @property
    def step(self) -> mpq:
        """1, 2 or 5 times a power of ten: the least that gives at most six intervals."""
        least = (self.high - self.low) / 6
        power = mpq(10) ** (least.numerator.num_digits() - least.denominator.num_digits() - 2)
        steps = (digit * power * 10**shift for shift in range(6) for digit in (1, 2, 5))
        return next(step for step in steps if step >= least)

    def share(self, value: mpq | int) -> float:
        return float((value - self.low) / (self.high - self.low))

    def ticks(self, unit: str = "", *, whole: bool = False) -> list[Tick]:
        step = max(self.step, ONE) if whole else self.step
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.share(k * step), short_decimal(k * step) + unit) for k in steps]


@dataclass(frozen=True)
class Chart:
    """`paths` are keyed by their CSS classes. A mark is a dashed line across the plot."""

    x_ticks: list[Tick]
    y_ticks: list[Tick]
    paths: dict[str, str]
    x_mark: Tick | None = None
    y_mark: Tick | None = None
    size: tuple[int, int] = (WIDTH, HEIGHT)


def _by_sample(
    heights: Sequence[tuple[BallResult, float]], samples: int
) -> tuple[list[Tick], dict[str, str]]:
    axis = Axis(ZERO, mpq(max(samples - 1, 1)))
    dots: dict[Verdict, set[tuple[int, int]]] = {verdict: set() for verdict in Verdict}
    for ball, up in heights:
        # Dots on the same spot are drawn once, which bounds the page's size.
        dots[ball.verdict].add((round(axis.share(ball.index) * WIDTH), round((1 - up) * HEIGHT)))
    paths = {
        f"dots {verdict}": "".join(f"M{x} {y}h0" for x, y in sorted(spots))
        for verdict, spots in dots.items()
        if spots
    }
    return axis.ticks(whole=True), paths


def margin_chart(balls: Sequence[BallResult], promised: mpq | int | None) -> Chart | None:
    margins = [(ball, ball.margin) for ball in balls if ball.margin is not None]
    if not margins:
        return None
    axis = Axis.around([mpq(promised or 0), *(margin for _, margin in margins)])
    ticks, paths = _by_sample([(ball, axis.share(m)) for ball, m in margins], len(balls))
    mark = None if promised is None else (axis.share(promised), "promised")
    return Chart(ticks, axis.ticks(), paths, y_mark=mark)


def time_chart(balls: Sequence[BallResult]) -> Chart | None:
    powers = [(ball, math.log10(ball.seconds)) for ball in balls if ball.seconds > 0]
    if not powers:
        return None
    low = math.floor(min(power for _, power in powers))
    span = math.floor(max(power for _, power in powers)) + 1 - low
    ticks, paths = _by_sample([(ball, (power - low) / span) for ball, power in powers], len(balls))
    decades = range(0, span + 1, math.ceil(span / 6))
    return Chart(ticks, [(k / span, duration(10.0 ** (low + k))) for k in decades], paths)


def _falling_steps(radii: Sequence[mpq], samples: int, axis: Axis) -> str:
    """The share of the samples whose radius lies above each point of the axis."""
    heights = {
        round(axis.share(radius) * CURVE_WIDTH, 1): round(fallen / samples * CURVE_HEIGHT, 1)
        for fallen, radius in enumerate(sorted(radii), start=1)
    }
    return "M0 0" + "".join(f"H{x:g}V{y:g}" for x, y in heights.items()) + f"H{CURVE_WIDTH}"


def accuracy_chart(
    exact: Sequence[mpq], bounds: Sequence[mpq], samples: int, separation: mpq
) -> Chart:
    """Robust accuracy by radius. Samples in neither list are robust at every radius."""
    axis = Axis.around([separation * mpq(3, 5), *exact, *bounds])
    paths = {"curve possible": _falling_steps(exact, samples, axis)} if bounds else {}
    paths["curve"] = _falling_steps([*exact, *bounds], samples, axis)
    percent = Axis(ZERO, mpq(100)).ticks("%")
    mark = axis.share(separation / 2), "λ/2"
    return Chart(axis.ticks(), percent, paths, x_mark=mark, size=(CURVE_WIDTH, CURVE_HEIGHT))
