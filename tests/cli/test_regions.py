"""Clips, units, open balls and trained classifiers, from the command to the checked certificate."""

import hashlib
import inspect
import itertools
import json
import random
from pathlib import Path

import pytest
import z3
from gmpy2 import mpq
from onnx import TensorProto, helper, save_model

import relucert
from relucert import Network
from relucert.cli.main import main
from relucert.formats.vnnlib import read_vnnlib
from relucert_constructions.robust import Robust

# The closest pair is 0 and 2, but in units of the ranges, 2, 40 and 0, it is 0 and 1.
TABLE = "dose,mass,site,kind\n0,0,7,a\n1,20,7,b\n2,10,7,b\n0,40,7,a\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    # The pages have their own tests, and drawing them takes most of a small run's time.
    monkeypatch.setattr("relucert.reports.files.run_page", lambda *_: "")
    Path("table.csv").write_text(TABLE)
    Path("pair.csv").write_text("x,kind\n-1,a\n1,b\n")


@pytest.fixture
def certify(capsys):
    """The exit status and the report, which the checker must confirm."""
    folders = map("run{}".format, itertools.count())

    def run(words):
        capsys.readouterr()
        status = main(["certify", *words.split(), "--json", "--out", folder := next(folders)])
        report, checked = json.loads(capsys.readouterr().out), relucert.check(folder).to_json()
        keys = "verdict", "radius", "open", "separation", "clip", "units"
        assert [checked[key] for key in keys] == [report[key] for key in keys]
        return status, report

    return run


def linear(weights, bias):
    relucert.save_network(Network.from_dense([([weights], [bias])], "sign", "ab"), "net.json")


def test_a_clip_leaves_out_the_points_where_the_network_fails(certify):
    dip = [([[1], [-1]], [0, -1]), ([[1, 9]], ["-1/2"])]  # It rises again below −1.
    relucert.save_network(Network.from_dense(dip, "sign", "ab"), "net.json")
    status, report = certify("pair.csv --network net.json --radius 1/4")
    assert (status, report["version"], report["mislabelled"]) == (1, 1, 0)
    status, report = certify("pair.csv --network net.json --radius 1/4 --clip -1:")
    assert (status, report["version"], report["clip"]) == (0, 2, ["-1", "inf"])


@pytest.mark.parametrize(
    ("scale", "units", "separation", "pair"),
    [("range", ["2", "40", "0"], "1/2", [0, 1]), ("1/8,1000,1", ["1/8", "1000", "1"], "8", [0, 1])],
)
def test_separation_and_the_construction_follow_the_units(certify, scale, units, separation, pair):
    status, report = certify(f"table.csv --scale {scale} --clip 0:40")
    assert (status, report["units"], report["margin"]) == (0, units, "1/2")
    assert (report["separation"], report["closest_pair"]) == (separation, pair)
    assert mpq(report["radius"]) == mpq(99, 200) * mpq(separation)


@pytest.mark.parametrize("seed", range(4))
def test_exact_margins_are_the_least_over_the_corners_of_the_region(seed):
    rng = random.Random(seed)
    points = [[mpq(rng.randint(0, 12), 3) for _ in range(3)] for _ in range(6)]
    weights, units = ([mpq(rng.randint(low, 9), 4) for _ in range(3)] for low in (-9, 1))
    network = Network.from_dense([([weights], [mpq(1, 7)])], "sign", "ab")
    options = {"radius": "1/2", "clip": (0, 4), "scale": units, "exact_margin": True}
    run = relucert.certify((points, list("ab" * 3)), network=network, out="run", **options)
    for ball, point in zip(run.balls, points, strict=True):
        sides = [(max(x - u / 2, 0), min(x + u / 2, 4)) for x, u in zip(point, units, strict=True)]
        sign = 1 if ball.label == "b" else -1
        assert ball.margin == min(sign * network.evaluate(x)[0] for x in itertools.product(*sides))
        assert all(a <= x <= b for x, (a, b) in zip(ball.witness or point, sides, strict=True))
    checked = relucert.check("run")
    assert (checked.exact_margins, len(repr(checked)) < 80) == (6, True)


def test_build_names_the_command_that_certifies_its_file(certify, capsys):
    assert main(["build", "table.csv", "--scale", "range", "--clip", "0:", "--out", "n.json"]) == 0
    status, report = certify(capsys.readouterr().out.split("relucert certify ")[1])
    assert (status, report["radius"], report["clip"]) == (0, "99/400", ["0", "inf"])


def test_a_benchmark_holds_the_regions_and_plants_faults_beside_a_fixed_feature():
    options = {"radius": "1/8", "scale": "range", "clip": "0:40", "faults": 2}
    manifest = relucert.export_benchmark("table.csv", "out", **options).manifest
    assert (manifest["units"], manifest["left_out"]) == (["2", "40", "0"], [])
    assert sorted(entry["answer"] for entry in manifest["instances"]) == ["sat"] * 2 + ["unsat"] * 2
    [last] = (entry for entry in manifest["instances"] if entry["index"] == 3)
    [query] = read_vnnlib(Path("out", last["vnnlib"])).property.queries
    assert (query.box.lower, query.box.upper) == ((0, 35, 7), (0.25, 40, 7))


