"""Exact MILP. A float solver supplies relaxations and duals, and rationals confirm each leaf."""

from collections.abc import Callable
from contextlib import suppress

from relucert.model.deadline import Deadline
from relucert.model.errors import UndecidedError
from relucert.model.form import Form
from relucert.model.outcome import Met
from relucert.prover.branching import choose_switch
from relucert.prover.float_model import FloatModel
from relucert.prover.protocols import FloatSolver, LpSolution, Relaxation
from relucert.prover.simplex import minimise
from relucert.prover.system import Fixed, Multipliers, System

# This only decides when to ask the exact LP. No verdict depends on it.
_NEAR_ZERO = 1e-7
_PROPOSAL_SHARE = 0.2

TOO_LOOSE = "the encoding is wrong: it admits a point that the network does not"

#: A confirmed leaf, or the switch to branch on.
Node = Multipliers | int


class BranchAndBound:
    """Where the solver's floats fail, the exact LP does the work."""

    def __init__(self, system: System, solver: FloatSolver, deadline: Deadline) -> None:
        self._system, self._solver, self._deadline = system, solver, deadline
        self._floats: FloatModel | None = None
        with suppress(ArithmeticError):
            self._floats = FloatModel(system)
        self._relaxation: tuple[set[int], Relaxation] | None = None
        self._tree: list[Node] = []
        self._pending: list[Fixed] = [{}]

    def run(
        self, spend: Callable[[], object] = lambda: None, propose: bool = False
    ) -> Met | list[Node]:
        """A point, or a tree in preorder. With `propose`, the solver attacks an open root first.

        If it raises, a later call goes on.
        """
        tree, pending = self._tree, self._pending
        while pending:
            spend()
            fixed = pending[-1]
            node = self._by_floats(fixed, try_point=len(tree).bit_count() <= 1)
            if node is None:
                node = self._exactly(fixed)
            if isinstance(node, Met):
                return node
            if isinstance(node, int) and propose and not tree and (met := self._proposal()):
                return met
            # Only now, or a call after an error would skip this node and claim a proof.
            pending.pop()
            if isinstance(node, int):
                pending += [{**fixed, node: 1}, {**fixed, node: 0}]
            tree.append(node)
        return tree

    def _proposal(self) -> Met | None:
        """The float solver's own optimum of the whole MILP, if it meets the case exactly."""
        if not self._floats:
            return None
        values = self._solver.propose(self._floats.milp, _PROPOSAL_SHARE * self._deadline.check())
        return None if values is None else self._system.replay(self._floats.point(values))

    def _relaxed(self, floats: FloatModel, fixed: Fixed) -> LpSolution | None:
        """One LP serves the whole tree with warm starts, unless a branch brings a new row."""
        idle = self._system.idle(fixed)
        if self._relaxation is None or self._relaxation[0] != idle:
            self._relaxation = idle, self._solver.relax(floats.without(idle))
        columns = {floats.columns[switch]: value for switch, value in fixed.items()}
        return self._relaxation[1].solve(columns, self._deadline.check())

    def _by_floats(self, fixed: Fixed, try_point: bool) -> Node | Met | None:
        """None if floats cannot tell."""
        system, floats = self._system, self._floats
        if not (floats and (solution := self._relaxed(floats, fixed))):
            return None
        values, duals = solution.values, solution.duals
        if len(duals) != len(system.rows):
            # HiGHS drops all rows if one has a limit past its own infinity.
            return None
        if values is None or values[-1] > -_NEAR_ZERO:
            for tried in floats.multipliers(duals):
                if leaf := system.refutation(tried, fixed):
                    return leaf
            if values is None:
                return None
            # A tie on an open face is often the relaxation's alone, and one branch breaks it.
            if fixed or not system.faces:
                return system.replay(floats.point(values))
        if try_point and (met := system.replay(floats.point(values))):
            return met
        loose = floats.loose_switches(values, duals) if len(fixed) < len(system.switches) else {}
        prices = {switch: price for switch, price in loose.items() if switch not in fixed}
        return (
            choose_switch(system, prices, fixed) if prices else system.replay(floats.point(values))
        )

    def _exactly(self, fixed: Fixed) -> Node | Met:
        system = self._system
        level, goals, idle = Form.of(system.level), system.goals(), system.idle(fixed)
        rows = [row - level if k in goals else row for k, row in enumerate(system.rows)]
        for k in idle:
            rows[k] = 0 * level
        bounds = system.bounds_with(fixed) | {system.level: system.level_range(goals)}
        result = minimise(level, rows, bounds, self._deadline, system.equations)
        if leaf := system.refutation(result.multipliers, fixed):
            return leaf
        values = result.point
        assert values is not None
        if met := system.replay(values):
            return met
        excess = {
            z: abs(values[z] - max(first.value(values), second.value(values)))
            for z, first, second, _, _ in system.part.units
        }
        loose = {s: excess[z] for s, z in system.switches.items() if excess[z] and s not in fixed}
        if not loose:
            raise UndecidedError(TOO_LOOSE)
        return choose_switch(system, loose, fixed)
