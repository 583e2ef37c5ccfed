import hashlib
import json
import re
import runpy
from decimal import Decimal
from random import Random

import highspy
import numpy as np
import pytest
import z3
from gmpy2 import mpq
from pyomo.contrib.solver.common.factory import SolverFactory

import relucert
from relucert import Box, InputError, Network
from relucert.cli.main import main
from relucert.model.float_weights import round_weights
from relucert.tasks.export import formulas
from relucert.tasks.export.formulas import export_formulas

POINTS = [["5.1", "3.5"], ["4.9", "3.3"], ["5.3", "3.1"], ["5.2", "3.6"]]
THREE = relucert.load_data((POINTS, ["a", "b", "c", "a"]))
TWO = relucert.load_data((POINTS, ["a", "b", "b", "a"]))
LEVELS = ["none", "slice", "full"]


def random_network(seed, decision, outputs, labels):
    random = Random(seed)

    def numbers(count):
        return [mpq(random.randint(-9, 9), random.choice([3, 7, 10])) for _ in range(count)]

    first = [numbers(2) for _ in range(4)]
    # Each of the first neurons bends inside a ball.
    bias = [-a * mpq(x) - b * mpq(y) for (a, b), (x, y) in zip(first, POINTS, strict=True)]
    layers = [(first, bias), ([numbers(4) for _ in range(3)], numbers(3))]
    layers.append(([numbers(3) for _ in range(outputs)], numbers(outputs)))
    return Network.from_dense(layers, decision, labels)


PROBLEMS = {
    "robust": (THREE, relucert.build(THREE), "99%", {"proved"}),
    "thirds": (THREE, relucert.build(THREE, radius="1/30"), "1/30", {"proved"}),
    "lipschitz": (TWO, relucert.build(TWO, construction="lipschitz"), "99%", {"proved"}),
    "too wide": (THREE, relucert.build(THREE, radius="50%"), "99%", {"refuted"}),
    "argmax": (THREE, random_network(1, "argmax", 3, "abc"), "0.15", {"proved", "refuted"}),
    "positive": (TWO, random_network(2, "positive", 1, "ab"), "0.15", {"proved", "refuted"}),
}


def read_with_z3(path, inputs):
    """None if unsat, else the inputs of a model."""
    solver = z3.Solver()
    solver.from_file(str(path))
    answer = solver.check()
    if answer == z3.unsat:
        return None
    assert answer == z3.sat
    return [mpq(solver.model()[z3.Real(name)].as_string()) for name in inputs]


