"""The fields that a network's JSON file and the header of its npz file have in common."""

from relucert.formats.documents import Document, as_integer, as_texts, field, new_document, shown
from relucert.formats.limits import MAX_FEATURES
from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.network import Network

FORMAT = "relucert-network"
HEADER_KEYS = ("format", "version", "inputs", "decision", "labels")


def network_header(network: Network) -> Document:
    labels = list(network.labels) if network.decision else []
    return new_document(FORMAT, inputs=network.inputs, decision=network.decision, labels=labels)


def read_inputs(header: Document) -> int:
    return as_integer(field(header, "inputs"), "'inputs'", 1, MAX_FEATURES)


def read_rule(header: Document) -> tuple[Decision | None, tuple[str, ...]]:
    decision, listed = header.get("decision"), header.get("labels")
    labels = () if listed is None else as_texts(listed, "'labels'")
    if decision is None and not labels:
        return None, ()
    if decision not in list(Decision):
        raise InputError(f"'decision' must be one of {', '.join(Decision)}, not {shown(decision)}")
    return Decision(decision), labels
