"""Run folders side by side, as a table or a figure for a paper."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.data.loading import load_data
from relucert.formats.documents import as_number
from relucert.formats.files import located, reading
from relucert.formats.network.loading import load_network
from relucert.model.balls import Space
from relucert.model.errors import InputError
from relucert.model.radii import AccuracyCurve, SampleRadius
from relucert.model.rationals import ZERO, exact, readable
from relucert.model.results import BallResult, Verdict
from relucert.reports import figures
from relucert.reports.canvas import Chart, colour
from relucert.reports.document import VERSIONS
from relucert.reports.files import replace_file
from relucert.reports.findings import clip_text, units_text
from relucert.reports.regions import region_pictures
from relucert.reports.typeset import Cell, Number, csv_table, latex_table

FIGURES = ("accuracy", "close-up", "margins", "times", "regions")


@dataclass(frozen=True)
class _Stored:
    """What a folder's report.json says. `radius` is None for a run of `radius`."""

    folder: Path
    cells: dict[str, Cell]
    half: mpq | None
    radius: mpq | None
    balls: Sequence[BallResult]
    curve: AccuracyCurve
    class_names: tuple[str, ...]
    space: Space
    #: The radii that a run of `radius --at` was asked about.
    asked: list[mpq]


def report_runs(
    folders: Sequence[str | Path] | str | Path,
    out: Sequence[str | Path] | str | Path = (),
    *,
    at: Sequence[object] | object = (),
    names: Sequence[str] = (),
    figure: str | None = None,
    transpose: bool = False,
) -> str:
    """The runs' table as CSV. Each of `out` gets the table (.csv, .tex) or a figure (.svg, .pdf).

    `at` are the radii for certified accuracy, absolute or such as "50%" of λ/2; by default those
    that the runs were asked about. `figure` is accuracy, close-up, margins, times or regions. No
    certificate is checked here.
    """
    runs = [_read(Path(folder)) for folder in _several(folders)]
    if not runs or len(names) not in (0, len(runs)):
        raise InputError("give one or more run folders, and --name for each of them or for none")
    titles = list(names) or [run.folder.resolve().name for run in runs]
    has_radii = any(run.radius is None for run in runs)
    radii = _several(at) or sorted({radius for run in runs for radius in run.asked})
    rows = [
        {"Run": title, **run.cells, **dict(_accuracies(run, radii))}
        for title, run in zip(titles, runs, strict=True)
    ]
    files = {}
    for path in map(Path, _several(out)):
        kind = path.suffix.lower()[1:]
        if kind in ("svg", "pdf"):
            chosen = figure or ("accuracy" if has_radii else "margins")
            files[path] = _chart(chosen, runs, titles).file(kind)
        elif kind in ("csv", "tex"):
            files[path] = (csv_table if kind == "csv" else latex_table)(rows, transpose).encode()
        else:
            raise InputError(f"{path}: the name must end in .csv, .tex, .svg or .pdf")
    if figure and not any(path.suffix.lower() in (".svg", ".pdf") for path in files):
        raise InputError("--figure needs --out with a name that ends in .svg or .pdf")
    for path, content in files.items():
        replace_file(path, content)
    return csv_table(rows, transpose)


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


def _read(folder: Path) -> _Stored:
    path = folder if folder.is_file() else folder / "report.json"
    with reading(path):
        try:
            report = json.loads(path.read_bytes())
            if report["format"] not in ("relucert-report", "relucert-radii"):
                raise KeyError("format")
            if report["version"] not in VERSIONS:
                raise InputError(f"has version {report['version']!r}, but only 1 and 2 are read")
            return _stored(path.parent, report)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, ArithmeticError, RecursionError):
            raise InputError("is not a whole report of `certify` or `radius`") from None


def _number(text: str | None) -> Any:
    return None if text is None else as_number(text)


