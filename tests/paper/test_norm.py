import pytest
from gmpy2 import mpq

import relucert
from relucert import Network
from relucert_constructions.norm import linf_norm_network


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_the_gadget_is_the_norm_everywhere(n, tmp_path):
    assert relucert.prove_linf_norm(linf_norm_network(n), out=tmp_path).verdict == "proved"
    assert relucert.check(tmp_path).verdict == "proved"


def test_the_default_presolve_reaches_past_the_smallest_sizes():
    assert relucert.prove_linf_norm(linf_norm_network(12), jobs=1).verdict == "proved"


@pytest.mark.parametrize("error", [mpq(1, 10**30), -mpq(1, 10**30)])
def test_a_slope_that_is_off_by_a_hair_is_refuted(error):
    network = Network.from_dense([([[1], [-1]], [0, 0]), ([[1, 1 + error]], [0])])
    found = relucert.prove_linf_norm(network)
    assert found.verdict == "refuted"
    assert network.evaluate(found.witness) != (abs(found.witness[0]),)


def test_equality_on_the_cube_alone_is_no_proof():
    clipped = Network.from_dense([([[1], [-1], [1]], [0, 0, -5]), ([[1, 1, -1]], [0])])
    assert clipped.evaluate([9]) == (5,)
    assert relucert.prove_linf_norm(clipped).verdict == "unknown"
