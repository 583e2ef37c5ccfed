"""Boolean constraints, decided by Z3. A literal is a variable's number from 1, or its negative."""

import re
import threading
from collections.abc import Iterable, Sequence

from relucert.model.errors import UndecidedError

_TRUE_VARIABLE = re.compile(r"\(define-fun v(\d+) \(\) Bool\s+true\)")
# A Z3 context is not safe across threads.
_THREAD = threading.local()


class Clauses:
    def __init__(self, variables: int) -> None:
        import z3

        if not hasattr(_THREAD, "context"):
            _THREAD.context = z3.Context()
        self._solver = z3.SolverFor("QF_FD", ctx=_THREAD.context)
        self._solver.set(ctrl_c=threading.current_thread() is threading.main_thread())
        # Parsing text is five times faster than building terms.
        self._pending = [f"(declare-const v{v} Bool)" for v in range(1, variables + 1)]

    def any_of(self, literals: Iterable[int]) -> None:
        self._pending.append(f"(assert (or false {_text(literals)}))")

    def at_most(self, count: int, literals: Sequence[int]) -> None:
        if len(literals) > count:
            self._pending.append(f"(assert ((_ at-most {count}) {_text(literals)}))")

    def solve(self) -> set[int] | None:
        """The variables that are true in a solution, or None if there is none."""
        import z3

        self._solver.from_string("\n".join(self._pending))
        self._pending.clear()
        answer = self._solver.check()
        if answer == z3.sat:
            return set(map(int, _TRUE_VARIABLE.findall(self._solver.model().sexpr())))
        if answer == z3.unsat:
            return None
        reason = self._solver.reason_unknown()
        # Z3 swallows Ctrl-C. No time limit is set, so nothing else cancels it.
        if "keyboard" in reason or "cancel" in reason:
            raise KeyboardInterrupt
        raise UndecidedError(f"z3 gave up: {reason}")


def _text(literals: Iterable[int]) -> str:
    return " ".join(f"v{v}" if v > 0 else f"(not v{-v})" for v in literals)
