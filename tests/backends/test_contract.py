"""What every installed encoding must get right, with every back end that takes it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Constraint, InputError, Network, Property, Query, UndecidedError
from relucert.model.deadline import Deadline
from relucert.model.outcome import Closed, Met
from relucert.plugins import BACKEND, ENCODING, installed_names, load_lp, load_solver
from relucert.presolve.whole import whole_network
from relucert.prover.solving import CaseSearch
from support.slices import random_question


def pairs_that_fit():
    for backend in installed_names(BACKEND):
        if load_solver(backend).encoding is None:
            yield backend, None
        for encoding in installed_names(ENCODING):
            with suppress(InputError):
                load_solver(backend, encoding)
                yield backend, encoding


PAIRS = list(pairs_that_fit())
every_pair = pytest.mark.parametrize(("backend", "encoding"), PAIRS)
TWO = mpq(2)
FEW = [[51, 35], [49, 33], [53, 31], [52, 36], [50, 29], [56, 34]], list("abcabc")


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


def questions(maximum):
    return [
        ("1/2", True, Met),
        ("3/2", True, Closed),
        (maximum, False, Met),
        (maximum, True, Closed),
    ]


def test_the_promised_pairs_fit():
    assert set(PAIRS) >= {
        ("z3", "smt"),
        *((backend, "big-m") for backend in ("z3", "highs", "gurobi")),
        *((backend, "hull") for backend in ("highs", "gurobi")),
    }


@every_pair
@pytest.mark.parametrize("trap", TRAPS)
def test_traps(backend, encoding, trap):
    layers, ends, maximum = TRAPS[trap]
    for threshold, strict, kind in questions(maximum):
        (query,) = reaches(threshold, ends, strict).queries
        part = whole_network(Network.from_dense(layers), query, Deadline())
        assert type(load_solver(backend, encoding).decide(part, *part.cases, Deadline())) is kind


@pytest.mark.parametrize("backend", installed_names(BACKEND))
@pytest.mark.parametrize("level", ["none", "slice", "full"])
@pytest.mark.parametrize("trap", TRAPS)
def test_traps_get_certificates(backend, trap, level, tmp_path):
    layers, ends, maximum = TRAPS[trap]
    for number, (threshold, strict, kind) in enumerate(questions(maximum)):
        options = {"backend": backend, "presolve": level, "out": tmp_path / str(number)}
        found = relucert.verify(
            Network.from_dense(layers), reaches(threshold, ends, strict), **options
        )
        assert found.status == ("sat" if kind is Met else "unsat")
        assert relucert.check(options["out"]).verdict == found.verdict


@every_pair
@pytest.mark.parametrize("bounded", [True, False])
def test_random_slices(backend, encoding, bounded):
    solver = load_solver(backend, encoding)
    for seed in range(30):
        part, case = random_question(seed, bounded)
        try:
            answer = solver.decide(part, case, Deadline())
        except UndecidedError as error:
            assert "needs finite bounds" in str(error)
            assert not (bounded or encoding == "smt")
        else:
            assert type(answer) is type(CaseSearch(part, case, load_lp, Deadline()).run()), seed


@every_pair
@pytest.mark.parametrize(
    ("strict", "status"),
    [((False, False), "sat"), ((True, False), "unsat"), ((False, True), "unsat")],
)
def test_a_case_that_holds_at_one_point_only(backend, encoding, strict, status):
    absolute = Network.from_dense([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    case = (
        Constraint({0: mpq(1)}, constant=mpq(-1, 3), strict=strict[0]),
        Constraint(inputs={0: mpq(-1)}, constant=mpq(1, 3), strict=strict[1]),
    )
    claim = Property(1, 1, (Query(Box((mpq(-1),), (mpq(1),)), (case,)),))
    found = relucert.verify(absolute, claim, backend=backend, encoding=encoding, presolve="none")
    assert (found.status, found.witness) == (status, (mpq(1, 3),) if status == "sat" else None)


@every_pair
def test_balls_are_proved_by_the_solver_itself(backend, encoding):
    run = relucert.certify(FEW, backend=backend, encoding=encoding, presolve="slice", jobs=1)
    assert {(ball.margin, ball.closed_by) for ball in run.balls} == {(mpq(1, 2), backend)}
    assert all(ball.open_units > 0 and ball.confirmed_by for ball in run.balls)


@pytest.mark.parametrize("backend", ["z3", "highs", "gurobi"])
def test_six_threads_at_once(backend):
    def verdict(_):
        return relucert.certify(FEW, backend=backend, presolve="slice", jobs=1).verdict

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(verdict, range(12))) == ["proved"] * 12
