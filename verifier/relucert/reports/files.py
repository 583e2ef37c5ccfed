"""Write a run's reports into its folder."""

import json
from pathlib import Path

from relucert.formats.files import writing
from relucert.model.radii import Radii
from relucert.model.results import Run
from relucert.reports.document import run_document
from relucert.reports.pages import radius_page, run_page
from relucert.reports.radius_text import radii_document


def write_reports(result: Run | Radii, folder: Path | str) -> None:
    """Write report.json and report.html. Call it last: both hold the other files' hashes."""
    folder = Path(folder)
    if isinstance(result, Run):
        page = run_page(result, document := run_document(result, folder))
    else:
        page = radius_page(result, document := radii_document(result, folder))
    # Both are made before either is written, so a failure leaves the earlier pair as it was.
    machine = json.dumps(document, allow_nan=False) + "\n"
    replace_file(folder / "report.json", machine.encode())
    replace_file(folder / "report.html", page.encode())


def replace_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as stream:
        stream.write(content)
