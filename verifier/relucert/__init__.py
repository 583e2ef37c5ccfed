"""Exact, checkable robustness proofs for ReLU networks. The names here are the public API."""

from relucert.errors import InputError, InternalError, UndecidedError
from relucert.model.builder import Builder
from relucert.model.construction import Construction, Promise
from relucert.model.dataset import DataSet
from relucert.model.decision import Decision
from relucert.model.gadgets import absolute, maximum, minimum
from relucert.model.network import Network
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.results import BallResult, Run, Verdict
from relucert.model.signal import Signal

__all__ = [
    "BallResult",
    "Box",
    "Builder",
    "Constraint",
    "Construction",
    "DataSet",
    "Decision",
    "InputError",
    "InternalError",
    "Network",
    "Promise",
    "Property",
    "Query",
    "Run",
    "Signal",
    "UndecidedError",
    "Verdict",
    "absolute",
    "maximum",
    "minimum",
]
