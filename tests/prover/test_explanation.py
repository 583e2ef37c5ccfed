"""A ball that is unknown or slow names its open units as the construction did."""

import pytest

from relucert import Builder, Network, UndecidedError, certify, check
from relucert.reports.summary import summary_text

OPEN = "units that stayed open: 4, with 3 in layer 0 (such as ramp[0]), 1 in layer 1 (such as fold)"


@pytest.fixture
def run():
    net = Builder(3)
    net.layer(ramp=net.inputs + net.inputs[[1, 2, 0]], stable=net.inputs + 5, unread=net.inputs)
    net.layer(fold=net["ramp"].sum() - 2 * net["ramp"][0] - 1, kept=net["stable"].sum())
    network = net.output(net["kept"] - net["fold"], "sign", "ab")
    data = [[0, 0, 0], [-9, -9, -9]], ["b", "a"]
    return lambda: certify(data, network=network, radius=1, presolve="slice", jobs=1)


def test_an_unknown_ball(monkeypatch, run):
    def timed_out(*_):
        raise UndecidedError("timed out")

    monkeypatch.setattr("relucert.prover.box_prover.BoxProver.decide", timed_out)
    assert run().balls[0].reason == f"timed out; {OPEN}"


def test_a_slow_ball(monkeypatch, run):
    assert "slow" not in summary_text(run())
    monkeypatch.setattr("relucert.tasks.job._SLOW_SECONDS", 0)
    slow = run()
    assert (slow.balls[0].verdict, slow.balls[0].reason.partition("; ")[2]) == ("proved", OPEN)
    assert "slow       2 balls; sample " in summary_text(slow)


@pytest.mark.parametrize("exact_margin", [False, True])
@pytest.mark.parametrize(("radius", "verdict"), [("1/2", "proved"), (2, "refuted")])
def test_a_slow_ball_is_no_hole_in_the_proof(monkeypatch, tmp_path, radius, verdict, exact_margin):
    monkeypatch.setattr("relucert.tasks.job._SLOW_SECONDS", 0)
    network = Network.from_dense([([[1], [-1]], [0, 0]), ([[1, -1]], [0])], "sign", "ab")
    data, options = ([[-1], [1]], ["a", "b"]), {"exact_margin": exact_margin, "out": tmp_path}
    slow = certify(data, network=network, radius=radius, presolve="slice", jobs=1, **options)
    assert slow.balls[0].reason.startswith("took")
    assert slow.verdict == check(tmp_path).verdict == verdict