@pytest.mark.parametrize(("clip", "answer"), [([], z3.sat), (["--clip", ":40"], z3.unsat)])
def test_a_formula_holds_the_region(clip, answer):
    linear([0, 1, 0], -41)
    words = "export table.csv --network net.json --radius 1/8 --scale range --balls 3 --format smt2"
    assert main([*words.split(), *clip, "--out", "out"]) == 0
    solver = z3.Solver()
    solver.from_file("out/ball_3.smt2")
    assert solver.check() == answer


def test_a_suite_takes_the_same_options_and_its_baseline_notices_a_change(capsys):
    suite = """[[case]]
        name = "table"\ndata = "table.csv"\ndrop = "site"\nconstruction = "shallow"
        radius = ["1/8", "all"]\nscale = "range"\n"""
    Path("gate.toml").write_text(suite + "clip = [0, 40]")
    assert main(["gate", "gate.toml", "--update"]) == main(["gate", "gate.toml"]) == 0
    cases = json.loads(Path("gate.baseline.json").read_text())["cases"]
    assert sorted(case["radius"] for case in cases.values()) == ["1/4", "1/8"]
    Path("gate.toml").write_text(suite + 'clip = "0:"')
    assert main(["gate", "gate.toml"]) != 0


def test_every_radius_tells_x_from_x_less_a_hair(certify):
    linear([1], 0)
    status, report = certify("pair.csv --network net.json --radius all")
    assert (status, report["open"], report["radius"], report["margin"]) == (0, True, "1", None)
    assert certify("pair.csv --network net.json --radius 100%")[0] == 1
    linear([1], "-1e-30")
    status, report = certify("pair.csv --network net.json --radius all")
    assert (status, report["counts"]["refuted"]) == (1, 1)
    assert 0 < mpq(report["balls"][1]["witness"][0]) <= mpq(1, 10**30)


@pytest.mark.parametrize("construction", ["lipschitz", "shallow"])
@pytest.mark.parametrize("space", ["", "--scale range --clip 0:40"])
def test_every_radius_of_a_construction(certify, construction, space):
    status, report = certify(f"table.csv --construction {construction} --radius all {space}")
    assert (status, mpq(report["radius"])) == (0, mpq(report["separation"]) / 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("certify pair.csv --radius all", "'robust' depends on μ"),
        ("certify pair.csv --network net.json --radius all --exact-margin", "closed balls"),
        ("certify pair.csv --network net.json --radius all --float32", "closed balls"),
        ("export pair.csv --network net.json --radius all --format lp --out x", "closed balls"),
        ("certify one.csv --network net.json --radius all", "give an absolute radius"),
        ("certify one.csv --network net.json", "give an absolute radius"),
        ("certify one.csv --radius 1/2", "one class only"),
        ("certify pair.csv --clip 0:1", "row 2 of pair has 'x' = -1"),
    ],
)
def test_what_cannot_be_asked_is_refused(capsys, words, cause):
    linear([1], 0)
    Path("one.csv").write_text("1,b\n2,b\n")
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err


def test_a_folder_does_not_resume_with_another_region(capsys):
    assert main(["certify", "pair.csv", "--clip", "-1:1", "--out", "run"]) == 0
    assert main(["certify", "pair.csv", "--out", "run"]) == 2
    assert "clip" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "refuted", "mislabelled"),
    [("1,b\n2,b\n", 0, 0), ("1,b\n1,a\n1/4,b\n0,a\n", 3, 2)],
    ids=["one class", "conflicting rows"],
)
def test_a_given_network_needs_no_separation(certify, rows, refuted, mislabelled):
    linear([1], 0)
    Path("test.csv").write_text(rows)
    _, report = certify("test.csv --network net.json --radius 1/2")
    assert (report["separation"], report["closest_pair"]) == (None, None)
    assert (report["counts"]["refuted"], report["mislabelled"]) == (refuted, mislabelled)


@pytest.mark.parametrize("last", ["Sigmoid", "Identity"])
def test_one_output_is_the_score_of_the_second_class(certify, last):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in "xy")
    nodes = [helper.make_node("MatMul", "xw", "z"), helper.make_node(last, "z", "y")]
    weights = helper.make_tensor("w", TensorProto.FLOAT, [1, 1], [2])
    save_model(helper.make_model(helper.make_graph(nodes, "g", [x], [y], [weights])), "net.onnx")
    status, report = certify("pair.csv --positive b --network net.onnx --radius 1")
    # A probability of just 1/2 is the first class.
    assert (status, [ball["verdict"] for ball in report["balls"]]) == (1, ["proved", "refuted"])


def test_the_report_names_its_sources_by_their_hashes(certify):
    def sha256(path):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()

    _, report = certify("pair.csv")
    assert report["data"]["source_sha256"] == sha256("pair.csv")
    assert report["network"]["source_sha256"] == sha256(inspect.getfile(Robust))
    linear([1], 0)
    _, report = certify("pair.csv --network net.json")
    assert report["network"]["source_sha256"] == sha256("net.json")
