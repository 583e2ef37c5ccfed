"""The core's own tree search: its answers are Z3's, and its proofs follow the format."""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from relucert import Form, LpSolution, UndecidedError
from relucert.model.deadline import Deadline
from relucert.model.form import Inequality
from relucert.model.outcome import Closed, Met
from relucert.plugins import load_lp, load_solver
from relucert.presolve.slice import meets
from relucert.prover import branch_and_bound
from relucert.prover.descent import probes, region_minimum
from relucert.prover.solving import CaseSearch
from support.slices import Slices, confirm, random_question


class Liar:
    """A float solver whose answers are noise."""

    def relax(self, milp):
        self.milp, self.noise = milp, np.random.default_rng(0)
        return self

    def solve(self, fixed, seconds):
        values, duals = (
            self.noise.normal(size=len(a)) for a in (self.milp.lower, self.milp.row_upper)
        )
        return [None, LpSolution(None, duals), LpSolution(values, duals)][self.noise.integers(3)]


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("solver", ["highs", "gurobi", "liar"])
def test_random_slices(solver, bounded):
    lp, oracle, kinds = Liar() if solver == "liar" else load_lp(solver), load_solver("z3"), set()
    for seed in range(80):
        part, case = random_question(seed, bounded)
        answer = CaseSearch(part, case, lambda: lp, Deadline()).run()
        assert type(answer) is type(oracle.decide(part, case, Deadline())), seed
        if isinstance(answer, Met):
            assert meets(case, part.evaluate(answer.point))
        else:
            confirm(part, case, answer.steps)
        kinds.add(len(answer.steps) > 1 if isinstance(answer, Closed) else "met")
    assert kinds == {"met", True, False}


def above_the_norm(inputs, reach):
    slices = Slices([(-reach, reach)] * inputs)
    signed = [sign * Form.of(j) for j in range(inputs) for sign in (mpq(1), mpq(-1))]
    level = signed
    while len(level) > 1:
        level = list(map(slices.maximum, level[::2], level[1::2]))
    return slices.asking(*(Inequality(x - level[0], True) for x in signed))


@pytest.mark.parametrize("reach", [mpq(1, 3), math.inf])
def test_a_tight_max_tree_takes_few_nodes_and_no_exact_lp(reach, monkeypatch):
    monkeypatch.delattr(branch_and_bound, "minimise")
    part, case = above_the_norm(16, reach)
    spent = []
    steps = CaseSearch(part, case, load_lp, Deadline()).run(lambda: spent.append(1)).steps
    confirm(part, case, steps)
    assert len(spent) == len(steps) < 3 * 32


def test_a_budget_stops_the_search():
    def spend():
        raise UndecidedError("no work is left")

    with pytest.raises(UndecidedError, match="no work"):
        CaseSearch(*above_the_norm(2, mpq(1)), load_lp, Deadline()).run(spend)


def test_a_search_goes_on_where_its_budget_stopped_it():
    part, case = above_the_norm(4, mpq(1))
    search, calls = CaseSearch(part, case, load_lp, Deadline()), []

    def spend():
        calls.append(1)
        if len(calls) == 3:
            raise UndecidedError("no work is left")

    with pytest.raises(UndecidedError):
        search.run(spend)
    steps = search.run(spend).steps
    confirm(part, case, steps)
    assert len(calls) == len(steps) + 1


def test_an_error_inside_a_node_does_not_lose_that_node(monkeypatch):
    def fail(*_, **__):
        raise UndecidedError("timed out")

    part, case = above_the_norm(4, mpq(1))
    search = CaseSearch(part, case, load_lp, Deadline())
    with monkeypatch.context() as patch:
        patch.setattr(branch_and_bound.BranchAndBound, "_by_floats", fail)
        with pytest.raises(UndecidedError):
            search.run()
    assert search.run() == CaseSearch(part, case, load_lp, Deadline()).run()


def test_bounds_alone_load_no_solver():
    question = Slices([(mpq(1), math.inf)]).asking(Inequality(Form.of(0)))
    assert CaseSearch(*question, None, Deadline()).run() == Closed((("leaf", [("case", 0, "1")]),))


def test_points_of_an_unbounded_slice_are_finite():
    slices = Slices([(-math.inf, math.inf), (mpq(5), math.inf), (-math.inf, mpq(-5))])
    goal = -slices.maximum(Form.of(0), Form.of(1)) + Form.of(2)
    part, _ = slices.asking()
    lowest = region_minimum(part, goal, part.centre, Deadline())
    assert part.centre == {0: 0, 1: 6, 2: -6}
    assert goal.value(part.evaluate(lowest)) < -12
    assert all(isinstance(x, mpq) for point in (*probes(part), lowest) for x in point.values())