def read_with_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.setOptionValue("mip_heuristic_run_feasibility_jump", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    return highs


def exact_optimum_is(path, low, high):
    """Whether the file's optimum lies in [low, high], by Z3 on the numbers that HiGHS read."""
    lp = read_with_highs(path).getLp()
    columns = [z3.Real(name) for name in lp.col_names_]
    solver = z3.Solver()
    sums = [z3.RealVal(0)] * lp.num_row_
    starts, rows, weights = lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_
    for k, column in enumerate(columns):
        solver.add(column >= real(lp.col_lower_[k]), column <= real(lp.col_upper_[k]))
        if lp.integrality_ and lp.integrality_[k] == highspy.HighsVarType.kInteger:
            solver.add(z3.Or(column == 0, column == 1))
        for entry in range(starts[k], starts[k + 1]):
            sums[rows[entry]] += real(weights[entry]) * column
    solver.add([total <= real(limit) for total, limit in zip(sums, lp.row_upper_, strict=True)])
    solver.add([s >= real(x) for s, x in zip(sums, lp.row_lower_, strict=True) if x > -np.inf])
    margin = z3.Real("margin")
    return (solver.check(margin < real(low)), solver.check(margin <= real(high))) == (
        z3.unsat,
        z3.sat,
    )


def real(value):
    return z3.RealVal(str(mpq(value)))


def certified(data, network, radius):
    return relucert.certify(data, network=network, radius=radius, exact_margin=True)


@pytest.mark.parametrize("presolve", LEVELS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_other_solvers_give_our_answers(tmp_path, problem, presolve):
    data, network, radius, verdicts = PROBLEMS[problem]
    run = certified(data, network, radius)
    assert {ball.verdict for ball in run.balls} == verdicts
    for kind in ("smt2", "lp", "mps"):
        options = {"format": kind, "network": network, "radius": radius, "presolve": presolve}
        export = export_formulas(data, tmp_path / kind, **options)
        assert export.warnings == ()
        for ball, entry in zip(run.balls, export.manifest["balls"], strict=True):
            path = export.folder / entry["file"]
            if kind == "smt2":
                point = read_with_z3(path, export.manifest["inputs"])
                assert (point is None) == (ball.verdict == "proved")
                if point is not None:
                    assert point in Box.ball(data.point(ball.index), run.radius)
                    assert network.classify(point) != ball.label
            else:
                highs = read_with_highs(path)
                highs.run()
                assert highs.getObjectiveValue() == pytest.approx(float(ball.margin), abs=1e-5)
                assert set(export.manifest["inputs"]) <= set(highs.getLp().col_names_)


@pytest.mark.parametrize("encoding", ["big-m", "hull"])
def test_a_milp_encoding_suits_every_format(tmp_path, encoding):
    data, network, radius, _ = PROBLEMS["argmax"]
    options = {"network": network, "radius": radius, "encoding": encoding}
    for kind in ("smt2", "lp", "pyomo"):
        export = export_formulas(data, tmp_path / kind, format=kind, **options)
        assert export.manifest["encoding"] == encoding
    for ball in certified(data, network, radius).balls:
        name = f"ball_{ball.index}"
        point = read_with_z3(tmp_path / "smt2" / f"{name}.smt2", [])
        assert (point is None) == (ball.verdict == "proved")
        assert exact_optimum_is(tmp_path / "lp" / f"{name}.lp", ball.margin, ball.margin)
        model = runpy.run_path(tmp_path / "pyomo" / f"{name}.py")["model"]
        optimum = SolverFactory("highs").solve(model).incumbent_objective
        assert optimum == pytest.approx(float(ball.margin), abs=1e-4)


def test_a_milp_format_refuses_clauses(tmp_path, capsys):
    assert main(["export", "iris", "--format=lp", "--encoding=smt", f"--out={tmp_path}"]) == 2
    assert "the encoding 'smt' is not one" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_name_cannot_choose_the_text_encoding_of_a_pyomo_file(tmp_path):
    data = relucert.DataSet.from_points([[0], [1]], ["a", "b\nexit()"], name="coding: none")
    export_formulas(data, tmp_path, format="pyomo")
    assert runpy.run_path(tmp_path / "ball_1.py")["model"].nconstraints() > 0


@pytest.mark.parametrize("kind", ["lp", "mps"])
@pytest.mark.parametrize(
    ("network", "presolve"),
    [
        (PROBLEMS["argmax"][1], "slice"),
        (round_weights(random_network(5, "nearest", 1, "abc"), "float32"), "none"),
    ],
)
def test_an_exact_model_has_exactly_the_margin(tmp_path, kind, network, presolve):
    options = {"format": kind, "network": network, "radius": "1/30", "presolve": presolve}
    export = export_formulas(THREE, tmp_path, **options)
    for ball, entry in zip(
        certified(THREE, network, "1/30").balls, export.manifest["balls"], strict=True
    ):
        path = tmp_path / entry["file"]
        assert entry["exact"]
        assert exact_optimum_is(path, ball.margin, ball.margin)
        numbers = re.findall(r"(?<= )-?[0-9][0-9.E+-]*(?=\s)", path.read_text())
        assert len(numbers) > 20
        assert all(Decimal(number) == Decimal(float(number)) for number in numbers)


@pytest.mark.parametrize("presolve", ["none", "slice"])
def test_a_rounded_model_warns_and_never_overstates_the_margin(tmp_path, presolve):
    random = np.random.default_rng(0)
    shapes = [(3, 2), (3, 3)]
    layers = [(random.normal(size=shape), random.normal(size=shape[0])) for shape in shapes]
    network = Network.from_dense(layers, "argmax", "abc")
    options = {"format": "lp", "network": network, "radius": "1", "presolve": presolve}
    export = export_formulas(THREE, tmp_path, **options)
    assert "in 4 of 4 files numbers were rounded" in export.warnings[0]
    for ball in certified(THREE, network, "1").balls:
        path = tmp_path / f"ball_{ball.index}.lp"
        assert "Warning: numbers were rounded" in path.read_text()
        assert exact_optimum_is(path, ball.margin - mpq(1, 10**12), ball.margin)


@pytest.mark.parametrize("kind", ["lp", "mps"])
@pytest.mark.parametrize("weight", [mpq(1, 3), mpq(3**40 + 1, 3**40)])
def test_a_stable_neuron_is_one_equation_unless_it_must_be_rounded(tmp_path, kind, weight):
    data = [[1], [3]], ["a", "b"]
    network = Network.from_dense([([[weight]], [0]), ([[1]], [-2])], "sign", "ab")
    options = {"format": kind, "network": network, "radius": "1/2", "presolve": "none"}
    balls = export_formulas(data, tmp_path, **options).manifest["balls"]
    for ball, margin in zip(balls, [2 - weight * 3 / 2, weight * 5 / 2 - 2], strict=True):
        path = tmp_path / ball["file"]
        lp = read_with_highs(path).getLp()
        assert ball["exact"] == (weight == mpq(1, 3))
        assert np.equal(lp.row_lower_, lp.row_upper_).sum() == ball["exact"]
        assert exact_optimum_is(path, margin - (0 if ball["exact"] else mpq(1, 10**12)), margin)


def test_the_bounds_are_tight_enough_for_the_relaxation_to_prove_the_optimum(tmp_path):
    data = relucert.load_data("iris", positive="0")
    export_formulas(data, tmp_path, format="lp", construction="lipschitz", balls=[0])
    highs = read_with_highs(tmp_path / "ball_000.lp")
    highs.setOptionValue("solve_relaxation", True)
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(0.01, abs=1e-7)


def test_extreme_magnitudes_get_a_warning_or_a_refusal(tmp_path):
    for radius in ("99.9999999999%", "1e-8"):
        export = export_formulas(THREE, tmp_path, format="mps", radius=radius)
        assert any("magnitudes" in warning for warning in export.warnings)
    huge = Network.from_dense([([["1e400", 1]], [0])], "sign", "ab")
    with pytest.raises(InputError, match=r"sample 0: .* range of doubles"):
        export_formulas(TWO, tmp_path, format="lp", network=huge)
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize("presolve", LEVELS)
def test_a_tie_fails_unless_zero_is_enough(tmp_path, presolve):
    data = [[0], [2]], ["a", "b"]
    network = Network.from_dense([([[1]], [-1]), ([[1]], [0])], "positive", "ab")
    options = {"network": network, "radius": 1, "presolve": presolve}
    export_formulas(data, tmp_path, **options)
    assert [read_with_z3(tmp_path / f"ball_{k}.smt2", ["v0"]) for k in (0, 1)] == [None, [1]]
    balls = export_formulas(data, tmp_path, format="lp", **options).manifest["balls"]
    assert [ball["robust_if"] for ball in balls] == ["optimum >= 0", "optimum > 0"]
    assert all(exact_optimum_is(tmp_path / ball["file"], 0, 0) for ball in balls)


def test_whole_files_hold_every_neuron_and_sliced_ones_some(tmp_path):
    def units(**options):
        balls = export_formulas(THREE, tmp_path, **options).manifest["balls"]
        found = [(tmp_path / ball["file"]).read_text().count("(or (<= v") for ball in balls]
        assert found == [ball["open_units"] for ball in balls]
        return found

    relus = relucert.build(THREE).relus
    assert units(presolve="none") == [relus] * 4
    assert all(0 < count < relus for count in units())


@pytest.mark.parametrize("kind", ["smt2", "lp", "mps"])
def test_labels_stay_inside_comments(tmp_path, kind):
    labels = ["x\n(assert false)\nEnd\nENDATA", "*\\ é\r|\u2028"]
    data = relucert.DataSet.from_points([[0], [1]], labels, name="a\nb")
    network = Network.from_dense([([[0]], [1])], "sign", labels)
    balls = export_formulas(data, tmp_path, format=kind, network=network).manifest["balls"]
    assert [ball["label"] for ball in balls] == labels
    path = tmp_path / balls[0]["file"]
    assert (tmp_path / balls[1]["file"]).read_bytes().isascii()
    assert read_with_z3(path, []) == [] if kind == "smt2" else exact_optimum_is(path, -1, -1)


def test_an_untouched_export_is_replaced_whole(tmp_path):
    export_formulas(THREE, tmp_path, format="lp")
    manifest = export_formulas(THREE, tmp_path).manifest
    assert json.loads((tmp_path / "manifest.json").read_text()) == manifest
    files = [path for path in tmp_path.iterdir() if path.name != "manifest.json"]
    assert {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in files} == manifest["sha256"]


@pytest.mark.parametrize("after_export", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "ball_0.smt2", "manifest.json"])
def test_other_files_are_never_touched(tmp_path, name, after_export):
    if after_export:
        export_formulas(THREE, tmp_path)
    (tmp_path / name).write_text("[1]")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="new or empty folder"):
        export_formulas(THREE, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_too_much_text_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formulas, "MAX_WHOLE_PARAMETERS", 100)
    with pytest.raises(InputError, match="use --presolve slice"):
        export_formulas(THREE, tmp_path / "out", presolve="none")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("presolve", LEVELS)
