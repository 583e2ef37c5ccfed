"""The step `tables`: terms that are curves of one variable are bounded together, and exactly."""

from typing import TYPE_CHECKING, Any

from relucert_check.curves import Span
from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, End
from relucert_check.forms import Form, combine, from_terms
from relucert_check.parsing import index, items

if TYPE_CHECKING:
    from relucert_check.region import Ranges


def tabled_floor(ranges: "Ranges", f: Form, tables: Any) -> End:
    """lo f is the sum of its parts' lower ends, since no hull range cuts a sum's range."""
    nodes, seen = ranges.graph.nodes, set[int]()
    sums = {z: node.a for z in f.variables if (node := nodes[z]) and node.is_sum}
    parts = [(ONE, f.without(sums)), *((f.weight(z), side) for z, side in sums.items())]
    total = ranges.of(f)[0]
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
