"""An example back end for relucert."""

import z3
from gmpy2 import mpq

from relucert import Conjunction, Form, Slice, UndecidedError


class Terms:
    """Z3 through its Python terms, with each maximum as an if-then-else."""

    def unavailable(self) -> str | None:
        return None

    def find(self, part: Slice, case: Conjunction, seconds: float) -> dict[int, mpq] | None:
        # Z3's default context is not safe across threads.
        solver = z3.SolverFor("QF_LRA", ctx=z3.Context())

        def variable(v: int) -> z3.ArithRef:
            return z3.Real(f"v{v}", solver.ctx)

        def number(value: mpq) -> z3.ArithRef:
            return z3.RealVal(str(value), solver.ctx)

        def term(form: Form) -> z3.ArithRef:
            products = (number(weight) * variable(v) for v, weight in form.terms())
            return z3.Sum(number(form.constant), *products)

        solver.set(timeout=int(1000 * seconds) + 1)
        for v in part.free:
            solver.add(number(part.lower[v]) <= variable(v), variable(v) <= number(part.upper[v]))
        for unit in part.units:
            first, second = term(unit.first), term(unit.second)
            solver.add(variable(unit.variable) == z3.If(first >= second, first, second))
        for form, strict in case:
            solver.add(term(form) < 0 if strict else term(form) <= 0)

        answer = solver.check()
        if answer == z3.unsat:
            return None
        if answer != z3.sat:
            raise UndecidedError(f"z3 gave up: {solver.reason_unknown()}")
        model = solver.model()
        return {v: mpq(model.eval(variable(v), True).as_string()) for v in part.free}
