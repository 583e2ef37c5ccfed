"""Lipschitz bounds against the gradients of all linear regions."""

import random
import threading
from contextlib import contextmanager
from fractions import Fraction
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import z3

from relucert import InputError, Network, UndecidedError, Verdict, build, check, load_data
from relucert.model.deadline import Deadline
from relucert.tasks.lipschitz import task as lipschitz
from relucert.tasks.lipschitz.task import lipschitz_bounds
from support.plane_oracle import _phases, dense_layers, disguised, random_data, random_layers


def by_all_patterns(layers):
    """The steepest gradient of every pattern of ReLU phases that holds on an open set."""
    inputs = len(layers[0][0][0])
    x, solver = [*z3.RealVector("x", inputs), z3.RealVal(1)], z3.SolverFor("QF_LRA")

    def steepest(depth, signals, neuron):
        if depth == len(layers):
            return np.abs(signals[:, :-1]).sum(axis=1).max()
        if depth == 0 or neuron == len(signals):
            signals = np.array(layers[depth][0]) @ signals
            signals[:, -1] += layers[depth][1]
            return steepest(depth + 1, signals, 0)
        row, found = signals[neuron], []
        for sign in (1, -1) if row.any() else (1,):
            solver.push()
            total = z3.Sum([z3.RealVal(sign * w) * v for w, v in zip(row, x, strict=True)])
            solver.add(total > 0 if row.any() else True)
            if solver.check() == z3.sat:
                phase = signals.copy()
                phase[neuron] *= sign > 0
                found.append(steepest(depth, phase, neuron + 1))
            solver.pop()
        return max(found)

    return steepest(0, np.eye(inputs, inputs + 1, dtype=int).astype(object), 0)


def by_all_polygons(layers, far=Fraction(10**6)):
    square = [np.array([far * a, far * b, 1]) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    regions = [(square, np.eye(2, 3, dtype=int).astype(object))]
    for depth, (weights, bias) in enumerate(layers, start=1):
        regions = [(p, weights @ signals + np.outer(bias, [0, 0, 1])) for p, signals in regions]
        for neuron in range(len(bias) if depth < len(layers) else 0):
            regions = [part for region in regions for part in _phases(*region, neuron)]
    return max(np.abs(signals[:, :2]).sum(axis=1).max() for _, signals in regions)


def checked_bounds(network, folder, **options):
    bounds = lipschitz_bounds(network, out=folder, **options)
    assert check(folder, plain=True).lipschitz == (bounds.lower, bounds.upper)
    return bounds


def assert_exact(network, constant):
    with TemporaryDirectory() as folder:
        bounds = checked_bounds(network, folder)
    assert (bounds.lower, bounds.upper, bounds.verdict) == (constant, constant, Verdict.PROVED)
    (x, y), (fx, fy) = np.array(bounds.points), np.array([*map(network.evaluate, bounds.points)])
    assert np.abs(fx - fy).max() == constant * np.abs(x - y).max() and (x != y).any()


@pytest.fixture
def no_lucky_points(monkeypatch):
    """A lower bound that is right from the start would hide a search that prunes too much."""
    monkeypatch.setattr(lipschitz._Pairs, "tries", lambda *_: iter(()))


@pytest.mark.parametrize("seed", range(40))
def test_small_random_networks(seed, request):
    if seed % 5:
        request.getfixturevalue("no_lucky_points")
    widths = [[4, 1], [3, 3, 2], [2, 2, 2, 1], [3]][seed // 2 % 4]
    layers = random_layers(random.Random(seed), widths, 1 + seed % 3, integers=seed % 2)
    assert_exact(Network.from_dense(layers), by_all_patterns(layers))


def test_long_sums(no_lucky_points):
    layers = random_layers(random.Random(0), [11, 2, 1])
    network = Network.from_dense(layers)
    assert_exact(network, by_all_polygons(dense_layers(network)))


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 6, 7])
def test_memorizers_with_a_fault(seed, bent_memorizer, no_lucky_points):
    network = bent_memorizer(seed, samples=3)[1]
    assert_exact(network, by_all_polygons(dense_layers(network)))


