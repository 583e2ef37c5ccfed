import math
import pickle
from dataclasses import is_dataclass, replace

import pytest
from gmpy2 import mpq

import relucert
from relucert import Box, Constraint, Property, Query, Radii, SampleRadius, Verdict, Verification
from relucert.model.display import Brief
from support.report_runs import from_file, proved_run, refuted

HUGE = mpq(10**5000, 3**5000)
LONG = (HUGE,) * 1000


def radii():
    run, point = proved_run(), (mpq(0), mpq(0))
    balls = (
        SampleRadius(0, "left", None, None),
        SampleRadius(1, "left", mpq(1), mpq(1), point, (mpq(1), mpq(0))),
        SampleRadius(2, "right", mpq(1), mpq(1), point, point),
        SampleRadius(3, "right", mpq(2), mpq(3), point, point),
    )
    return Radii(run.data, run.network, "threshold", balls)


def test_reprs_say_what_matters():
    run = proved_run()
    assert repr(run) == (
        "Run(verdict='proved', data='four', source='threshold', radius=0.99, margin=0.01, proved=4)"
    )
    assert repr(run.data).startswith("DataSet(name='four', samples=4, features=2, classes=('left',")
    assert repr(run.network).startswith("Network(inputs=2, outputs=1, depth=2, width=2,")
    assert repr(pickle.loads(pickle.dumps(run))) == repr(run)


def test_every_repr_is_a_few_lines_however_large_the_value():
    run = refuted(proved_run(("a\n" * 500, "b" * 999), features=1000, scale=HUGE))
    query = Query(Box(LONG, LONG), ((Constraint(inputs=dict(enumerate(LONG))),),) * 9)
    values = [run, run.data, run.network, *run.network.layers, *run.balls, radii(), query]
    values += [Property(1000, 1, (query,)), Verification(Verdict.REFUTED, LONG, LONG)]
    assert max(len(repr(value)) for value in values) < 330
    assert not any("\n" in repr(value) for value in values)


@pytest.mark.parametrize(
    "name",
    [n for n in relucert.__all__ if n.endswith(("Result", "Bounds", "File", "Radius", "Export"))],
)
def test_public_results_are_brief(name):
    kind = getattr(relucert, name)
    assert is_dataclass(kind)
    assert kind.__repr__ is Brief.__repr__


def test_a_frame_has_a_row_for_each_sample():
    run = from_file(refuted(proved_run()))
    frame = run.to_frame()
    assert list(frame["verdict"]) == ["proved", "proved", "refuted", "proved"]
    assert list(frame["row"]) == [2, 3, 5, 6]
    assert list(frame["class_name"]) == ["west", "west", "east", "east"]
    assert frame["margin"].min() == 0.01
    assert frame["witness"][2] == (mpq(1, 100), mpq(-99, 100))
    assert run.to_frame(exact=True)["margin"][1] == mpq(1, 100)
    assert list(radii().to_frame()["upper"]) == [math.inf, 1, 1, 3]
    assert list(Verification(Verdict.PROVED).to_frame()["verdict"]) == ["proved"]


def test_the_notebook_view_is_short_and_keeps_text_as_text():
    view = replace(proved_run(), source="<script>$x$ & y")._repr_html_()
    assert "<td>&lt;script&gt;$x$ &amp; y</td>" in view
    assert "<th>radius</th><td>0.99</td>" in view
    assert len(view) < 1000
    assert "a\u3000\xa0\u200cb" in replace(proved_run(), source="a\u3000\xa0\u200cb")._repr_html_()


@pytest.mark.parametrize(
    ("radius", "counts"),
    [
        (0, (4, 0, 0)),
        (1, (3, 1, 0)),
        (1 + mpq(1, 10**40), (2, 2, 0)),
        (2, (1, 2, 1)),
        ("3", (1, 3, 0)),
    ],
)
def test_counts_tell_an_attained_radius_from_an_open_one(radius, counts):
    assert tuple(radii().counts_at(radius).values()) == counts
