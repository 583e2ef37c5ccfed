import csv
import json
from random import Random

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Decision, InputError, Network, Query, Verdict, Verification
from relucert.cli.main import main
from relucert.formats.onnx.runtime import Runtime
from relucert.formats.vnnlib import read_vnnlib
from relucert.model.float_weights import round_weights
from relucert.tasks.export import instances
from relucert.tasks.export.benchmark import export_benchmark
from relucert.tasks.export.faults import choose_fault, plant

SMALL = {"samples": 8, "instances": 4}
PAIR = [["0.1", "0.2"], ["1.1", "0.7"]], ["a", "b"]


def rows_of(path):
    with path.open(newline="") as stream:
        return list(csv.reader(stream))


def verified_answers(export):
    """The listed answers, each confirmed by `verify` and each witness by onnxruntime."""
    folder = export.folder / "answers"
    rows = rows_of(folder / "instances.csv")
    for (onnx, vnnlib, _, answer), entry in zip(rows, export.manifest["instances"], strict=True):
        assert relucert.verify(folder / onnx, folder / vnnlib).status == answer == entry["answer"]
        if entry["fault"]:
            witness = tuple(map(mpq, entry["witness"]))
            (query,) = read_vnnlib(folder / vnnlib).property.queries
            assert query.is_met(witness, Runtime(folder / onnx).run(witness))
    return sorted(row[3] for row in rows)


@pytest.mark.parametrize(
    ("construction", "positive", "width"),
    [("robust", None, "0.1%"), ("robust", None, "1e-20"), ("lipschitz", "0", "1/100")],
)
def test_verify_gives_the_listed_answers(tmp_path, construction, positive, width):
    data = relucert.load_data("iris", positive=positive)
    export = export_benchmark(data, tmp_path, construction=construction, fault_width=width, **SMALL)
    assert verified_answers(export) == ["sat", "sat", "unsat", "unsat"]
    assert export.warnings == ()
    for entry in export.manifest["instances"]:
        (query,) = read_vnnlib(tmp_path / entry["vnnlib"]).property.queries
        assert query.box == Box.ball(data.point(entry["index"]), mpq(export.manifest["radius"]))
    rows = rows_of(tmp_path / "instances.csv")
    assert rows == [[e["onnx"], e["vnnlib"], "300"] for e in export.manifest["instances"]]


def test_answers_include_the_rounding(tmp_path):
    export = export_benchmark("iris", tmp_path, radius="99.9999999%", faults=0, **SMALL)
    assert "sat" in verified_answers(export)
    assert "the float32 network itself fails" in export.warnings[0]


@pytest.mark.parametrize(("radius", "faults"), [("1/7", 1), (0, 0)])
def test_faces_with_no_finite_decimal_are_moved(tmp_path, radius, faults):
    data = relucert.load_data(([["1/3", "0"], ["4/3", "1"]], ["a", "b"]))
    export = export_benchmark(data, tmp_path, radius=radius, faults=faults)
    assert verified_answers(export).count("sat") == faults
    assert "no finite decimal" in export.warnings[0]
    for entry in export.manifest["instances"]:
        (query,) = read_vnnlib(tmp_path / entry["vnnlib"]).property.queries
        ball = Box.ball(data.point(entry["index"]), mpq(radius))
        assert not entry["box_is_ball"]
        assert abs(query.box.lower[0] - ball.lower[0]) < mpq(1, 10**20)
        assert not radius or (query.box.lower in ball and query.box.upper in ball)


@pytest.mark.parametrize("depth", [1, 2, 3, 5])
@pytest.mark.parametrize("decision", list(Decision))
def test_a_fault_changes_the_network_only_near_its_centre(depth, decision):
    random = Random(depth)
    sizes = [2, *[3] * (depth - 1), 2 if decision is Decision.ARGMAX else 1]
    layers = [
        (
            [[random.randint(-4, 4) for _ in range(sizes[k])] for _ in range(sizes[k + 1])],
            [random.randint(-4, 4) for _ in range(sizes[k + 1])],
        )
        for k in range(depth)
    ]
    network = Network.from_dense(layers, decision, "ab")
    box = Box.ball((mpq(-1, 10), mpq(3, 10)), mpq(1, 2))
    query = Query(box, tuple((piece,) for piece in decision.failures(0, 2)))
    fault = choose_fault(network, query, mpq(1, 10), random)
    faulty = round_weights(plant(network, fault), "float32")
    assert mpq(1, 20) < 2 * fault.reach <= mpq(1, 10)
    support = Box.ball(fault.centre, fault.reach)
    assert support.lower in box
    assert support.upper in box
    assert query.is_met(fault.centre, faulty.evaluate(fault.centre))
    for steps, share in [((0, 0), 1), ((1, -2), "1/4"), ((-4, 0), 0), ((-90, 70), 0)]:
        point = [c + k * fault.reach / 4 for c, k in zip(fault.centre, steps, strict=True)]
        expected = list(network.evaluate(point))
        expected[fault.output] += mpq(share) * fault.height
        assert list(faulty.evaluate(point)) == expected


def test_the_seed_fixes_every_byte(tmp_path):
    first, again, other = (
        export_benchmark("iris", tmp_path, seed=seed, **SMALL).manifest for seed in (1, 1, 2)
    )
    assert first == again
    assert first["samples"] != other["samples"]


def test_an_unknown_instance_is_left_out(tmp_path, monkeypatch, capsys):
    unknown = Verification(Verdict.UNKNOWN, reason="timed out after 1 s")
    monkeypatch.setattr(instances, "verify", lambda *_, **__: unknown)
    words = ["export", "iris", "--format", "vnncomp", "--samples", "4", "--faults", "1"]
    assert main([*words, "--out", str(tmp_path), "--json"]) == 3
    printed = capsys.readouterr()
    assert printed.err.count("was left out: timed out") == 3
    assert len(json.loads(printed.out)["left_out"]) == 3
    assert len(rows_of(tmp_path / "instances.csv")) == len(list(tmp_path.glob("vnnlib/*"))) == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"radius": "1e-12"}, "no float32 point"), ({"fault_width": "1e-60"}, "does not fit")],
)
def test_a_fault_that_float32_cannot_hold_is_left_out(tmp_path, options, reason):
    manifest = export_benchmark(PAIR, tmp_path, faults=2, **options).manifest
    assert manifest["instances"] == []
    assert [reason in entry["reason"] for entry in manifest["left_out"]] == [True, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"samples": 1}, "--samples must be between 2 and 2"),
        ({"instances": 3}, "--instances must be between 1 and 2"),
        ({"faults": 3}, "--faults must be between 0 and 2"),
        ({"fault_width": "100%"}, "--fault-width: .* not a share"),
        ({"fault_width": "thin"}, "--fault-width: .* not a finite number"),
        ({"radius": 0}, "no room for a fault"),
        ({"radius": "100%"}, "not below λ/2"),
        ({"timeout": 0}, "--timeout"),
        ({"samples": 2, "network": "net.json"}, "use --instances"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        export_benchmark(PAIR, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
