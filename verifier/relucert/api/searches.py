"""The searches for radii and widths, with their reports."""

from pathlib import Path

from relucert.api import report_run, reporting
from relucert.reports.files import write_reports
from relucert.tasks.paper import nae_sat, vertex_cover, widths
from relucert.tasks.radius import task


def _report_width(found: widths.WidthResult, folder: Path) -> None:
    report_run(found.run, folder)


def _report_reduction(found: nae_sat.NaeSatResult | vertex_cover.CoverResult, folder: Path) -> None:
    report_run(found.search.run if found.search else None, folder)


robust_radii = reporting(task.robust_radii, write_reports)
min_width = reporting(widths.min_width, _report_width)
robust_network = reporting(widths.robust_network, _report_width)
reduce_nae_sat = reporting(nae_sat.reduce_nae_sat, _report_reduction)
reduce_vertex_cover = reporting(vertex_cover.reduce_vertex_cover, _report_reduction)
