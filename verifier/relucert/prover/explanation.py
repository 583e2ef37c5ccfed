"""Why a box is hard, in the user's terms."""

from collections import Counter

from relucert.model.network import Network
from relucert.presolve.ranges import Ranges

_MOST_NODES = 100_000
_LAYERS_NAMED = 3


def open_units_text(network: Network, ranges: Ranges) -> str:
    """The units that intervals leave open and that the outputs still depend on, by layer."""
    graph, origins = ranges.graph, []
    pending = [variable for form in graph.outputs for variable in form.variables]
    seen = set(pending)
    while pending and len(seen) < _MOST_NODES:
        variable = pending.pop()
        if (node := graph.node(variable)) is None:
            continue
        if (winner := ranges.winner(variable, exactly=False)) is None:
            origins.append(graph.origins[graph.slots[variable]].tolist())
        read = {v for form in ([winner] if winner else node[:2]) for v in form.variables} - seen
        seen |= read
        pending += read
    counts, rows = Counter(layer for layer, _ in origins), dict(sorted(origins, reverse=True))
    places = [
        f"{count:,} in layer {layer} (such as {network.layers[layer].neuron_name(rows[layer])})"
        for layer, count in counts.most_common(_LAYERS_NAMED)
    ]
    if len(counts) > _LAYERS_NAMED:
        places.append(f"the rest in {len(counts) - _LAYERS_NAMED:,} more")
    total = f"{'at least ' if pending else ''}{len(origins):,}"
    return f"; units that stayed open: {total}, with {', '.join(places)}" if origins else ""
