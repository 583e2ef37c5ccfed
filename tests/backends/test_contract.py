"""What every installed back end must get right."""

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Constraint, Network, Property, Query
from relucert.plugins import BACKEND, installed_names

pytestmark = pytest.mark.parametrize("backend", installed_names(BACKEND))
TWO = mpq(2)


def hat(half_width, *gains):
    peak = [([[1], [1], [1]], [half_width, 0, -half_width]), ([[1024, -2048, 1024]], [0])]
    return [*peak, *(([[gain]], [0]) for gain in gains)]


# Layers, the input's range, and the true maximum. Float solvers get each of these wrong.
TRAPS = {
    "hat taken for a counterexample": (hat(TWO**-20, 1024), (-1, 1), 1),
    "hat that Gurobi misses": (hat(TWO**-30, 1024, 1024), (-1, 1), 1),
    "sliver that HiGHS misses": ([([[1]], [TWO**-30 - 1]), ([[2**30]], [0])], (0, 1), 1),
    "weight that both drop": ([([[TWO**-44]], ["-1/4"]), ([[1]], [0])], (0, 2**44), mpq(3, 4)),
    "past the range of floats": (
        [([["1e400"], [-1]], [0, 0]), ([["1e-400", -1]], [0])],
        (-1, 1),
        1,
    ),
}


def reaches(threshold, ends, strict):
    box = Box((mpq(ends[0]),), (mpq(ends[1]),))
    above = Constraint({0: mpq(-1)}, constant=mpq(threshold), strict=strict)
    return Property(1, 1, (Query(box, ((above,),)),))


@pytest.mark.parametrize("level", ["none", "slice", "full"])
@pytest.mark.parametrize("trap", TRAPS)
def test_traps(backend, trap, level, tmp_path):
    layers, ends, maximum = TRAPS[trap]
    questions = [
        ("1/2", True, "sat"),
        ("3/2", True, "unsat"),
        (maximum, False, "sat"),
        (maximum, True, "unsat"),
    ]
    for number, (threshold, strict, status) in enumerate(questions):
        options = {"backend": backend, "presolve": level, "out": tmp_path / str(number)}
        found = relucert.verify(
            Network.from_dense(layers), reaches(threshold, ends, strict), **options
        )
        assert found.status == status
        assert relucert.check(options["out"]).verdict == found.verdict


@pytest.mark.parametrize(
    ("strict", "status"),
    [((False, False), "sat"), ((True, False), "unsat"), ((False, True), "unsat")],
)
def test_a_case_that_holds_at_one_point_only(backend, strict, status):
    absolute = Network.from_dense([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    case = (
        Constraint({0: mpq(1)}, constant=mpq(-1, 3), strict=strict[0]),
        Constraint(inputs={0: mpq(-1)}, constant=mpq(1, 3), strict=strict[1]),
    )
    claim = Property(1, 1, (Query(Box((mpq(-1),), (mpq(1),)), (case,)),))
    found = relucert.verify(absolute, claim, backend=backend, presolve="none")
    assert (found.status, found.witness) == (status, (mpq(1, 3),) if status == "sat" else None)


def test_iris_is_proved_by_the_solver_itself(backend):
    run = relucert.certify("iris", backend=backend, jobs=1)
    assert {(ball.margin, ball.closed_by) for ball in run.balls} == {(mpq(1, 2), backend)}
    assert all(ball.open_units > 0 and ball.confirmed_by for ball in run.balls)
