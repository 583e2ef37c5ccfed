"""Maxima, clips and norms that are spelled by hand get graphs on which intervals are enough."""

import random
from itertools import product

import pytest
from gmpy2 import mpq

import relucert
from benchmarks.zoo import construction
from benchmarks.zoo.spelled import SPELLED
from benchmarks.zoo.textbook import TEXTBOOK
from relucert.presolve.bases.unmixing import unmixed
from relucert.presolve.flatten import flatten
from support.graphs import assert_the_checker_builds_the_same, interval
from support.plane_oracle import random_data

DIGITS = relucert.load_data("digits")
# Images share most of their values, so the terms of two distances cancel in part.
IMAGES = DIGITS.subset([i for i in range(200) if DIGITS.targets[i] < 2][:24])


@pytest.mark.parametrize("name", SPELLED | TEXTBOOK)
def test_the_checker_builds_the_same_graph(name):
    data = random_data(random.Random(0), 9, 10, 2, grid=3)
    network = relucert.build(data, construction=construction(f"{name}+shuffle"))
    assert_the_checker_builds_the_same(network, data.hull(mpq(1)))


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    "name",
    [
        "blockwise_budget",
        "clamped_prototypes",
        "clamped_register",
        "detour_boxes",
        "envelope_midpoint",
        "line_medians",
        "pair_norm_plateaus",
        "running_l1_lanes",
        "shared_hinge_manhattan",
        "slew_limited_scan",
        "ternary_l1",
        "top_two_neighbour",
        "veto_by_tents",
        "worst_row",
    ],
)
def test_intervals_close_every_ball(name, tmp_path):
    run = relucert.certify(IMAGES, construction=construction(name), jobs=1, out=tmp_path, timeout=1)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    assert '["case",' not in (tmp_path / "proof.jsonl").read_text()


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("blockwise_budget+insert_identities", 24),
        ("clamped_prototypes+duplicate", 100),
        ("clamped_prototypes+shuffle", 100),
        ("greedy_rules+duplicate", 100),
        ("greedy_rules+insert_identities", 100),
        ("running_l1_lanes+insert_identities", 60),
        ("top_two_neighbour+shuffle", 12),
        ("worst_row+insert_identities", 24),
    ],
)
def test_intervals_still_do_after_a_rewrite(name, samples, tmp_path):
    data = DIGITS.subset(range(samples))
    run = relucert.certify(data, construction=construction(name), jobs=1, out=tmp_path, timeout=1)
    assert run.verdict == relucert.check(tmp_path).verdict == "proved"
    assert '["case",' not in (tmp_path / "proof.jsonl").read_text()


def graph_of(name, data=IMAGES):
    return flatten(relucert.build(data, construction=construction(name)), data.hull(mpq(1)))


def test_a_running_maximum_of_scores_keeps_no_relu():
    assert (graph_of("euclid_running_max").forms[:, 0] == 0).sum() <= len(IMAGES.classes)


@pytest.mark.parametrize("name", ["euclid_running_max", "nudged_regrets"])
def test_a_patch_on_an_output_stays_out_of_its_running_maxima(name):
    twin = relucert.build(IMAGES, construction=construction(f"{name}+needle"))
    graph = flatten(twin, IMAGES.hull(mpq(8)))
    read = {v for form in graph.outputs for v in form.variables if graph.node(v)}
    (patch,) = (v for v in read if graph.sides(v)[0].is_zero)
    sides = (side for v in read for side in graph.sides(v))
    assert not any(patch in side.variables for side in sides)


def test_a_chain_goes_on_past_scores_that_agree_in_most_weights():
    graph = graph_of("nudged_regrets", relucert.load_data("iris").subset(range(0, 100, 2)))
    sides = (side for node in graph.reached[4:].tolist() for side in graph.sides(node))
    assert not any(len(side.weights) > 1 and side.variables[-1] >= 4 for side in sides)


def test_short_sums_that_are_only_copied_are_compared_as_they_are():
    net = relucert.Builder(1)
    net.layer(hinge=net.constant([net.inputs - k for k in range(4)]))
    net.layer(a=net["hinge"][:2].sum(), b=net["hinge"][2:].sum())
    net.layer(a=net["a"], drop=net["a"] - net["b"] - 1)
    graph = flatten(net.output(net["a"] - net["drop"]), relucert.Box.ball([mpq(0)], mpq(9)))
    assert len(graph.reached) == 1 + 4 + 1


