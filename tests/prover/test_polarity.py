"""Which maximum polarity takes apart, and which suspect gets its LP."""

import json

import pytest

import relucert
from benchmarks.zoo import construction
from relucert.model.form import Form
from relucert.model.work import OutOfWorkError
from relucert.prover.routes import Routes

DIGITS = relucert.load_data("digits")
pytestmark = pytest.mark.usefixtures("no_pages")


def proved_steps(name, samples, folder):
    data = DIGITS.subset(range(samples))
    run = relucert.certify(data, construction=construction(name), jobs=1, out=folder, timeout=5)
    assert run.verdict == relucert.check(folder).verdict == "proved"
    lines = map(json.loads, (folder / "proof.jsonl").read_text().splitlines())
    return [step for line in lines for step in line.get("steps", [])]


def test_a_label_is_forked_before_the_distance_that_it_travels_with(tmp_path):
    names = {step[0] for step in proved_steps("knockout_with_labels", 200, tmp_path)}
    assert "trade" in names
    assert "branch" not in names


@pytest.mark.parametrize("rewrite", ["", "+shuffle+rescale"])
def test_scores_that_inhibit_each_other_keep_their_order_with_no_search(rewrite, tmp_path):
    steps = proved_steps(f"hamming_maxnet{rewrite}", 30, tmp_path)
    assert {step[0] for step in steps} <= {"interval", "case", "pick", "each", "settle", "close"}


def test_a_long_chain_is_forked_at_its_head_on_nearly_every_ball(tmp_path):
    steps = proved_steps("nudged_regrets", 300, tmp_path)
    assert len({step[1] for step in steps if step[0] == "each"}) <= 4


def test_a_suspect_that_runs_out_of_work_lets_the_next_go_first():
    routes, (large, small), asked = Routes.__new__(Routes), map(Form.of, (1, 2)), []

    def lowest_point(goal):
        asked.append(goal)
        if goal is large:
            raise OutOfWorkError
        return "witness"

    routes._suspects = {large.key: large, small.key: small}
    routes._lowest_point = lowest_point
    with pytest.raises(OutOfWorkError):
        routes._by_suspects()
    assert routes._by_suspects() == "witness"
    assert asked == [large, small]
