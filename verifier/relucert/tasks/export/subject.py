"""What an export is about: a network, the data and the radius."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.data.labels import match_labels
from relucert.formats.network.loading import load_classifier
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.settings import Presolve, Settings
from relucert.plugins import construction_name
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import (
    DEFAULT_CONSTRUCTION,
    chosen_construction,
    construct,
    resolve_radius,
)

_LONGEST_QUOTE = 30


@dataclass(frozen=True)
class Subject:
    data: DataSet
    network: Network
    #: The construction's name, or the network file's.
    source: str
    radius: mpq

    @classmethod
    def of(
        cls,
        data: DataSet,
        construction: object,
        network: Network | str | Path | None,
        radius: object,
        progress: bool = False,
    ) -> "Subject":
        if network is None:
            plugin = chosen_construction(construction)
            mu = resolve_radius(radius, data, plugin)
            name = construction_name(DEFAULT_CONSTRUCTION if construction is None else construction)
            return cls(data, construct(plugin, data, mu, progress), name, mu)
        if construction is not None:
            raise InputError("give a construction or a network, not both")
        mu, model = resolve_radius(radius, data), load_classifier(network)
        match_labels(data, model)
        return cls(data, model, "network" if model is network else Path(str(network)).name, mu)

    def problem(self, presolve: Presolve = Presolve.NONE) -> BallProblem:
        settings = Settings(presolve=presolve, timeout=float("inf"))
        return BallProblem(self.network, self.data, self.radius, settings)

    def description(self) -> dict[str, Any]:
        data, size = self.data, self.network.size
        return {
            "data": {"name": data.name, "samples": len(data), "digest": data.digest},
            "network": {
                "source": self.source,
                "depth": size.depth,
                "width": size.width,
                "parameters": size.parameters,
                "decision": str(self.network.decision),
                "labels": list(self.network.labels),
                "digest": self.network.digest,
            },
            "separation": str(data.separation.distance),
            "radius": str(self.radius),
        }


def quoted(text: str) -> str:
    """Users' text as one short line of ASCII, which cannot end the comment that holds it."""
    return json.dumps(text[:_LONGEST_QUOTE]) + "..." * (len(text) > _LONGEST_QUOTE)
