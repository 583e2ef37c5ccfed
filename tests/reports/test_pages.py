"""report.html in headless Chromium. Any request or console message fails the test."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq
from playwright.sync_api import sync_playwright

from relucert import BallResult, DataSet, Network, Verdict
from relucert.model.results import PromiseCheck
from relucert.model.separation import Separation
from relucert.model.settings import Settings
from relucert.reports.files import write_reports
from relucert.reports.radius_page import write_radius_report
from support.report_runs import proved_run, refuted, threshold_network, undecided, with_ball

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


def cells(page, column):
    return page.locator(f"#rows tbody td:nth-child({column + 1})").all_text_contents()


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
    assert cells(page, 3) == ["≥ 3.01", "≥ 0.01", "≥ 0.01", "≥ 2.01"]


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
    image = page.get_attribute(".regions image", "href")
    top, bottom = (page.evaluate(PIXEL, [image, 0.5, y]) for y in (0.1, 0.9))
    assert top[2] > top[0], "the first label is blue"
    assert bottom[0] > bottom[2], "the second label is orange"
    assert "Drawn in floats" in page.inner_text(".regions figcaption")


@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("power", [-900, -200, 200, 900])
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
    assert r"a\u202e\udcff" in page.inner_text("#pair")
    page.select_option("select[name=Label]", label=MARKUP)
    assert cells(page, 1) == [MARKUP, MARKUP]


def test_a_shell_reads_the_command_back_word_for_word(show):
    words = [SHELL, "<u>it's</u>", "two  spaces", "line\nend's\x1b1", "", "é"]
    page = show(replace(proved_run(), command=("printf", r"%s\0", *words)))
    printed = subprocess.run(["bash", "-c", page.inner_text("#command")], capture_output=True)
    assert printed.stdout.decode().split("\0") == [*words, ""]


def many_images(samples=10_000):
    """Every sample but each thousandth is refuted."""
    codes = np.random.default_rng(0).integers(0, 4, (samples, 16), dtype=np.int32)
    codes[:2] = 0
    codes[1, 0] = 1
    targets = np.arange(samples, dtype=np.int32) % 2
    data = DataSet(tuple(map(mpq, range(4))), codes, ("9", "10"), targets, image_shape=(4, 4))
    vars(data)["separation"] = Separation(mpq(1), (0, 1))
    balls = [
        BallResult(i, data.label(i), Verdict.REFUTED, witness=(mpq(3), *data.point(i)[1:]))
        if i % 1000 != 999
        else BallResult(i, data.label(i), Verdict.PROVED, margin=mpq(10) ** (10_000 - i))
        for i in range(samples)
    ]
    network = threshold_network(data.classes, 16)
    return replace(proved_run(), data=data, network=network, balls=tuple(balls))


def test_ten_thousand_rows_filter_sort_and_page(show, tmp_path):
    page = show(many_images())
    assert (tmp_path / "report.html").stat().st_size < 600_000
    assert page.locator("#witnesses img").count() == 18
    witness = page.get_attribute("#witnesses img[alt=witness]", "src")
    assert page.evaluate(PIXEL, [witness, 0, 0]) == [20, 24, 31]
    assert page.evaluate(PIXEL, [witness, 0.25, 0]) == [255, 255, 255]

    assert page.inner_text("#shown") == "Rows 1–20 of 10,000"
    page.click("#next")
    assert cells(page, 0) == [str(i) for i in range(20, 40)]
    page.select_option("select[name=Verdict]", label="proved")
    assert page.inner_text("#shown") == "Rows 1–10 of 10, filtered from 10,000"
    page.click("th >> text=Margin")
    assert cells(page, 0) == [str(i) for i in range(9999, 0, -1000)]
    page.select_option("select[name=Label]", label="9")
    assert page.inner_text("#shown") == "No rows, filtered from 10,000"
    page.select_option("select[name=Verdict]", label="all")
    page.fill("#search", "987")
    assert cells(page, 0) == [str(i) for i in range(0, 10_000, 2) if "987" in str(i)]


def test_the_page_prints_within_the_paper_and_without_controls(show):
    page = show(undecided(refuted(proved_run(features=5))))
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    assert not page.is_visible("#search")
    assert page.is_visible("#shown")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def radius_page(show, folder, radii, unknown=()):
    run = proved_run()
    write_radius_report(run.data, run.network, MARKUP, radii, unknown, folder, ["relucert"])
    return show()


def test_the_radius_page_tells_exact_radii_from_bounds(show, tmp_path):
    page = radius_page(show, tmp_path, [None, mpq(1), mpq(3, 2), mpq(3)], unknown={2})
    assert cells(page, 2) == ["∞", "1", "≥ 1.5", "3"]
    assert cells(page, 3) == ["∞", "100%", "≥ 150%", "300%"]
    assert "For every radius μ < 1," in page.inner_text("#claim")
    assert "the ball of sample 1 holds a mislabelled point" in page.inner_text("#claim")
    assert page.text_content("#accuracy .tag") == "λ/2"
    assert page.text_content(".source") == MARKUP


@pytest.mark.parametrize(
    ("radii", "unknown", "statement"),
    [
        ([None] * 4, (), "No point is mislabelled, at any distance from any sample."),
        ([None] * 4, (3,), "No positive radius was proved for sample 3."),
        ([mpq(0)] * 4, (0,), "The network is robust at no positive radius: sample 1 has radius 0."),
    ],
)
def test_the_radius_page_claims_only_what_is_known(show, tmp_path, radii, unknown, statement):
    assert radius_page(show, tmp_path, radii, unknown).inner_text(".statement") == statement
