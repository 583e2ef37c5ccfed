"""From a folder to what it establishes."""

import gc
import os
from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from gmpy2 import mpq

from relucert_check.errors import CheckError, require, require_default_float_mode, within
from relucert_check.established import Established
from relucert_check.float32 import replay, weights_of
from relucert_check.network import Network, read_network
from relucert_check.parsing import Folder, index, number, point
from relucert_check.version1 import claims
from relucert_check.version1.claims import Balls, Condition, Query
from relucert_check.version1.flattening import flatten
from relucert_check.version1.forms import Box, Case, Constraint, Form, combine
from relucert_check.version1.guards import ClosedGuards, Guards
from relucert_check.version1.obligations import Obligations
from relucert_check.version1.proof import FILE, Proof, place_of, read_proof, require_complete
from relucert_check.version1.report import compare_report
from relucert_check.version1.slices import values_at
from relucert_check.version1.steps import Context, follow


def check(folder: str | os.PathLike[str]) -> Established:
    """Checks a run's certificate. Raises CheckError unless it is valid and has no hole."""
    require_default_float_mode()
    files = Folder(Path(folder))
    # The collector would walk millions of forms again and again, and they hold no cycle.
    collecting = gc.isenabled()
    gc.disable()
    try:
        require(
            files.path.is_dir(), f"{str(files.path)!r} is not a folder; give the one from --out"
        )
        proof, network = read_proof(files), read_network(files)
        if proof.claim == "balls":
            return _check_balls(files, network, proof)
        return _check_property(files, network, proof)
    except OSError as error:
        raise CheckError(f"the folder cannot be read: {error.strerror}") from None
    except MemoryError:
        raise CheckError("the certificate needs more memory than there is") from None
    finally:
        if collecting:
            gc.enable()


def _check_balls(files: Folder, network: Network, proof: Proof) -> Established:
    balls = claims.read_balls(files, network, proof.radius)
    require_complete(proof, len(balls.positions), "sample")
    if proof.float32:
        weights_of(network)
        claims.require_float32_points(balls)
    margins = []
    for entry, k in zip(proof.entries, balls.positions, strict=True):
        with within(place_of(entry)):
            if "witness" in entry:
                _confirm_ball_witness(network, balls, entry, proof.float32)
            else:
                margins.append(number(entry["margin"]))
                require(claims.is_enough(network, k, margins[-1]), "the margin is not enough")
    if proof.guards or any("steps" in entry for entry in proof.entries):
        _confirm_margins(network, balls, proof)
    unchecked = compare_report(files, proof)
    return Established(
        claim="balls",
        total=len(proof.entries),
        proved=len(margins),
        refuted=len(proof.entries) - len(margins),
        sha256=MappingProxyType(files.sha256),
        radius=proof.radius,
        float32=proof.float32,
        least_margin=min(margins, default=None),
        exact_margins=sum("worst" in entry for entry in proof.entries),
        unchecked=unchecked,
    )


def _confirm_ball_witness(network: Network, balls: Balls, entry: Any, float32: bool) -> None:
    k = balls.positions[entry["index"]]
    x = _point_in(balls.box(entry["index"]), entry, "witness")
    outputs = replay(network, weights_of(network), x) if float32 else network.replay(x)
    values = [_value(piece, outputs) for piece in claims.pieces(network, k)]
    wrong = any(not claims.is_enough(network, k, value) for value in values)
    require(wrong, "the network gives the sample's label at the witness")


def _confirm_margins(network: Network, balls: Balls, proof: Proof) -> None:
    with within("the network"):
        graph, outputs = flatten(network, balls.hull(), proof.float32)
    with within(f"{FILE}: line 1"):
        guards = Guards(graph, balls, proof.guards)
    obligations = Obligations(graph, outputs)
    pieces: dict[int, list[Form]] = {}
    for entry, k in zip(proof.entries, balls.positions, strict=True):
        if "steps" not in entry:
            continue
        if k not in pieces:
            pieces[k] = [_substitute(piece, outputs) for piece in claims.pieces(network, k)]
        box, closed = balls.box(entry["index"]), ClosedGuards(guards, entry["index"])
        with within(place_of(entry)):
            margin = number(entry["margin"])
            if "worst" in entry:
                values = values_at(graph, _point_in(box, entry, "worst"), closed, pieces[k])
                require(values and min(values) == margin, "the worst point has another margin")
        cases: list[Case] = [[Constraint(piece.shifted(-margin), True)] for piece in pieces[k]]
        follow(Context(graph, obligations, closed), place_of(entry), box, cases, entry["steps"])
    obligations.discharge()


def _check_property(files: Folder, network: Network, proof: Proof) -> Established:
    queries = claims.read_queries(files, network)
    refuted = any("witness" in entry for entry in proof.entries)
    if refuted:
        require(len(proof.entries) == 1, f"{FILE}: a property's witness must be the only entry")
        with within(place_of(proof.entries[0])):
            _confirm_property_witness(network, queries, proof.entries[0])
    else:
        require_complete(proof, len(queries), "query")
        _confirm_queries(network, queries, proof)
    unchecked = compare_report(files, proof, queries)
    empty = sum(not query.cases for query in queries)
    proved = 0 if refuted else len(queries) - empty
    hashes = MappingProxyType(files.sha256)
    return Established(
        "property", len(queries), proved, int(refuted), hashes, empty=empty, unchecked=unchecked
    )


def _confirm_property_witness(network: Network, queries: list[Query], entry: Any) -> None:
    query = queries[index(entry["index"], len(queries), "query")]
    inputs = _point_in(query.box, entry, "witness")
    outputs = network.replay(inputs)

    def holds(condition: Condition) -> bool:
        value = _value(condition.on_outputs, outputs) + _value(condition.on_inputs, inputs)
        return bool(value < 0 if condition.strict else value <= 0)

    require(any(all(map(holds, case)) for case in query.cases), "the witness meets no case")


def _confirm_queries(network: Network, queries: list[Query], proof: Proof) -> None:
    with within("the network"):
        graph, outputs = flatten(network, claims.hull_of(queries), float32=False)
    context = Context(graph, Obligations(graph, outputs), None)
    for entry, query in zip(proof.entries, queries, strict=True):
        cases: list[Case] = [
            [
                Constraint(_substitute(c.on_outputs, outputs).plus(c.on_inputs), c.strict)
                for c in case
            ]
            for case in query.cases
        ]
        follow(context, place_of(entry), query.box, cases, entry["steps"])
    context.obligations.discharge()


def _point_in(box: Box, entry: Any, key: str) -> tuple[mpq, ...]:
    coordinates = point(entry[key], key, len(box.lower))
    require(box.holds(coordinates), f"the {key} point lies outside its box")
    return coordinates


def _value(form: Form, values: Sequence[mpq]) -> mpq:
    return form.interval(values, values)[0]


def _substitute(form: Form, outputs: Sequence[Form]) -> Form:
    return combine(form.constant, ((w, outputs[j]) for j, w in form.terms()))