def test_chosen_balls_are_written_as_in_a_full_export(tmp_path, presolve):
    options = {"format": "lp", "presolve": presolve}
    every = export_formulas(THREE, tmp_path, **options).manifest
    some = export_formulas(THREE, tmp_path, balls=np.array([3, 1, 3]), **options).manifest
    assert json.loads(json.dumps(some["balls"])) == every["balls"][1::2]
    assert some["sha256"] == {name: every["sha256"][name] for name in ("ball_1.lp", "ball_3.lp")}


@pytest.mark.parametrize("balls", ["150", "-1", "1;2", ""])
def test_balls_that_do_not_exist_are_refused(tmp_path, capsys, balls):
    assert main(["export", "iris", "--format=lp", f"--balls={balls}", f"--out={tmp_path}"]) == 2
    assert "--balls" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_command(tmp_path, capsys):
    words = ["export", "iris", "--format", "LP", "--out", str(tmp_path)]
    assert main([*words, "--seed", "1"]) == 2
    assert "--seed does not apply to lp" in capsys.readouterr().err
    assert main([*words, "--json"]) == 0
    manifest = json.loads(capsys.readouterr().out)
    assert (manifest["presolve"], manifest["balls"][70]["file"]) == ("slice", "ball_070.lp")
    assert exact_optimum_is(tmp_path / "ball_070.lp", "1/2", "1/2")
