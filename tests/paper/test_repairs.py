"""Each counterexample to the printed appendix, beside the repair that we build."""

from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from relucert import DataSet, Formula, Graph, InputError, Network
from relucert_constructions import robust
from relucert_constructions.norm import linf_norm_network
from support import brute_force

SIX = list(range(1, 7))


def verdict(data, network, radius="1/2"):
    return relucert.certify(data, network=network, radius=radius, jobs=1).verdict


def printed_formula_data(k, clause):
    """The clause's point is at k·Q/4.1, whatever its width."""
    base = relucert.formula_data(Formula(k, []))
    point = [k * ((v in clause) - (-v in clause)) / mpq(41, 10) for v in range(1, k + 1)]
    rows = range(len(base))
    return DataSet.from_points([*map(base.point, rows), point], [*map(base.label, rows), "0"])


def printed_network(assignment, rounded=mpq, decision="positive"):
    size = mpq(rounded(2 / mpq(3 * len(assignment))))
    row = [size if literal > 0 else -size for literal in assignment]
    layers = [([row, [-u for u in row]], [-1, -1]), ([[1, 1]], [0])]
    return Network.from_dense(layers, decision, "01")


def test_a_sum_of_relus_needs_zero_to_count_as_negative():
    data, assignment = printed_formula_data(6, SIX), [-1, *SIX[1:]]
    assert verdict(data, printed_network(assignment, decision="sign")) == "refuted"
    assert verdict(data, printed_network(assignment)) == "proved"


def test_the_printed_network_is_robust_for_the_62_unequal_assignments():
    data = printed_formula_data(6, SIX)
    failing = [
        a for a in brute_force.assignments(6) if verdict(data, printed_network(a)) != "proved"
    ]
    assert failing == [tuple(SIX), tuple(-v for v in SIX)]


def test_a_satisfiable_formula_can_have_no_robust_network():
    clauses = [a for a in brute_force.assignments(6) if 1 in a]
    assert relucert.reduce_nae_sat(Formula(6, clauses)).satisfiable is False
    assert relucert.reduce_nae_sat(Formula(6, clauses[1:])).satisfiable is True


def test_with_all_literals_false_it_is_the_second_neuron_that_fails():
    network, data = printed_network([-v for v in SIX]), printed_formula_data(6, SIX)
    centre = data.point(len(data) - 1)
    assert network.evaluate([x - mpq(1, 2) for x in centre]) == (0,)
    assert network.evaluate([x + mpq(1, 2) for x in centre]) == (mpq(38, 123),)


def test_the_separation_of_a_formula_is_a_little_over_k():
    assert printed_formula_data(6, SIX).separation.distance == mpq(3003, 500)
    assert relucert.formula_data(Formula(6, [SIX])).separation.distance == mpq(3003, 500)


@pytest.mark.parametrize("width", range(2, 9))
def test_the_printed_clause_point_works_for_widths_5_and_6_only(width):
    equal, one_off = list(range(1, 9)), [-1, *range(2, 9)]
    clause = equal[:width]

    def works(data):
        return [verdict(data, printed_network(a)) for a in (equal, one_off)] == [
            "refuted",
            "proved",
        ]

    assert works(printed_formula_data(8, clause)) == (width in (5, 6))
    assert works(relucert.formula_data(Formula(8, [clause])))


@pytest.mark.parametrize(("k", "kind"), [(6, np.float32), (11, np.float64)])
def test_rounding_breaks_the_printed_weights_and_not_ours(k, kind):
    formula, assignment = Formula(k, [SIX]), [-1, *range(2, k + 1)]
    data = relucert.formula_data(formula)
    assert verdict(data, printed_network(assignment, lambda u: float(kind(float(u))))) == "refuted"
    network = relucert.network_of_assignment(formula, assignment)
    assert all(float(kind(float(value))) == value for value in network.values)
    points = np.array([data.point(i) for i in range(len(data))], dtype=float).astype(kind)
    assert verdict((points, data.targets), network) == "proved"


def test_in_bfloat16_an_edge_would_touch_the_origin():
    edge = Graph([1, 2], [(1, 2)])
    network = relucert.network_of_cover(edge, [1])
    assert verdict(relucert.graph_data(edge), network) == "proved"
    assert verdict(([[0, 0], [1, 1]], [0, 1]), network) == "refuted"


def blocks(n, count, shift):
    corners = [np.zeros(n, dtype=int), *np.eye(n, dtype=int)]
    pairs = list(product(range(count), enumerate(corners)))
    return [tuple(p + shift(k)) for k, (_, p) in pairs], [int(s > 0) for _, (s, _) in pairs]


def test_the_printed_blocks_coincide_or_conflict():
    assert len(set(blocks(2, 3, lambda k: min(k, 1))[0])) == 6
    with pytest.raises(InputError, match="different labels"):
        relucert.certify(blocks(1, 2, lambda k: k))
    for n, count in ((2, 3), (1, 2)):
        data = relucert.width_bound_data(n, count * (n + 1))
        assert [data.point(i) for i in range(len(data))] == blocks(n, count, lambda k: 2 * k)[0]


def test_the_memorizer_has_more_parameters_than_printed():
    printed = (2 - 1) * (12 * 1 + 5) + 2
    network = relucert.build(([["0.3"], ["1.9"]], [0, 1]), radius="1/7")
    assert (printed, network.size.parameters) == (19, 25)


def test_the_printed_shift_clips_far_inputs(monkeypatch):
    data = [[1], [-1]], [1, 2]
    assert relucert.build(data, radius="1/4").evaluate([-100]) == (0,)
    monkeypatch.setattr(robust, "coordinate_shifts", lambda data, reach: [mpq(3, 2)])
    assert relucert.build(data, radius="1/4").evaluate([-100]) == (mpq(5, 3),)


@pytest.mark.parametrize(
    ("construction", "points", "labels", "outputs"),
    [
        ("robust", [0, 1, 3], [-1, 1, 1], [1, 2, 2]),
        ("robust", [0, 1, 1], [0, 7, 7], [1, 2, 2]),
        ("lipschitz", [0, 3, 11], [2, 2, 1], [1, 1, -1]),
    ],
)
def test_labels_are_recoded_first(construction, points, labels, outputs):
    network = relucert.build(
        ([[x] for x in points], labels), construction=construction, radius="1/4"
    )
    assert [network.evaluate([x])[0] for x in points] == outputs


def test_half_the_separation_is_refused():
    with pytest.raises(InputError, match="λ"):
        relucert.build(([[0], [1]], [0, 1]), radius="1/2")


def test_the_norm_is_two_layers_deeper_than_printed():
    assert linf_norm_network(2**3).size.depth == 2 * 3 + 2


def test_the_lipschitz_memorizer_has_width_5_on_a_line_and_ties_at_the_midpoint():
    data = [[0], [3]], [0, 1]
    network = relucert.build(data, construction="lipschitz")
    assert (network.size.width, network.evaluate([mpq(3, 2)])) == (5, (0,))
    assert verdict(data, network, "3/2") == "refuted"


def test_rounded_weights_lose_the_exact_claims(tmp_path):
    data = [[0], ["0.3"]], [0, 1]
    network = relucert.build(data, construction="lipschitz")
    assert relucert.lipschitz_bounds(network).upper == mpq(20, 3)
    relucert.save_network(network, tmp_path / "rounded.onnx")
    assert relucert.load_network(tmp_path / "rounded.onnx").evaluate([mpq(3, 10)]) != (1,)