@pytest.mark.parametrize("seed", range(12))
def test_the_lipschitz_construction_has_the_least_possible_constant(seed):
    coin = random.Random(seed)
    data = random_data(coin, 6 + seed // 4, 3, 2, grid=coin.choice([4, 12]))
    network = build(data, construction="lipschitz")
    assert_exact(
        disguised(network, coin) if seed % 3 == 0 else network, 2 / data.separation.distance
    )


def test_all_of_iris():
    data = load_data("iris", positive="1")
    assert_exact(build(data, construction="lipschitz"), 10)


@pytest.mark.parametrize(("construction", "constant"), [("lipschitz", 2), ("robust", 8000)])
def test_a_chain_of_many_features_needs_no_cut(construction, constant, tmp_path):
    """Its first link lies level with plain hinges, and its second has the other label."""
    points = np.arange(3)[:, None].repeat(40, axis=1)
    network = build((points, [0, 1, 0]), construction=construction)
    bounds = checked_bounds(network, tmp_path, timeout=20)
    assert bounds.lower == bounds.upper == constant
    assert '"cut"' not in (tmp_path / "proof.jsonl").read_text()


def test_a_narrow_ramp_far_away_counts():
    far, narrow = 10**30, Fraction(1, 10**30)
    layers = [([[1], [1]], [-far, -far - narrow]), ([[7, -7]], [0])]
    assert_exact(Network.from_dense(layers), 7)


def test_a_pattern_that_holds_only_on_a_hyperplane_does_not_count():
    # relu(x + y) − relu(−2x − 2y) + relu(3x + 3y) has the slope 12 with all three active.
    layers = [([[1, 1], [-2, -2], [3, 3]], [0, 0, 0]), ([[1, -1, 1]], [0])]
    assert_exact(Network.from_dense(layers), 8)


@contextmanager
def out_of_time_after(looks):
    left = iter(range(looks))

    def look(self):
        if next(left, None) is None:
            raise UndecidedError("timed out")
        return 60.0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Deadline, "check", look)
        yield


@pytest.mark.parametrize("looks", [0, 2, 10, 30, 100])
def test_the_bounds_hold_wherever_the_time_runs_out(looks, tmp_path):
    network = Network.from_dense(random_layers(random.Random(4), [4, 4, 2]))
    with out_of_time_after(looks):
        bounds = checked_bounds(network, tmp_path)
    assert bounds.lower <= by_all_polygons(dense_layers(network)) < bounds.upper
    assert (bounds.verdict, bounds.reason) == (Verdict.UNKNOWN, "timed out")


def test_a_later_run_in_the_same_folder_loses_nothing(tmp_path, capsys):
    network = Network.from_dense(random_layers(random.Random(4), [4, 4, 2]))
    reached = []
    for looks in (0, 100, 0, 30, 10**6, 0):
        with out_of_time_after(looks):
            bounds = checked_bounds(network, tmp_path)
        reached.append((bounds.lower, bounds.upper))
    constant = by_all_polygons(dense_layers(network))
    assert reached[0][1] > reached[1][1] > constant
    assert reached[1] == reached[2] == reached[3]
    assert reached[4] == reached[5] == (constant, constant)
    assert "resuming" in capsys.readouterr().err


def test_a_file_that_is_slow_to_read_is_given_up(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(lipschitz, "load_network", lambda _: release.wait())
    with pytest.raises(UndecidedError, match="timed out"):
        lipschitz_bounds("large.onnx", timeout=0.01)
    release.set()


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_time_limit_must_be_a_positive_number(timeout):
    with pytest.raises(InputError, match="--timeout"):
        lipschitz_bounds(Network.from_dense([([[1]], [0])]), timeout=timeout)


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_is_decided_on_the_right_side(seed, tmp_path):
    network = Network.from_dense(random_layers(random.Random(seed), [4, 3, 1]))
    constant = by_all_polygons(dense_layers(network))
    thresholds = constant / 2, constant - Fraction(1, 10**30), constant, 2 * constant
    for k, threshold in enumerate(thresholds):
        bounds = checked_bounds(network, tmp_path / str(k), threshold=threshold)
        assert bounds.lower <= constant <= bounds.upper
        assert bounds.lower > threshold if constant > threshold else bounds.upper <= threshold


def test_a_threshold_ends_the_search_early():
    network = Network.from_dense([([[3]], [-15]), ([[1]], [0])])
    bounds = lipschitz_bounds(network, threshold="6.5")
    assert bounds.lower < 3 == bounds.upper
    assert (bounds.verdict, "threshold" in bounds.reason) == (Verdict.UNKNOWN, True)
