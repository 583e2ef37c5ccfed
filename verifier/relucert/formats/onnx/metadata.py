"""The decision rule and the labels, as our ONNX files store them."""

import json
from collections.abc import Mapping

from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.network import Network

KEY = "relucert"
FORMAT = "relucert-onnx"
VERSION = 1

Rule = tuple[Decision | None, tuple[str, ...]]


def rule_metadata(network: Network) -> dict[str, str]:
    rule = {"decision": network.decision, "labels": network.labels}
    return {KEY: json.dumps({"format": FORMAT, "version": VERSION, **rule})}


def stored_rule(metadata: Mapping[str, str]) -> Rule | None:
    """None for a file that someone else wrote."""
    if KEY not in metadata:
        return None
    damaged = InputError(f"the metadata entry '{KEY}' is damaged; write the file again")
    try:
        stored = json.loads(metadata[KEY])
        is_newer = stored["format"] == FORMAT and stored["version"] > VERSION
        if not is_newer:
            labels = stored["labels"]
            decision = None if stored["decision"] is None else Decision(stored["decision"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged from None
    if is_newer:
        raise InputError(f"its metadata has version {stored['version']}; upgrade relucert")
    if stored["format"] != FORMAT or not isinstance(labels, list):
        raise damaged
    if not all(isinstance(label, str) for label in labels):
        raise damaged
    return decision, tuple(labels)
