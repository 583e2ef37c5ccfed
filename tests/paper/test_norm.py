import shutil
from pathlib import Path

import pytest
from gmpy2 import mpq

import relucert
from relucert import Network
from relucert.model.deadline import Deadline
from relucert.tasks.paper import norm_proof
from relucert_constructions.norm import linf_norm_network


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_the_gadget_is_the_norm_everywhere(n, tmp_path):
    assert relucert.prove_linf_norm(linf_norm_network(n), out=tmp_path).verdict == "proved"
    assert relucert.check(tmp_path).verdict == "proved"


def test_the_default_presolve_reaches_past_the_smallest_sizes(tmp_path):
    assert relucert.prove_linf_norm(linf_norm_network(64), jobs=1, out=tmp_path).verdict == "proved"
    assert relucert.check(tmp_path).verdict == "proved"


@pytest.mark.parametrize("error", [mpq(1, 10**30), -mpq(1, 10**30)])
def test_a_slope_that_is_off_by_a_hair_is_refuted(error):
    network = Network.from_dense([([[1], [-1]], [0, 0]), ([[1, 1 + error]], [0])])
    found = relucert.prove_linf_norm(network)
    assert found.verdict == "refuted"
    assert network.evaluate(found.witness) != (abs(found.witness[0]),)


@pytest.mark.parametrize("backend", ["z3", "highs"])
def test_equality_on_the_cube_alone_is_no_proof(backend, tmp_path):
    clipped = Network.from_dense([([[1], [-1], [1]], [0, 0, -5]), ([[1, 1, -1]], [0])])
    found = relucert.prove_linf_norm(clipped, backend=backend, out=tmp_path)
    assert found.verdict == "refuted" and found.witness[0] > 5
    assert relucert.check(tmp_path).verdict == "refuted"


def test_a_norm_with_biases_is_proved():
    layers = [([[1], [-1]], [0, 0]), ([[1, 1]], [3]), ([[1]], [-3])]
    assert relucert.prove_linf_norm(Network.from_dense(layers)).verdict == "proved"


@pytest.mark.parametrize("presolve", ["auto", "full", "slice", "none"])
@pytest.mark.parametrize("backend", ["z3", "highs"])
def test_every_solver_and_level_gives_the_certificate_of_the_norm(backend, presolve, tmp_path):
    options = {"backend": backend, "presolve": presolve, "jobs": 1, "out": tmp_path}
    assert relucert.prove_linf_norm(linf_norm_network(2), **options).verdict == "proved"
    assert '"claim":"norm"' in (tmp_path / "proof.jsonl").read_text()
    assert relucert.check(tmp_path).verdict == "proved"


def test_a_run_that_timed_out_has_holes_and_goes_on(tmp_path):
    network = linf_norm_network(3)
    spent = Deadline(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(norm_proof, "prepare_prover", lambda *_, **__: spent.check())
        assert relucert.prove_linf_norm(network, out=tmp_path).status == "timeout"
    with pytest.raises(relucert.CheckError):
        relucert.check(tmp_path)
    for _ in range(2):
        assert relucert.prove_linf_norm(network, out=tmp_path).verdict == "proved"
        assert relucert.check(tmp_path).verdict == "proved"


def test_a_folder_of_the_first_release_goes_on(tmp_path):
    pinned = Path(__file__).parents[1] / "release" / "ce06553" / "runs" / "norm"
    folder = shutil.copytree(pinned, tmp_path / "norm")
    assert relucert.prove_linf_norm(linf_norm_network(3), out=folder).verdict == "proved"
    assert relucert.check(folder).verdict == "proved"
