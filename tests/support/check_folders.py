"""Run folders written from docs/formats.md alone, and a plain evaluator to judge them by."""

import json
from fractions import Fraction
from itertools import pairwise

import numpy as np


def network(layers, decision=None, labels=None):
    """`layers` holds (dense rows, biases)."""
    document = {
        "format": "relucert-network",
        "version": 1,
        "inputs": len(layers[0][0][0]),
        "layers": [
            {
                "weights": [
                    [i, j, str(w)] for i, row in enumerate(rows) for j, w in enumerate(row) if w
                ],
                "bias": [str(b) for b in bias],
            }
            for rows, bias in layers
        ],
    }
    return document | ({"decision": decision, "labels": labels} if decision else {})


def write_network(folder, *parts):
    (folder / "network.json").write_text(json.dumps(network(*parts)))
    return folder / "network.json"


def evaluate(layers, point):
    signal = [Fraction(x) for x in point]
    for depth, (rows, bias) in enumerate(layers, 1):
        signal = [
            sum((Fraction(w) * x for w, x in zip(row, signal, strict=True)), Fraction(b))
            for row, b in zip(rows, bias, strict=True)
        ]
        if depth < len(layers):
            signal = [max(x, 0) for x in signal]
    return signal


def text(content):
    return np.frombuffer(content.encode(), np.uint8)


def data_arrays(points, labels):
    values = sorted({Fraction(x) for point in points for x in point})
    classes = sorted(set(labels))
    header = {"format": "relucert-data", "version": 1, "classes": classes}
    return {
        "header": text(json.dumps(header)),
        "values": text("\n".join(map(str, values))),
        "codes": np.array([[values.index(Fraction(x)) for x in point] for point in points]),
        "targets": np.array([classes.index(label) for label in labels]),
    }


def write_proof(folder, header, entries):
    header = {"format": "relucert-proof", "version": 1, "float32": False, "guards": [], **header}
    lines = [header, *({"index": i, **e} for i, e in enumerate(entries)), {"end": len(entries)}]
    (folder / "proof.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def write_balls(folder, net, points, labels, radius, entries, **header):
    (folder / "network.json").write_text(json.dumps(net))
    np.savez(folder / "data.npz", **data_arrays(points, labels))
    return write_proof(folder, {"claim": "balls", "radius": str(radius), **header}, entries)


def constraint(outputs, constant, inputs=(), strict=False):
    return {
        "outputs": [[j, str(w)] for j, w in enumerate(outputs)],
        "inputs": [[j, str(w)] for j, w in enumerate(inputs)],
        "constant": str(constant),
        "strict": strict,
    }


def write_property(folder, layers, queries, entries):
    """`queries` holds (lower, upper, cases)."""
    document = {
        "format": "relucert-property",
        "version": 1,
        "inputs": len(layers[0][0][0]),
        "outputs": len(layers[-1][1]),
        "queries": [
            {"lower": list(map(str, lower)), "upper": list(map(str, upper)), "cases": cases}
            for lower, upper, cases in queries
        ],
    }
    write_network(folder, layers)
    (folder / "property.json").write_text(json.dumps(document))
    return write_proof(folder, {"claim": "property"}, entries)


def random_layers(rng, sizes, weights=(-2, -1, -1, 0, 0, 1, 1, 2)):
    """Small integers make twins, lifts and ties common."""
    return [
        (
            [[rng.choice(weights) for _ in range(width)] for _ in range(height)],
            [rng.choice((-1, 0, 0, 1)) for _ in range(height)],
        )
        for width, height in pairwise(sizes)
    ]
