"""Show where a network goes wrong: a point of a ball, and the neurons that cause it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO, readable
from relucert.model.results import Run, Verdict
from relucert.reports.findings import balls_with
from relucert.reports.text import printable, short

MAX_OWN_NEURONS = 6
MAX_FINAL_NEURONS = 3
MAX_COORDINATES = 12


@dataclass(frozen=True)
class Neuron:
    layer: int
    row: int
    name: str
    at_centre: mpq
    at_witness: mpq

    def __str__(self) -> str:
        return (
            f"'{printable(self.name)}' in layer {self.layer} is {short(self.at_centre)} "
            f"at the centre and {short(self.at_witness)} at the witness"
        )


def driving_neurons(network: Network, centre: Point, witness: Point, target: int) -> list[Neuron]:
    """The neurons, in order, whose change from centre to witness lowers the margin.

    With each ReLU replaced by its chord between the two points, the network is linear, and the
    margin's change is exactly a sum over any layer: each neuron's change times its weight.
    """
    assert network.decision is not None
    values = np.array(network.values, dtype=object)
    before, after = ([np.array(x), *network.activations(x)] for x in (centre, witness))
    failures = network.decision.failures(target, len(network.labels))
    failure = min(failures, key=lambda failure: failure.value((), tuple(after[-1])))
    weights = np.array([failure.outputs.get(k, ZERO) for k in range(network.outputs)])
    found: list[Neuron] = []
    for depth, layer in reversed(list(enumerate(network.layers))):
        matrix, old, new = layer.matrix, before[depth + 1], after[depth + 1]
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        entries, shares = values[matrix.entries], weights * (new - old)
        for row in np.flatnonzero(shares < 0).tolist():
            found.append(Neuron(depth, row, layer.neuron_name(row), old[row], new[row]))
        moved = _sums(rows, entries * (after[depth] - before[depth])[matrix.indices], matrix.rows)
        chords = shares / np.where(moved == 0, ONE, moved)
        weights = _sums(matrix.indices, entries * chords[rows], matrix.columns)
    return sorted(found, key=lambda neuron: (neuron.layer, neuron.row))


def _sums(places: NDArray[Any], terms: NDArray[Any], size: int) -> NDArray[Any]:
    sums = np.full(size, ZERO, dtype=object)
    np.add.at(sums, places, terms)
    return sums


def witness_lines(run: Run) -> list[str]:
    """The first refuted ball, or else the point that attains the least margin, if it is known."""
    attained = [ball for ball in run.balls if ball.worst_point and ball.margin == run.margin]
    balls = balls_with(run, Verdict.REFUTED) or attained
    point = (balls[0].witness or balls[0].worst_point) if balls else None
    if point is None:
        return []
    ball, network = balls[0], run.network
    centre = run.data.point(ball.index)
    lines = [
        f"sample {ball.index} has {_label(ball.label)}; the radius is {readable(run.radius)}",
        f"centre  {point_text(network, centre)}",
        f"witness {point_text(network, point)}",
    ]
    if point == centre:
        return [*lines, "the witness is the centre itself, so no neuron differs"]
    if network.classify(centre) != ball.label:
        return [*lines, "the centre lacks the label too, so no change of a neuron is the cause"]
    neurons = driving_neurons(network, centre, point, network.labels.index(ball.label))
    return lines + _neuron_lines(network, neurons, ball.index)


def _neuron_lines(network: Network, neurons: Sequence[Neuron], sample: int) -> list[str]:
    """The first that switches on or off, then the ball's own, then those that the output reads."""
    if not neurons:
        return ["no neuron lowers the margin between the centre and the witness"]
    # Those before it only pass the input on.
    hidden = [neuron for neuron in neurons if neuron.layer < len(network.layers) - 1]
    start = next((k for k, n in enumerate(hidden) if 0 in (n.at_centre, n.at_witness)), 0)
    first, *rest = neurons[start:]
    own = [neuron for neuron in rest if neuron.name.startswith(f"sample {sample}: ")]
    own = own if len(own) <= MAX_OWN_NEURONS else [*own[:2], *own[2 - MAX_OWN_NEURONS :]]
    final = [n for n in rest if n.layer == len(network.layers) - 2 and n not in own]
    later = sorted([*own, *final[:MAX_FINAL_NEURONS]], key=lambda n: (n.layer, n.row))
    return [
        f"first neuron that lowers the margin: {first}",
        *(f"  later: {neuron}" for neuron in later),
    ]


def point_text(network: Network, point: Point) -> str:
    found = _label(network.classify(point))
    outputs = _listed([short(y) for y in network.evaluate(point)])
    return f"{_listed([readable(x) for x in point])} gives {outputs}, which is {found}"


def _label(label: str | None) -> str:
    return "no label" if label is None else f"the label '{printable(label)}'"


def _listed(numbers: Sequence[str]) -> str:
    more = ", …" if len(numbers) > MAX_COORDINATES else ""
    return f"({', '.join(numbers[:MAX_COORDINATES])}{more})"
