"""The public names that `certify` does not need. `relucert` loads them on first use."""

from relucert.api.network_file import BuiltFile, build_file
from relucert.api.searches import (
    min_width,
    reduce_nae_sat,
    reduce_vertex_cover,
    robust_network,
    robust_radii,
)
from relucert.gate.run import GateResult, run_gate
from relucert.model.instances import Formula, Graph
from relucert.model.radii import Radii, SampleRadius
from relucert.reports.paper import report_runs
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

__all__ = [
    "BuiltFile",
    "Collision",
    "CoverResult",
    "Export",
    "Formula",
    "GateResult",
    "Graph",
    "LipschitzBounds",
    "NaeSatResult",
    "Radii",
    "SampleRadius",
    "WidthResult",
    "assignment_of_network",
    "build_file",
    "collide",
    "cover_of_network",
    "export_benchmark",
    "export_formulas",
    "formula_data",
    "graph_data",
    "lipschitz_bounds",
    "min_width",
    "network_of_assignment",
    "network_of_cover",
    "prove_linf_norm",
    "reduce_nae_sat",
    "reduce_vertex_cover",
    "report_runs",
    "robust_network",
    "robust_radii",
    "run_gate",
    "width_bound_data",
]
