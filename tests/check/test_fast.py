"""Each fast path gives what the plain one gives, and `--plain` uses none."""

import math
import os
import sys
from fractions import Fraction
from random import Random

import numpy as np
import pytest

from relucert.cli.main import main
from relucert_check import CheckError, check, metric
from relucert_check.engine import Flat
from relucert_check.exact import Q
from relucert_check.fast import cores, memory, pairs
from relucert_check.fast.graph import FastGraph
from relucert_check.fast.kernels import LOOSE
from relucert_check.fast.ranges import Passes
from relucert_check.fast.replay import IntegerReplay
from relucert_check.forms import Box
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from relucert_check.region import Ranges
from support.certificates import ABSOLUTE, IDENTITY, constraint, network, query, write
from support.plane_oracle import random_layers

pytestmark = pytest.mark.usefixtures("eager")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers and /proc")
STEPS = {"steps": [["interval"]]}


def read(folder, layers):
    return read_network(Folder(write(folder, network(layers), [])))


@pytest.fixture
def two_cores(eager, monkeypatch):
    monkeypatch.setattr("relucert_check.fast.cores.cores", lambda: 2)
    monkeypatch.setattr("relucert_check.fast.entries.cores", lambda: 2)
    yield
    monkeypatch.undo()  # Before `eager` restores the same name.


def line(folder, wrong=None):
    """100 balls, of which the one at `wrong` has the other label."""
    samples, targets = [[i + 1] for i in range(100)], [int(i != wrong) for i in range(100)]
    net = network(ABSOLUTE, "sign")
    return write(folder, net, [STEPS] * 100, samples=samples, targets=targets, radius="1/2")


