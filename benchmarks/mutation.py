"""Does the gate notice a broken network? Run: python benchmarks/mutation.py

Every weight and bias of each construction's network is changed, one at a time, and the paper's own
slips are put back in. A mutant is caught, or has a checked proof that it is still robust.
The exit status is 1 if any mutant is neither.
"""

import argparse
import inspect
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from gmpy2 import mpq

import relucert
from relucert import DataSet, Network
from relucert.builder.construction import radius_limit
from relucert.gate.trial import Built, Status, status_of
from relucert.model.network import Matrix
from relucert.model.values import ValueTable
from relucert.plugins import CONSTRUCTION, installed_names, load_construction

STILL_ROBUST = "still robust, proof checked"
OUTCOMES = (Status.REFUTED, Status.BROKEN_PROMISE, STILL_ROBUST, Status.UNKNOWN)
TINY = mpq(1, 10**12)
CHANGES = {
    "sign flipped": lambda value: -value,
    "set to 0": lambda value: 0 * value,
    "plus 1e-12": lambda value: value + TINY,
    "minus 1e-12": lambda value: value - TINY,
}
# Three features, so that a tree has an odd one out. Sample 0 is at exactly λ from both others.
DATA = DataSet.from_points([[0, 0, 0], [1, "1/4", 0], ["1/8", 0, -1]], "abb")
RADIUS = mpq(99, 200)


def outcome(construction: object, data: DataSet, radius: mpq) -> str:
    """The gate's judgement. A mutant that passes must convince the independent checker too."""
    options = {"construction": construction, "radius": radius, "presolve": "full", "jobs": 1}
    status, _ = status_of(relucert.certify(data, **options))
    if status is not Status.PROVED:
        return status
    # The checker needs no report, and drawing one takes longer than the proof.
    with tempfile.TemporaryDirectory() as folder, patch("relucert.reports.files.write_reports"):
        out = Path(folder, "run")
        relucert.certify(data, out=out, **options)
        return STILL_ROBUST if relucert.check(out).verdict == "proved" else Status.UNKNOWN


def mutants(network: Network) -> Iterator[Network]:
    """Each change of each weight and each bias, the zero biases too."""
    for depth, layer in enumerate(network.layers):
        matrix = layer.matrix
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        parameters = np.concatenate([matrix.entries, layer.bias])
        for position, code in enumerate(parameters):
            old = network.values[code]
            for new in sorted({change(old) for change in CHANGES.values()} - {old}):
                table = ValueTable()
                table.codes(network.values)
                codes = parameters.copy()
                codes[position] = table.code(new)
                entries, bias = np.split(codes, [len(rows)])
                shape = (matrix.rows, matrix.columns)
                weights = Matrix.from_triples(shape, rows, matrix.indices, entries)
                layers = list(network.layers)
                layers[depth] = replace(layer, matrix=weights, bias=bias)
                yield replace(network, values=tuple(table.values), layers=tuple(layers))


@dataclass(frozen=True)
class Slip:
    """What the paper prints, as edits to the construction's source."""

    construction: str
    description: str
    edits: dict[str, str]
    data: DataSet = DATA

    def outcome(self) -> str:
        kind = type(load_construction(self.construction))
        source = Path(inspect.getfile(kind)).read_text(encoding="utf-8")
        for right, wrong in self.edits.items():
            if source.count(right) != 1:
                raise ValueError(f"{self.construction} no longer has exactly one {right!r}")
            source = source.replace(right, wrong)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "slip.py")
            path.write_text(source, encoding="utf-8")
            return outcome(f"{path}:{kind.__name__}", self.data, RADIUS)


SHIFT = "coordinate_shifts(data, reach=gap + radius)"
NORM = "maximum(net, absolute(net, offset))"
SLIPS = (
    Slip(
        "robust",
        "(N − 1)(12n + 5) + 2 parameters",
        {"(8 * n + 5) * samples + n - 2": "(samples - 1) * (12 * n + 5) + 2"},
        DataSet.from_points([[1], [2]], "ab"),
    ),
    Slip(
        "robust",
        "one shift just above the largest coordinate plus μ",
        {SHIFT: "max(map(abs, data.values)) + radius + mpq(1, 1000)"},
    ),
    Slip(
        "robust",
        "the labels ±1 used as they are",
        {"target + 1": "2 * target - 1", "Decision.NEAREST": "Decision.SIGN"},
    ),
    Slip(
        "robust",
        "E(i − 1) in place of E(i)",
        {
            "target + 1": "int(data.targets[max(i - 1, 0)]) + 1",
            "(net.sample(data, i) + shift)": "(net.sample(data, i - 1) + shift)",
        },
    ),
    Slip(
        "lipschitz",
        "the norm in depth 2e, not 2e + 2",
        {"(2 * rounds + 5)": "(2 * rounds + 3)"},
    ),
    Slip(
        "lipschitz",
        "n taken for a power of two",
        {NORM: "maximum(net, absolute(net, offset)[: 1 << (data.features.bit_length() - 1)])"},
        DataSet.from_points([[0, 0, 0], [0, 0, 1]], "ab"),
    ),
    Slip(
        "lipschitz",
        "the norm taken over the whole layer",
        {NORM: 'maximum(net, net.constant([absolute(net, offset), net["value"], net["x"]]))'},
    ),
    Slip("lipschitz", "the labels 1 and 2 used as they are", {"1 if target else -1": "target + 1"}),
    Slip(
        "lipschitz",
        "the output read from neuron 1, not 0",
        {'output(net["value"]': 'output(net["x"][0]'},
    ),
    Slip("lipschitz", "a doubled minus sign", {'- (net["plus"]': '- -(net["plus"]'}),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="K", help="try each K-th mutant")
    every = parser.parse_args().every
    found: Counter[str] = Counter()
    print(f"| Construction | Mutants | {' | '.join(OUTCOMES)} |\n|---|{'--:|' * 5}")
    for name in installed_names(CONSTRUCTION):
        original = load_construction(name)
        promise = original.promise(DATA, RADIUS)
        limit = radius_limit(original, DATA)
        networks = list(mutants(original.build(DATA, RADIUS)))[::every]
        counts = Counter(outcome(Built(each, promise, limit), DATA, RADIUS) for each in networks)
        cells = [f"{count:,}" for count in (len(networks), *(counts[kind] for kind in OUTCOMES))]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        found += counts
    print("\n| Construction | Slip | Outcome |\n|---|---|---|")
    for slip in SLIPS:
        result = slip.outcome()
        print(f"| `{slip.construction}` | {slip.description} | {result} |", flush=True)
        found[result] += 1
    return int(found[Status.UNKNOWN] > 0)


if __name__ == "__main__":
    sys.exit(main())
