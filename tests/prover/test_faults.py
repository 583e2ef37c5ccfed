"""Faults far below any tolerance are refuted, and their safe twins are proved."""

import random
from fractions import Fraction

import numpy as np
import pytest

import relucert
from relucert import Network, Verdict
from support.plane_oracle import dense_layers, disguised, random_data

pytestmark = pytest.mark.usefixtures("no_pages")
WIDTH = Fraction(1, 10**30)
DATA = random_data(random.Random(1), 18, 2, 2)
RADIUS = Fraction(1, 10)
VICTIM = 7


def with_bump(network, place, height):
    """Adds a pyramid of this height and half-width 1e-30 at the place."""
    layers = dense_layers(network)
    zero = Fraction(0)

    def extend(k, rows, bias):
        weights, old = layers[k]
        rows = np.array(rows, dtype=object)
        if k:
            weights = np.hstack([weights, np.full((len(old), rows.shape[1]), zero)])
            rows = np.hstack([np.full((len(rows), weights.shape[1] - rows.shape[1]), zero), rows])
        layers[k] = np.vstack([weights, rows]), np.append(old, bias)

    extend(0, [[1, 0], [-1, 0], [0, 1], [0, -1]], [-place[0], place[0], -place[1], place[1]])
    extend(1, [[-1 / WIDTH] * 4], [1])
    for k in range(2, len(layers) - 1):
        extend(k, [[1]], [0])
    layers[-1] = np.hstack([layers[-1][0], [[height]]]), layers[-1][1]
    return Network.from_dense(layers, network.decision, network.labels)


def planted(construction, where, outcome):
    network = relucert.build(DATA, construction=construction, radius=RADIUS)
    x, y = (Fraction(str(v)) for v in DATA.point(VICTIM))
    inside = x + RADIUS / 3, y - RADIUS / 7
    place = {"face": (x + RADIUS, inside[1]), "interior": inside}[where]
    label = int(DATA.targets[VICTIM])
    margin = Fraction(str(network.decision.margin(network.evaluate(place), label, 2)))
    if outcome == "outside":
        place = place[0] + WIDTH, place[1]
    drop = {"tie": margin, "short": margin - WIDTH}.get(outcome, 4)
    return with_bump(network, place, -drop if label else drop)


@pytest.mark.parametrize("disguise", [False, True])
@pytest.mark.parametrize("construction", ["robust", "lipschitz"])
@pytest.mark.parametrize(
    ("where", "outcome", "verdict"),
    [
        ("face", "fault", Verdict.REFUTED),
        ("face", "tie", Verdict.REFUTED),
        ("face", "outside", Verdict.PROVED),
        ("interior", "fault", Verdict.REFUTED),
        ("interior", "tie", Verdict.REFUTED),
        ("interior", "short", Verdict.PROVED),
    ],
)
def test_narrow_faults(where, outcome, verdict, construction, disguise, tmp_path):
    network = planted(construction, where, outcome)
    if disguise:
        network = disguised(network, random.Random(5))
    for backend in ("z3", "highs"):
        options = {"backend": backend, "jobs": 1, "out": tmp_path / backend}
        run = relucert.certify(DATA, network=network, radius=RADIUS, **options)
        expected = [verdict if ball.index == VICTIM else Verdict.PROVED for ball in run.balls]
        assert [ball.verdict for ball in run.balls] == expected
        assert relucert.check(options["out"]).verdict == verdict
    if outcome == "tie":
        assert run.balls[VICTIM].found_label is None


@pytest.mark.parametrize("level", ["slice", "full"])
@pytest.mark.parametrize(("outcome", "verdict"), [("tie", "refuted"), ("short", "proved")])
def test_narrow_faults_at_other_levels(level, outcome, verdict):
    network = planted("robust", "interior", outcome)
    run = relucert.certify(DATA, network=network, radius=RADIUS, presolve=level, jobs=1)
    assert run.verdict == verdict
