"""What all queries of a run share."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from relucert.model.network import Network
from relucert.model.settings import Settings
from relucert.plugins import load_solver
from relucert.presolve.graph import Graph
from relucert.presolve.guards import NO_GUARDS, Guards
from relucert.prover.plan import Plan
from relucert.prover.protocols import FloatSolver
from relucert.prover.solving import Solver

if TYPE_CHECKING:
    from relucert.presolve.filter import Filter
    from relucert.prover.levels import Levels
    from relucert.tasks.float32.refutation import Float32Refuter

_DEFAULT_LP_SOLVER = "highs"


@dataclass(frozen=True, eq=False)
class Toolkit:
    """The fields go to each worker once. The rest is made there, when it is first needed."""

    network: Network
    settings: Settings
    wants_proof: bool
    #: None only without presolve and without a proof.
    flattened: Graph | None
    guards: Guards = NO_GUARDS
    plan: Plan = Plan()  # noqa: RUF009
    #: The user's own ONNX file, which a float32 witness must fool.
    onnx_file: bytes | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def graph(self) -> Graph:
        assert self.flattened is not None
        return self.flattened

    @cached_property
    def solver(self) -> Solver:
        return load_solver(self.settings.backend, self.settings.encoding)

    @cached_property
    def own_solver(self) -> Solver:
        """Our branch and bound, which writes proofs. It borrows a back end's LP solver."""
        name = self.settings.backend
        if not isinstance(self.solver.backend, FloatSolver):
            name = _DEFAULT_LP_SOLVER
        return load_solver(name)

    @cached_property
    def filter(self) -> "Filter":
        from relucert.presolve.filter import Filter

        return Filter(self.graph)

    @cached_property
    def levels(self) -> "Levels":
        from relucert.prover.levels import Levels

        return Levels(self.graph)

    @cached_property
    def float32_refuter(self) -> "Float32Refuter":
        from relucert.tasks.float32.refutation import Float32Refuter

        return Float32Refuter(self.network, self.onnx_file)