def test_a_running_sum_may_take_z_in_before_the_relu_that_makes_it_absolute():
    net = relucert.Builder(15)
    x, total = net.inputs, net.constant(100)
    for start in (0, 5, 10):
        z = x[start : start + 5] - 1
        net.layer(x=x + 9, under=-z, total=total + z.sum())
        x, total = net["x"] - 9, net["total"] + 2 * net["under"].sum()
    graph = flatten(net.output(total), relucert.Box.ball([mpq(0)] * 15, mpq(2)))
    (output,) = graph.outputs
    ends = zip(*map(graph.range, output.variables), strict=True)
    assert output.interval(*(dict(zip(output.variables, end)) for end in ends)) == (100, 145)  # noqa: B905


def test_minima_of_sums_with_common_terms_are_one_tree():
    data = DIGITS.subset(range(100))
    graph = graph_of("greedy_rules", data)
    assert {len(form.weights) for form in graph.outputs} == {1}
    later = map(graph.sides, graph.reached[graph.origins[:, 0] >= 2].tolist())
    assert all(a.weights and a.variables != b.variables for a, b in later)


@pytest.mark.parametrize("shared", [0, 15])
def test_a_carried_sum_cancels_however_much_it_shares_with_its_rival(shared):
    net = relucert.Builder(50)
    net.layer(part=net.inputs)
    a, b = net["part"][20 - shared :].sum(), net["part"][:20].sum()
    net.layer(b=b, drop=b - a)
    graph = flatten(net.output(net["b"] - net["drop"]), relucert.Box.ball([mpq(0)] * 50, mpq(1)))
    (least,) = graph.outputs[0].variables
    assert graph.range(least)[1] == 0


@pytest.mark.parametrize(("lower", "upper"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_a_clip_between_two_forms_has_exact_intervals(lower, upper):
    """Each of its ReLUs may face either way."""
    net = relucert.Builder(2)
    net.layer(r=net.inputs[0] + 9, play=net.inputs[1])
    below, above = net["r"] - 9 + net["play"], net["r"] - 9 - net["play"]
    net.layer(r=net["r"], play=net["play"], below=lower * below, above=upper * above)
    r, play = net["r"] - 9, net["play"]
    clip = net["below"] - net["above"] - play + (lower < 0) * (r + play) - (upper < 0) * (r - play)
    hull = relucert.Box((mpq(-5), mpq(-1)), (mpq(5), mpq(2)))
    network = net.output(clip)
    graph = assert_the_checker_builds_the_same(network, hull)
    for low, high in (((3, 0), (4, 1)), ((-4, 1), (-3, 2)), ((-1, 1), (1, 2))):
        box = relucert.Box(*(tuple(map(mpq, end)) for end in (low, high)))
        corners = [network.evaluate(p)[0] for p in product(*zip(box.lower, box.upper, strict=True))]
        assert interval(graph, box) == [min(corners), max(corners)]


@pytest.mark.parametrize(("lower", "upper"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_the_checker_follows_a_clip_between_forms_with_a_long_lead(lower, upper):
    lead = 1 + mpq(1, 2**70)
    relus = [[lower, 0, lower * lead], [upper, -upper, upper * lead]], [0, -2 * upper]
    network = relucert.Network.from_dense([relus, ([[1, -1]], [0])])
    assert_the_checker_builds_the_same(network, relucert.Box.ball([mpq(0)] * 3, mpq(1)))


def test_counts_that_are_capped_are_no_mix_of_each_other():
    network = relucert.build(
        DIGITS.subset(range(40)), construction=construction("prefix_thermometer")
    )
    assert all(layer < len(network.layers) - 2 for layer, _ in unmixed(network)[1])


def test_a_fold_of_two_kinks_has_only_rising_facets():
    graph = graph_of("cordic")
    outer = graph.reached[graph.origins[:, 0] == 2].tolist()
    assert outer
    assert min(w for node in outer for side in graph.sides(node) for w in side.weights) > 0