def _stored(folder: Path, report: dict[str, Any]) -> _Stored:
    def point(texts: list[str] | None) -> Any:
        return texts and tuple(map(as_number, texts))

    def bound(key: str, is_exact: str) -> Cell:
        return report.get(key) and Number(_number(report[key]), not report[is_exact])

    network, entries = report["network"], report["balls"]
    separation, radius = _number(report["separation"]), _number(report.get("radius"))
    is_open, ends = report.get("open") is True, {"-inf": -math.inf, "inf": math.inf}
    clip = report.get("clip") and tuple(ends.get(end) or as_number(end) for end in report["clip"])
    space = Space(clip, point(report.get("units")))
    balls = [
        BallResult(
            int(b["index"]),
            b["label"],
            Verdict(b.get("verdict", "unknown")),
            _number(b.get("margin")),
            witness=point(b.get("witness")) if report["data"].get("features", 3) <= 2 else None,
            seconds=float(b["seconds"]),
        )
        for b in entries
    ]
    cells: dict[str, Cell] = {
        "Data": str(report["data"]["name"]),
        "Samples": len(balls),
        "Units": units_text(space, 3),
        "Clip": clip_text(space),
        "Separation λ": separation and Number(separation),
        "Network": str(network["source"]),
        **{key.capitalize(): int(network[key]) for key in ("depth", "width", "parameters")},
        "Arithmetic": str(report["covers"]),
        "Radius μ": None if radius is None or is_open else Number(radius),
        "Every μ below": Number(radius) if is_open else None,
        "Verdict": None if radius is None else str(report["verdict"]),
        **{v.capitalize(): None if radius is None else int(report["counts"][v]) for v in Verdict},
        "Mislabelled": None if report.get("mislabelled") is None else int(report["mislabelled"]),
        "Least margin": bound("margin", "margin_is_exact"),
        "Least radius": bound("least_radius", "least_is_exact"),
        "Seconds": Number(mpq(round(100 * report["seconds"]), 100)),
    }
    if radius is None:
        # Only whether the two points are the same matters here, so they stay text.
        radii = [
            SampleRadius(
                0,
                "",
                _number(b["lower"]),
                _number(b["upper"]),
                b["nearest"],
                b["mislabelled"],
                closed=b.get("closed") is True,
            )
            for b in entries
        ]
        cells["Least radius"] = cells["Least radius"] or "unbounded"
        cells["Mislabelled"] = sum(each.status_at(ZERO) == "mislabelled" for each in radii)
        curve = AccuracyCurve.of_radii(radii)
    else:
        curve = AccuracyCurve.of_balls(balls, radius, is_open)
    if not balls:
        raise ValueError
    names = tuple(map(str, report["data"].get("class_names", ())))
    asked = [as_number(row["radius"]) for row in report.get("accuracy", ())]
    half = separation and separation / 2
    return _Stored(folder, cells, half, radius, balls, curve, names, space, asked)


def _accuracies(run: _Stored, radii: list[object]) -> Iterator[tuple[str, Cell]]:
    for given in radii:
        is_share = isinstance(given, str) and given.strip().endswith("%")
        with located("--at"):
            radius = exact(str(given).strip()[:-1] if is_share else given)
            if radius < 0:
                raise InputError(f"the radius {given} is negative; give 0 or more")
            if is_share and run.half is None:
                raise InputError(f"the data of {run.folder} has no λ; give an absolute radius")
        counts = run.curve.counts(radius * run.half / 100 if is_share else radius)
        text = readable(given) if isinstance(given, mpq) else str(given).strip()
        name, is_bound = f"{text}{' of λ/2' * is_share}", counts["unknown"] > 0
        yield f"Proved at {name}", counts["robust"]
        share = mpq(100 * counts["robust"], run.curve.samples)
        yield f"Accuracy at {name} (%)", Number(share, is_bound, places=2)


def _chart(kind: str, runs: list[_Stored], titles: list[str]) -> Chart:
    first, chart = runs[0], None
    groups = [(titles[k], colour(k), run.balls) for k, run in enumerate(runs)]
    if kind in ("accuracy", "close-up"):
        half = first.half if all(run.half == first.half for run in runs) else None
        curves = [(title, run.curve) for title, run in zip(titles, runs, strict=True)]
        chart = (figures.accuracy if kind == "accuracy" else figures.close_up)(curves, half)
    elif kind in ("margins", "times"):
        chart = (figures.margins if kind == "margins" else figures.times)(groups)
    elif kind != "regions":
        raise InputError(f"--figure must be one of {', '.join(FIGURES)}, not {kind!r}")
    elif len(runs) > 1 or first.radius is None:
        raise InputError("the figure 'regions' takes one folder, of a `certify` run")
    else:
        data = load_data(first.folder / "data.npz")
        stored = first.folder / "network.json"
        network = load_network(stored if stored.exists() else stored.with_suffix(".npz"))
        stated = first.balls, first.class_names, first.space.units or ()
        sizes = zip(map(len, stated), (len(data), len(data.classes), data.features), strict=True)
        if any(size not in (0, true) for size, true in sizes):
            raise InputError(f"{first.folder}: report.json is not the report of data.npz")
        data = replace(data, class_names=first.class_names)
        pictures = region_pictures(data, network, first.radius, first.space, first.balls)
        chart = figures.regions(pictures[0]) if pictures else None
    if chart is None:
        raise InputError(f"these runs have no {kind} to draw; choose another --figure")
    return chart
