"""What an export is about: a network, the data and the radius."""

import json
from typing import Any

from relucert.model.errors import InputError
from relucert.model.settings import Presolve, Settings
from relucert.tasks import build
from relucert.tasks.balls import BallProblem

_LONGEST_QUOTE = 30


class Subject(build.Subject):
    def problem(self, presolve: Presolve = Presolve.NONE) -> BallProblem:
        settings = Settings(presolve=presolve, timeout=float("inf"))
        return BallProblem(self.network, self.data, self.radius, settings, space=self.space)

    def description(self) -> dict[str, Any]:
        data, size = self.data, self.network.size
        closest = self.space.separation(data)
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
            "separation": closest and str(closest.distance),
            "radius": str(self.radius),
            **self.space.fields,
        }


def require_closed(radius: object) -> None:
    if build.is_every_radius(radius):
        raise InputError("an export holds closed balls; give --radius a number or a share, not all")


def quoted(text: str) -> str:
    """Users' text as one short line of ASCII, which cannot end the comment that holds it."""
    return json.dumps(text[:_LONGEST_QUOTE]) + "..." * (len(text) > _LONGEST_QUOTE)
