"""What a construction may say about the radius, and that the bundled networks stay as released."""

from pathlib import Path

import pytest
from gmpy2 import mpq

import relucert
from relucert import DataSet, InputError
from relucert.builder.construction import depends_on_radius
from relucert.plugins import load_construction
from relucert_constructions.robust import Robust

DATA = DataSet.from_points([[0], [8]], "ab")


class Limited(Robust):
    def __init__(self, limit):
        self.radius_limit = lambda data: limit


@pytest.mark.parametrize(("limit", "half"), [(mpq(1, 3), "1/6"), (2, 1), (5, 2), (float("inf"), 2)])
def test_a_percentage_is_a_share_of_the_smaller_limit(tmp_path, limit, half):
    options = {"construction": Limited(limit), "radius": "50%"}
    expected = Robust().build(DATA, mpq(half)).digest
    assert relucert.build(DATA, **options).digest == expected
    assert relucert.build_file(DATA, tmp_path / "net.json", **options).network.digest == expected
    assert relucert.certify(DATA, **options).radius == mpq(half)


@pytest.mark.parametrize("radius", ["100%", 2, 3])
def test_a_radius_that_is_not_below_the_limit_is_refused(radius):
    with pytest.raises(InputError, match="own limit of 2 on"):
        relucert.certify(DATA, construction=Limited(2), radius=radius)


@pytest.mark.parametrize("limit", [0, -1, None, "wide", float("nan")])
def test_a_limit_must_be_a_positive_number(limit):
    with pytest.raises(InputError, match="radius_limit must be a number above 0"):
        relucert.build(DATA, construction=Limited(limit))


def test_the_gate_goes_by_the_limit(tmp_path):
    plugin = Path(__file__).parents[2] / "benchmarks/zoo/plugin.py"
    (tmp_path / "gate.toml").write_text(
        f"[[case]]\nname = 'c'\nconstruction = '{plugin}:l1_votes'\nradius = ['50%', '3']\n"
        "rows = [[0, 0, 'a'], [8, 0, 'b']]"
    )
    inside, past = (case.trial for case in relucert.run_gate(tmp_path / "gate.toml").cases)
    assert (inside.status, inside.case.radius, past.status) == ("proved", 1, "error")
    assert "own limit of 2 on" in past.reason


def test_only_a_construction_that_says_so_is_free_of_the_radius():
    sources = ["robust", "lipschitz", "shallow", lambda data, radius: None]
    assert [depends_on_radius(load_construction(s)) for s in sources] == [True, False, False, True]


@pytest.mark.parametrize(
    ("data", "construction", "digest"),
    [
        ("wine", "robust", "7792ec35ffb0b7fe"),
        ("wine", "shallow", "dce9f6da870ef35c"),
        ("wine", "lipschitz", "cc48224dd44dae89"),
        ("digits", "robust", "61c907c35a0bd966"),
    ],
)
def test_the_bundled_networks_keep_their_digests(data, construction, digest):
    data = relucert.load_data(data, positive="1" if construction == "lipschitz" else None)
    assert relucert.build(data, construction=construction).digest.startswith(digest)
