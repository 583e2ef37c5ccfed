"""A prover for a network, as a task would make it."""

from relucert import Box
from relucert.tasks.job import prepare_prover
from relucert.tasks.settings import checked_settings


def prover_for(network, boxes, presolve="auto"):
    settings = checked_settings("z3", presolve, 600)
    return prepare_prover(network, Box.hull(boxes), settings, wants_proof=True)
