"""From a folder to what it establishes."""

from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from relucert_check.claims import Run
from relucert_check.engine import Engine
from relucert_check.errors import require, within
from relucert_check.established import Established
from relucert_check.float32 import replay, weights_of
from relucert_check.network import Network
from relucert_check.parsing import Folder, index, number, point
from relucert_check.proof import Proof as Entries
from relucert_check.version1 import claims
from relucert_check.version1.claims import Balls, Condition, Query
from relucert_check.version1.flattening import flatten
from relucert_check.version1.forms import Box, Case, Constraint, Form, combine
from relucert_check.version1.guards import ClosedGuards, Guards
from relucert_check.version1.obligations import Obligations
from relucert_check.version1.proof import FILE, Proof, place_of, read_proof, require_complete
from relucert_check.version1.report import with_report
from relucert_check.version1.slices import values_at
from relucert_check.version1.steps import Context, follow


def check(files: Folder, engine: Engine) -> Established:
    proof = read_proof(files)
    run = Run(files, Entries({"claim": proof.claim}, entries=proof.entries), engine)
    return (_check_balls if proof.claim == "balls" else _check_property)(run, proof)


def _check_balls(run: Run, proof: Proof) -> Established:
    files, network = run.files, run.network
    balls = claims.read_balls(files, network, proof.radius)
    require_complete(proof, len(balls.positions), "sample")
    if proof.float32:
        weights_of(network)
        claims.require_float32_points(balls)
    margins = []
    for entry, k in zip(proof.entries, balls.positions, strict=True):
        with within(place_of(entry)):
            if "witness" in entry:
                _confirm_ball_witness(run, balls, entry, proof.float32)
            else:
                margins.append(number(entry["margin"]))
                require(claims.is_enough(network, k, margins[-1]), "the margin is not enough")
    if proof.guards or any("steps" in entry for entry in proof.entries):
        _confirm_margins(network, balls, proof)
    established = run.established(
        len(proof.entries),
        len(margins),
        len(proof.entries) - len(margins),
        radius=proof.radius,
        float32=proof.float32,
        least_margin=min(margins, default=None),
        exact_margins=sum("worst" in entry for entry in proof.entries),
    )
    return with_report(run, established)


def _confirm_ball_witness(run: Run, balls: Balls, entry: Any, float32: bool) -> None:
    network, k = run.network, balls.positions[entry["index"]]
    x = _point_in(balls.box(entry["index"]), entry, "witness")
    outputs = replay(network, weights_of(network), x) if float32 else run.engine.replay(x)
    run.outputs[entry["index"]] = outputs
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


def _check_property(run: Run, proof: Proof) -> Established:
    files, network = run.files, run.network
    queries = claims.read_queries(files, network)
    refuted = any("witness" in entry for entry in proof.entries)
    if refuted:
        require(len(proof.entries) == 1, f"{FILE}: a property's witness must be the only entry")
        with within(place_of(proof.entries[0])):
            _confirm_property_witness(run, queries, proof.entries[0])
    else:
        require_complete(proof, len(queries), "query")
        _confirm_queries(network, queries, proof)
    empty = sum(not query.cases for query in queries)
    proved = 0 if refuted else len(queries) - empty
    established = run.established(len(queries), proved, int(refuted), empty=empty)
    return with_report(run, established, queries)


def _confirm_property_witness(run: Run, queries: list[Query], entry: Any) -> None:
    query = queries[index(entry["index"], len(queries), "query")]
    inputs = _point_in(query.box, entry, "witness")
    outputs = run.outputs[entry["index"]] = run.network.replay(inputs)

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
