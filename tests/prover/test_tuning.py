"""The format freezes no choice of the prover: differently tuned, it still satisfies the checker."""

import json

import pytest

import relucert
from benchmarks.zoo import construction
from relucert.presolve.rewriting.clips import Clips
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.opposed import Opposed
from relucert.presolve.rewriting.rewriter import Rewriter
from relucert.prover.routes import Routes

WINE = relucert.load_data("wine")
ROWS = range(0, len(WINE), 15)
DATA = relucert.DataSet.from_points([WINE.point(i) for i in ROWS], [WINE.label(i) for i in ROWS])
NAMES = "robust", "nearest_l2", "trapezoids", "line", "nearest_linf"


def other_order(patch):
    """Clips are made before sums are opened, and signals are not looked at first."""
    rewrite, make = Rewriter.rewrite, Clips.make
    patch.setattr(Rewriter, "rewrite", lambda *a: rewrite(*a[:2], a[2]._replace(signals=[])))
    patch.setattr(Clips, "make", lambda self, draft, _: opening(Names(self._nodes), draft) or 0)
    opening = Names.open_cancelling

    def clipping(names, draft):
        make(
            Clips(names._nodes, Lifts(names._nodes, names, Opposed(names._nodes, None))),
            draft,
            bool,
        )

    patch.setattr(Names, "open_cancelling", clipping)


def thresholds(**values):
    def change(patch):
        for name, value in values.items():
            module, constant = name.split("__", 1)
            package = "rewriting." * (module in ("rewriter", "lifts", "names"))
            patch.setattr(f"relucert.presolve.{package}{module}.{constant}", value)

    return change


TUNINGS = {
    "order": other_order,
    "short": thresholds(
        rewriter__SHORT_FORM=4,
        lifts__SHORT_FORM=4,
        names__SHORT_FORM=4,
        by_rows___LONGEST_KEPT=0,
    ),
    "long": thresholds(
        rewriter__SHORT_FORM=40,
        lifts__SHORT_FORM=40,
        names__SHORT_FORM=40,
        slicing__SHORT_FORM=2,
    ),
    "routes": lambda patch: patch.setattr(Routes, "_by_polarity", lambda _: None),
}


def proofs(folder):
    found = []
    for name in NAMES:
        out = folder / name
        run = relucert.certify(DATA, construction=construction(name), jobs=1, out=out)
        assert run.verdict == "proved"
        found.append((out / "proof.jsonl").read_text().splitlines()[1:])
    return found


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return proofs(tmp_path_factory.mktemp("usual"))


@pytest.mark.parametrize("tuning", TUNINGS)
def test_another_prover_writes_other_proofs_that_check(tuning, usual, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        TUNINGS[tuning](patch)
        assert proofs(tmp_path) != usual
    assert {relucert.check(tmp_path / name).verdict for name in NAMES} == {"proved"}


def step_names(folder):
    lines = map(json.loads, (folder / "proof.jsonl").read_text().splitlines())
    return {step[0] for line in lines for step in line.get("steps", ())}


def test_a_difference_of_distances_is_bounded_feature_by_feature(tmp_path):
    """In 19 features the samples differ by less than μ, so forks in the whole sum are 2¹⁹."""
    data = [[0] * 20, [100] + [1] * 19], ["a", "b"]
    run = relucert.certify(data, construction=construction("nearest_l1"), jobs=1, out=tmp_path)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    assert "curves" in step_names(tmp_path)


@pytest.mark.parametrize("name", ["polytopes", "residual_peeling"])
def test_maxima_of_long_sums_and_dense_bases_need_only_intervals(name):
    run = relucert.certify(WINE, construction=construction(name), jobs=1)
    assert {ball.closed_by for ball in run.balls} == {"filter"}
