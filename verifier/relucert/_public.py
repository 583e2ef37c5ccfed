"""The public names. Type checkers import this file, and `relucert` only reads it."""

# ruff: noqa: F401
from relucert.api import certify
from relucert.api.network_file import BuiltFile, build_file
from relucert.api.searches import (
    min_width,
    reduce_nae_sat,
    reduce_vertex_cover,
    robust_network,
    robust_radii,
)
from relucert.builder.construction import Construction, Promise
from relucert.builder.gadgets import absolute, maximum, minimum
from relucert.builder.layers import Builder
from relucert.builder.signal import Signal
from relucert.formats.data.loading import load_data
from relucert.formats.network.loading import load_network, save_network
from relucert.gate.run import GateResult, run_gate
from relucert.model.dataset import DataSet
from relucert.model.decision import Decision
from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.form import Conjunction, Form
from relucert.model.instances import Formula, Graph
from relucert.model.network import Network
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.radii import Radii, SampleRadius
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
from relucert.reports.paper import report_runs
from relucert.tasks.build import build
from relucert.tasks.export.benchmark import export_benchmark
from relucert.tasks.export.folder import Export
from relucert.tasks.export.formulas import export_formulas
from relucert.tasks.lipschitz.task import LipschitzBounds, lipschitz_bounds
from relucert.tasks.paper.nae_sat import (
    NaeSatResult,
    assignment_of_network,
    formula_data,
    network_of_assignment,
)
from relucert.tasks.paper.norm_proof import prove_linf_norm
from relucert.tasks.paper.vertex_cover import (
    CoverResult,
    cover_of_network,
    graph_data,
    network_of_cover,
)
from relucert.tasks.paper.width_bound import Collision, collide, width_bound_data
from relucert.tasks.paper.widths import WidthResult
from relucert.tasks.verification import Verification
from relucert.tasks.verify import verify
from relucert_check import CheckError, check
