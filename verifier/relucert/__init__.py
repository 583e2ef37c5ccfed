"""Exact, checkable robustness proofs for ReLU networks. The names here are the public API."""

from relucert.building import build
from relucert.certifying import certify
from relucert.errors import InputError, InternalError, UndecidedError
from relucert.model.backend import ExactSolver, FloatSolver, LpSolution, Milp, Relaxation
from relucert.model.builder import Builder
from relucert.model.construction import Construction, Promise
from relucert.model.dataset import DataSet
from relucert.model.decision import Decision
from relucert.model.form import Conjunction, Form
from relucert.model.gadgets import absolute, maximum, minimum
from relucert.model.network import Network
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.results import BallResult, Run, Verdict
from relucert.model.signal import Signal
from relucert.model.slice import Slice
from relucert.readers.data import load_data
from relucert.readers.networks import load_network, save_network
from relucert.verifying import Verification, verify
from relucert_check import CheckError, check

__all__ = [
    "BallResult",
    "Box",
    "Builder",
    "CheckError",
    "Conjunction",
    "Constraint",
    "Construction",
    "DataSet",
    "Decision",
    "ExactSolver",
    "FloatSolver",
    "Form",
    "InputError",
    "InternalError",
    "LpSolution",
    "Milp",
    "Network",
    "Promise",
    "Property",
    "Query",
    "Relaxation",
    "Run",
    "Signal",
    "Slice",
    "UndecidedError",
    "Verdict",
    "Verification",
    "absolute",
    "build",
    "certify",
    "check",
    "load_data",
    "load_network",
    "maximum",
    "minimum",
    "save_network",
    "verify",
]
