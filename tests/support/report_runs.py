"""Runs made by hand for the reports' tests."""

from dataclasses import replace

from gmpy2 import mpq

from relucert import BallResult, DataSet, Network, Radii, Run, SampleRadius, Verdict
from relucert.model.dataset import LeftOut
from relucert.model.results import PromiseCheck
from relucert.model.settings import Settings


def threshold_network(labels, features=2, at=0, weight=1):
    """The second label where the first feature is above `at`, and the first label below."""
    rest = [0] * (features - 1)
    hidden = ([[weight, *rest], [-weight, *rest]], [-at * weight, at * weight])
    return Network.from_dense([hidden, ([[1, -1]], [0])], "sign", labels)


def proved_run(labels=("left", "right"), features=2, scale=1):
    """Four samples with λ = 2·scale, the closest pair being 1 and 2, and μ = 0.99·scale."""
    points = [
        [x * scale, *[y * scale] * (features - 1)] for x, y in [(-4, 3), (-1, 0), (1, 0), (3, -2)]
    ]
    data = DataSet.from_points(points, [labels[0], labels[0], labels[1], labels[1]], "four")
    radius = mpq(99, 100) * scale
    balls = tuple(
        BallResult(
            i, data.label(i), Verdict.PROVED, abs(point[0]) - radius, closed_by="z3", seconds=0.002
        )
        for i, point in enumerate(points)
    )
    promises = (PromiseCheck("depth", 2, 2, kept=True),)
    network = threshold_network(labels, features)
    return Run(data, network, "threshold", radius, Settings(), balls, promises, seconds=0.5)


def with_ball(run, index, **changes):
    balls = tuple(replace(b, **changes) if b.index == index else b for b in run.balls)
    return replace(run, balls=balls)


def refuted(run, index=2, found_label=None):
    witness = tuple(x - run.radius for x in run.data.point(index))
    changes = {"witness": witness, "found_label": found_label, "closed_by": "search"}
    return with_ball(run, index, verdict=Verdict.REFUTED, margin=None, **changes)


def undecided(run, index=3, reason="z3 timed out"):
    return with_ball(
        run, index, verdict=Verdict.UNKNOWN, margin=None, closed_by=None, reason=reason
    )


def from_file(result):
    """As if the data came from a file with named classes, of which some was left out."""
    left_out = (LeftOut("a cell is missing", rows=(4, 7)), LeftOut("dropped", columns=("id",)))
    described = {"rows": (2, 3, 5, 6), "class_names": ("west", "east"), "source_sha256": "ab" * 32}
    return replace(result, data=replace(result.data, left_out=left_out, **described))


def radius_run(*bounds):
    """A sample has an exact radius, None for ∞, or a pair of bounds. Its failure is to its left."""
    run, balls = proved_run(), []
    for i, bound in enumerate(bounds):
        ends = bound if isinstance(bound, tuple) else (bound, bound)
        lower, upper = (None if end is None else mpq(end) for end in ends)
        x, y = run.data.point(i)
        point = None if upper is None else (x - upper, y)
        balls.append(SampleRadius(i, run.data.label(i), lower, upper, point, point))
    return Radii(run.data, run.network, "threshold", tuple(balls))
