"""report.html in headless Chromium. Any request or console message fails the test."""

import io
import json
import math
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from relucert import BallResult, DataSet, Network, Verdict
from relucert.model.balls import Space
from relucert.model.results import PromiseCheck
from relucert.model.separation import Separation
from relucert.model.settings import Settings
from relucert.reports.files import write_reports
from support.report_runs import (
    from_file,
    proved_run,
    radius_run,
    refuted,
    threshold_network,
    undecided,
    with_ball,
)

MARKUP = "</script><!--<script><u id=odd>&amp;\"'{{ 7 * 7 }}"
SHELL = "$(echo x) `echo y`; *.csv"

PIXEL = """async ([uri, x, y]) => {
  const image = Object.assign(new Image(), {src: uri});
  await image.decode();
  const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return [...canvas.getImageData(x * image.width, y * image.height, 1, 1).data].slice(0, 3);
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the run's report, or without a run the report that is in the folder."""
    page = browser.new_page(offline=True)
    address = (tmp_path / "report.html").as_uri()
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)

    def open_report(run=None):
        if run is not None:
            write_reports(run, tmp_path)
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert set(events) == {address}


def cells(page, title, table="samples"):
    rows = f"[data-table={table}] > div > table >"
    column = page.locator(f"{rows} thead th").all_text_contents().index(title)
    return page.locator(f"{rows} tbody > tr > td:nth-child({column + 1})").all_text_contents()


def opened(page, sample):
    """Finds the sample, opens its witness, and gives the rows of features."""
    page.fill("[name=search]", str(sample))
    page.click("td.witness button")
    page.wait_for_selector(".opened pre")
    return [row.split("\t") for row in page.locator(".opened tbody tr").all_inner_texts()]


def test_a_proved_run_states_its_theorem_and_what_it_rests_on(show):
    page = show(proved_run())
    theorem = " ".join(page.inner_text("#theorem").split())
    assert "each of the 4 samples, every input within ℓ∞ distance μ = 0.99" in theorem
    assert "∀ i < 4, ∀ x ∈ ℝ2: ‖x − xi‖∞ ≤ μ ⟹ yi · F(x) > 0" in theorem
    assert "real arithmetic" in page.inner_text("#covers")
    assert "Samples 1 (label left) and 2 (label right)" in page.inner_text("#pair")
    assert page.inner_text("#trust pre") == "relucert check ."
    assert page.is_visible("#no-proof")
    assert page.locator("#plots svg").count() == 2
    assert cells(page, "Margin") == ["≥ 3.01", "≥ 0.01", "≥ 0.01", "≥ 2.01"]
    assert {"ball", "margin", "Open units"} <= set(page.locator("dfn").all_inner_texts())
    assert "table counts" not in page.inner_text("#balls")
    assert "least distance between two samples" in page.inner_text(".facts")


def test_the_theorem_and_the_witnesses_follow_the_region(show):
    space = Space((mpq(-4), math.inf), (mpq(1, 2), mpq(10)))
    run = replace(proved_run(), space=space, radius=mpq(2), is_open=True)
    run = replace(run, balls=tuple(replace(ball, margin=None) for ball in run.balls))
    page = show(run)
    theorem = " ".join(page.inner_text("#theorem").split())
    assert "every μ < 2 and each of the 4 samples, every input in [-4, ∞)2 within" in theorem
    assert "∀ x ∈ [-4, ∞)2: ‖(x − xi)/u‖∞ < 2 ⟹" in theorem
    assert "feature 0: 0.5; feature 1: 10." in page.inner_text("#units")
    assert page.locator(".facts .value").all_inner_texts()[:2] == ["4", "< 2"]
    page = show(with_ball(refuted(run), 2, witness=(mpq(1, 2), mpq(5))))
    assert "not robust at some μ < 2" in " ".join(page.inner_text(".statement").split())
    assert [(row[0], row[-1]) for row in opened(page, 2)] == [
        ("feature 0", "-1.0"),
        ("feature 1", "+0.5"),
    ]


def test_samples_that_are_wrong_with_no_change_are_counted_apart(show):
    run = refuted(refuted(proved_run(), 0), 2)
    page = show(with_ball(run, 0, witness=run.data.point(0), found_label="right"))
    assert "1 wrong at the sample itself, 1 flipped by a change" in page.inner_text(".facts")
    assert page.locator("#witnesses h3").first.inner_text().startswith("Sample 2")
    page.fill("[name=search]", "itself")
    assert cells(page, "Witness") == ["itself gets right"]


