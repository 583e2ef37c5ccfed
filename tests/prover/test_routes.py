"""Which route gets the credit for which kind of ball."""

import json
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

from benchmarks.zoo import construction
from relucert import Box, Builder, Network, certify, check, load_data, robust_radii
from relucert.model.work import OutOfWorkError
from relucert.prover.cuts import Cuts
from relucert.prover.polarity import Polarity, StuckError
from relucert.prover.routes import Routes
from relucert.prover.separable import Separable
from relucert.prover.shapes import Shape
from relucert.reports.summary import summary_text
from support.boxes import prover_for


def first_ball(layers, **options):
    """The ball of radius 1 around 0, where the output must be positive."""
    network = Network.from_dense(layers, "sign", "ab")
    data = [[0] * network.inputs, [9] * network.inputs], ["b", "a"]
    return certify(data, network=network, radius=1, jobs=1, **options).balls[0]


STABLE = [([[1]], [5]), ([[1]], [0])]
ROOMY = [([[1], [-1]], [0, 0]), ([[-1, -1]], [3])]
NEEDLE = [([[1]] * 3, ["-0.36", "-0.37", "-0.38"]), ([[-200, 400, -200]], [1])]


@pytest.mark.parametrize(
    ("layers", "presolve", "verdict", "closed_by"),
    [
        (STABLE, "auto", "proved", "filter"),
        (STABLE, "slice", "proved", "presolve"),
        (ROOMY, "auto", "proved", "filter"),
        (ROOMY, "full", "proved", "filter"),
        (ROOMY, "slice", "proved", "z3"),
        (ROOMY, "none", "proved", "z3"),
        (NEEDLE, "auto", "refuted", "search"),
        (NEEDLE, "full", "refuted", "z3"),
        (NEEDLE, "slice", "refuted", "z3"),
    ],
)
def test_a_solver_is_credited_just_where_it_faced_open_units(layers, presolve, verdict, closed_by):
    ball = first_ball(layers, presolve=presolve)
    assert (ball.verdict, ball.closed_by) == (verdict, closed_by)
    assert (ball.open_units > 0) == (closed_by == "z3")


def test_a_margin_that_is_tight_takes_exact_bounds_and_no_solver(monkeypatch):
    monkeypatch.setattr("relucert.prover.solving.Solver.decide", pytest.fail)
    assert "closed by  presolve 150" in summary_text(certify("iris", jobs=1))


def dense(lift):
    generator = np.random.default_rng(2)
    first, second, last = (generator.integers(-3, 4, s) for s in ((24, 3), (24, 24), (1, 24)))
    return [(first, [0] * 24), (second, [0] * 24), (last, [lift])]


@pytest.mark.parametrize(
    ("lift", "closed_by"), [(283, "search"), (753, "bounds"), (9000, "filter")]
)
def test_a_dense_network_takes_more_effort_as_its_margin_shrinks(lift, closed_by):
    ball = first_ball(dense(lift))
    assert (ball.verdict, ball.closed_by) == ("proved", closed_by)


def test_a_case_that_the_root_closes_is_not_closed_again_by_halving(tmp_path):
    first, second, (last, _) = dense(0)
    rows = np.array([0 * last[0], -last[0], -last[0]])
    network = Network.from_dense([first, second, (rows, [0, -283, -753])], "argmax", "abc")
    run = certify(([[0, 0, 0]], ["a"]), network=network, radius=1, jobs=1, out=tmp_path)
    assert run.verdict == check(tmp_path).verdict == "proved"


def test_a_needle_in_many_inputs_takes_an_lp_and_few_cuts(monkeypatch):
    digits, rounds, solve = load_data("digits"), [], Cuts._solve
    data = [digits.point(i) for i in range(5)], list("abcde")
    monkeypatch.setattr(Cuts, "_solve", lambda *given: rounds.append(1) or solve(*given))
    assert certify(data, construction=construction("robust+needle"), jobs=1).verdict == "refuted"
    assert len(rounds) < 20


def test_a_needle_is_found_behind_wider_maxima_that_use_up_the_forks():
    run = certify("wine", construction=construction("spheres+needle"), jobs=1, timeout=20)
    assert run.verdict == "refuted"


def test_a_needle_is_sought_while_polarity_is_far_from_its_end(monkeypatch):
    def endless(*_, **__):
        raise OutOfWorkError

    def lowest_point(routes, goal, real=Routes._lowest_point):
        found.append(real(routes, goal))
        return found[-1]

    twin, data, found = construction("tensor_splines+needle"), load_data("iris"), []
    monkeypatch.setattr(Polarity, "close", endless)
    monkeypatch.setattr(Routes, "_lowest_point", lowest_point)
    assert certify(data, construction=twin, jobs=1).verdict == "refuted"
    assert any(found)


