"""Exact, checkable robustness proofs for ReLU networks. The names here are the public API."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING

from relucert.api import certify
from relucert.api import with_data_options as _with_data_options
from relucert.builder.construction import Construction, Promise
from relucert.builder.gadgets import absolute, maximum, minimum
from relucert.builder.layers import Builder
from relucert.builder.signal import Signal
from relucert.formats.data.loading import load_data
from relucert.formats.network.loading import load_network, save_network
from relucert.model.dataset import DataSet
from relucert.model.decision import Decision
from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.float_mode import default_float_mode
from relucert.model.form import Conjunction, Form
from relucert.model.network import Network
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.results import BallResult, Run, Verdict
from relucert.presolve.slice import Slice
from relucert.prover.formula import LinearFormula
from relucert.prover.protocols import (
    Encoding,
    ExactSolver,
    FloatSolver,
    FormulaSolver,
    LpSolution,
    Milp,
    Relaxation,
)
from relucert.prover.smt_lib import smt_text
from relucert.tasks.build import build
from relucert.tasks.verification import Verification
from relucert.tasks.verify import verify
from relucert_check import CheckError, check


def _public(value: object) -> object:
    """Every public function runs in the default floating-point mode."""
    if isinstance(value, FunctionType):
        value = default_float_mode()(_with_data_options(value))
        # Pickle finds a function by its module and name.
        value.__module__ = __name__
    return value


if TYPE_CHECKING:
    from relucert._deferred import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """These names load on first use, since every worker process imports this package."""
        if name not in __all__:
            raise AttributeError(f"module 'relucert' has no attribute {name!r}")
        with default_float_mode():
            value = getattr(import_module("relucert._deferred"), name)
        return globals().setdefault(name, _public(value))

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]


# ruff: noqa: F405
__all__ = [
    "BallResult",
    "Box",
    "Builder",
    "BuiltFile",
    "CheckError",
    "Collision",
    "Conjunction",
    "Constraint",
    "Construction",
    "CoverResult",
    "DataSet",
    "Decision",
    "Encoding",
    "ExactSolver",
    "Export",
    "FloatSolver",
    "Form",
    "Formula",
    "FormulaSolver",
    "GateResult",
    "Graph",
    "InputError",
    "InternalError",
    "LinearFormula",
    "LipschitzBounds",
    "LpSolution",
    "Milp",
    "NaeSatResult",
    "Network",
    "Promise",
    "Property",
    "Query",
    "Radii",
    "Relaxation",
    "Run",
    "SampleRadius",
    "Signal",
    "Slice",
    "UndecidedError",
    "Verdict",
    "Verification",
    "WidthResult",
    "absolute",
    "assignment_of_network",
    "build",
    "build_file",
    "certify",
    "check",
    "collide",
    "cover_of_network",
    "export_benchmark",
    "export_formulas",
    "formula_data",
    "graph_data",
    "lipschitz_bounds",
    "load_data",
    "load_network",
    "maximum",
    "min_width",
    "minimum",
    "network_of_assignment",
    "network_of_cover",
    "prove_linf_norm",
    "reduce_nae_sat",
    "reduce_vertex_cover",
    "report_runs",
    "robust_network",
    "robust_radii",
    "run_gate",
    "save_network",
    "smt_text",
    "verify",
    "width_bound_data",
]

globals().update({name: _public(globals()[name]) for name in globals().keys() & __all__})
