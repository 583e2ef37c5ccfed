"""The bounds that a run has reached, as a record to resume from and as a certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.proof import Told, write_proof
from relucert.model.query import Box
from relucert.tasks.lipschitz.caps import Item
from relucert.tasks.lipschitz.slope_search import Tree
from relucert.tasks.lipschitz.steep_pairs import Pair


@dataclass(frozen=True)
class Reached:
    """Without steps, `upper` is the product of the layers' norms."""

    upper: mpq
    pair: Pair
    steps: Tree = field(default_factory=dict)
    caps: Sequence[Item] = ()
    told: Told = field(default_factory=Told)

    def write_proof(self, folder: Path, lower: mpq, outputs: int) -> None:
        points, steps = self.pair.points, sorted(self.steps.items())
        claim = {"lower": lower, "upper": self.upper, "pair": points, "caps": self.caps}
        entries = {
            output: {"steps": [step for place, step in steps if place[0] == output] or None}
            for output in range(outputs)
        }
        hull = Box.everywhere(len(points[0]))
        write_proof(folder, {"claim": "lipschitz", **claim}, hull, self.told, entries)


class ReachedRecords:
    def store(self, result: Reached) -> dict[str, Any]:
        listed = {
            "steps": [*result.steps.items()],
            "rewrites": [*result.told.rewrites.items()],
            "pivots": result.told.pivots,
        }
        return {"upper": result.upper, **vars(result.pair), "caps": result.caps, **listed}

    def load(self, record: dict[str, Any]) -> Reached:
        first, second = (tuple(map(mpq, point)) for point in record["points"])
        pair = Pair(mpq(record["slope"]), (first, second))
        steps = {tuple(place): tuple(step) for place, step in record["steps"]}
        told = Told(dict(record["rewrites"]), pivots=record.get("pivots", ()))
        return Reached(mpq(record["upper"]), pair, steps, record["caps"], told)
