import json
from math import inf

import pytest
from gmpy2 import mpq

from relucert.formats.property_json import load_property, save_property
from relucert.model.errors import InputError
from relucert.model.query import Box, Constraint, Property, Query

EXAMPLE = """{"format": "relucert-property", "version": 1, "inputs": 1, "outputs": 2,
 "queries": [{"lower": ["0"], "upper": ["1/2"], "cases": [[
   {"outputs": [[0, "-1"], [1, "1"]], "inputs": [[0, "3"]], "constant": "7", "strict": true}
 ]]}]}"""


def test_round_trip_in_the_documented_form(tmp_path):
    constraint = Constraint({0: mpq(-1), 1: mpq(1)}, {0: mpq(3)}, mpq(7), strict=True)
    wanted = Property(1, 2, (Query(Box((mpq(0),), (mpq(1, 2),)), ((constraint,),)),))
    path = tmp_path / "property.json"
    save_property(wanted, path)
    assert json.loads(path.read_text()) == json.loads(EXAMPLE)
    assert load_property(path) == wanted


def test_only_an_unbounded_box_needs_version_2(tmp_path):
    wanted, path = Property(2, 1, (Query(Box((-inf, 0), (1, inf)), ()),)), tmp_path / "p.json"
    save_property(wanted, path)
    document = json.loads(path.read_text())
    assert document["version"] == 2
    assert document["queries"] == [{"lower": [None, "0"], "upper": ["1", None], "cases": []}]
    assert load_property(path) == wanted
    with pytest.raises(InputError, match="not a finite number"):
        Property(1, 1, (Query(Box((inf,), (inf,)), ()),))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["0"]', '["1"]', "lower bound of input 0"),
        ('["0"]', "[null]", "only in version 2"),
        ('["0"]', "[]", "has 0 numbers"),
        ('[1, "1"]', '[2, "1"]', "from 0 to 1"),
        ('[1, "1"]', '[0, "1"]', "given twice"),
        ("true", '"false"', "true or false"),
        ('"constant": "7", ', "", "'constant' is missing"),
    ],
)
def test_bad_properties(tmp_path, old, new, message):
    (tmp_path / "property.json").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InputError, match=f"query 0: .*{message}"):
        load_property(tmp_path / "property.json")
