"""What is claimed, rebuilt from the data set or the property and never from the proof."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import RoundUp, ieee, mpfr, mpq

from relucert_check import parsing
from relucert_check.errors import CheckError, require, within
from relucert_check.network import Network
from relucert_check.parsing import Array, Folder, fields, index, items, number
from relucert_check.subjects import read_data
from relucert_check.version1.forms import HALF, ONE, ZERO, Box, Form, combine, variable


@dataclass(frozen=True)
class Balls:
    """Ball i spans lower[c] to upper[c] on input j, for c = codes[i, j]. Both lists rise."""

    lower: list[mpq]
    upper: list[mpq]
    codes: Array
    positions: list[int]

    def _box(self, least: Array, most: Array) -> Box:
        lower, upper = self.lower.__getitem__, self.upper.__getitem__
        return Box(tuple(map(lower, least.tolist())), tuple(map(upper, most.tolist())))

    def box(self, i: int) -> Box:
        return self._box(self.codes[i], self.codes[i])

    def hull(self) -> Box:
        return self._box(self.codes.min(axis=0), self.codes.max(axis=0))


class Condition(NamedTuple):
    """A constraint of a property: `on_outputs + on_inputs` is at most 0, or below 0 if strict."""

    on_outputs: Form
    on_inputs: Form
    strict: bool


class Query(NamedTuple):
    box: Box
    cases: list[list[Condition]]


def pieces(network: Network, k: int) -> list[Form]:
    """The margin for the label at position k is the least of these forms over the outputs."""
    if network.decision == "nearest":
        return [variable(0, ONE, HALF - (k + 1)), variable(0, -ONE, HALF + (k + 1))]
    if network.decision == "argmax":
        return [variable(k).minus(variable(j)) for j in range(network.outputs) if j != k]
    return [variable(0, ONE if k else -ONE)]


def is_enough(network: Network, k: int, margin: mpq) -> bool:
    return bool(margin > 0 or (margin == 0 and k == 0 and network.decision == "positive"))


def read_balls(folder: Folder, network: Network, radius: mpq) -> Balls:
    data = read_data(folder, network)
    lower, upper = [v - radius for v in data.values], [v + radius for v in data.values]
    return Balls(lower, upper, data.codes, data.positions)


def require_float32_points(balls: Balls) -> None:
    """A claim about the float32 points of a ball that has none is empty."""
    with ieee(32) as context:
        context.round = RoundUp
        holds = np.array([mpfr(a) <= b for a, b in zip(balls.lower, balls.upper, strict=True)])
    for i in np.flatnonzero(~holds[balls.codes].all(axis=1))[:1]:
        raise CheckError(f"the claim is empty: the ball of sample {i} holds no float32 point")


def read_queries(folder: Folder, network: Network) -> list[Query]:
    with within("property.json"):
        document = parsing.parse_json(folder.read("property.json", parsing.MAX_TEXT))
        parsing.versioned(document, "relucert-property", ["inputs", "outputs", "queries"])
        for key, size in (("inputs", network.inputs), ("outputs", network.outputs)):
            same = type(document[key]) is int and document[key] == size
            require(same, f"{key} must be the network's {size}")
        queries = []
        for i, query in enumerate(items(document["queries"], "queries")):
            with within(f"query {i}"):
                queries.append(_query(fields(query, ["lower", "upper", "cases"]), network))
        require(queries, "has no query")
    return queries


def hull_of(queries: list[Query]) -> Box:
    lower = zip(*(query.box.lower for query in queries), strict=True)
    upper = zip(*(query.box.upper for query in queries), strict=True)
    return Box(tuple(map(min, lower)), tuple(map(max, upper)))


def _query(query: Any, network: Network) -> Query:
    box = Box(*(parsing.point(query[end], end, network.inputs) for end in ("lower", "upper")))
    require(box.holds(box.lower), "the box is empty")
    cases = [items(case, "a case") for case in items(query["cases"], "cases")]
    return Query(box, [[_condition(part, network) for part in case] for case in cases])


def _condition(part: Any, network: Network) -> Condition:
    fields(part, ["outputs", "inputs", "constant", "strict"])
    return Condition(
        _linear(part["outputs"], network.outputs).shifted(number(part["constant"])),
        _linear(part["inputs"], network.inputs),
        parsing.flag(part["strict"], "strict"),
    )


def _linear(terms: object, size: int) -> Form:
    pairs = (items(term, "a term", 2) for term in items(terms, "terms"))
    return combine(ZERO, ((number(w), variable(index(v, size, "variable"))) for v, w in pairs))
