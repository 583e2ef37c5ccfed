import random

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Network, Verdict
from relucert.formats.onnx.runtime import Runtime
from relucert.formats.onnx.writing import onnx_model
from relucert.model.float_weights import (
    float32_above,
    float32_below,
    nearest_float32,
    round_weights,
)
from relucert.model.settings import Settings
from relucert.tasks.job import prepare_prover
from support.plane_oracle import dense_layers, random_data, random_layers


def shuffled_run(layers, point, chance):
    """Float32 execution as a random tree of additions, some of them fused with their product."""
    signals = list(point)
    for depth, (weights, bias) in enumerate(layers, start=1):
        sums = []
        for row, offset in zip(weights, bias, strict=True):
            operands = [mpq(w) * x for w, x in zip(row, signals, strict=True) if w] + [mpq(offset)]
            while len(operands) > 1:
                chance.shuffle(operands)
                fused, other = operands.pop(), nearest_float32(operands.pop())
                fused = fused if chance.random() < 0.5 else nearest_float32(fused)
                operands.append(nearest_float32(fused + other))
            sums.append(operands[0] if depth == len(layers) else max(operands[0], mpq(0)))
        signals = sums
    return signals


def float32_points(box, chance, count):
    for _ in range(count):
        ends = zip(map(float32_above, box.lower), map(float32_below, box.upper), strict=True)
        yield [
            chance.choice([a, b, nearest_float32(a + (b - a) * mpq(chance.random()))])
            for a, b in ends
        ]


@pytest.mark.parametrize("construction", ["robust", "lipschitz", "shallow"])
def test_no_float32_run_falls_below_the_proved_margin(construction, tmp_path):
    chance = random.Random(0)
    points = [[mpq(chance.randint(0, 9000), 7) for _ in range(3)] for _ in range(6)]
    data = relucert.DataSet.from_points(points, "ababab")
    options = {"construction": construction, "float32": True, "jobs": 1, "out": tmp_path}
    run = relucert.certify(data, radius="99.9%", **options)
    assert run.verdict is Verdict.PROVED
    assert run.float32_radius >= run.radius
    assert relucert.check(tmp_path).float32
    runtime, layers = Runtime(onnx_model(run.network, "float32")), dense_layers(run.network)
    inexact = 0
    for ball in run.balls:
        for point in float32_points(Box.ball(data.point(ball.index), run.radius), chance, 8):
            for outputs in (runtime.run(point), shuffled_run(layers, point, chance)):
                assert run.network.decision.margin(outputs, ball.index % 2, 2) >= ball.margin
                inexact += tuple(outputs) != run.network.evaluate(point)
    assert inexact


@pytest.mark.parametrize("scale", [1, mpq(2) ** -70, mpq(2) ** -140, mpq(2) ** 30])
def test_no_float32_run_of_a_random_network_leaves_its_bounds(scale):
    """On one-point boxes the bounds hold nothing but the rounding, down to subnormals."""
    for seed in range(25):
        chance = random.Random(seed)
        layers = [
            (
                [[w * (scale if k == 1 else 1) for w in row] for row in weights],
                [b * scale for b in bias],
            )
            for k, (weights, bias) in enumerate(random_layers(chance, [4, 5, 2], 3, seed % 2 == 0))
        ]
        network = round_weights(Network.from_dense(layers), "float32")
        runtime = Runtime(onnx_model(network, "float32"))
        for point in float32_points(Box.ball([mpq(0)] * 3, scale * mpq(7, 3)), chance, 3):
            box = Box.ball(point, mpq(0))
            prover = prepare_prover(network, box, Settings(float32=True), wants_proof=False)
            (ranges,) = prover.ranges([box], "queries")
            for outputs in (runtime.run(point), shuffled_run(dense_layers(network), point, chance)):
                for form, value in zip(prover.graph.outputs, outputs, strict=True):
                    for end in (ranges.float_end, ranges.end):
                        assert end(form) <= value <= end(form, top=True)


def test_iris_near_the_limit_is_refuted_in_onnxruntime():
    iris = relucert.load_data("iris").subset([4, 25, 26, 70, 127, *range(50, 150, 20)])
    run = relucert.certify(iris, radius="99.9999999%", float32=True, jobs=1)
    assert run.verdict is Verdict.REFUTED
    runtime = Runtime(onnx_model(run.network, "float32"))
    for ball in (ball for ball in run.balls if ball.witness):
        assert ball.witness in Box.ball(run.data.point(ball.index), run.radius)
        assert all(nearest_float32(x) == x for x in ball.witness)
        assert abs(runtime.run(ball.witness)[0] - (iris.targets[ball.index] + 1)) >= mpq(1, 2)
    assert mpq(9, 100) <= run.float32_radius < run.radius
    again = relucert.certify(iris, radius=run.float32_radius, float32=True, jobs=1)
    assert again.verdict is Verdict.PROVED


def test_a_witness_is_reported_as_the_checker_replays_it(tmp_path, monkeypatch):
    """Another order of addition may turn a tie into a wrong label."""
    monkeypatch.setattr(Runtime, "run", lambda *_: (mpq(1, 2**30),))
    network = Network.from_dense([([[0]], [0]), ([[1]], [0])], "sign", "01")
    options = {"radius": 1, "float32": True, "jobs": 1, "out": tmp_path}
    run = relucert.certify(([[0]], [0]), network=network, **options)
    assert [ball.found_label for ball in run.balls] == [None]
    assert run.verdict == relucert.check(tmp_path).verdict == "refuted"


def test_a_possible_overflow_is_unknown():
    network = Network.from_dense([([[2**100]], [0]), ([[2**100]], [-1])], "sign", "01")
    run = relucert.certify(([[-1], [1]], [0, 1]), network=network, float32=True)
    assert {(ball.verdict, "overflow" in ball.reason) for ball in run.balls} == {("unknown", True)}
    assert run.float32_radius is None


@pytest.mark.parametrize("options", [{"exact_margin": True}, {"presolve": "none"}])
def test_options_that_float32_cannot_honour_are_refused(options):
    with pytest.raises(relucert.InputError, match="drop --"):
        relucert.certify(random_data(random.Random(0), 4, 1, 2), float32=True, **options)


def test_a_ball_without_a_float32_point_is_not_called_proved():
    # Float32 has steps of 128 here, so both samples round to the threshold itself.
    network = Network.from_dense([([[1]], [-1_700_000_000])], "sign", "01")
    data = [[1_699_999_990], [1_700_000_010]], [0, 1]
    run = relucert.certify(data, network=network, float32=True)
    assert all(ball.verdict == "unknown" and "no float32" in ball.reason for ball in run.balls)
    assert run.float32_radius is None


def test_a_run_moves_to_workers_after_its_first_refutation(monkeypatch, tmp_path):
    monkeypatch.setattr("relucert.runner.running._SECONDS_IN_PROCESS", 0)
    network = Network.from_dense([([[1]], [0])], "sign", "01")
    options = {"network": network, "radius": 2, "float32": True, "jobs": 2, "out": tmp_path}
    assert relucert.certify(([-1, 1], [0, 1]), **options).verdict == "refuted"
    assert relucert.check(tmp_path).refuted == 2
