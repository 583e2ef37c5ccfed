"""The prover's branch and bound, for questions that are tight at one point of a dense network."""

from gmpy2 import mpq

from relucert.model.errors import InternalError
from relucert.model.form import Form
from relucert.model.outcome import Met
from relucert.model.rationals import ONE, ZERO
from relucert.prover.branch_and_bound import BranchAndBound, Fixed, Multipliers
from relucert.prover.simplex import minimise


class RegionSearch(BranchAndBound):
    """Where floats cannot tell, it branches down to one linear region. It writes no proof.

    The exact LP of a region has only the inputs as variables, and is some fifty times quicker than
    that of a relaxation.
    """

    def _exactly(self, fixed: Fixed) -> Multipliers | Met | int:
        model = self._model
        if unfixed := [unit for unit in model.switches if unit not in fixed]:
            return unfixed[0]
        linear = {v: Form.of(v) for v in model.part.free}

        def on_region(form: Form) -> Form:
            return Form.combine(((w, linear[v]) for v, w in form.terms()), form.constant)

        rows = []
        for variable, first, second, _, gap_high in model.part.units:
            winner, loser = (
                (second, first) if fixed.get(variable, gap_high > 0) else (first, second)
            )
            linear[variable] = on_region(winner)
            if variable in fixed:
                rows.append(on_region(loser) - linear[variable])
        # The strict constraints hold if they stay below a negative level.
        level = max(model.bounds, default=0) + 1
        for form, strict in model.case:
            rows.append(on_region(form) - Form.of(level) if strict else on_region(form))
        bounds: dict[int, tuple[mpq, mpq]] = {v: model.bounds[v] for v in model.part.free}
        point = minimise(Form.of(level), rows, bounds | {level: (-ONE, ZERO)}, self._deadline).point
        if point is None or point[level] == 0:
            return {}
        if met := self._replay(point):
            return met
        raise InternalError("a point of a linear region does not meet the case there")
