"""Z3 on the SMT encoding."""

from gmpy2 import mpq

from relucert import Conjunction, Slice, UndecidedError
from relucert_encodings.packages import missing_package
from relucert_encodings.smt import smt_formula, variable_name

_LONGEST_MILLISECONDS = 2**32 - 2


class Z3Backend:
    """QF_LRA, solved by Z3 in exact arithmetic."""

    def unavailable(self) -> str | None:
        return missing_package("z3", "z3-solver")

    def smt_text(self, part: Slice) -> str:
        return smt_formula(part, part.cases)

    def find(self, part: Slice, case: Conjunction, seconds: float) -> dict[int, mpq] | None:
        import z3

        part = part.restricted([case])
        solver = z3.SolverFor("QF_LRA")
        solver.set(timeout=int(min(1000 * seconds + 1, _LONGEST_MILLISECONDS)))
        # Parsing text is five times faster than building terms.
        solver.from_string(smt_formula(part, [case]))
        answer = solver.check()
        if answer == z3.unsat:
            return None
        if answer == z3.sat:
            model = solver.model()
            values = (model.eval(z3.Real(variable_name(v)), True) for v in part.free)
            return {v: mpq(x.as_string()) for v, x in zip(part.free, values, strict=True)}
        reason = solver.reason_unknown()
        # Z3 swallows Ctrl-C.
        if "keyboard" in reason:
            raise KeyboardInterrupt
        timed_out = reason in ("timeout", "canceled")
        raise UndecidedError("timed out in z3" if timed_out else f"z3 gave up: {reason}")
