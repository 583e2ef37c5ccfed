"""Which windows a report draws, and how finely, within a budget of work."""

import math
from dataclasses import dataclass

import numpy as np

from relucert.model.dataset import DataSet
from relucert.model.float_network import batch_size
from relucert.model.network import Network
from relucert.model.values import Floats
from relucert.reports import planes
from relucert.reports.findings import feature_name
from relucert.reports.planes import Window

# Work is counted in multiply-adds, not timed, so that a run always gets the same picture.
LAYER_WORK, MATRIX_WORK, VALUE_WORK = 12_000, 50_000, 1_000
# The budget grows with the data, as the run's own time does.
BASE_WORK = 600_000_000
WORK_PER_COORDINATE = 600
MOST_WORK = 6_000_000_000

#: A plane has 6k × 4k cells. With these, the closest pair's balls end near the cells' edges.
LEAST_FINENESS, MOST_FINENESS = 3, 80
LEAST_LINE_CELLS, MOST_LINE_CELLS = 12, 720
#: A close-up is worth drawing when it changes an axis's scale by more than this.
CLOSE_UP_ZOOM = 4


@dataclass(frozen=True)
class View:
    """`kind` is space, close-up, plane or line. Without `cells`, only the balls are drawn."""

    kind: str
    window: Window
    cells: tuple[int, ...]
    axis_names: list[str]


def work_budget(data: DataSet) -> int:
    return min(MOST_WORK, BASE_WORK + WORK_PER_COORDINATE * data.codes.size)


def affordable_points(network: Network, budget: int) -> int:
    """How many points can be labelled in floats within this much work."""
    matrices = len({layer.matrix for layer in network.layers})
    passes = LAYER_WORK * len(network.layers)
    setup = MATRIX_WORK * matrices + VALUE_WORK * len(network.values) + passes
    each = network.size.parameters + 2 * (network.relus + network.inputs)
    return max(0, budget - setup) // (each + passes // batch_size(network))


def choose_views(
    data: DataSet, points: Floats, pair: tuple[int, int], affordable: int, room: float
) -> list[View]:
    """Views of at most `affordable` cells in all, with `room` around the closest pair."""
    if data.features <= 2:
        return _whole_space(data, points, pair, affordable, room)
    i, j = pair
    across = f"distance from sample {i} towards {j}"
    if not _plane_cells(affordable) and _line_cells(affordable):
        line = planes.line_through(points[i], points[j], room)
        return [View("line", line, _line_cells(affordable), [across])]
    feature = planes.upward_feature(points, points[i], points[j])
    plane = planes.plane_through(points[i], points[j], feature, room)
    upwards = f"change in {feature_name(data, feature)}"
    return [View("plane", plane, _plane_cells(affordable), [across, upwards])]


def _whole_space(
    data: DataSet, points: Floats, pair: tuple[int, int], affordable: int, room: float
) -> list[View]:
    windows = {"space": planes.fitted(points, room)}
    close = planes.upright(points[list(pair)], room)
    if np.abs(np.log(windows["space"].sides / close.sides)).max() > math.log(CLOSE_UP_ZOOM):
        windows["close-up"] = close
    cells = (_line_cells if data.features == 1 else _plane_cells)(affordable // len(windows))
    names = [feature_name(data, k) for k in range(data.features)]
    return [View(kind, window, cells, names) for kind, window in windows.items()]


def _plane_cells(affordable: int) -> tuple[int, ...]:
    fineness = min(MOST_FINENESS, math.isqrt(affordable // 24))
    return (6 * fineness, 4 * fineness) if fineness >= LEAST_FINENESS else ()


def _line_cells(affordable: int) -> tuple[int, ...]:
    return (min(MOST_LINE_CELLS, affordable // 6 * 6),) if affordable >= LEAST_LINE_CELLS else ()
