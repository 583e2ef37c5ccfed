"""Theorem A.4: a minimum vertex cover is the least width that memorizes a data set robustly.

There is a coordinate for each vertex, and the radius is 1/2. The origin is negative. Each edge is a
positive sample with 1.001 at its ends. A safe neuron that reaches an edge's ball has nearly all of
its weight on that edge's ends, so its largest weight names a vertex of every edge that it reaches.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.edge_list import load_graph
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InputError, InternalError
from relucert.model.instances import Graph
from relucert.model.network import Network
from relucert.model.rationals import HALF, ONE
from relucert.tasks.paper.data_sets import keep_data, sparse_data
from relucert.tasks.paper.neurons import Neuron, network_of, neurons_of
from relucert.tasks.paper.widths import WidthResult, min_width

GraphSource = Graph | str | Path

_END = mpq(1001, 1000)


@dataclass(frozen=True)
class CoverResult(Result):
    graph: Graph
    #: The answer to the network problem. Without edges there is one class, and no such problem.
    search: WidthResult | None
    #: Read from the certified network. After a time-out it need not be a minimum cover.
    best_cover: tuple[int, ...] | None

    @property
    def lower(self) -> int:
        return 0 if self.search is None else self.search.lower

    @property
    def cover(self) -> tuple[int, ...] | None:
        """A minimum cover, or None if the search ended early."""
        is_least = self.best_cover is not None and len(self.best_cover) == self.lower
        return self.best_cover if is_least else None

    def document(self) -> dict[str, object]:
        return {
            "format": "relucert-vertex-cover",
            "version": 1,
            "cover": self.cover,
            "best_cover": self.best_cover,
            "width": None if self.cover is None else len(self.cover),
            "lower": self.lower,
            "upper": None if self.best_cover is None else len(self.best_cover),
            "lower_rests_on": self.search and self.search.lower_rests_on,
            "upper_rests_on": self.search and self.search.upper_rests_on,
            "reason": self.search.reason if self.search and self.cover is None else None,
        }


def reduce_vertex_cover(
    source: GraphSource,
    *,
    timeout: float | None = None,
    out: str | Path | None = None,
    data_file: str | Path | None = None,
    command: Sequence[str] = (),
) -> CoverResult:
    """A minimum cover through the network problem.

    `data_file` gets the data set. The other options are those of `min_width`.
    """
    deadline = Deadline.of(timeout)
    graph = deadline.read(load_graph, source)
    if not graph.edges and data_file is None:
        return CoverResult(graph, None, ())
    data = deadline.read(graph_data, graph)
    keep_data(data, data_file, source)
    search = min_width(data, radius=HALF, timeout=deadline, out=out, command=command)
    if search.network is None:
        return CoverResult(graph, search, None)
    cover = cover_of_network(graph, search.network)
    if not graph.is_covered(cover) or len(cover) < search.lower:
        raise InternalError("a certified network gave a cover that contradicts the theorem")
    return CoverResult(graph, search, cover)


def graph_data(graph: GraphSource) -> DataSet:
    """The data set, for the radius 1/2. Its coordinates are the vertices in rising order."""
    graph = load_graph(graph)
    if not graph.edges:
        raise InputError("a graph without edges gives one class only, and so no data set")
    place = {vertex: d for d, vertex in enumerate(graph.vertices)}
    edges = [({place[vertex]: _END for vertex in edge}, 1) for edge in graph.edges]
    return sparse_data("vertex-cover", len(place), [({}, 0), *edges])


def network_of_cover(graph: GraphSource, cover: Iterable[int]) -> Network:
    """A neuron relu(2·x_v − 1) for each vertex v. It is robust just when they cover the edges."""
    graph, chosen = load_graph(graph), sorted(set(cover))
    if not chosen or not set(chosen) <= set(graph.vertices):
        raise InputError("give one or more of the graph's vertices")
    rows = (tuple(mpq(2 * (other == vertex)) for other in graph.vertices) for vertex in chosen)
    return network_of([Neuron(row, -ONE) for row in rows])


def cover_of_network(graph: GraphSource, network: Network) -> tuple[int, ...]:
    """Each neuron's largest weight. They cover the edges if the network is robust.

    Of tied weights only one counts, or the cover could be larger than the width.
    """
    graph = load_graph(graph)
    rows = [neuron.weights for neuron in neurons_of(network, len(graph.vertices))]
    return tuple(sorted({graph.vertices[row.index(max(row))] for row in rows if any(row)}))
