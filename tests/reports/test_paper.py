import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from gmpy2 import mpq
from pypdf import PdfReader

from relucert import InputError, report_runs, save_network
from relucert.cli.main import main
from relucert.formats.data.npz import save_data
from relucert.model.balls import Space
from relucert.reports.document import run_document
from relucert.reports.radius_text import radii_document
from support.report_runs import from_file, proved_run, radius_run, refuted, undecided

REGION = Space((mpq(-4), mpq(3)), (mpq(2), mpq(2)))
ODD = r"[x] $a_b$ 5% \input{y} <&#> ~^"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = from_file(proved_run())
    for name, document in {
        "proved": run_document(run),
        "mixed": run_document(undecided(refuted(replace(run, source='=HYPERLINK("x")')))),
        "region": run_document(replace(run, space=REGION, radius=mpq(1, 2), is_open=True)),
        "asked": radii_document(replace(radius_run(0, (1, 2), 3, 3), at=(mpq(1, 2),))),
        "exact": radii_document(radius_run("1/3", 1, 2, None)),
        "open": radii_document(radius_run(("1/4", 1), 1, 2, 3)),
    }.items():
        Path(name).mkdir()
        Path(name, "report.json").write_text(json.dumps(document))
    save_data(run.data, "proved/data.npz")
    save_network(run.network, "proved/network.npz")


def columns(text):
    return {title: cells for title, *cells in zip(*csv.reader(io.StringIO(text)), strict=True)}


def test_runs_stand_side_by_side_with_their_certified_accuracy(capsys):
    assert main(["report", "proved", "mixed", "exact", "open", "--at", "1/2", "--at", "100%"]) == 0
    table = columns(capsys.readouterr().out)
    assert table["Run"] == ["proved", "mixed", "exact", "open"]
    assert table["Refuted"] == ["0", "1", "", ""]
    assert table["Least radius"] == ["", "", "0.333333333333333", "0.25"]
    assert table["Proved at 1/2"] == ["4", "2", "3", "3"]
    assert table["Accuracy at 1/2 (%)"] == ["100", "50", "75", "75"]
    assert table["Accuracy at 1/2 (%) is a lower bound"] == ["False", "True", "False", "True"]
    assert table["Proved at 100% of λ/2"] == ["0", "0", "2", "2"]


def test_the_table_names_the_region_and_an_open_ball_stops_short_of_its_radius():
    table = columns(report_runs(["proved", "region"], at=["0.4999", "1/2"]))
    assert (table["Clip"][1], table["Units"][1]) == ("from -4 to 3", "2 for every feature")
    assert (table["Radius μ"], table["Every μ below"]) == (["0.99", ""], ["", "0.5"])
    assert (table["Proved at 0.4999"], table["Proved at 1/2"]) == (["4", "4"], ["4", "0"])


def test_the_radii_that_a_run_was_asked_about_are_the_default():
    table = columns(report_runs(["asked", "exact"]))
    assert (table["Proved at 0.5"], table["Mislabelled"]) == (["3", "3"], ["1", "0"])


def test_no_cell_of_a_csv_is_a_formula():
    names = ["=1+1", " @SUM(A1)", "1/2", "a;\t-b"]
    text = report_runs(["proved", "mixed", "exact", "open"], "t.csv", names=names)
    assert Path("t.csv").read_text("utf-8") == text
    assert columns(text)["Run"] == ["'=1+1", "' @SUM(A1)", "'1/2", r"a;\t-b"]
    assert columns(text)["Network"][1] == """'=HYPERLINK("x")"""
    assert report_runs("proved", transpose=True).startswith('"Run","proved"\n"Data","four"\n')


def test_latex_marks_bounds_and_cut_digits():
    report_runs(["exact", "open"], "t.tex", at="1/2")
    lines = Path("t.tex").read_text("utf-8").splitlines()
    assert r"Least radius & $0.333333{\ldots}$ & $\geq 0.250000$ \\" in lines
    assert r"Accuracy at 1/2 (\%) & $75$ & $\geq 75$ \\" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize(
    ("name", "shown"), [(r"[x] \input{y} 5% &#", "[x]"), ("中ą«é", "[U+4E2D]")]
)
def test_the_latex_table_compiles_with_any_text(name, shown):
    names = [name, "*" + "".join(map(chr, range(33, 127)))]
    report_runs(["mixed", "open"], "t.tex", names=names, at="50%", transpose=True)
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{t}\end{document}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True)
    assert done.returncode == 0, done.stdout
    assert shown in "".join(page.extract_text() for page in PdfReader("paper.pdf").pages)


def test_names_stay_text_in_figures():
    report_runs(["exact", "open"], ["f.svg", "f.pdf"], names=[ODD, "_b"])
    assert {ODD, "_b", "λ/2"} <= set(ElementTree.parse("f.svg").getroot().itertext())
    assert ODD in PdfReader("f.pdf").pages[0].extract_text()


@pytest.mark.parametrize(
    ("figure", "text"), [(None, "margin"), ("times", "time"), ("regions", "west")]
)
def test_a_certify_run_has_the_figures_of_its_page(figure, text):
    report_runs("proved", "f.svg", figure=figure)
    assert text in set(ElementTree.parse("f.svg").getroot().itertext())


def test_the_first_release_s_folders_make_a_table():
    reports = sorted(Path(__file__).parents[1].glob("release/**/report.json"))
    kinds = {path.parent: json.loads(path.read_bytes())["format"] for path in reports}
    runs = [folder for folder, kind in kinds.items() if kind != "relucert-verification"]
    assert len(columns(report_runs(runs, at="50%"))["Run"]) == len(runs) > 1


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("nowhere", {}, "report.json: cannot be read"),
        ("proved", {"out": ["t.csv", "t.png"]}, "must end in .csv"),
        ("proved", {"names": ["a", "b"]}, "--name for each"),
        ("proved", {"at": "-1"}, "negative"),
        ("proved", {"at": "half"}, "--at: 'half'"),
        ("proved", {"figure": "times"}, "--figure needs --out"),
        ("exact", {"out": "t.svg", "figure": "margins"}, "no margins to draw"),
        ("exact", {"out": "t.svg", "figure": "regions"}, "of a `certify` run"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(folder, options, message):
    with pytest.raises(InputError, match=message):
        report_runs(folder, **options)
    assert not list(Path().glob("t.*"))


@pytest.mark.parametrize("content", ["", "[]", '{"format": "relucert-report", "version": 1}'])
def test_a_damaged_report_is_refused(content):
    Path("proved/report.json").write_text(content)
    with pytest.raises(InputError, match="not a whole report"):
        report_runs("proved")