def test_what_the_checker_cannot_confirm_is_marked(show, tmp_path):
    (tmp_path / "proof.jsonl").write_text("")
    page = show(replace(from_file(proved_run()), source_sha256="cd" * 32, float32_radius=mpq(1)))
    marked = page.locator("#provenance tr:has(.unchecked) code").all_inner_texts()
    assert (marked[:2], len(marked)) == (["ab" * 32, "cd" * 32], 4)
    assert page.locator("#provenance tbody tr:not(:has(.unchecked))").count() == 1
    assert all(page.is_visible(f"{part} .unchecked") for part in ("#left-out", ".facts", "#balls"))
    assert "float32 radius" in page.inner_text("#unchecked")


def test_the_page_names_closers_classes_rows_and_what_was_left_out(show):
    page = show(from_file(with_ball(refuted(proved_run()), 0, closed_by="oracle", open_units=7)))
    assert cells(page, "Open units")[0] == "7"
    assert "table counts the open units" in page.inner_text("#balls")
    assert page.locator("#closers li").all_inner_texts() == [
        "2 closed by z3: the SMT solver Z3 decided",
        "1 closed by oracle",
        "1 closed by search: relucert's own exact search, which splits the ball into cases",
    ]
    assert page.locator("#left-out li").all_inner_texts()[0] == "rows 4, 7: a cell is missing"
    assert page.locator("#regions .legend li").all_inner_texts() == ["west", "east"]
    assert "ab" * 32 in page.inner_text("#provenance")
    page.fill("[name=search]", "row 5")
    assert [cells(page, title) for title in ("Sample", "Row", "Label")] == [["2"], ["5"], ["east"]]


def test_data_of_one_class_has_reports_without_a_separation(show):
    data = DataSet.from_points([[-k, 0] for k in range(1, 5)], ["left"] * 4)
    page = show(replace(proved_run(), data=data))
    assert "the data has no λ" in page.inner_text(".facts")
    page = show(replace(radius_run(1, 2, 3, 4), data=data))
    assert page.inner_text("output").startswith("4 of 4")


@pytest.mark.parametrize(("spoil", "verdict"), [(refuted, "refuted"), (undecided, "unknown")])
def test_other_runs_state_no_theorem(show, spoil, verdict):
    page = show(spoil(proved_run()))
    assert page.text_content(".badge") == verdict
    assert "theorem" not in page.inner_text("body").lower()
    assert "proved" not in (page.inner_text("#claim") + page.title()).lower()
    assert page.is_visible("#witnesses") == (verdict == "refuted")
    assert page.is_visible("#undecided") == (verdict == "unknown")


def test_float32_and_a_broken_promise_stand_beside_the_theorem(show):
    run = replace(proved_run(), settings=Settings(float32=True), float32_radius=mpq(995, 1000))
    page = show(replace(run, promises=(PromiseCheck("width", 1, 2, kept=False),)))
    assert "every float32 input" in page.inner_text("#theorem")
    assert "99.5% of λ/2" in page.inner_text(".facts")
    assert "width" in page.inner_text("#broken")
    assert page.inner_text("#promises tbody").split() == ["Width", "≤", "1", "2", "broken"]


def test_regions_have_their_labels_colours_the_right_way_up(show):
    run = proved_run()
    by_height = Network.from_dense([([[1, -1]], [0])], "sign", run.network.labels)
    page = show(replace(undecided(undecided(run, 1), 2), network=by_height))
    image = page.get_attribute("#regions image", "xlink:href")
    top, bottom = (page.evaluate(PIXEL, [image, 0.5, y]) for y in (0.1, 0.9))
    assert top[2] > top[0], "the first label is blue"
    assert bottom[0] > bottom[2], "the second label is orange"
    assert "Drawn in floats" in page.inner_text("#regions figcaption")


@pytest.mark.parametrize(("features", "power"), [(1, -900), (3, -200), (1, 200), (3, 900)])
def test_numbers_far_outside_the_float_range_fit_the_page(show, features, power):
    run = refuted(proved_run(features=features, scale=mpq(10) ** power * (1 + mpq(1, 3**500))))
    page = show(run)
    assert f"2.00000…e{power}" in page.inner_text(".facts")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_labels_and_file_names_stay_text(show):
    run = undecided(refuted(proved_run((MARKUP, SHELL)), found_label=MARKUP), reason=MARKUP)
    data = replace(run.data, name=MARKUP, feature_names=(MARKUP, "a\u202e\udcff"))
    run = with_ball(replace(run, data=data, source=SHELL), 0, closed_by=MARKUP, confirmed_by=MARKUP)
    page = show(run)
    assert page.locator("#odd").count() == 0
    assert page.locator("script").count() == 2
    assert page.text_content("h1") == MARKUP
    assert page.text_content(".source") == SHELL
    expect(page.locator("#pair")).to_contain_text(r"a\u202e\udcff")
    assert "</script><!--" in page.text_content("#regions svg")
    page.select_option("select[name=Label]", label=MARKUP)
    assert cells(page, "Label") == [MARKUP, MARKUP]


