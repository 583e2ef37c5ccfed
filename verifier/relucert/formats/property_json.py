"""The JSON format for properties."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.documents import (
    Document,
    as_integer,
    as_list,
    as_number,
    as_object,
    field,
    new_document,
    number_text,
    parse_document,
    shown,
)
from relucert.formats.files import located, reading, writing
from relucert.formats.limits import MAX_FEATURES, MAX_TEXT_BYTES, check_limit
from relucert.formats.text import read_text
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.query import Box, Constraint, Point, Property, Query

FORMAT = "relucert-property"
# It adds null for an end without a bound, and is written only where there is one.
UNBOUNDED_VERSION = 2
_KEYS = ("format", "version", "inputs", "outputs", "queries")


def save_property(property: Property, path: str | Path) -> None:
    with writing(Path(path)) as stream:
        queries = [_query_document(query) for query in property.queries]
        document = new_document(
            FORMAT, inputs=property.inputs, outputs=property.outputs, queries=queries
        )
        if not all(query.box.is_bounded for query in property.queries):
            document["version"] = UNBOUNDED_VERSION
        content = f"{json.dumps(document)}\n".encode()
        check_limit(len(content), MAX_TEXT_BYTES, "bytes")
        stream.write(content)


def _query_document(query: Query) -> Document:
    return {
        "lower": [None if end == -math.inf else number_text(end) for end in query.box.lower],
        "upper": [None if end == math.inf else number_text(end) for end in query.box.upper],
        "cases": [list(map(_constraint_document, case)) for case in query.cases],
    }


def _constraint_document(constraint: Constraint) -> Document:
    def terms(weights: Mapping[int, mpq]) -> list[tuple[int, str]]:
        return [(int(index), number_text(weights[index])) for index in sorted(weights)]

    return {
        "outputs": terms(constraint.outputs),
        "inputs": terms(constraint.inputs),
        "constant": number_text(constraint.constant),
        "strict": constraint.strict,
    }


def load_property(path: str | Path) -> Property:
    path = Path(path)
    with reading(path):
        document = as_object(parse_document(read_text(path), FORMAT, UNBOUNDED_VERSION), _KEYS)
        inputs = as_integer(field(document, "inputs"), "'inputs'", 1, MAX_FEATURES)
        outputs = as_integer(field(document, "outputs"), "'outputs'", 1, MAX_FEATURES)
        queries = []
        for number, entry in enumerate(watched(as_list(field(document, "queries"), "'queries'"))):
            with located(f"query {number}"):
                queries.append(_read_query(entry, inputs, outputs))
                if document["version"] < UNBOUNDED_VERSION and not queries[-1].box.is_bounded:
                    raise InputError(f"an end may be null only in version {UNBOUNDED_VERSION}")
        return Property(inputs, outputs, tuple(queries))


def _read_query(entry: object, inputs: int, outputs: int) -> Query:
    query = as_object(entry, ("lower", "upper", "cases"))
    box = Box(_read_point(query, "lower", inputs), _read_point(query, "upper", inputs))
    cases = tuple(
        tuple(_read_constraint(item, inputs, outputs) for item in as_list(case, "a case"))
        for case in as_list(field(query, "cases"), "'cases'")
    )
    return Query(box, cases)


def _read_point(query: Document, key: str, inputs: int) -> Point:
    ends, unbounded = (
        as_list(field(query, key), f"'{key}'"),
        math.inf if key == "upper" else -math.inf,
    )
    point = tuple(unbounded if end is None else as_number(end) for end in ends)
    if len(point) != inputs:
        raise InputError(f"'{key}' has {len(point)} numbers, but 'inputs' is {inputs}")
    return point


def _read_constraint(entry: object, inputs: int, outputs: int) -> Constraint:
    constraint = as_object(entry, ("outputs", "inputs", "constant", "strict"))
    strict = field(constraint, "strict")
    if not isinstance(strict, bool):
        raise InputError(f"'strict' must be true or false, not {shown(strict)}")
    return Constraint(
        _read_terms(constraint, "outputs", outputs),
        _read_terms(constraint, "inputs", inputs),
        as_number(field(constraint, "constant")),
        strict,
    )


def _read_terms(constraint: Document, key: str, size: int) -> dict[int, mpq]:
    weights: dict[int, mpq] = {}
    for term in as_list(field(constraint, key), f"a constraint's '{key}'"):
        if not isinstance(term, list) or len(term) != 2:
            raise InputError(f"each term of '{key}' must be [index, weight]")
        index = as_integer(term[0], f"an index of '{key}'", 0, size - 1)
        if index in weights:
            raise InputError(f"index {index} of '{key}' is given twice in one constraint")
        weights[index] = as_number(term[1])
    return weights
