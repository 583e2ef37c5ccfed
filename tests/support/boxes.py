"""A prover for a network, as a task would make it, and the steps of a whole run."""

import json

import relucert
from relucert import Box
from relucert.tasks.job import prepare_prover
from relucert.tasks.settings import checked_settings


def prover_for(network, boxes, presolve="auto"):
    settings = checked_settings("z3", presolve, 600)
    return prepare_prover(network, Box.hull(boxes), settings, wants_proof=True)


def checked_steps(folder, data, **options):
    """Of a run that is proved and checked."""
    run = relucert.certify(data, jobs=1, out=folder, **options)
    assert run.verdict == relucert.check(folder).verdict == "proved"
    lines = map(json.loads, (folder / "proof.jsonl").read_text().splitlines())
    return [step for line in lines for step in line.get("steps", ())]