def test_a_shell_reads_the_command_back_word_for_word(show):
    words = [SHELL, "<u>it's</u>", "two  spaces", "line\nend's\x1b1", "", "é"]
    page = show(replace(proved_run(), command=("printf", r"%s\0", *words)))
    printed = subprocess.run(["bash", "-c", page.inner_text("#command")], capture_output=True)
    assert printed.stdout.decode().split("\0") == [*words, ""]


def test_a_witness_opens_whole_with_the_changed_features_first(show):
    run = refuted(proved_run(features=9))
    witness = (mpq(1, 3), *[mpq(0)] * 7, mpq(-9, 10))
    page = show(with_ball(run, 2, witness=witness))
    rows = opened(page, 2)
    assert [row[0] for row in rows] == [f"feature {k}" for k in (8, 0, *range(1, 8))]
    assert rows[1][1:] == ["1.000000", "0.333333…", "-0.666666…"]
    page.click(".opened button")
    assert page.inner_text(".opened button") == "Copied"
    assert tuple(map(mpq, json.loads(page.evaluate("String(getSelection())")))) == witness


def many_images(samples=60_000):
    """Every sample but each thousandth is refuted."""
    codes = np.random.default_rng(0).integers(0, 4, (samples, 4), dtype=np.int32)
    codes[:2] = codes[-2] = 0
    codes[1, 0] = 1
    targets = np.arange(samples, dtype=np.int32) % 2
    data = DataSet(tuple(map(mpq, range(4))), codes, ("9", "10"), targets, image_shape=(2, 2))
    vars(data)["separation"] = Separation(mpq(1), (0, 1))
    balls = [
        BallResult(i, data.label(i), Verdict.REFUTED, witness=(mpq(3), *data.point(i)[1:]))
        if i % 1000 != 999
        else BallResult(i, data.label(i), Verdict.PROVED, margin=mpq(10) ** (samples - i))
        for i in range(samples)
    ]
    network = threshold_network(data.classes, 4)
    return replace(proved_run(), data=data, network=network, balls=tuple(balls))


def test_sixty_thousand_rows_filter_sort_page_and_open(show, tmp_path):
    page = show(many_images())
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
    assert page.locator("*").count() < 2000
    assert page.inner_text(".shown") == "Rows 1–20 of 60,000"
    page.click("[name=next]")
    assert cells(page, "Sample") == [str(i) for i in range(20, 40)]
    page.select_option("select[name=Verdict]", label="proved")
    assert page.inner_text(".shown") == "Rows 1–20 of 60, filtered from 60,000"
    page.click("#balls th >> text=Margin")
    assert cells(page, "Sample") == [str(i) for i in range(59_999, 40_000, -1000)]
    page.select_option("select[name=Label]", label="9")
    assert page.inner_text(".shown") == "No rows, filtered from 60,000"
    page.select_option("select[name=Verdict]", label="all")
    assert opened(page, 59_998)[0] == ["feature 0", "0", "3", "+3"]
    witness = page.locator(".opened canvas").nth(1).evaluate("canvas => canvas.toDataURL()")
    assert page.evaluate(PIXEL, [witness, 0, 0]) == [20, 24, 31]
    assert page.evaluate(PIXEL, [witness, 0.5, 0]) == [255, 255, 255]


def test_search_and_the_back_button_keep_controls_and_rows_together(show):
    page = show(refuted(proved_run()))

    def shows(samples, verdict):
        expect(page.locator("#balls tbody td:first-child")).to_have_text(samples)
        assert page.inner_text("[name=Verdict] :checked") == verdict

    page.select_option("select[name=Verdict]", label="proved")
    page.fill("[name=search]", "1")
    shows(["1"], "proved")
    page.goto("about:blank")
    page.go_back()
    shows(["1"], "proved")
    page.go_back()
    shows(["0", "1", "3"], "proved")
    assert page.input_value("[name=search]") == ""
    page.go_back()
    shows(["0", "1", "2", "3"], "all")


def many_classes(count=90):
    names = ["東京\u3000都", "a\xa0\u200cb", *(f"class {k}" for k in range(2, count))]
    data = DataSet.from_points([[k + 1, k * 10**6] for k in range(count)], names)
    data = replace(data, feature_names=("a long name of an axis " * 9, "WIDE NAME " * 20))
    network = Network.from_dense([([[1, 0]], [0])], "nearest", names)
    balls = tuple(BallResult(i, name, Verdict.UNKNOWN) for i, name in enumerate(names))
    return replace(proved_run(), data=data, network=network, radius=mpq(1, 4), balls=balls)


