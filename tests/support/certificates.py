"""Hand-written version 2 folders."""

import hashlib
import json
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest

from relucert_check import CheckError, check

IDENTITY = [([[1]], [0])]
# |x| as relu(x) + relu(−x). On a hull around 0, these are the nodes 1 and 2.
ABSOLUTE = [([[1], [-1]], [0, 0]), ([[1, 1]], [0])]


def verdict(folder, error):
    """Both paths prove the claim, or both reject it with this message."""
    for plain in (True, False):
        if error:
            with pytest.raises(CheckError, match=error):
                check(folder, plain=plain)
        else:
            assert check(folder, plain=plain).verdict == "proved"


@contextmanager
def eager_fast_paths():
    """The fast paths take even the smallest work, in this process."""
    settings = {
        "engine.WORTHWHILE": 0,
        "program.LONG": 1,
        "pinned.LONG": 2,
        "graph.SHORT": 2,
        "region.MANY_LEAVES": 1,
        "cores.cores": lambda: 1,
    }
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(patch(f"relucert_check.fast.{name}", value))
        yield


def _text(content):
    return np.frombuffer(content.encode(), np.uint8)


def network(layers, decision=None, labels=None):
    """From dense (weights, bias) pairs."""
    rule = {"decision": decision, "labels": labels or ["a", "b"]} if decision else {}
    return {
        "format": "relucert-network",
        "version": 1,
        "inputs": len(layers[0][0][0]),
        **rule,
        "layers": [
            {
                "weights": [
                    [i, j, str(w)] for i, row in enumerate(rows) for j, w in enumerate(row) if w
                ],
                "bias": list(map(str, bias)),
            }
            for rows, bias in layers
        ],
    }


def constraint(constant=0, y=(), x=(), strict=False):
    outputs, inputs = ([[v, str(w)] for v, w in enumerate(ws) if w] for ws in (y, x))
    return {"outputs": outputs, "inputs": inputs, "constant": str(constant), "strict": strict}


def query(lower, upper, *cases):
    lower, upper = ([x if x is None else str(x) for x in ends] for ends in (lower, upper))
    return {"lower": lower, "upper": upper, "cases": list(cases)}


def write(folder, net, entries, *, samples=None, targets=None, queries=None, rewrites=(), **header):
    """The claim is a property if there are queries, and the hull is all of space unless given."""
    folder.mkdir(exist_ok=True)
    (folder / "network.json").write_text(json.dumps(net))
    names = ["network.json"]
    if queries is not None:
        sizes = {"inputs": net["inputs"], "outputs": len(net["layers"][-1]["bias"])}
        document = {"format": "relucert-property", "version": 2, **sizes, "queries": queries}
        (folder / "property.json").write_text(json.dumps(document))
        names.append("property.json")
    if samples is not None:
        values = sorted({Fraction(x) for sample in samples for x in sample})
        about = {"format": "relucert-data", "version": 1, "classes": net["labels"]}
        np.savez(
            folder / "data.npz",
            header=_text(json.dumps(about)),
            values=_text("\n".join(map(str, values))),
            codes=np.array([[values.index(Fraction(x)) for x in sample] for sample in samples]),
            targets=np.array(targets),
        )
        names.append("data.npz")
    header = {
        "format": "relucert-proof",
        "version": 2,
        "claim": "balls" if queries is None else "property",
        "hull": [["-inf"] * net["inputs"], ["inf"] * net["inputs"]],
        "files": {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names},
        **header,
    }
    lines = [
        header,
        *({"layer": layer, "rewrites": items} for layer, items in rewrites),
        *({"index": i, **entry} for i, entry in enumerate(entries)),
        {"end": len(entries)},
    ]
    (folder / "proof.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder
