"""Sums of curves that are compared with no layer of their own become one tree of maxima."""

import pytest

import relucert
from relucert.presolve.rewriting.opposed import Opposed
from support.certificates import eager_fast_paths
from support.graphs import assert_the_checker_builds_the_same
from support.nearest import MINIMA, TERMS, nearest

WINE, DIGITS = relucert.load_data("wine"), relucert.load_data("digits")
DATA = {
    "wine": WINE.subset(range(0, len(WINE), 15)),
    # Images share most of their values, so the terms of two distances cancel in part.
    "images": DIGITS.subset([i for i in range(100) if DIGITS.targets[i] < 2][:8]),
}


def late_relus(network, hull):
    graph = assert_the_checker_builds_the_same(network, hull)
    late = graph.reached[graph.origins[:, 0] > 0].tolist()
    return [node for node in late if graph.sides(node)[0].is_zero]


@pytest.mark.parametrize("minimum", MINIMA)
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("name", DATA)
def test_no_relu_is_left_of_any_spelling(name, term, minimum):
    for carries_a_pair in (False, True) if TERMS[term][0] else (False,):
        network, radius = nearest(DATA[name], term, minimum, carries_a_pair=carries_a_pair)
        assert not late_relus(network, DATA[name].hull(radius))


def test_rewritten_sums_would_not_cancel(monkeypatch):
    monkeypatch.setattr(Opposed, "open", lambda *_: None)
    network, radius = nearest(DATA["wine"], "capped", "drop")
    assert late_relus(network, DATA["wine"].hull(radius))


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("term", ["rising hinge", "capped"])
def test_both_checkers_accept_the_recalled_sums(term, tmp_path):
    network, radius = nearest(DATA["images"], term, "total_less_most")
    run = relucert.certify(DATA["images"], network=network, radius=radius, jobs=1, out=tmp_path)
    proof = (tmp_path / "proof.jsonl").read_text()
    assert '["recall",' in proof
    assert '["case",' not in proof
    with eager_fast_paths():
        checks = [relucert.check(tmp_path, plain=plain) for plain in (False, True)]
    assert {run.verdict, *(each.verdict for each in checks)} == {"proved"}