def test_plain_loads_no_fast_path(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "relucert_check.fast.engine", None)
    assert main(["check", str(line(tmp_path)), "--plain"]) == 0
    with pytest.raises(ImportError):
        check(tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_ranges_and_winners_with_sums_that_stop_early(tmp_path, seed):
    """The sum of three relu(3 − Σ w·relu(±(x_j − c))), each with its Σ named."""
    random, n, ramps, sums = Random(seed), 6, 12, 3
    first = [[(j == i // 2) * (-1) ** i for j in range(n)] for i in range(ramps)]
    weights = [[-random.choice((1, 1, 2, Fraction(1, 3), -1)) for _ in first] for _ in range(sums)]
    biases = [Fraction(random.randint(-4, 0), 2) for _ in first]
    net = read(tmp_path, [(first, biases), (weights, [3] * sums), ([[1] * sums], [0])])
    hull = Box([Q(-9)] * n, [Q(9)] * n)
    graph = FastGraph(hull)
    outputs = graph.flatten(net, {1: {row: [["name", []]] for row in range(sums)}})
    passes, states = Passes(Flat(graph, hull, outputs)), set()
    for count in [1] * 20 + [3, 40]:
        centres = [[Q(random.randint(-24, 24), 3) for _ in range(n)] for _ in range(count)]
        boxes = [Box([x - Q(1, 2) for x in c], [x + 1 for x in c]) for c in centres]
        for box, fast in zip(boxes, passes.run(boxes), strict=True):
            plain = Ranges(graph, box)
            states.update(fast.states.tolist())
            for z in range(n, len(graph.nodes)):
                assert (fast.lower[z], fast.upper[z]) == (plain.lower[z], plain.upper[z])
                assert fast.winner(z) == plain.winner(z)
    assert LOOSE in states


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_near_pairs(monkeypatch, dtype):
    monkeypatch.setattr(pairs, "ROWS", 7)
    random, outcomes = np.random.default_rng(0), set()
    codes, targets = random.integers(256, size=(40, 45)), random.integers(3, size=40)
    apart = np.abs(codes[:, None] - codes).max(axis=2)
    least = apart[targets[:, None] != targets].min()
    for reach in (0, least - 1, least, 255):
        low, high = ((codes + d).clip(0, 255).astype(dtype) for d in (-reach, reach))
        for search in (pairs.find_pair, metric.find_pair):
            pair = search(codes.astype(dtype), targets, low, high)
            assert (pair is not None) == (reach >= least)
            assert pair is None or (apart[pair] <= reach and len({*targets[[*pair]]}) == 2)
            outcomes.add(pair is None)
    assert outcomes == {True, False}


def test_the_integer_replay_is_exact(tmp_path):
    random = Random(0)

    def odd(powers):
        x = random.randint(-2, 2) * 2 ** random.choice(powers) + random.choice((0, 0, 1))
        return Fraction(x) ** random.choice((1, 1, -1)) if x else 0

    for power in (0, 19, 29, 30, 31, 58, 59, 60, 61, 62, 63, 70) * 3:
        layers = random_layers(random, [4, 3, 2], integers=True)
        mixed = [[odd((0, 0, power)) for _ in "xy"] for _ in "ab"], [odd((0, power)), 0]
        copies = [[0, 1], [1, 0]], [0, 0]
        layers[:0] = random.sample([mixed, copies, copies], random.randrange(4))
        net = read(tmp_path, layers)
        replay = IntegerReplay(net)
        for _ in range(8):
            point = [Q(odd((0, power))) for _ in "xy"]
            assert replay.at(point) == net.replay(point)


def test_the_integer_replay_leaves_a_value_that_grows_too_long(tmp_path):
    net = read(tmp_path, [([[10**999]], [0])] * 1300)
    assert IntegerReplay(net).at([Q(1)]) is None


@on_linux
@pytest.mark.parametrize("wrong", [None, 0, 40, 99])
def test_every_batch_is_checked_by_some_worker(tmp_path, two_cores, wrong):
    if wrong is None:
        assert check(line(tmp_path)) == check(tmp_path, plain=True)
    else:
        with pytest.raises(CheckError, match=f"entry {wrong}: "):
            check(line(tmp_path, wrong))


@on_linux
@pytest.mark.parametrize("wrong", [None, 0, 1, 2])
def test_every_relaxation_is_checked_by_some_worker(tmp_path, two_cores, monkeypatch, wrong):
    monkeypatch.setattr("relucert_check.fast.entries.MANY_RELAXATIONS", 1)
    a, b, c = (["relax", "1", [[0, [str(int(i != wrong))], None]]] for i in range(3))
    entries = [{"steps": [["split", 0, "0"], a, ["split", 0, "1/2"], b, c]}]
    queries = [query([-1], [1], [constraint(2, y=[-1])])]
    write(tmp_path, network(ABSOLUTE), entries, queries=queries)
    if wrong is None:
        assert check(tmp_path).verdict == "proved"
    else:
        with pytest.raises(CheckError, match="no positive bound"):
            check(tmp_path)


@on_linux
def test_a_worker_that_dies_fails_the_check(two_cores):
    with pytest.raises(CheckError, match="a worker was killed"):
        list(cores.spread(lambda i: i == 2 and os._exit(0), 4, "the entries", parallel=True))


@on_linux
@pytest.mark.parametrize(("patience", "here"), [(0, 1), (math.inf, 4)])
def test_workers_start_once_the_work_has_proved_slow(two_cores, monkeypatch, patience, here):
    monkeypatch.setattr(cores, "PATIENCE", patience)
    done = list(cores.spread(lambda i: (i, os.getpid()), 4, "the entries", parallel=False))
    assert [i for i, _ in done] == [0, 1, 2, 3]
    assert sum(process == os.getpid() for _, process in done) == here


def test_progress_is_shown_on_a_terminal_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cores, "PAUSE", 0)
    check(line(tmp_path))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    check(tmp_path)
    assert "checking the entries: 57%" in capsys.readouterr().err


def test_a_check_that_has_no_room_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "room", lambda: 5e6)
    with pytest.raises(CheckError, match="at least 128 MB more memory, and 5 MB are free"):
        check(line(tmp_path))


@pytest.mark.parametrize(("room", "warns"), [(1e9, True), (math.inf, False)])
def test_a_graph_that_grows_too_fast_is_foretold(tmp_path, monkeypatch, capsys, room, warns):
    """10 MB for each layer from the 20th to the 40th, with 280 to go."""
    monkeypatch.setattr(memory, "room", lambda: room)
    monkeypatch.setattr(memory, "used", iter([0, 200e6]).__next__)
    net = network(IDENTITY * 320, "sign")
    check(write(tmp_path, net, [STEPS], samples=[[1]], targets=[1], radius="1/2"))
    assert ("needs 2,928 MB more memory" in capsys.readouterr().err) == warns


@on_linux
def test_the_room_is_read_from_the_machine():
    assert 0 < memory.used() < math.inf
    assert 0 < memory.room() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
