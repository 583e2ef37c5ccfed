"""Matplotlib, set up so that one drawing serves the page and the paper, and text stays text."""

import colorsys
import io
import math
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

from relucert.model.rationals import ONE, ZERO
from relucert.reports.text import decade, printable, short_decimal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1b2029"
COLOURS = ("2f6db3", "d9822b", "3b9a6d", "8a5fb8", "56657a", "2a9db0", "9a8a1e", "8c5a3c")

#: In inches. At this width, text is still over 10 px high on a phone.
WIDTH, HEIGHT = 4.3, 3.0
_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "relucert",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "axes.edgecolor": "#8a929e",
    "axes.formatter.limits": (-5, 6),
    "axes.formatter.offset_threshold": 6,
    "grid.color": "#e6e9ed",
    "axes.axisbelow": True,
}
#: Those that are installed supply the glyphs that Matplotlib's own font lacks.
_WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
#: Without these, a file is the same each time and names no address.
_NO_METADATA = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",)}
# Matplotlib's settings are global.
_LOCK = threading.Lock()


def colour(position: int) -> str:
    if position < len(COLOURS):
        return "#ffffff" if position < 0 else "#" + COLOURS[position]
    # Steps of the golden ratio keep neighbouring hues apart.
    channels = colorsys.hls_to_rgb(position * 0.618034 % 1, 0.3 + position % 3 / 10, 0.45)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def wrapped(text: str, width: int) -> str:
    """At most two lines of about this many letters."""
    is_wide = any(unicodedata.east_asian_width(c) in "WF" for c in text) or text.isupper()
    width = width * 3 // 5 if is_wide else width
    lines = textwrap.wrap(printable(text, 4 * width), width)
    return "\n".join(lines[:2]) + "…" * (len(lines) > 2)


class Scale:
    """Exact numbers as floats that can be told apart, however large, small or close they are."""

    def __init__(self, low: mpq, high: mpq) -> None:
        grain = mpq(10) ** (decade(high - low) + 1)
        is_narrow = 0 < (high - low) * 10**4 < low
        self._offset = math.floor(low / grain) * grain if is_narrow else ZERO
        power = decade(max(abs(low - self._offset), abs(high - self._offset)))
        self._unit = ONE if -4 < power < 5 else mpq(10) ** power

    def __call__(self, value: mpq) -> float:
        return float(min(max((value - self._offset) / self._unit, -1e6), 1e6))

    def title(self, name: str) -> str:
        moved = f"{name} − {short_decimal(self._offset)}" if self._offset else name
        return moved if self._unit == 1 else f"{moved}, in units of 1e{decade(self._unit)}"


@dataclass(frozen=True)
class Chart:
    """`legend` holds names and colours. A page sets it in HTML, where it can wrap."""

    draw: Callable[["Axes"], None]
    legend: Sequence[tuple[str, str]] = ()
    height: float = HEIGHT

    def svg(self) -> str:
        """An element for a page."""
        text = self.file("svg", with_legend=False).decode()
        return text[text.index("<svg") :]

    def file(self, kind: str, *, with_legend: bool = True) -> bytes:
        """`kind` is svg or pdf."""
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.font_manager import fontManager
        from matplotlib.patches import Patch

        fonts = ["DejaVu Sans", *sorted(set(_WIDE_FONTS) & set(fontManager.get_font_names()))]
        defaults: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
        style = defaults | _STYLE | {"font.family": [*fonts, "sans-serif"]}
        stream = io.BytesIO()
        with _LOCK, matplotlib.rc_context(style), warnings.catch_warnings():
            if kind == "svg":  # Its viewer supplies the glyphs.
                warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = Figure((WIDTH, self.height))
            axes = figure.add_subplot()
            axes.locator_params(nbins=5)
            self.draw(axes)
            _fit(axes, self.height)
            options: dict[str, Any] = {"metadata": dict.fromkeys(_NO_METADATA[kind])}
            if with_legend and self.legend:
                names = [wrapped(name, 50) for name, _ in self.legend]
                keys = [Patch(facecolor=ink, edgecolor="#8a929e") for _, ink in self.legend]
                place: Any = {
                    "loc": "upper center",
                    "bbox_to_anchor": (0.5, 0.03),
                    "frameon": False,
                }
                figure.legend(keys, names, ncols=max(1, 54 // (6 + max(map(len, names)))), **place)
                options["bbox_inches"] = "tight"
            figure.savefig(stream, format=kind, **options)
        return stream.getvalue()


def _fit(axes: "Axes", height: float) -> None:
    """Margins by a count of letters. Matplotlib's own layout would draw everything twice more."""
    ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    left = 0.36 + 0.085 * max(map(len, ticks), default=0) + 0.17 * axes.get_ylabel().count("\n")
    bottom = 0.48 + 0.17 * axes.get_xlabel().count("\n")
    box = left / WIDTH, bottom / height, 1 - (left + 0.3) / WIDTH, 1 - (bottom + 0.2) / height
    axes.set_position(box)
