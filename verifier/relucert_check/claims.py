"""What all claims share, and what `balls`, `property` and `norm` ask of their entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from relucert_check import float32, leader, subjects
from relucert_check.engine import Engine, Flat, Job
from relucert_check.errors import require, within
from relucert_check.established import Established
from relucert_check.exact import ZERO, End, Q
from relucert_check.forms import Box, Case, Constraint
from relucert_check.graph import Graph
from relucert_check.metric import Metric
from relucert_check.network import Network
from relucert_check.parsing import Folder, end, fields, flag, index, items, number, point
from relucert_check.pivots import pivoted
from relucert_check.proof import FILE, Entry, Proof, place_of
from relucert_check.subjects import Query, failure_cases, is_enough, pieces

HEADER = f"{FILE}: line 1"


class Bounds(NamedTuple):
    """On a sample's distance from the failing points. `witness` is the witness's distance."""

    lower: End
    closed: bool
    upper: End
    witness: End

    def status_at(self, radius: Q) -> str:
        if self.witness <= radius:
            return "refuted" if self.witness else "mislabelled"
        holds = self.lower > radius or (self.closed and self.lower == radius)
        return "robust" if holds else "unknown"


@dataclass
class Run:
    """The fields after `engine` are filled in on the way, for the comparison with the report."""

    files: Folder
    proof: Proof
    engine: Engine
    metric: Metric = field(init=False)
    outputs: dict[int, list[Q]] = field(default_factory=dict)  # At each entry's witness.
    bounds: list[Bounds] = field(default_factory=list)

    @property
    def network(self) -> Network:
        return self.engine.network

    def point(self, entry: Entry, key: str) -> Sequence[Q]:
        return point(entry[key], key, self.network.inputs)

    def optional(self, key: str, read: Callable[[Any], Any]) -> Any:
        return read(self.proof.header[key]) if key in self.proof.header else None

    def require_files(self) -> None:
        read = {name: digest for name, digest in self.files.sha256.items() if name != FILE}
        with within(f"{HEADER}: files"):
            stated = fields(self.proof.header["files"], read)
            for name, digest in read.items():
                require(stated[name] == digest, f"{name} is not the file that the proof is about")

    def confirm_witness(
        self, entry: Entry, box: Box, cases: list[Case], rounded: Any = None
    ) -> None:
        """`rounded` has the weights as float32, where the claim is about that arithmetic."""
        x = self.point(entry, "witness")
        require(box.holds(x), "the witness lies outside its box")
        y = self.engine.replay(x) if rounded is None else float32.replay(self.network, rounded, x)
        met = any(all(constraint.holds([*x, *y]) for constraint in case) for case in cases)
        require(met, "the witness meets no case: the claim holds at that point")
        self.outputs[entry["index"]] = y

    def hull(self) -> Box:
        sides = items(self.proof.header["hull"], "hull", 2)
        lower, upper = ([*map(end, items(ends, "hull", self.network.inputs))] for ends in sides)
        require(not Box(lower, upper).is_empty(), "the hull is empty")
        return Box(lower, upper)

    def flat(self, graph: Graph, hull: Box) -> Flat:
        with within(f"{HEADER}: pivots"):
            network = self.optional("pivots", partial(pivoted, self.network)) or self.network
        with within(f"{FILE}: the graph"):
            outputs = graph.flatten(network, self.proof.rewrites)
        with within(f"{HEADER}: tilts"):
            graph.tilts = graph.read_form(self.proof.header.get("tilts", ["0"]))
            are_nodes = all(map(graph.nodes.__getitem__, graph.tilts.variables))
            require(are_nodes and not graph.tilts.constant, "must be a form of nodes alone")
        if self.proof.header.keys() & leader.KEYS:
            with within(f"{HEADER}: the loop"):
                graph.loop = leader.read_loop(graph, self.proof.header)
        return Flat(graph, hull, outputs)

    def confirm_steps(self, jobs: list[Job], is_float32: bool = False) -> None:
        with within(HEADER):
            hull, header = self.hull(), self.proof.header
            is_rounded = header.get("float32", False)
            require(not (is_rounded and "pivots" in header), "pivots would change the rounding")
        if jobs or self.proof.rewrites or header.keys() & {"tilts", "pivots", *leader.KEYS}:
            graph = float32.Float32Graph(hull) if is_float32 else self.engine.graph(hull, jobs)
            self.engine.confirm(self.flat(graph, hull), jobs)

    def established(self, total: int, proved: int, refuted: int, **more: Any) -> Established:
        more |= self.network.sizes
        return Established(self.proof.header["claim"], total, proved, refuted, {}, **more)


def read_samples(run: Run) -> tuple[Metric, dict[str, Any]]:
    data = subjects.read_data(run.files, run.network)
    run.require_files()
    run.proof.require_complete(len(data.positions), "sample")
    with within(HEADER):
        units = run.optional("units", lambda value: point(value, "units", run.network.inputs))
        clip = run.optional("clip", lambda value: tuple(map(end, items(value, "clip", 2))))
        run.metric = Metric(data, units, clip)
        if (separation := run.optional("separation", number)) is not None:
            run.metric.confirm_separation(separation, run.engine.find_pair)
    return run.metric, {"separation": separation, "units": units, "clip": clip}


def check_balls(run: Run) -> Established:
    network, header, (metric, setting) = run.network, run.proof.header, read_samples(run)
    with within(HEADER):
        radius = number(header["radius"])
        is_open, is_float32 = (flag(header.get(key, False), key) for key in ("open", "float32"))
        promise = fields(header.get("promise", {}), [], ["margin", *network.sizes])
        weights = float32.weights_of(network) if is_float32 else None

    @cache
    def cases(k: int, margin: Q | None) -> list[Case]:
        if margin is None:
            return failure_cases(network, k)
        return [[Constraint(piece.shifted(-margin), True)] for piece in pieces(network, k)]

    jobs = []
    margins: list[Any] = []
    for entry, k in zip(run.proof.entries, metric.data.positions, strict=True):
        ball = partial(metric.ball, entry["index"], radius, is_open)
        with within(place_of(entry)):
            margin = number(entry["margin"]) if "margin" in entry else None
            if is_float32:
                require("worst" not in entry, "a float32 proof has no worst point")
                float32.require_point_in(ball())
            if "witness" in entry:
                run.confirm_witness(entry, ball(), cases(k, None), weights)
            else:
                require(margin is None or is_enough(network, k, margin), "the margin is not enough")
                margins.append(margin)
            if "steps" in entry:
                worst = run.point(entry, "worst") if "worst" in entry else None
                jobs.append(Job(place_of(entry), ball, cases(k, margin), entry["steps"], worst))
    run.confirm_steps(jobs, is_float32)
    total, least = len(run.proof.entries), None if None in margins else min(margins, default=None)
    with within(f"{HEADER}: promise"):
        kept = {
            name: len(margins) == total and min(m or ZERO for m in margins) >= number(bound)
            if name == "margin"
            else network.sizes[name] <= index(bound, 2**63, name)
            for name, bound in promise.items()
        }
    empty = 0 if pieces(network, 0) else total  # `argmax` over one label cannot fail.
    return run.established(
        total,
        len(margins) - empty,
        total - len(margins),
        empty=empty,
        radius=radius,
        open=is_open,
        float32=is_float32,
        least_margin=least,
        exact_margins=sum("worst" in entry for entry in run.proof.entries),
        promises=kept,
        **setting,
    )


def _queries(run: Run, queries: list[Query]) -> Established:
    run.require_files()
    entries = run.proof.entries
    with within(HEADER):
        is_float32 = flag(run.proof.header.get("float32", False), "float32")
        weights = float32.weights_of(run.network) if is_float32 else None
    if any("witness" in entry for entry in entries):
        require(len(entries) == 1, f"{FILE}: a property's witness must be the only entry")
        with within(place_of(entries[0])):
            query = queries[index(entries[0]["index"], len(queries), "the query")]
            run.confirm_witness(entries[0], *query, weights)
        run.confirm_steps([])
        return run.established(len(queries), 0, 1, float32=is_float32)
    run.proof.require_complete(len(queries), "query")
    jobs = []
    for entry, (box, cases) in zip(entries, queries, strict=True):
        if is_float32:
            with within(place_of(entry)):
                float32.require_point_in(box)
        jobs.append(Job(place_of(entry), partial(Box, *box), cases, entry["steps"]))
    run.confirm_steps(jobs, is_float32)
    empty = sum(not query.cases for query in queries)
    return run.established(len(queries), len(queries) - empty, 0, empty=empty, float32=is_float32)


def check_property(run: Run) -> Established:
    return _queries(run, subjects.read_queries(run.files, run.network))


def check_norm(run: Run) -> Established:
    with within(HEADER):
        run.hull()  # It has an item for each input, so a short file cannot ask for many queries.
    return _queries(run, subjects.norm_queries(run.network))
