"""Brute force over the ReLU phases of networks with two inputs, and networks to try it on."""

from fractions import Fraction

import numpy as np

from relucert import DataSet, Network


def random_layers(random, widths, inputs=2, integers=False):
    """Small integer weights give ties, twins and cancelling terms; others give generic networks."""

    def number():
        if integers:
            return Fraction(random.choice([-2, -1, -1, 0, 0, 1, 1, 2]))
        return Fraction(random.randint(-40, 40), random.choice([7, 10, 16]))

    sizes = [inputs, *widths]
    return [
        ([[number() for _ in range(columns)] for _ in range(rows)], [number() for _ in range(rows)])
        for columns, rows in zip(sizes, widths, strict=False)
    ]


def dense_layers(network):
    values = np.array([Fraction(int(v.numerator), int(v.denominator)) for v in network.values])
    layers = []
    for layer in network.layers:
        matrix = layer.matrix
        weights = np.full((matrix.rows, matrix.columns), Fraction(0))
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        weights[rows, matrix.indices] = values[matrix.entries]
        layers.append((weights, values[layer.bias]))
    return layers


def disguised(network, random):
    """The same function, with the neurons of each layer shuffled and positively rescaled."""
    layers = dense_layers(network)
    for k in range(len(layers) - 1):
        weights, bias = layers[k]
        order = random.sample(range(len(bias)), len(bias))
        scales = np.array([Fraction(random.randint(1, 30), random.randint(1, 30)) for _ in order])
        layers[k] = weights[order] * scales[:, None], bias[order] * scales
        layers[k + 1] = layers[k + 1][0][:, order] / scales, layers[k + 1][1]
    return Network.from_dense(layers, network.decision, network.labels)


def _clip(polygon, line):
    """The part of the polygon where line·(x, y, 1) ≥ 0."""
    kept = []
    for p, q in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        a, b = line @ p, line @ q
        if a >= 0:
            kept.append(p)
        if a * b < 0:
            kept.append(p + (q - p) * (a / (a - b)))
    return kept


def corner_outputs(layers, lower, upper):
    """The outputs at every corner of every linear region in the box."""
    (x0, y0), (x1, y1) = ([Fraction(str(v)) for v in ends] for ends in (lower, upper))
    corners = [np.array([x, y, Fraction(1)]) for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
    regions = [(corners, np.array([[1, 0, 0], [0, 1, 0]], dtype=object))]
    for depth, (weights, bias) in enumerate(layers, start=1):
        regions = [
            (polygon, np.array(weights) @ signals + np.outer(bias, [0, 0, 1]))
            for polygon, signals in regions
        ]
        for neuron in range(len(bias) if depth < len(layers) else 0):
            regions = [part for region in regions for part in _phases(*region, neuron)]
    return [tuple(signals @ corner) for polygon, signals in regions for corner in polygon]


def _phases(polygon, signals, neuron):
    values = [signals[neuron] @ corner for corner in polygon]
    if max(values) > 0:
        yield _clip(polygon, signals[neuron]), signals
    if min(values) < 0 or max(values) <= 0:
        dead = signals.copy()
        dead[neuron] = 0
        yield _clip(polygon, -signals[neuron]), dead


def worst_margin(layers, decision, label, centre, radius):
    ends = ([x + sign * radius for x in centre] for sign in (-1, 1))

    def margin(y):
        if decision == "nearest":
            return Fraction(1, 2) - abs(y[0] - (label + 1))
        if decision == "argmax":
            return y[label] - max(y[:label] + y[label + 1 :])
        return y[0] if label else -y[0]

    return min(map(margin, corner_outputs(layers, *ends)))


def random_data(random, samples, features, classes, grid=12):
    cells = random.sample(range(grid**features), samples)
    points = [
        [Fraction(cell // grid**j % grid - grid // 2, 4) for j in range(features)] for cell in cells
    ]
    return DataSet.from_points(points, [k % classes for k in range(samples)])
