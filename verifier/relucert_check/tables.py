"""The step `tables`: terms that are curves of one variable are bounded together, and exactly."""

from typing import TYPE_CHECKING, Any

from relucert_check.curves import Span
from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, End, is_finite
from relucert_check.forms import Form, combine, from_terms
from relucert_check.parsing import index, items

if TYPE_CHECKING:
    from relucert_check.region import Ranges

UNLISTED = object()  # In place of the list, where the step has none.


def _own_tables(ranges: "Ranges", parts: list[Form]) -> list[list[Any]]:
    bends: dict[int, list[int]] = {}
    for z in {z for part in parts for z in part.variables}:
        node = ranges.graph.nodes[z]
        if node and not node.is_sum and len(read := {*node.a.variables, *node.b.variables}) == 1:
            bends.setdefault(read.pop(), []).append(z)
    finite = (v for v in bends if is_finite(ranges.lower[v]) and is_finite(ranges.upper[v]))
    return [[v, [v, *(z for z in bends[v] if z not in bends)]] for v in finite]


def tabled_floor(ranges: "Ranges", f: Form, tables: Any) -> End:
    """lo f is the sum of its parts' lower ends, since no hull range cuts a sum's range."""
    nodes, seen = ranges.graph.nodes, set[int]()
    sums = {z: node.a for z in f.variables if (node := nodes[z]) and node.is_sum}
    parts = [(ONE, f.without(sums)), *((f.weight(z), side) for z, side in sums.items())]
    total = ranges.of(f)[0]
    if tables is UNLISTED:
        tables = _own_tables(ranges, [part for _, part in parts])
    for table in items(tables, "the tables"):
        base, listed = items(table, "a table", 2)
        base = index(base, len(nodes), "the base")
        own = {index(z, len(nodes), "the variable") for z in items(listed, "the variables")}
        require(seen.isdisjoint(own), "a variable is in two tables")
        seen |= own
        shares = [from_terms(ZERO, {z: w * part.weight(z) for z in own}) for w, part in parts]
        span = Span(nodes, base, ranges.lower[base], ranges.upper[base])
        span.learn(own)
        least = span.minimum(combine(ZERO, [(ONE, share) for share in shares]))
        total += least - sum(ranges.of(share)[0] for share in shares)
    return total
