"""Z3."""

import threading

from gmpy2 import mpq

from relucert import Conjunction, LinearFormula, UndecidedError, smt_text
from relucert_encodings.solvers.packages import missing_package

_LONGEST_MILLISECONDS = 2**32 - 2
# A Z3 context is not safe across threads, and a new one costs more than a small query.
_THREAD = threading.local()


class Z3:
    """Z3, in exact arithmetic."""

    def unavailable(self) -> str | None:
        # Every run asks the default back end this, and most of them never call it.
        return missing_package("z3", "z3-solver", load=False)

    def satisfy(
        self, formula: LinearFormula, case: Conjunction, seconds: float
    ) -> dict[int, mpq] | None:
        import z3

        if not hasattr(_THREAD, "context"):
            _THREAD.context = z3.Context()
        solver = z3.SimpleSolver(ctx=_THREAD.context)
        solver.set(
            timeout=int(min(1000 * seconds + 1, _LONGEST_MILLISECONDS)),
            ctrl_c=threading.current_thread() is threading.main_thread(),
        )
        # Parsing text is five times faster than building terms.
        solver.from_string(smt_text(formula, [case]))
        answer = solver.check()
        if answer == z3.unsat:
            return None
        if answer == z3.sat:
            model = solver.model()
            values = {v: model.eval(z3.Real(f"v{v}", solver.ctx), True) for v in formula.bounds}
            return {v: mpq(value.as_string()) for v, value in values.items()}
        reason = solver.reason_unknown()
        # Z3 swallows Ctrl-C.
        if "keyboard" in reason:
            raise KeyboardInterrupt
        timed_out = reason in ("timeout", "canceled")
        raise UndecidedError("timed out in z3" if timed_out else f"z3 gave up: {reason}")
