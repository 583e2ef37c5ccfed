"""Runs made by hand for the reports' tests."""

from dataclasses import replace

from gmpy2 import mpq

from relucert import BallResult, DataSet, Network, Run, Verdict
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