CHART_TEXTS = """() => [...document.querySelectorAll(".chart text")].map((text) => {
  const [own, all] = [text, text.ownerSVGElement].map((e) => e.getBoundingClientRect());
  const { a, b } = text.getScreenCTM();
  const gaps = [own.x - all.x, own.y - all.y, all.right - own.right, all.bottom - own.bottom];
  return [parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b), Math.min(...gaps)];
})"""


@pytest.mark.parametrize(
    "result",
    [proved_run(), refuted(proved_run(features=5)), many_classes(), radius_run(1, 2, (1, 3), None)],
    ids=["proved", "refuted", "unknown", "radius"],
)
def test_pages_fit_a_phone_and_paper(show, result):
    page = show(result)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    sizes, gaps = zip(*page.evaluate(CHART_TEXTS), strict=True)
    assert min(sizes) >= 10
    assert min(gaps) >= -1
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    assert not page.is_visible("[name=search]")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_every_class_is_in_the_legend_and_printed_tables_repeat_their_headings(show):
    run = many_classes()
    page = show(run)
    legend = page.locator("#regions .legend").first.locator("li").all_text_contents()
    assert set(legend) >= set(run.data.classes)
    page.click("[name=more]")
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]
    with_rows = [text for text in sheets if text.count("unknown") > 5]
    assert len(with_rows) > 1
    assert all("Verdict" in text for text in with_rows)


def test_the_radius_page_tells_exact_radii_from_bounds(show, tmp_path):
    (tmp_path / "proof.jsonl").write_text("")
    page = show(replace(radius_run(None, 1, ("3/2", 2), 3), source=MARKUP))
    assert cells(page, "Radius") == ["∞", "1.0", "≥ 1.5", "3.0"]
    assert cells(page, "% of λ/2") == ["∞", "100", "≥ 150", "300"]
    assert "For every radius μ < 1," in page.inner_text("#claim")
    assert "the ball of sample 1 holds a mislabelled point" in page.inner_text("#claim")
    assert "λ/2" in page.text_content("#accuracy svg")
    assert page.text_content(".source") == MARKUP
    assert page.inner_text("#trust pre") == "relucert check ."
    assert "proof.jsonl\te3b0c442" in page.inner_text("#provenance")
    assert cells(page, "From radius", "steps") == ["0.0", "1.0", "1.5", "2.0", "3.0"]
    assert cells(page, "Robust", "steps") == ["4", "3", "2", "2", "1"]
    assert opened(page, 3)[0] == ["feature 0", "3", "0", "-3"]


def test_the_radius_page_answers_the_radii_that_were_asked_about(show):
    radii = radius_run(0, (1, 2), (2, None), (2, None))
    balls = (radii.balls[0], *(replace(ball, closed=True) for ball in radii.balls[1:]))
    page = show(replace(radii, balls=balls, at=(mpq(1), mpq(2))))
    rows = page.locator("#asked tbody tr").all_inner_texts()
    assert [row.split() for row in rows] == [list("13010"), list("22110")]
    assert cells(page, "At 2") == ["mislabelled", "refuted", "robust", "robust"]
    assert cells(page, "From radius", "steps") == ["0", "past 1", "2", "past 2"]
    assert page.inner_text("output").endswith("(75%); 0 refuted, 1 mislabelled.")


def test_the_readout_is_exact_at_any_radius(show):
    radii = radius_run("1/3", 1, ("3/2", 2), 3)
    open_edge = replace(radii.balls[1], witness=(mpq(-3), mpq(0)))
    page = show(replace(radii, balls=(radii.balls[0], open_edge, *radii.balls[2:])))
    for typed, answer in {
        "0." + "3" * 40: "4 of 4 balls are proved robust (100%); 0 refuted.",
        "1/3": "3 of 4 balls are proved robust (75%); 1 refuted.",
        "100 %": "3 of 4 balls are proved robust (75%); 1 refuted.",
        "1." + "0" * 40 + "1": "2 of 4 balls are proved robust (50%); 2 refuted.",
        "15e-1": "1 of 4 balls are proved robust (25%); 2 refuted, 1 unknown.",
        "1/0": "Type a radius such as 0.1 or 1/3, or 50% for half of λ/2.",
    }.items():
        page.fill("[name=radius]", typed)
        assert page.inner_text("output") == answer


@pytest.mark.parametrize(
    ("radii", "statement"),
    [
        ([None] * 4, "No point is mislabelled, at any distance from any sample."),
        ([None, None, None, (0, None)], "No positive radius was proved for sample 3."),
        (
            [(0, 1), 0, 0, 0],
            "The network is not robust on all of this data: sample 1 has radius 0.",
        ),
    ],
)
def test_the_radius_page_claims_only_what_is_known(show, radii, statement):
    assert show(radius_run(*radii)).inner_text(".statement") == statement
