"""What is claimed, rebuilt from the data set or the property and never from the proof."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from relucert_check import parsing
from relucert_check.errors import CheckError, require, show, within
from relucert_check.exact import HALF, INF, ONE, ZERO, End, Q
from relucert_check.forms import Box, Case, Constraint, Form, combine, variable
from relucert_check.network import Network
from relucert_check.parsing import Array, Folder, fields, index, items, number


@dataclass(frozen=True)
class Data:
    """Sample i has the coordinates `values[codes[i]]`, and the label at `positions[i]`."""

    header: dict[str, Any]
    values: list[Q]
    codes: Array
    targets: Array
    positions: list[int]

    def sample(self, i: int) -> list[Q]:
        return [self.values[code] for code in self.codes[i].tolist()]


class Query(NamedTuple):
    """The variables of its cases are the inputs, and then the outputs."""

    box: Box
    cases: list[Case]


def pieces(network: Network, k: int) -> list[Form]:
    """The margin for the label at position k is the least of these forms, as in a Query."""
    y = network.inputs
    if network.decision == "nearest":
        return [variable(y, ONE, HALF - (k + 1)), variable(y, -ONE, HALF + (k + 1))]
    if network.decision == "argmax":
        others = (j for j in range(network.outputs) if j != k)
        return [variable(y + k).plus(variable(y + j), -ONE) for j in others]
    return [variable(y, ONE if k else -ONE)]


def is_enough(network: Network, k: int, margin: End) -> bool:
    return bool(margin > 0 or (margin == 0 and k == 0 and network.decision == "positive"))


def failure_cases(network: Network, k: int) -> list[Case]:
    return [[Constraint(piece, is_enough(network, k, ZERO))] for piece in pieces(network, k)]


def read_data(folder: Folder, network: Network) -> Data:
    require(network.decision, "the network has no decision rule, so it gives no labels")
    with within("data.npz"):
        header, values, arrays = parsing.parse_npz(
            folder.read("data.npz"), {"codes": 2, "targets": 1}
        )
        notes = ["name", "feature_names", "image_shape"]
        parsing.versioned(header, "relucert-data", ["classes"], notes, newest=2)
        classes = parsing.names(header["classes"], "classes")
        codes, targets = arrays.values()
        require(len(targets), "has no sample")
        require(
            codes.shape == (len(targets), network.inputs),
            f"codes must have a row for each target, with the network's {network.inputs} inputs",
        )
        require(all(a < b for a, b in pairwise(values)), "values must rise strictly")
        parsing.require_indices(codes, len(values), "codes")
        parsing.require_indices(targets, len(classes), "targets")
        position = positions({t: classes[t] for t in set(targets.tolist())}, network.labels)
    return Data(header, values, codes, targets, [position[t] for t in targets.tolist()])


def positions(classes: dict[int, str], labels: list[str]) -> dict[int, int]:
    """A class's label is the one with the same text, or else the only one of the same number."""
    by_text = {label: k for k, label in enumerate(labels)}
    by_number: dict[Q | None, list[int]] = {}
    for k, label in enumerate(labels):
        by_number.setdefault(_as_number(label), []).append(k)
    by_number.pop(None, None)
    found = {}
    for target, text in classes.items():
        matches = [by_text[text]] if text in by_text else by_number.get(_as_number(text), [])
        require(len(matches) == 1, f"the class {show(text)} is not one of the network's labels")
        found[target] = matches[0]
    return found


def _as_number(text: str) -> Q | None:
    try:
        return number(text)
    except CheckError:
        return None


def norm_queries(network: Network) -> list[Query]:
    require(network.outputs == 1, "a norm is one output")
    n, y = network.inputs, variable(network.inputs)
    space = Box([-INF] * n, [INF] * n)
    excesses = [y.plus(variable(j), sign) for j in range(n) for sign in (-ONE, ONE)]
    above_all = [Constraint(excess.times(-ONE), True) for excess in excesses]
    return [*(Query(space, [[Constraint(e, True)]]) for e in excesses), Query(space, [above_all])]


def read_queries(folder: Folder, network: Network) -> list[Query]:
    with within("property.json"):
        document = parsing.parse_json(folder.read("property.json", parsing.MAX_TEXT))
        parsing.versioned(document, "relucert-property", ["inputs", "outputs", "queries"], newest=2)
        for key, size in (("inputs", network.inputs), ("outputs", network.outputs)):
            same = type(document[key]) is int and document[key] == size
            require(same, f"{key} must be the network's {size}")
        queries = []
        for i, query in enumerate(items(document["queries"], "queries")):
            with within(f"query {i}"):
                queries.append(_query(query, network, document["version"] > 1))
        require(queries, "has no query")
    return queries


def _query(query: Any, network: Network, unbounded: bool) -> Query:
    fields(query, ["lower", "upper", "cases"])
    lower, upper = (
        [
            far if x is None and unbounded else number(x)
            for x in items(query[key], key, network.inputs)
        ]
        for key, far in (("lower", -INF), ("upper", INF))
    )
    require(not Box(lower, upper).is_empty(), "the box is empty")
    cases = [items(case, "a case") for case in items(query["cases"], "cases")]
    return Query(Box(lower, upper), [[_constraint(c, network) for c in case] for case in cases])


def _constraint(part: Any, network: Network) -> Constraint:
    fields(part, ["outputs", "inputs", "constant", "strict"])
    groups = ("inputs", 0, network.inputs), ("outputs", network.inputs, network.outputs)
    terms = [
        (number(w), variable(first + index(v, size, "variable")))
        for key, first, size in groups
        for v, w in (items(term, "a term", 2) for term in items(part[key], "terms"))
    ]
    strict = parsing.flag(part["strict"], "strict")
    return Constraint(combine(number(part["constant"]), terms), strict)