def test_one_sum_read_at_many_heights_is_taken_apart_once(monkeypatch):
    shapes, make = [], Shape.__init__
    monkeypatch.setattr(Shape, "__init__", lambda *given: make(*given) or shapes.append(given[0]))
    run = certify("wine", construction=construction("grid_hash+needle"), jobs=1)
    assert run.verdict == "refuted"
    assert 0 < sum(shape.size > 50 for shape in shapes) < 10


def test_an_open_face_past_the_largest_double_is_no_crash():
    far = 10**400
    kinked = [([[1], [-1], [1]], [0, 0, -far]), ([[1, -1, 1]], ["-1e-30"])]
    network = Network.from_dense(kinked, "sign", "ab")
    run = certify(
        ([[-far], [far]], ["a", "b"]), network=network, radius="all", jobs=1, presolve="slice"
    )
    assert [ball.verdict for ball in run.balls] == ["proved", "refuted"]


def test_a_winner_that_rounding_hides_is_settled_as_the_checker_settles_it(tmp_path):
    """The samples are at 10³⁴ and the balls 10¹⁷ wide, less than a double's step."""
    far, step = 10**34, 10**17
    data = [[far], [far - step], [far - step], [far]], ["1", "1", "0", "1"]
    robust_radii(data, network=Path(__file__).with_name("blurred.json"), scale=[step], out=tmp_path)
    assert check(tmp_path).total == 4


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("bits", [48, 50, 52])
def test_a_winner_that_cancelling_weights_hide_is_left_by_the_checker_too(bits, tmp_path):
    """`on` is 2y + 3 on the first ball, but floats cannot tell that it is positive."""
    net = Builder(4)
    x = net.inputs
    far = x[0].repeat(9) + x[1].repeat(9) * list(range(2, 11)) - 12
    net.layer(foot=x[:2] - 4, top=x[:2] - 5, y=x[2] + 20, spike=x[3], far=far)
    step, y = net["foot"] - net["top"], net["y"] - 20
    on = 2**bits * (step[0] - step[1]) + 2 * y + 3
    net.layer(on=on, open=1 - 2 * y, spike=net["spike"], far=net["far"])
    output = 10**5 * net["spike"] + net["far"].sum() - net["on"] - net["open"] + mpq(11, 2)
    data = [[0, 0, 0, 0], [9, 9, 0, 0]], ["b", "b"]
    run = certify(data, network=net.output(output, "sign", "ab"), radius=1, jobs=1, out=tmp_path)
    assert run.verdict == check(tmp_path).verdict == "proved"


def step_kinds(name, data, folder):
    """Each step's name and length, in a run that is proved and checks."""
    run = certify(data, construction=construction(name), jobs=1, out=folder)
    assert run.verdict == check(folder).verdict == "proved"
    lines = map(json.loads, (folder / "proof.jsonl").read_text().splitlines())
    return {(step[0], len(step)) for line in lines for step in line.get("steps", ())}


@pytest.mark.usefixtures("no_pages")
def test_two_maxima_that_move_together_are_paired_leaf_by_leaf(tmp_path):
    kinds = step_kinds("convex_difference", "iris", tmp_path)
    assert ("each", 4) in kinds and ("branch", 2) not in kinds


@pytest.mark.usefixtures("no_pages")
def test_digits_that_doubles_cannot_hold_take_only_exact_intervals(tmp_path):
    rows = np.arange(200)
    data = rows[:, None], rows * rows % 97
    assert step_kinds("bit_extraction", data, tmp_path) == {("interval", 1)}


@pytest.mark.usefixtures("no_pages")
def test_curves_that_cancel_against_a_line_need_no_search(tmp_path):
    assert step_kinds("spheres", "wine", tmp_path) <= {
        ("interval", 1),
        ("case", 2),
        ("close", 1),
        ("curves", 2),
    }


def test_forks_in_a_wide_sum_stop_before_the_stack_does():
    count = 500
    layers = [(np.eye(count, dtype=int), [0] * count), ([[-1] * count], [mpq(1, 2)])]
    box = Box.ball([mpq(0)] * count, mpq(1))
    prover = prover_for(Network.from_dense(layers), [box])
    (ranges,) = prover.ranges([box], "queries")
    polarity = Polarity(ranges, prover, Separable(ranges, prover.shapes), strict=False)
    with pytest.raises(StuckError):
        polarity.close(prover.graph.outputs[0])
    assert 100 < sum(step[0] == "each" for step in polarity.steps) < 300
