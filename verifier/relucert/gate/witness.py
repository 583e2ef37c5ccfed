"""Show where a network goes wrong: a point of a ball, and the neurons that move there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.model.network import Network
from relucert.model.query import Point
from relucert.model.rationals import readable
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


def differing_neurons(network: Network, centre: Point, witness: Point) -> Iterator[Neuron]:
    """Each neuron whose value at the witness is not its value at the centre, in order."""
    layers = zip(
        network.layers, network.activations(centre), network.activations(witness), strict=True
    )
    for depth, (layer, before, after) in enumerate(layers):
        for row in np.flatnonzero(before != after).tolist():
            yield Neuron(depth, row, layer.neuron_name(row), before[row], after[row])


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
        f"sample {ball.index} has the label {ball.label!r}; the radius is {readable(run.radius)}",
        f"centre  {point_text(network, centre)}",
        f"witness {point_text(network, point)}",
    ]
    if point == centre:
        return [*lines, "the witness is the centre itself, so no neuron differs"]
    return lines + _neuron_lines(
        network, list(differing_neurons(network, centre, point)), ball.index
    )


def _neuron_lines(network: Network, neurons: Sequence[Neuron], sample: int) -> list[str]:
    """The first is often an unrelated sample's, so the ball's own follow, then the output's."""
    if not neurons:
        return ["no neuron differs between the centre and the witness"]
    first, *rest = neurons
    own = [neuron for neuron in rest if neuron.name.startswith(f"sample {sample}: ")]
    own = own if len(own) <= MAX_OWN_NEURONS else [*own[:2], *own[2 - MAX_OWN_NEURONS :]]
    last, read = len(network.layers) - 2, set(network.layers[-1].matrix.indices.tolist())
    final = [n for n in rest if n.layer == last and n.row in read and n not in own]
    later = sorted([*own, *final[:MAX_FINAL_NEURONS]], key=lambda n: (n.layer, n.row))
    return [f"first neuron that differs: {first}", *(f"  later: {neuron}" for neuron in later)]


def point_text(network: Network, point: Point) -> str:
    label = network.classify(point)
    found = "no label" if label is None else f"the label {label!r}"
    outputs = _listed([short(y) for y in network.evaluate(point)])
    return f"{_listed([readable(x) for x in point])} gives {outputs}, which is {found}"


def _listed(numbers: Sequence[str]) -> str:
    more = ", …" if len(numbers) > MAX_COORDINATES else ""
    return f"({', '.join(numbers[:MAX_COORDINATES])}{more})"
