"""A version 2 folder whose parts are cut short, or do not fit together, fails with the cause."""

import json

import pytest

from relucert_check import CheckError, check
from support.certificates import IDENTITY, constraint, network, query, write

STEPS = {"steps": [["interval"]]}


@pytest.fixture
def folder(tmp_path):
    net = network(IDENTITY, "sign")
    return write(tmp_path, net, [STEPS] * 2, samples=[[-1], [1]], targets=[0, 1], radius="1/2")


@pytest.mark.parametrize(
    ("file", "old", "new", "error"),
    [
        ("proof.jsonl", '{"end": 2}\n', "", "is truncated"),
        ("proof.jsonl", '{"end": 2}', "[]", "line 4: is not a JSON object"),
        ("proof.jsonl", '"end": 2', '"end": 1', "1 entries do not come before"),
        ("proof.jsonl", '"end": 2}', '"end": 2}\n{}', "goes on after its end"),
        ("proof.jsonl", '"index": 1', '"index": 0', "repeated or out of order"),
        ("proof.jsonl", '"balls"', '"cubes"', "the claim 'cubes' is unknown"),
        ("proof.jsonl", "relucert-proof", "proof", "the format is not"),
        ("proof.jsonl", '"radius"', '"promise": 1, "radius"', "1 is not a JSON object"),
        ("network.json", '"decision": "sign", ', "", "no decision rule"),
        ("network.json", '"b"', '"c"', "the class 'b' is not one of"),
        ("network.json", '"b"', "2", "labels must be texts"),
        ("network.json", '"inputs": 1', '"inputs": 2', "the network's 2 inputs"),
        ("network.json", '[[0, 0, "1"]], "bias": ["0"]', '[], "bias": []', "no rows"),
        ("network.json", '{"weights": [[0, 0, "1"]], "bias": ["0"]}', "", "has no layer"),
    ],
)
def test_edited_text(folder, file, old, new, error):
    (folder / file).write_text((folder / file).read_text().replace(old, new, 1))
    with pytest.raises(CheckError, match=error):
        check(folder)


@pytest.mark.parametrize("report", [[], {"network": 1}])
def test_a_report_of_another_shape(folder, report):
    (folder / "report.json").write_text(json.dumps(report))
    with pytest.raises(CheckError, match=r"report\.json: .*is not a JSON object"):
        check(folder)


def test_a_property_of_another_network(tmp_path):
    write(tmp_path, network(IDENTITY), [STEPS], queries=[query([1], [2], [constraint(y=[1])])])
    (tmp_path / "network.json").write_text(json.dumps(network([([[1], [1]], [0, 0])])))
    with pytest.raises(CheckError, match="outputs must be the network's 2"):
        check(tmp_path)


def test_a_norm_has_one_output(tmp_path):
    with pytest.raises(CheckError, match="a norm is one output"):
        check(write(tmp_path, network([([[1], [1]], [0, 0])]), [], claim="norm"))


def test_a_short_file_cannot_ask_for_millions_of_queries(tmp_path):
    write(tmp_path, network(IDENTITY), [], claim="norm")
    (tmp_path / "network.json").write_text(json.dumps(network(IDENTITY) | {"inputs": 2**25 - 1}))
    with pytest.raises(CheckError, match="hull must have 33554431 items"):
        check(tmp_path)
