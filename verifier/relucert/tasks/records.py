"""What the tasks keep in a run's folder: the network, and each decided query's outcome."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.files import writing
from relucert.formats.network.loading import save_network
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.results import Verdict


class OutcomeRecords:
    def store(self, result: Outcome) -> dict[str, Any] | None:
        if result.verdict is Verdict.UNKNOWN:
            return None
        return {field.name: getattr(result, field.name) for field in fields(result)}

    def load(self, record: dict[str, Any]) -> Outcome:
        for name in ("worst_point", "witness", "outputs"):
            record[name] = record[name] and tuple(map(mpq, record[name]))
        record["margin"] = record["margin"] and mpq(record["margin"])
        record["verdict"] = Verdict(record["verdict"])
        record["steps"] = tuple(map(tuple, record["steps"]))
        return Outcome(**record)


def store_network(network: Network, source: object, folder: Path) -> None:
    """A network that was given as JSON stays JSON."""
    was_json = isinstance(source, str | Path) and Path(source).suffix.lower() == ".json"
    name, other = ("network.json", "network.npz") if was_json else ("network.npz", "network.json")
    # A resumed run may have read the same network from a file of the other kind.
    save_network(network, folder / (other if (folder / other).exists() else name))


def store_report(document: Mapping[str, object], folder: Path) -> None:
    with writing(folder / "report.json") as stream:
        stream.write(json.dumps(document, indent=1).encode())
